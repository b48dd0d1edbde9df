"""Times in any spelling to UTC."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import polars as pl

from flowjury.core.errors import FlowjuryError, InputError
from flowjury.core.schema import TIME
from flowjury.flows.format import Format
from flowjury.flows.ledger import ROW, Ledger

_LAST_MICROSECOND = 7_258_118_400e6  # the year 2200; later times are damage
_EPOCH = "%s"
# Polars is several times quicker with a fixed number of digits, so those spellings come first.
_CLOCKS = ["%H:%M:%S", "%H:%M:%S.%6f", "%H:%M:%S.%3f", "%H:%M:%S%.f", "%H:%M"]
_CLOCKS += ["%I:%M:%S%.f %p", "%I:%M %p"]
_DATES = [
    "%Y-%m-%d ",
    "%Y/%m/%d ",
    "%Y-%m-%dT",
    "%d.%m.%Y ",
    "%d %b %Y ",
    "%d-%b-%Y ",
    "%b %d, %Y ",
]
_ZONED = ["%Y-%m-%dT%H:%M:%S.%6fZ", "%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%d %H:%M:%S%.f%#z"]
_ZONED += ["%Y-%m-%d %H:%M:%S%.f UTC"]
_SPELLINGS = [_EPOCH, *_ZONED, *(date + clock for date in _DATES for clock in _CLOCKS)]
_EITHER_ORDER = r"^(\d{1,2})[/-](\d{1,2})[/-]\d{2,4} "
_PROBES = 32  # cells on which a spelling is tried before it is tried on all


@dataclass
class Clock:
    zone: str = "UTC"  # for times that carry none
    # For each format, once a date has come that can be read only one way.
    day_first: dict[str, bool] = field(default_factory=dict)

    def __post_init__(self) -> None:
        try:
            if self.zone != "UTC":
                ZoneInfo(self.zone)
                pl.Series(dtype=pl.Datetime).dt.replace_time_zone(self.zone)
        except (ZoneInfoNotFoundError, ValueError, OSError, pl.exceptions.PolarsError) as error:
            raise FlowjuryError(
                f"unknown time zone {self.zone!r}; give a name such as Europe/Prague"
            ) from error

    def read(
        self, given: pl.Series, frame: pl.DataFrame, format: Format, ledger: Ledger
    ) -> pl.Series:
        """A column of the frame as times, null where it holds none."""
        times = self._read(given, frame, format, ledger)
        if not format.from_1970 and _serial_dates(given, times):
            raise InputError(
                ledger.place(frame[ROW][0]),
                f"{given[0]} looks like a spreadsheet's day number; write dates as YYYY-MM-DD",
            )
        if self.zone != "UTC" and not given.dtype.is_numeric():
            wall = times.dt.convert_time_zone(self.zone).dt.replace_time_zone(None)
            once = wall.dt.replace_time_zone(self.zone, ambiguous="null")
            if once.null_count() > times.null_count():
                ledger.tally.note(
                    f"Clocks in {self.zone} went back during this input. A time without a zone "
                    "in the repeated hour was read as the earlier of the two."
                )
        return times

    def _read(
        self, given: pl.Series, frame: pl.DataFrame, format: Format, ledger: Ledger
    ) -> pl.Series:
        if given.dtype.is_numeric():
            return _from_epoch(given)
        if isinstance(given.dtype, pl.Datetime):
            return self._to_utc(given)
        text = given.cast(pl.String)
        probe = _probe(text)
        if probe.str.contains(_EITHER_ORDER).any():
            distinct = frame.select(text, ROW).unique(text.name, keep="first", maintain_order=True)
            times = self._either_order(distinct[text.name], distinct[ROW], format, ledger)
            return text.replace_strict(distinct[text.name], times, default=None, return_dtype=TIME)
        if len(probe) and probe.str.contains(r"^\d\d?:\d\d").all():
            place = ledger.place(frame[ROW][0])
            raise InputError(place, "the times have no date; print them in full (for ra, add -u)")
        return self._spelled(text, _SPELLINGS)

    def _spelled(self, text: pl.Series, spellings: Sequence[str]) -> pl.Series:
        times = pl.repeat(None, len(text), dtype=TIME, eager=True)
        left = _probe(text)
        for spelling in spellings:
            if left.is_empty():
                break
            if self._parse(left, spelling).count():
                more = self._parse(text, spelling)
                times = times.fill_null(more) if times.count() else more
                left = _probe(text.filter(times.is_null()))
        return times

    def _parse(self, text: pl.Series, spelling: str) -> pl.Series:
        if spelling == _EPOCH:
            number = text.cast(pl.Float64, strict=False)
            if number.null_count() > text.null_count():
                number = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
            return _from_epoch(number)
        zone = "UTC" if spelling in _ZONED else None
        times = text.str.to_datetime(
            spelling, time_unit="us", time_zone=zone, strict=False, cache=False
        )
        # %Y also takes a year of two digits, as one in the first century.
        early = times.to_physical() < -86_400_000_000
        return self._to_utc(times.set(early, None) if early.any() else times)

    def _to_utc(self, times: pl.Series) -> pl.Series:
        if self.zone != "UTC" and times.dtype.time_zone is None:  # type: ignore[attr-defined]
            times = times.dt.replace_time_zone(self.zone, ambiguous="earliest", non_existent="null")
        return times.dt.cast_time_unit("us").to_physical().cast(TIME)

    def _either_order(
        self, text: pl.Series, rows: pl.Series, format: Format, ledger: Ledger
    ) -> pl.Series:
        """Dates such as 01/02/2024, read in the order that the input or its format shows."""
        first, second = (text.str.extract(_EITHER_ORDER, at).cast(pl.UInt8) for at in (1, 2))
        days, months = (first > 12).sum(), (second > 12).sum()
        if days != months:
            self.day_first[format.name] = days > months
        day_first = self.day_first.get(format.name)
        if day_first is None and (first != second).any():
            at = (first != second).arg_true()[0]
            if not format.day_first:
                raise InputError(
                    ledger.place(rows[at]),
                    f"cannot tell the day from the month in {text[at][:40]!r}; "
                    "write dates as YYYY-MM-DD",
                )
            ledger.tally.note(f"Dates were read as day/month/year, as {format.name} writes them.")
        order = "%m/%d/" if day_first is False else "%d/%m/"
        spellings = [order + year + clock for year in ("%Y ", "%y ") for clock in _CLOCKS]
        slashed = text.str.replace(r"^(\d\d?)-(\d\d?)-", "$1/$2/")
        return self._spelled(slashed, [*spellings, *_SPELLINGS])


def _serial_dates(given: pl.Series, times: pl.Series) -> bool:
    """Numbers that, as days since 1900, all fall in this century."""
    seconds = _probe(times).dt.epoch("s")
    if given.dtype.is_temporal() or not seconds.is_between(36_526, 73_050).all():
        return False
    return _probe(given).cast(pl.Float64, strict=False).count() > 0


def _probe(text: pl.Series) -> pl.Series:
    text = text.drop_nulls()
    return text.gather_every(max(len(text) // _PROBES, 1))


def _from_epoch(numbers: pl.Series) -> pl.Series:
    """Seconds, or a finer unit where as seconds they would be past the year 5000."""
    value = numbers.cast(pl.Float64).to_numpy()
    scale: Any = 1e6
    if not value.max(initial=0) < 1e11:
        scale = np.select([value < 1e11, value < 1e14, value < 1e17], [1e6, 1e3, 1.0], 1e-3)
    micros = np.rint(value * scale)
    lost = np.flatnonzero(~((micros >= 0) & (micros <= _LAST_MICROSECOND)))
    micros[lost] = 0
    times = pl.Series(numbers.name, micros.astype(np.int64))
    return (times.scatter(lost, None) if len(lost) else times).cast(TIME)
