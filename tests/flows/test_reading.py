import gzip
import io
import json
import os
import struct
import subprocess
import sys
import threading
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from flowjury import FlowjuryError, read_flows
from flowjury.core.schema import FLOW
from flowjury.core.tally import Tally
from flowjury.flows.errors import TableError
from flowjury.flows.json_lines import MAX_NESTING
from flowjury.flows.layout import MAX_COLUMNS
from flowjury.flows.lines import Lines
from flowjury.flows.opening import zstd
from flowjury.flows.parser import TextReader
from flowjury.flows.ranges import BadCutError, RangeReader, shared_state
from flowjury.flows.reading import holds_flows, read_batches
from flowjury.flows.sources import Source
from tests.flows.samples import SAMPLES, flows, nfdump, zeek, zeek_json

TRUTH = flows().select(*FLOW)
PCAP = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 101)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "the file is empty"),
        (np.random.default_rng(0).bytes(9999), "binary file"),
        (b"\x0c\xa5\x02\0\0\1", "nfdump -r"),
        (b"Dear reader,\nthis is no log.\n", "not in a format that holds flows"),
        (b"#separator \\x09\n#path\tdns\n#fields\tts\tquery\n1\ta\n", "Zeek's dns log"),
        (b'[\n {"ts": 1}\n]\n', "not one object a line"),
        (b"PAR1 and no more", "Parquet file is damaged"),
        (b"\x1f\x8b\x08 is not gzip at all", "compressed data is"),
        (b"a," * MAX_COLUMNS + b"ts,src_ip,dst_ip\n", "more than 2,000 columns"),
        (PCAP, "no rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_flows_is_refused_with_its_cause(content, cause, read):
    with pytest.raises(FlowjuryError, match=f"input.log: .*{cause}"):
        read(content)


def test_bad_arguments(tmp_path):
    for inputs, cause in (
        (tmp_path, "folder is empty"),
        (tmp_path / "x", "No such"),
        ([], "no input"),
    ):
        with pytest.raises(FlowjuryError, match=cause):
            read_flows(inputs)
    with pytest.raises(FlowjuryError, match="unknown time zone 'Mars'"):
        read_flows(TRUTH, timezone="Mars")


@pytest.mark.parametrize(
    ("header", "lack"),
    [
        ("IPV4_SRC_ADDR,IPV4_DST_ADDR,IN_BYTES,Label", "no times"),
        ("Dst Port,Timestamp,Flow Duration,Label", "no addresses that"),
        ("rate,size,kind,class", "no addresses or times"),
    ],
)
def test_tables_are_left_to_training(header, lack, save):
    path = save(header + "\n1,2,3,4\n5,6,7,8\n")
    for table in path, pl.read_csv(path):
        assert not holds_flows(table)
        with pytest.raises(TableError, match=f"{lack}.*train and classify can use it"):
            read_flows(table)


def test_frames(save):
    pandas = pytest.importorskip("pandas")
    assert_frame_equal(read_flows([TRUTH[:50].lazy(), TRUTH[50:].to_pandas()]), TRUTH)
    # As zat gives it: Zeek's names, the time as the index, durations as time spans.
    frame = pandas.read_json(io.StringIO(zeek_json(TRUTH)), lines=True, dtype={"uid": str})
    frame["ts"] = pandas.to_datetime(frame["ts"], unit="s")
    frame["duration"] = pandas.to_timedelta(frame["duration"], unit="s")
    assert_frame_equal(read_flows(frame.astype({"proto": "category"}).set_index("ts")), TRUTH)


def test_skipped_rows_are_logged_when_nobody_keeps_the_tally(caplog):
    read_flows(TRUTH.with_columns(TRUTH["dst_ip"].clone().scatter(6, "nowhere")))
    assert "unreadable address (first at the frame, row 7)" in caplog.text


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_slow_pipe_gives_what_has_arrived(pack, tally):
    source, sink = os.pipe()
    os.write(sink, pack(zeek(TRUTH[:10]).encode()))
    batches = read_batches(f"/dev/fd/{source}", tally=tally, columns=FLOW)
    assert_frame_equal(next(batches), TRUTH[:10])
    os.write(sink, pack(zeek(TRUTH[10:]).encode()))
    os.close(sink)
    assert_frame_equal(pl.concat(batches), TRUTH[10:])
    os.close(source)
    assert tally.bytes_total is None


def test_many_blocks_keep_their_order_and_stopping_early_ends_the_thread(save, monkeypatch):
    for module in "opening", "reading":
        monkeypatch.setattr(f"flowjury.flows.{module}.BLOCK_BYTES", 20_000)
    truth = flows(3000).select(*FLOW)
    for pack in bytes, gzip.compress:
        path = save(pack(zeek(truth).encode()))
        assert_frame_equal(read_flows(path), truth)
    before = set(threading.enumerate())
    batches = read_batches(path, tally=Tally())
    next(batches)
    (reader,) = (each for each in set(threading.enumerate()) - before if "work" in each.name)
    batches.close()
    reader.join(30)
    assert not reader.is_alive()


@given(st.lists(st.text("a,[{é\0", max_size=150), min_size=1))
def test_measuring_lines(texts):
    data = "".join(text + "\n" for text in texts).encode()
    lines = Lines.measure(data, len(texts), "{", ignore=ord("{") ^ ord("["))
    assert lines.lengths.tolist() == [len(text.encode()) + 1 for text in texts]
    assert lines.marks.tolist() == [text.count("{") + text.count("[") for text in texts]


@pytest.mark.parametrize("name", ["zeek", "suricata", "cic_2018"])
def test_any_byte_ranges_give_each_row_once(name, tally, save):
    data = SAMPLES[name].write(flows()).encode().rstrip()
    source, whole = Source("log", save(data)), Tally()
    state = shared_state(io.BytesIO(data), "log")
    newline = data.index(b"\n", 2000)
    cuts = [0, 5, 60, newline, newline + 1, newline + 2, 5000, len(data) - 1, len(data)]
    parts = [
        batch for span in pairwise(cuts) for batch in RangeReader(source, state, span, tally).read()
    ]
    assert_frame_equal(pl.concat(parts), pl.concat(read_batches(source, tally=whole)))
    assert (tally.rows, tally.formats, tally.skipped) == (whole.rows, whole.formats, {})


def test_files_that_cannot_be_shared(tally, save):
    for data in gzip.compress(zeek(TRUTH).encode()), nfdump(flows()).encode(), PCAP:
        assert shared_state(io.BytesIO(data), "log") is None
    data = (zeek(flows(1000)) + SAMPLES["zeek"].rearranged(TRUTH)).encode()
    state = shared_state(io.BytesIO(data), "log")
    with pytest.raises(BadCutError):
        list(RangeReader(Source("log", save(data)), state, (70_000, len(data)), tally).read())


def test_a_read_position_of_version_1_resumes(tally):
    saved = Path(__file__).parents[1] / "fixtures" / "v1" / "read-position.json"
    state = json.loads(saved.read_text())
    reader = TextReader("log", tally, state=state)
    reader.feed(b"2024-04-19 00:00:00,0,192.0.2.9,10.0.0.5,23,4000,TCP,...A.R..,1,40\n")
    assert reader.finish()[0].select("src_ip", "state").rows() == [("10.0.0.5", "REJ")]
    with pytest.raises(FlowjuryError, match="later flowjury"):
        TextReader("log", tally, state=state | {"version": 99})


def datagram(second):
    ip = bytes.fromhex("4500001c 00000000 40110000 0a000005 c0000209")
    return struct.pack("<IIII", second, 0, 28, 28) + ip + struct.pack(">HHHH", 4000, 5000, 8, 0)


def test_flows_continue_across_captures_in_time_order(save, tally, tmp_path):
    save(gzip.compress(PCAP + datagram(1100)), "ring0")
    save(PCAP + datagram(1000), "ring1")
    save(PCAP + datagram(1050) + datagram(1051)[:-5], "ring2")
    assert read_flows(tmp_path, tally=tally).select("duration", "src_packets").rows() == [(100, 3)]
    assert (tally.rows, tally.formats, tally.skipped.total()) == (1, {"capture": 3}, 1)
    assert holds_flows(tmp_path)


def test_a_capture_from_a_stream_that_is_cut(tally, save):
    packed = gzip.compress(PCAP + datagram(1000))[:-8]
    pipe = Source("pipe", save(packed))  # of no known size, so it is read as it comes
    assert len(pl.concat(read_batches(pipe, tally=tally))) == 1
    assert "cut short" in tally.notes[0]


LIMITED = """
import resource, sys, flowjury
from flowjury.core.tally import Tally
for path in sys.argv[1:]:
    try:
        flowjury.read_flows(path, tally=(tally := Tally()))
        print(tally.rows, *tally.skipped)
    except flowjury.FlowjuryError as error:
        print(error.cause)
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_limits_hold_under_a_memory_cap(save):
    row = zeek_json(TRUTH[:1])
    nested = [row[:-2] + ',"x":' + "[" * n + "]" * n + "}\n" for n in (MAX_NESTING - 1, 400_000)]
    endless = zstd.compress(b"x" * (1 << 24)) * 256  # 4 GB
    files = [
        save([row, *nested], "deep"),
        save(zstd.compress(row.encode()) + endless, "bomb"),
        save(endless, "line"),
    ]
    pools = dict.fromkeys(["POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS"], "2")  # stacks count too
    done = subprocess.run(
        [sys.executable, "-c", LIMITED, *files],
        capture_output=True,
        text=True,
        env=os.environ | pools,
    )
    assert done.stdout.splitlines() == [
        "2 JSON nested over 64 deep",
        "unpacks to over 1,000 times its size; if it is a log, unpack it first",
        "line longer than 1,048,576 bytes",
    ], done.stderr
