"""Charts for pages and files. Each function gives a Matplotlib figure, with no window or pyplot."""

import base64
import io
import os
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from flowjury.core.files import atomic_write
from flowjury.core.text import printable

MAX_LABEL = 40  # characters of a name on an axis or in a legend

# Okabe and Ito's colours, which colour-blind readers can tell apart. Markers serve in print.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#222222", "#999933")
_MARKERS = "os^Dv<P>"
_STYLE: Any = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "grid.color": "#e4e7eb",
    "legend.frameon": False,
    "svg.fonttype": "none",  # text stays text, which is smaller and can be searched
    "svg.hashsalt": "flowjury",  # the same chart gives the same bytes
    "text.parse_math": False,  # a class may be called $x$
}
_STYLING = threading.RLock()  # Matplotlib's settings are global


class Line(NamedTuple):
    name: str
    x: ArrayLike
    y: ArrayLike
    low: ArrayLike | None = None  # with `high`, a band around the line
    high: ArrayLike | None = None


def line_chart(
    panels: Mapping[str, Sequence[Line]],
    x_label: str,
    y_label: str,
    *,
    levels: Mapping[str, float] | None = None,
    title: str = "",
    limits: Mapping[str, tuple[float, float]] | None = None,
) -> Figure:
    """Panels side by side, by their titles. Lines of one name share a colour and a legend entry.

    `levels` are named horizontal lines. `limits` fixes the y axis of the panels that it names.
    """
    with _styled():
        figure = Figure((1.4 + 3.7 * len(panels), 3.9))
        names = dict.fromkeys(line.name for lines in panels.values() for line in lines)
        looks = dict(zip(names, cycle(zip(_COLOURS, _MARKERS, strict=True)), strict=False))
        legend = {}
        for place, (heading, lines) in enumerate(panels.items(), 1):
            axes = figure.add_subplot(1, len(panels), place)
            for name, x, y, low, high in lines:
                colour, marker = looks[name]
                marks = marker if np.size(x) <= 30 else ""
                (legend[name],) = axes.plot(x, y, color=colour, marker=marks, ms=3.5, lw=1.3)
                if low is not None and high is not None:
                    axes.fill_between(x, low, high, color=colour, alpha=0.13, lw=0)
            for (name, level), dashes in zip((levels or {}).items(), cycle([":", "--", "-."])):
                legend[name] = axes.axhline(level, color="#666666", ls=dashes, lw=1, zorder=1)
            if all(np.asarray(line.x).dtype.kind in "iu" for line in lines):
                axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            if limits and heading in limits:
                axes.set_ylim(limits[heading])
            axes.set(title=heading, xlabel=x_label)
            axes.grid()
        figure.axes[0].set_ylabel(y_label)
        columns = min(len(legend), 3 if len(panels) == 1 else 10 if len(panels) > 2 else 5)
        figure.legend(legend.values(), _labels(legend), loc="outside lower center", ncols=columns)
        if title:
            figure.suptitle(title)
    return figure


def bar_chart(names: Sequence[str], series: Mapping[str, ArrayLike], value_label: str) -> Figure:
    """Horizontal bars: for each name, one of each series, with its value. NaN draws no bar."""
    with _styled():
        figure = Figure((6.4, 1.1 + len(names) * (0.1 + 0.2 * len(series))))
        axes, height = figure.subplots(), 0.8 / len(series)
        groups: list[Any] = []
        for place, (values, colour) in enumerate(zip(series.values(), cycle(_COLOURS))):
            at = np.arange(len(names)) + height * (place + 0.5) - 0.4
            groups.append(axes.barh(at, np.asarray(values, float), height, color=colour))
            axes.bar_label(groups[-1], fmt="{:.1f}", padding=3, fontsize=8)
        axes.set_yticks(range(len(names)), _labels(names))
        axes.set(xlabel=value_label, xmargin=0.1)
        axes.invert_yaxis()
        axes.grid(axis="x")
        if len(series) > 1:
            figure.legend(groups, _labels(series), loc="outside lower center", ncols=4)
    return figure


def heat_map(
    values: ArrayLike,
    rows: Sequence[str],
    columns: Sequence[str],
    row_label: str,
    column_label: str,
) -> Figure:
    """A grid of counts, (rows, columns), each shaded by its share of its row."""
    cells = np.asarray(values, float)
    shades = cells / np.maximum(cells.sum(axis=1, keepdims=True), 1)
    with _styled():
        figure = Figure((min(2.6 + 0.7 * len(columns), 24), min(1.7 + 0.4 * len(rows), 16)))
        axes = figure.subplots()
        axes.pcolormesh(shades, cmap="Blues", vmin=0, vmax=1, edgecolors="white", lw=1)
        if cells.size <= 900:  # more would not be legible
            for (row, column), value in np.ndenumerate(cells):
                ink = "white" if shades[row, column] > 0.55 else "black"
                at = column + 0.5, row + 0.5
                axes.text(*at, f"{value:,.0f}", ha="center", va="center", color=ink)
        slant: Any = {"rotation": 35, "ha": "right"} if max(map(len, columns)) > 8 else {}
        axes.set_xticks(np.arange(len(columns)) + 0.5, _labels(columns), **slant)
        axes.set_yticks(np.arange(len(rows)) + 0.5, _labels(rows))
        axes.set(xlabel=column_label, ylabel=row_label)
        axes.invert_yaxis()
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0)
    return figure


def chart_address(figure: Figure) -> str:
    """The chart as an SVG `data:` address, for an <img>, where nothing in it can run."""
    return "data:image/svg+xml;base64," + base64.b64encode(_drawn(figure, "svg")).decode()


def save_chart(figure: Figure, path: str | os.PathLike[str]) -> None:
    """Write .svg or .png."""
    with atomic_write(path) as stream:
        stream.write(_drawn(figure, Path(path).suffix[1:]))


def _drawn(figure: Figure, kind: str) -> bytes:
    stream = io.BytesIO()
    undated = {"Date": None, "Creator": None} if kind == "svg" else None
    with _styled():
        figure.savefig(stream, format=kind, dpi=150, metadata=undated)
    return stream.getvalue()


@contextmanager
def _styled() -> Iterator[None]:
    with _STYLING, matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser's fonts draw it
        yield


def _labels(names: Sequence[str] | Mapping[str, object]) -> list[str]:
    shown = [printable(name) for name in names]
    return [name if len(name) <= MAX_LABEL else name[: MAX_LABEL - 1] + "…" for name in shown]
