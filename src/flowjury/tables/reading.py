"""Reading any inputs as one table."""

from bisect import bisect_right
from collections.abc import Collection
from dataclasses import replace
from functools import reduce
from itertools import accumulate
from operator import and_

import polars as pl

from flowjury.core.errors import InputError
from flowjury.core.tally import Tally
from flowjury.flows.format import plain_name
from flowjury.flows.sources import Inputs, Source, list_sources
from flowjury.tables import iot23, nslkdd, roles
from flowjury.tables.columns import as_feature, as_text
from flowjury.tables.labels import find_column, name_normal, tidy_labels
from flowjury.tables.pieces import Piece, read_pieces
from flowjury.tables.table import Table

_NESTED = "neither numbers nor text"
_NOT_TABLES = (".md", ".pdf", ".html", ".png", ".json", ".names")  # passed over in a folder


def read_table(
    inputs: Inputs,
    *,
    tally: Tally,
    label: str | None = None,
    normal: str | None = None,
    keep: Collection[str] = (),
    categories: Collection[str] = (),
) -> Table:
    """Read paths, "-" or frames that have the same columns, in any order.

    `label` names the column of classes, and `normal` the normal class, where their names are not
    the usual ones. The columns in `keep`, such as a model's inputs, are features whatever they
    look like, and are found whatever their case and spacing; a fault in any other column then
    costs no row. Those of them in `categories` stay text even if every cell is a number.
    Rows that cannot be used are counted in `tally`.
    """
    pieces = read_sources(list_sources(inputs, tally), tally, categories=categories)
    return assemble(pieces, tally, label, normal, keep, categories)


def read_sources(
    sources: list[Source],
    tally: Tally,
    log_lines: int | None = None,
    categories: Collection[str] = (),
) -> list[Piece]:
    """The pieces of all the sources. See `read_pieces` for the options."""
    pieces = []
    for source in sources:
        if not source.named and source.name.lower().endswith(_NOT_TABLES):
            tally.note(f"Passed over {source.name}, which is no table.")
            continue
        pieces += read_pieces(source, tally, log_lines, categories)
        if source.frame is None:
            tally.formats[_title(pieces[-1].columns) or pieces[-1].form] += 1
    if not pieces:
        raise InputError(sources[0].name, "this is no table")
    return pieces


def assemble(
    pieces: list[Piece],
    tally: Tally,
    label: str | None = None,
    normal: str | None = None,
    keep: Collection[str] = (),
    categories: Collection[str] = (),
) -> Table:
    """Join the pieces, and give each column its role and type."""
    starts = [0, *accumulate(len(piece.numbers) for piece in pieces)]

    def place(row: int) -> str:
        at = bisect_right(starts, row) - 1
        return pieces[at].place(row - starts[at])

    columns = _joined(pieces)
    for name in sorted(set(keep) - set(columns)):
        alike = [each for each in columns if plain_name(each) == plain_name(name)]
        if len(alike) == 1 and alike[0] not in keep:
            columns[name] = columns.pop(alike[0])
    title = _title(columns)
    label = _usual_label(columns, title) if label is None else find_column(label, columns)
    features, apart, left_out = {}, {}, {}
    usable = pl.repeat(True, starts[-1], eager=True)
    for name, parts in columns.items():
        if any(map(_is_nested, parts)):
            if name == label or name in keep:
                raise InputError(pieces[0].name, f"the column {name!r} holds {_NESTED}")
            left_out[name] = _NESTED
        if name == label or name in left_out:
            continue
        if name in categories:
            features[name] = as_text(parts)
            continue
        reason = _reason(name, parts, title) if name not in keep else None
        if not reason:
            values, unreadable = as_feature(name, parts, place, needed=not keep or name in keep)
            reason = roles.reason_by_content(name, values) if name not in keep else None
        if reason:
            left_out[name] = reason
            apart[name] = as_text(parts)
            continue
        features[name] = values
        if unreadable is not None and len(rows := (unreadable & usable).arg_true()):
            tally.skip("unreadable number", f"{place(rows[0])}, {name[:40]}", len(rows))
            usable &= ~unreadable
    empty = reduce(and_, (values.is_null() for values in features.values()), usable)
    if features and len(rows := empty.arg_true()):
        tally.skip("row with no values", place(rows[0]), len(rows))
        usable &= ~empty
    if not usable.any() or not features:
        lacks = "rows" if not usable.any() else "columns to learn from"
        raise InputError(pieces[0].name, " ".join([f"no {lacks}.", *tally.lines()[1:]]))
    tally.rows += int(usable.sum())
    identity = {n: cells for n, cells in apart.items() if left_out[n] in roles.IDENTIFYING}
    table = Table(
        pl.DataFrame(features).filter(usable),
        labels=None,
        details=None,
        normal=None,
        left_out=left_out,
        identity=pl.DataFrame(identity).filter(usable) if identity else pl.DataFrame(),
    )
    if label is None:
        return table
    if title != "NSL-KDD" and label != _usual_label(columns, title):
        title = None  # the user's own column has the user's own classes
    others = {n: c.filter(usable) for n, c in apart.items() if left_out[n] == roles.ANOTHER_LABEL}
    return _labelled(table, as_text(columns[label]).filter(usable), others, title, normal)


def _joined(pieces: list[Piece]) -> dict[str, list[pl.Series]]:
    """Each column's parts. Labels and ids may be absent from some inputs; features may not."""
    names: dict[str, None] = {}
    for piece in pieces:
        names |= {
            name: None
            for name, part in piece.columns.items()
            if not name.startswith("Unnamed: ") or part.count()
        }
    columns: dict[str, list[pl.Series]] = {name: [] for name in names}
    for piece in pieces:
        for name, parts in columns.items():
            if name not in piece.columns and not roles.is_named_apart(name):
                other = next(each.name for each in pieces if name in each.columns)
                raise InputError(piece.name, f"there is no column {name!r}, which {other} has")
            part = piece.columns.get(name)
            parts.append(
                pl.Series(dtype=pl.String).clear(len(piece.numbers)) if part is None else part
            )
    return columns


def _title(names: Collection[str]) -> str | None:
    if all(name in names for name in nslkdd.FEATURES):
        return "NSL-KDD"
    return "IoT-23 table" if all(name in names for name in (*iot23.COUNTS, "proto_tcp")) else None


def _usual_label(columns: dict[str, list[pl.Series]], title: str | None) -> str | None:
    by_plain = {plain_name(name): name for name in reversed(columns)}
    found = [by_plain[name] for name in (*roles.LABELS, *roles.DETAILS) if name in by_plain]
    names = list(columns)
    if title == "NSL-KDD":  # copies call it many things, but it follows the features
        after = names[names.index(nslkdd.FEATURES[-1]) + 1 :]
        found += [n for n in after if n not in nslkdd.FEATURES and not roles.is_named_apart(n)]
    return found[0] if found else None


def _reason(name: str, parts: list[pl.Series], title: str | None) -> str | None:
    if any(part.dtype.is_temporal() and part.dtype != pl.Duration for part in parts):
        return roles.TIME
    extra = title == "NSL-KDD" and name not in nslkdd.FEATURES
    return roles.reason_by_name(name) or ("not one of NSL-KDD's features" if extra else None)


def _is_nested(part: pl.Series) -> bool:
    return part.dtype.is_nested() or part.dtype in (pl.Object, pl.Binary)


def _labelled(
    table: Table,
    given: pl.Series,
    others: dict[str, pl.Series],
    title: str | None,
    normal: str | None,
) -> Table:
    by_plain = {plain_name(name): cells for name, cells in others.items()}
    finer = [by_plain[n] for n in (*roles.DETAILS, *roles.DETAILS_IF_TEXT) if n in by_plain]
    labels, details = tidy_labels(given), tidy_labels(finer[0]) if finer else None
    if title and details is None:
        details = labels
    if title == "NSL-KDD":
        labels = nslkdd.classes_of(labels)
    elif title and labels.str.contains(r"\D").any() and (normal or "benign").lower() == "benign":
        labels = iot23.classes_of(labels)
    if "label" in by_plain and labels.has_nulls():
        # UNSW-NB15's full files leave attack_cat blank in the rows whose label is 0.
        known = name_normal(labels, None)[1] or "Normal"
        labels = labels.set(labels.is_null() & by_plain["label"].eq_missing("0"), known)
    if not labels.count():
        return table
    labels, normal = name_normal(labels, normal)
    details = None if details is None else details.rename("label_detail")
    return replace(table, labels=labels.rename("label"), details=details, normal=normal)
