"""Rate-task plots."""

import io
from collections.abc import Mapping

from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

from .codecs import PILLOW_CODECS
from .results import UNCOMPRESSED, Curve
from .tasks.fidelity import PSNR


def plot(curves: Mapping[str, Curve], task: str) -> bytes:
    """A PNG of every codec's score against its rate."""
    figure = Figure(figsize=(6.4, 4.4), dpi=140, layout="constrained")
    axes = figure.subplots()
    for name, curve in curves.items():
        bpp, score = curve.means(task).T
        label = name.replace("$", r"\$")
        if name != UNCOMPRESSED:
            axes.plot(bpp, score, "o--" if name in PILLOW_CODECS else "o-", markersize=4, label=label)
        elif task != PSNR.name:
            axes.axhline(score[0], color="grey", linestyle=":", label=label)
    setting = next(iter(curves.values())).setting
    axes.set(xscale="log", xlabel="bits per pixel", ylabel=task)
    axes.set_title(f"{setting.dataset}, {setting.images} images", parse_math=False)
    axes.xaxis.set(
        major_locator=LogLocator(subs=(1, 2, 5)),
        major_formatter=FormatStrFormatter("%g"),
        minor_formatter=NullFormatter(),
    )
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    file = io.BytesIO()
    figure.savefig(file, format="png")
    return file.getvalue()
