"""Times in any spelling to UTC."""

from dataclasses import dataclass, field
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import polars as pl

from flowjury.core.errors import FlowjuryError, InputError
from flowjury.core.schema import TIME
from flowjury.flows.format import Format
from flowjury.flows.ledger import ROW, Ledger

_LAST_MICROSECOND = 7_258_118_400e6  # the year 2200; later times are damage
_ZONED = ["%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%d %H:%M:%S%.f%#z", "%Y-%m-%d %H:%M:%S%.f UTC"]
_DATES = [
    "%Y-%m-%d ",
    "%Y-%m-%dT",
    "%Y/%m/%d ",
    "%d.%m.%Y ",
    "%d %b %Y ",
    "%d-%b-%Y ",
    "%b %d, %Y ",
]
_CLOCKS = ["%H:%M:%S%.f", "%I:%M:%S%.f %p", "%H:%M", "%I:%M %p"]
_EPOCH = "%s"
_EITHER_ORDER = r"^\d{1,2}[/-]\d{1,2}[/-]\d{2,4} "
_ORDERS = {True: "%d/%m/", False: "%m/%d/"}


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
        if given.dtype.is_numeric():
            return _from_epoch(given)
        if isinstance(given.dtype, pl.Datetime):
            return self._to_utc(given)
        text = given.cast(pl.String)
        times = pl.repeat(None, len(text), dtype=TIME, eager=True)
        if _may_be_either(text):
            times = self._either_order(text, frame[ROW], format, ledger)
        # One row shows which spelling to try on all, so that a log costs one pass.
        for _ in range(_MAX_SPELLINGS):
            if times.null_count() == text.null_count():
                break
            left = text.filter(times.is_null()).drop_nulls()
            probe = left.gather_every(max(len(left) // 16, 1))
            spelling = next((s for s in _SPELLINGS if self._parse(probe, s).count()), None)
            if spelling is None:
                break
            times = times.fill_null(self._parse(text, spelling))
        if not times.count() and (dateless := text.str.contains(r"^\d\d?:\d\d")).any():
            place = ledger.place(frame[ROW].filter(dateless)[0])
            raise InputError(place, "the times have no date; print them in full (for ra, add -u)")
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
        return self._to_utc(times.set(times.dt.year() < 1900, None) if "/" in spelling else times)

    def _to_utc(self, times: pl.Series) -> pl.Series:
        if times.dtype.time_zone is None:  # type: ignore[attr-defined]
            times = times.dt.replace_time_zone(self.zone, ambiguous="earliest", non_existent="null")
        return times.dt.convert_time_zone("UTC").dt.cast_time_unit("us")

    def _either_order(
        self, text: pl.Series, rows: pl.Series, format: Format, ledger: Ledger
    ) -> pl.Series:
        """Dates such as 01/02/2024, read in the order that the file or its format shows."""
        date = text.str.extract_groups(r"^(\d{1,2})[/-](\d{1,2})[/-](\d{2,4}) ").struct.unnest()
        first, second = (date.to_series(at).cast(pl.UInt8) for at in (0, 1))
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
        text = text.str.replace(r"^(\d+)-(\d+)-", "$1/$2/")
        times = pl.repeat(None, len(text), dtype=TIME, eager=True)
        for year in ("%Y ", "%y "):
            for clock in _CLOCKS:
                spelling = _ORDERS[day_first is not False] + year + clock
                left = text.filter(times.is_null()).drop_nulls()
                if self._parse(left.gather_every(max(len(left) // 256, 1)), spelling).count():
                    times = times.fill_null(self._parse(text, spelling))
        return times


_SPELLINGS = [_EPOCH, *_ZONED, *(date + clock for clock in _CLOCKS for date in _DATES)]
_MAX_SPELLINGS = 8


def _may_be_either(text: pl.Series) -> bool:
    return text.gather_every(max(len(text) // 16, 1)).str.contains(_EITHER_ORDER).any()


def _from_epoch(numbers: pl.Series) -> pl.Series:
    """Seconds, or a finer unit where as seconds they would be past the year 5000."""
    value = pl.first().cast(pl.Float64)
    low, high = numbers.min(), numbers.max()
    if isinstance(low, int | float) and isinstance(high, int | float) and 0 <= low <= high < 7e9:
        micros = value * 1e6
    else:
        scale = pl.when(value < 1e11).then(1e6).when(value < 1e14).then(1e3)
        micros = value * scale.when(value < 1e17).then(1.0).otherwise(1e-3)
        micros = pl.when(micros.is_between(0, _LAST_MICROSECOND)).then(micros)
    times = (micros + 0.5).cast(pl.Int64, strict=False).cast(TIME)
    return numbers.to_frame().select(times).to_series()
