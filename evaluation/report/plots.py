"""Rate-task plots."""

import io
from collections.abc import Mapping, Sequence

from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

from ..results import UNCOMPRESSED
from .series import Series

CONVENTIONAL = ("avif", "webp", "jpeg", "jxl")


def plot(title: str, task: str, curves: Mapping[str, Series], palette: Sequence[str]) -> Figure:
    """Every codec's score against its rate, with 95% bands. A codec's place in `palette` is its colour."""
    figure = Figure(figsize=(6.4, 4.4), dpi=140, layout="constrained")
    axes, lines = figure.subplots(), {}
    for name, series in curves.items():
        bpp, score = series.points[series.points[:, 0].argsort()].T
        label = name if series.held_out else f"{name} (not held out)"
        if name != UNCOMPRESSED:
            index = palette.index(name)
            colour, dashes = colormaps["tab10"](index % 10), "--" if name.startswith(CONVENTIONAL) else "-"
            (lines[label],) = axes.plot(
                bpp, score, "os^"[index // 10 % 3] + dashes, markersize=3.5, color=colour
            )
            if (band := series.intervals()) is not None:
                axes.fill_between(
                    bpp,
                    *band[:, series.points[:, 0].argsort()],
                    color=colour,
                    alpha=0.3 / len(curves),
                    linewidth=0,
                )
        elif not task.endswith("(dB)"):
            lines[f"{name}: {score[0]:.1f}"] = axes.axhline(score[0], color="black", linestyle=":")
    axes.set(xscale="log", xlabel="bits per pixel")
    axes.set_title(f"{title}\n{task}", parse_math=False, fontsize=10)
    axes.xaxis.set(
        major_locator=LogLocator(subs=(1, 2, 5)),
        major_formatter=FormatStrFormatter("%g"),
        minor_formatter=NullFormatter(),
    )
    axes.grid(alpha=0.3)
    for text in axes.legend(lines.values(), lines.keys(), loc="best", fontsize=8).get_texts():
        text.set_parse_math(False)
    return figure


def rendered(figure: Figure, kind: str) -> bytes:
    figure.savefig(file := io.BytesIO(), format=kind)
    return file.getvalue()
