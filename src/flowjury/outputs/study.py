"""One self-contained page of findings: headline figures, then sections of text, tables, charts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl
from matplotlib.figure import Figure

from flowjury.outputs.charts import chart_address
from flowjury.outputs.pages import render

_TONES = {"holds": "good", "fails": "bad", "within noise": "muted"}
_NUMERIC = r"^[-+±]?[\d.,]+"


@dataclass(frozen=True)
class Section:
    """Its parts are shown in the order of these fields. Tables and charts are keyed by caption."""

    title: str
    text: Sequence[str] = ()  # paragraphs
    warnings: Sequence[str] = ()
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    charts: Mapping[str, Figure] = field(default_factory=dict)


def study_page(
    title: str, subtitle: str, tiles: Mapping[str, str], sections: Sequence[Section]
) -> str:
    """`tiles` maps what a headline figure is to the figure.

    In tables, whole numbers get separators, other numbers two decimals, and null a dash. The cells
    "holds", "fails" and "within noise" are coloured.
    """
    shown = [
        vars(section)
        | {
            "tables": {caption: _cells(table) for caption, table in section.tables.items()},
            "charts": {caption: chart_address(chart) for caption, chart in section.charts.items()},
        }
        for section in sections
    ]
    values = {"title": title, "subtitle": subtitle, "tiles": tiles, "sections": shown}
    return render("study.html", values | {"tones": _TONES})


def _cells(table: pl.DataFrame) -> dict[str, object]:
    numeric = [
        column.dtype.is_numeric()
        or column.cast(pl.String).str.contains(f"{_NUMERIC}($|[ %])").all()
        for column in table
    ]
    rows = [[_text(value) for value in row] for row in table.iter_rows()]
    return {"names": table.columns, "numeric": numeric, "rows": rows}


def _text(value: object) -> str:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"
    return "\N{EN DASH}" if value is None else str(value)
