"""Dates, numbers and rows as spreadsheets save them."""

from datetime import UTC, datetime

import polars as pl
import pytest

from flowjury import FlowjuryError
from flowjury.core.tally import Tally
from flowjury.flows.parser import TextReader

HEAD = "ts,src_ip,dst_ip,proto,duration,src_bytes\n"
WHEN = datetime(2024, 4, 19, 13, 5, tzinfo=UTC)


def table(*rows, separator=";"):
    lines = (f"{ts};10.0.0.5;192.0.2.9;TCP;{duration};{size}\n" for ts, duration, size in rows)
    return (HEAD.replace(",", ";") + "".join(lines)).replace(";", separator)


@pytest.mark.parametrize(
    "ts",
    [
        *("2024-04-19 13:05", "2024/04/19 13:05:00", "19.04.2024 13:05", "19 Apr 2024 13:05:00"),
        *("19/04/2024 13:05", "4/19/24 1:05:00 PM", "19-04-2024 13:05", "2024-04-19 15:05:00+02"),
        *("1713531900", "1713531900000", "1713531900000000000", "1,713,531,900"),
    ],
)
def test_times(ts, read):
    assert read(table((ts, 1, 1)))["ts"].to_list() == [WHEN]


def test_another_row_settles_the_order_of_a_date(read):
    for later, month in ("13/02/2024", 2), ("01/13/2024", 1):
        found = read(table(("01/02/2024 10:00", 1, 1), (f"{later} 10:00", 1, 1)))
        assert found["ts"].dt.month().to_list() == [month, month]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (("01/02/2024 10:00", 1, 1), "line 2: cannot tell the day from the month in '01/02/2024"),
        (("45401.5", 1, 1), "line 2: 45401.5 looks like a spreadsheet's day number"),
        ((WHEN, "1,234", 1), "line 2: cannot tell whether 1,234 has decimals"),
        ((WHEN, 1, "1.000"), "line 2: cannot tell whether 1.000 has decimals"),
    ],
)
def test_what_is_ambiguous_is_refused(row, cause, read):
    with pytest.raises(FlowjuryError, match=cause):
        read(table(row))


@pytest.mark.parametrize(
    ("duration", "size", "expected"),
    [
        ("0,5", "1.000", (0.5, 1000)),
        ("1.234", "2.345", (1234, 2345)),
        ("1,234", "2.345.000", (1.234, 2345000)),
        ("1,234.5", "2,000", (1234.5, 2000)),
        ("1\xa0234,5", "2\xa0000", (1234.5, 2000)),
        ("1e3", "12.0", (1000, 12)),
        ("inf", "n/a", (None, None)),
    ],
)
def test_numbers(duration, size, expected, read):
    assert read(table((WHEN, duration, size))).select("duration", "src_bytes").rows() == [expected]


@pytest.mark.parametrize("row", [("#N/A", 1, 1), (WHEN, "soon", 1), (WHEN, 1, 1.5), (WHEN, 1, -4)])
def test_a_wrong_cell_costs_its_row_and_is_counted(row, read, tally):
    assert len(read(table((WHEN, 1, 1), row, separator=","))) == 1
    assert [place[-6:] for place in tally.first_seen.values()] == ["line 3"]


def test_title_quotes_padding_and_empty_rows(read, tally):
    rows = f'"{WHEN}", "10.0.0.5",192.0.2.9 ,"tcp","","7",,\n,,,,,\n'
    assert read("Flows, April\n\n" + HEAD + rows).select("duration", "src_bytes").rows() == [
        (None, 7)
    ]
    assert tally.skipped == {"line above the header or first record": 1}


def test_the_hour_that_happens_twice_is_mentioned(read, tally):
    found = read(table(("2024-10-27 02:30", 1, 1)), timezone="Europe/Prague")
    assert found["ts"].to_list() == [datetime(2024, 10, 27, 0, 30, tzinfo=UTC)]
    assert "earlier of the two" in tally.notes[0]


def test_a_note_with_a_line_break_costs_no_row(read, tally):
    rows = "".join(f'{WHEN},10.0.0.5,192.0.2.9,tcp,1,{n},"seen\r\nbefore"\r\n' for n in range(5))
    assert read(HEAD.replace("\n", ",note\r\n") + rows)["src_bytes"].to_list() == [0, 1, 2, 3, 4]
    assert not tally.skipped


def test_a_note_with_line_breaks_survives_any_cut_and_a_restart():
    rows = [f'"{n}\nof 3",{WHEN},10.0.0.5,192.0.2.9,tcp,1,{n},"a ""b""\n\nc"\n' for n in range(3)]
    data = ("page," + HEAD.replace("\n", ",note\n") + "".join(rows)).encode()
    for cut in range(len(HEAD) + 10, len(data), 3):
        tally = Tally()
        first = TextReader("flows.csv", tally)
        parts = first.feed(data[:cut])
        second = TextReader("flows.csv", tally, state=first.state)
        for reader, start in (first, cut), (second, first.offset):
            rest = reader.feed(data[start:]) + reader.finish()
            assert pl.concat(parts + rest)["src_bytes"].to_list() == [0, 1, 2]
            assert (reader.offset, tally.skipped) == (len(data), {})


def test_a_stray_quote_holds_up_no_later_row(tally):
    row = f"{WHEN},10.0.0.5,192.0.2.9,tcp,1,7\n"
    reader = TextReader("flows.csv", tally)
    assert len(pl.concat(reader.feed(f'{HEAD}{row}"{row}{row}'.encode()))) == 2
    assert not reader.feed(f'"{row}'.encode()) + reader.finish()
    assert tally.skipped == {"row with a stray quote": 2}
