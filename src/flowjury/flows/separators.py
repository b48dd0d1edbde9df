"""Numbers as a spreadsheet saved them, where 1.234 and 1,234 each have two meanings."""

import polars as pl

from flowjury.core.errors import InputError
from flowjury.core.schema import TIME
from flowjury.flows.format import Kind
from flowjury.flows.ledger import ROW, Ledger

_SPACES = r"[' \u{a0}\u{202f}]"


def plain_numbers(
    cells: pl.DataFrame, kinds: dict[str, Kind], separator: str, ledger: Ledger
) -> pl.DataFrame:
    """Rewrite the numbers among text cells in the convention that the rows as a whole show."""
    whole = [n for n in cells.columns if n != ROW and (kinds[n].is_integer() or n.endswith("port"))]
    names = whole + [n for n in cells.columns if n != ROW and kinds[n] in (pl.Float64, TIME)]
    marks = [",", "'", "\xa0", "\u202f", *("." if separator == ";" else "")]
    if not any(cells[name].str.contains_any(marks).any() for name in names):
        return cells

    def seen(columns: list[str], pattern: str) -> bool:
        return any(cells[name].str.contains(pattern).any() for name in columns)

    decimal = [
        mark
        for mark, other in ((".", ","), (",", "."))
        if seen(names, _only_as_decimal(mark, other))
        or seen(whole, rf"^[1-9]\d{{0,2}}[{other}](\d\d[1-9]|\d[1-9]0|[1-9]00)$")
    ]
    if not decimal:
        _refuse_if_unclear(cells, names, ".," if separator == ";" else ",", ledger)
    if len(decimal) == 2:
        return cells
    mark = decimal[0] if decimal else "."
    group = f"[{',' if mark == '.' else '.'}]|{_SPACES}"
    valid = rf"^(\d{{1,3}}(({group})\d{{3}})+|\d+)([{mark}]\d+)?$"
    text = pl.col(names)
    plain = text.str.replace_all(group, "").str.replace(",", ".", literal=True)
    return cells.with_columns(pl.when(text.str.contains(valid)).then(plain).otherwise(text))


def _only_as_decimal(mark: str, other: str) -> str:
    """Numbers that make sense only if `mark` is the decimal mark."""
    return "|".join(
        [
            rf"^\d+[{mark}](\d{{1,2}}|\d{{4,}})$",
            rf"^(0|\d{{4,}})[{mark}]\d+$",
            rf"^\d{{1,3}}(([{other}]|{_SPACES})\d{{3}})+[{mark}]\d+$",
            rf"^\d{{1,3}}([{other}]\d{{3}}){{2}}$",
        ]
    )


def _refuse_if_unclear(cells: pl.DataFrame, names: list[str], marks: str, ledger: Ledger) -> None:
    for name in names:
        unclear = cells.filter(pl.col(name).str.contains(rf"^[1-9]\d{{0,2}}[{marks}]\d{{3}}$"))
        if len(unclear):
            raise InputError(
                ledger.place(unclear[ROW][0]),
                f"cannot tell whether {unclear[name][0]} has decimals or thousands; "
                "save numbers with a decimal point and no grouping",
            )
