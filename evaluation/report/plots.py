"""Rate-task plots."""

import io
from collections.abc import Mapping, Sequence

from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

from ..results.curves import BEST, UNCOMPRESSED
from .series import Series

MARKERS = "os^"


def plot(title: str, task: str, curves: Mapping[str, Series], palette: Sequence[str]) -> Figure:
    """Draws every codec's score against its rate, with 95% bands. Its place in `palette` is its colour."""
    figure = Figure(figsize=(6.4, 4.4), dpi=140, layout="constrained")
    axes, lines = figure.subplots(), {}
    for name, series in curves.items():
        order = series.points[:, 0].argsort()
        bpp, score = series.points[order].T
        if name == UNCOMPRESSED:
            if not series.in_decibels:
                lines[f"{name}: {score[0]:.1f}"] = axes.axhline(score[0], color="black", linestyle=":")
            continue
        if "@" in name and not name.endswith(BEST) and name.rpartition("@")[0] + BEST in curves:
            continue
        # After ten codecs the colours start again, with the next marker.
        round_of_colours, place = divmod(palette.index(name), 10)
        colour, marker = colormaps["tab10"](place), MARKERS[round_of_colours % len(MARKERS)]
        dashes = "--" if series.is_conventional else "-"
        label = name if series.held_out else f"{name} (not held out)"
        (lines[label],) = axes.plot(bpp, score, marker + dashes, markersize=3.5, color=colour)
        band = series.intervals()
        if band is not None:
            axes.fill_between(bpp, *band[:, order], color=colour, alpha=0.3 / len(curves), linewidth=0)
    # Where no score is defined, the rates still give the axis its range.
    rates = [series.points[:, 0] for name, series in curves.items() if name != UNCOMPRESSED]
    axes.update_datalim([(rate, 0) for some in rates or [[1]] for rate in some], updatey=False)
    axes.autoscale(axis="x")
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
    """Returns a figure as a file of this kind, such as `png`."""
    file = io.BytesIO()
    figure.savefig(file, format=kind)
    return file.getvalue()
