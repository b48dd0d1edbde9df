"""Lines of JSON objects to a frame."""

import re
from collections.abc import Iterator
from functools import reduce
from itertools import accumulate
from typing import Any

import numpy as np
import polars as pl

from flowjury.core.schema import TIME
from flowjury.flows.format import Format, Kind
from flowjury.flows.layout import Layout
from flowjury.flows.ledger import ROW, Ledger
from flowjury.flows.lines import Lines, joined

MAX_NESTING = 64
_NOT_BRACKETS = re.compile(rb'"(?:[^"\\]|\\.)*+"?|[^"{}\[\]]+')
_PREFIX = re.compile(rb"^[^{\n]+(?=\{)", re.MULTILINE)
Paths = dict[str, list[tuple[str, ...]]]


def parse_json(
    data: bytes, count: int, layout: Layout, format: Format, kinds: dict[str, Kind], ledger: Ledger
) -> pl.DataFrame:
    """ROW and the fields: typed if all is well, else as text."""
    if layout.prefixed:
        data = _PREFIX.sub(b"", data)
    outer = (layout.envelope,) if layout.envelope else ()
    paths = {
        field: [outer + path for name in format.fields[field][1] for path in _spellings(name)]
        for field in kinds
    }
    lines = Lines.measure(data, count, "{", ignore=ord("{") ^ ord("["))
    deep = _too_deep(lines)
    if lines.clean() and not deep and data.startswith(b"{"):
        quick = {name: _quick_type(kind) for name, kind in kinds.items()}
        try:
            frame = _read(data, paths, quick)
        except pl.exceptions.PolarsError:
            pass
        else:
            if len(frame) == count:
                return frame.with_row_index(ROW)
    return _read_as_text(_whole_objects(lines, deep, ledger), paths, ledger)


def _read_as_text(rows: pl.DataFrame, paths: Paths, ledger: Ledger) -> pl.DataFrame:
    """Halving finds the rare object that is valid JSON and still too much for Polars."""
    try:
        cells = _read(b"{}\n" + joined(rows["text"]), paths, {}, lenient=True)
    except pl.exceptions.ComputeError:
        if len(rows) == 1:
            parts = [ledger.drop(rows, pl.lit(True), "JSON with a number or escape out of range")]
        else:
            parts = [rows[: len(rows) // 2], rows[len(rows) // 2 :]]
        return pl.concat(_read_as_text(part, paths, ledger) for part in parts)
    return cells.slice(1, len(rows)).with_columns(rows[ROW])


def _spellings(name: str) -> Iterator[tuple[str, ...]]:
    """Shippers keep a dotted name, put underscores in it, or nest it."""
    yield (name,)
    if "." in name:
        yield (name.replace(".", "_"),)
        yield tuple(name.split("."))


def _quick_type(kind: Kind) -> Kind:
    return pl.String if kind == TIME or isinstance(kind, pl.Enum) else kind


def _read(data: bytes, paths: Paths, types: dict[str, Kind], lenient: bool = False) -> pl.DataFrame:
    tree: dict[str, Any] = {}
    for field, spellings in paths.items():
        for *parents, leaf in spellings:
            branch = reduce(lambda node, key: node.setdefault(key, {}), parents, tree)
            branch[leaf] = types.get(field, pl.String)
    frame = pl.read_ndjson(data, schema=_schema(tree), ignore_errors=lenient)
    return frame.select(
        **{field: pl.coalesce(map(_column, spellings)) for field, spellings in paths.items()}
    )


def _schema(tree: dict[str, Any]) -> dict[str, Any]:
    return {
        key: pl.Struct(_schema(node)) if isinstance(node, dict) else node
        for key, node in tree.items()
    }


def _column(path: tuple[str, ...]) -> pl.Expr:
    whole = pl.selectors.by_name(path[0]).as_expr()
    return reduce(lambda column, key: column.struct.field(key), path[1:], whole)


def _whole_objects(lines: Lines, deep: list[int], ledger: Ledger) -> pl.DataFrame:
    rows = lines.texts(ledger).with_columns(pl.col("text").str.strip_chars())
    rows = ledger.drop(rows, pl.col(ROW).is_in(deep), f"JSON nested over {MAX_NESTING} deep")
    text = pl.col("text")
    broken = ~text.str.starts_with("{") | text.str.json_path_match("$").is_null()
    return ledger.drop(rows, broken, "line that is not a whole JSON object")


def _too_deep(lines: Lines) -> list[int]:
    """Polars parses by recursion, so depth is checked first, on the lines that might be deep."""
    ends = lines.lengths.cumsum()
    crowded = np.flatnonzero(lines.marks > MAX_NESTING).tolist()
    texts = ((row, lines.data[ends[row] - lines.lengths[row] : ends[row]]) for row in crowded)
    return [row for row, text in texts if _depth(text) > MAX_NESTING]


def _depth(text: bytes) -> int:
    steps = (1 if bracket in b"{[" else -1 for bracket in _NOT_BRACKETS.sub(b"", text))
    return max(accumulate(steps), default=0)
