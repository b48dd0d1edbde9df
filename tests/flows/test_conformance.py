"""What every text reader must do."""

import bz2
import gzip
import io
import json
import lzma
import random
import zipfile
import zlib
from datetime import timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from flowjury import FlowjuryError, read_flows
from flowjury.core.addresses import parse_addresses
from flowjury.core.schema import BATCH, FLOW
from flowjury.core.tally import Tally
from flowjury.flows.formats import FORMATS
from flowjury.flows.lines import LONG_LINE, MAX_LINE_BYTES
from flowjury.flows.opening import zstd
from flowjury.flows.parser import TextReader
from flowjury.flows.reading import holds_flows, read_batches
from tests.flows.samples import SAMPLES, flows

TRUTH = flows()
ALWAYS = [
    "ts",
    "src_ip",
    "src_port",
    "dst_ip",
    "dst_port",
    "proto",
    "duration",
    "src_packets",
    "dst_packets",
]
ALWAYS += ["src_ip_bytes", "dst_ip_bytes"]


@pytest.fixture(params=SAMPLES)
def sample(request):
    return SAMPLES[request.param]


def assert_true(found, truth=TRUTH):
    """Every source gives some columns in full. In the rest a value is right, or else null."""
    assert_frame_equal(found.select(ALWAYS), truth.select(ALWAYS))
    for name in FLOW:
        assert found[name].fill_null(truth[name]).equals(truth[name]), name


def test_every_format_has_a_sample():
    assert {each.title for each in SAMPLES.values()} >= set(FORMATS)


def test_clean_file(sample, save, tally):
    path = save(sample.write(TRUTH))
    batch = pl.concat(read_batches(path, tally=tally))
    assert batch.schema == BATCH
    assert_true(batch)
    assert batch["dst_lo"].to_list() == parse_addresses(TRUTH["dst_ip"])[1].tolist()
    unanswered = TRUTH["state"].is_in(["S0", "REJ"])
    assert batch["state"].filter(unanswered).equals(TRUTH["state"].filter(unanswered))
    assert (tally.formats, tally.skipped) == ({sample.title: 1}, {})
    assert tally.rows == len(sample.lines(TRUTH)[1])
    assert tally.bytes_read == tally.bytes_total == path.stat().st_size
    assert holds_flows(path)


def test_only_the_asked_columns(sample, save):
    path, asked = save(sample.write(TRUTH)), ["ts", "state", "src_lo"]
    some = pl.concat(read_batches(path, tally=Tally(), columns=asked))
    assert_frame_equal(some, pl.concat(read_batches(path, tally=Tally())).select(asked))


def zipped(data):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("folder/log", data)
    return buffer.getvalue()


SAVED = {
    "gzip": gzip.compress,
    "gzip_members": lambda data: gzip.compress(data[:999]) + gzip.compress(data[999:]) + b"\0" * 9,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "zstd": zstd.compress,
    "zip": zipped,
    "bom_and_crlf": lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
    "utf16": lambda data: data.decode().encode("utf-16"),
    "bare_returns": lambda data: data.replace(b"\n", b"\r"),
    "blank_lines": lambda data: b"\n" + data.replace(b"\n", b"\n\n"),
    "no_last_newline": bytes.rstrip,
}


@pytest.mark.parametrize("way", SAVED)
def test_known_by_content_however_saved(sample, way, read, tally):
    assert_true(read(SAVED[way](sample.write(TRUTH).encode())))
    assert not tally.skipped


def test_two_logs_joined_with_different_headers(sample, read, tally):
    text = sample.rearranged(TRUTH[:30]) + sample.write(TRUTH[30:60]) + sample.write(TRUTH[60:])
    assert_true(read(text))
    assert not tally.skipped


@pytest.mark.parametrize("damage", ["address", "cut", "glued", "time", "nul"])
def test_one_bad_row_among_a_hundred(sample, damage, read, tally):
    truth = TRUTH.with_columns(
        pl.col("dst_packets", "dst_ip_bytes", "dst_flags") * 0
    )  # one row each
    head, rows = sample.lines(truth)
    row = rows[49]
    rows[49] = {
        "address": row.replace(truth["dst_ip"][49], "198.18."),
        "cut": row[: len(row) // 2] + "\n",
        "glued": row[: len(row) // 2] + row,
        "time": row.replace("2024", "2x24").replace("17134", "17x34"),
        "nul": row[:20] + "\0" * 40 + "\n",
    }[damage]
    assert read(head + rows)["src_port"].equals(
        truth["src_port"].filter(pl.Series(range(100)) != 49)
    )
    assert (tally.rows, tally.skipped.total()) == (99, 1)
    assert next(iter(tally.first_seen.values())).endswith(f"input.log, line {sample.header + 50}")


def test_gzip_cut_short_beside_a_good_file(sample, save, tally):
    packed = gzip.compress(sample.write(TRUTH[:80]).encode())
    packed = packed[: len(packed) * 3 // 4]
    whole = zlib.decompressobj(31).decompress(packed).count(b"\n") - sample.header
    files = [save(packed, "cut.gz"), save(sample.write(TRUTH[80:]))]
    assert_true(read_flows(files, tally=tally).tail(20), TRUTH[80:])
    assert tally.rows == whole + len(sample.lines(TRUTH[80:])[1])
    assert any("cut.gz: the compressed data is cut short" in note for note in tally.notes)


def test_the_same_file_twice_or_copied(sample, save, tally):
    text = sample.write(TRUTH).encode()
    path = save(text, "a.log")
    save(text, "b.log"), save(gzip.compress(text), "a.log.gz")
    assert_true(read_flows([path, path, path.parent], tally=tally))
    assert "Read only once" in tally.notes[0]


def test_small_files_make_one_batch_and_keep_their_line_numbers(sample, save, tally):
    for part in range(20):
        extra = "broken\n" * (part == 11)
        path = save(sample.write(TRUTH[part * 5 : part * 5 + 5]) + extra, f"part{part}.log")
    (batch,) = read_batches(path.parent, tally=tally)
    assert_true(batch)
    line = sample.write(TRUTH[55:60]).count("\n") + 1
    assert list(tally.first_seen.values()) == [f"{path.parent}/part11.log, line {line}"]


def test_time_zone_moves_only_times_without_one(sample, read):
    shift = timedelta(hours=0 if sample.zoned else 2)
    assert read(sample.write(TRUTH), timezone="Europe/Prague")["ts"].equals(TRUTH["ts"] - shift)


def test_any_cut_of_the_bytes_with_a_restart_after_each(sample):
    data, cuts = sample.write(TRUTH[:30]).encode(), random.Random(1)
    batches, state, tally = [], None, Tally()
    for stop in [*sorted(cuts.sample(range(len(data)), 6)), len(data)]:
        reader = TextReader("log", tally, state=state)
        for piece in data[reader.offset : stop - 7], data[max(stop - 7, reader.offset) : stop]:
            batches += reader.feed(piece)
        assert reader.offset == data.rfind(b"\n", 0, stop) + 1
        state = json.loads(json.dumps(reader.state))
    assert_true(pl.concat(batches + reader.finish()), TRUTH[:30])
    assert (tally.formats.total(), tally.skipped) == (1, {})


@pytest.mark.parametrize("step", [MAX_LINE_BYTES // 3, MAX_LINE_BYTES * 9])
def test_overlong_line_is_counted_however_it_arrives(sample, step, tally):
    head, rows = sample.lines(TRUTH)
    data = "".join([*head, *rows[:9], "x" * 2 * MAX_LINE_BYTES + "\n", *rows[9:]]).encode()
    reader = TextReader("log", tally)
    batches = [each for at in range(0, len(data), step) for each in reader.feed(data[at:][:step])]
    assert_true(pl.concat(batches + reader.finish()))
    assert tally.first_seen == {LONG_LINE: f"log, line {sample.header + 10}"}


def test_a_header_alone_or_rows_alone_are_refused(sample, read):
    head, rows = sample.lines(TRUTH)
    with pytest.raises(FlowjuryError, match="no rows" if head else "empty"):
        read(head)
    if head and sample.title != "AWS VPC":
        with pytest.raises(FlowjuryError, match="no header"):
            read(rows)
    else:
        assert_true(read(rows))


def test_random_damage_loses_no_row_uncounted(sample, read, tally):
    head, rows = sample.lines(TRUTH)
    chance, rows = random.Random(2), [bytearray(row.encode()) for row in rows]
    for row in chance.sample(rows[1:], 60):
        at = chance.randrange(1, len(row) - 1)
        row[at : at + 1] = chance.choice(
            [b"", b'"', b"\xff", b"-", b"\r", b",", b"\t", b"9" * 25, b"["]
        )
    assert len(read("".join(head).encode() + b"".join(rows))) >= 40
    assert tally.rows + tally.skipped.total() == len(rows)
