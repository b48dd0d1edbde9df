"""Records of one conversation, from one sensor or several."""

import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from flowjury.flows.parser import TextReader
from tests.flows.samples import aws_vpc, flows, nfdump

HEAD = "interface-id srcaddr dstaddr srcport dstport protocol packets bytes start end tcp-flags\n"
WAYS = {">": "10.0.0.5 10.0.1.9 2000 50000", "<": "10.0.1.9 10.0.0.5 50000 2000"}


def vpc(*records):
    """Each is an interface, a direction, packets, a start in seconds, and TCP flags."""
    rows = []
    for record in records:
        sensor, way, packets, start, flags = record.split()
        begin = 1_700_000_000 + int(start)
        rows.append(f"eni-{sensor} {WAYS[way]} 6 {packets} 900 {begin} {begin + 30} {flags}\n")
    return HEAD + "".join(rows)


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        pytest.param(
            ["a > 6 0 3", "a < 5 0 19", "b > 2 9 2", "b < 1 9 18", "b > 4 69 1", "b < 4 69 1"],
            [(6, 5, "SF")],
            id="cut at other moments",
        ),
        pytest.param(
            ["a > 2 0 2", "a < 1 0 18", "b > 6 9 3", "b < 5 9 19"],
            [(6, 5, "SF")],
            id="one saw more",
        ),
        pytest.param(["a > 3 0 2", "b > 3 40 2"], [(3, 0, "S0")], id="unanswered"),
        pytest.param(["a > 6 0 3", "b < 5 9 19"], [(6, 5, "SF")], id="one direction each"),
        pytest.param(
            ["a > 6 0 3", "b < 5 9 19", "c > 6 3 3", "c < 5 3 19"],
            [(6, 5, "SF")],
            id="a gateway's two interfaces, and the server's",
        ),
        pytest.param(
            ["a > 1 0 2", "b > 1 5 2", "a > 1 60 2", "b > 1 65 2"],
            [(1, 0, "S0")] * 2,
            id="two attempts",
        ),
        pytest.param(["a > 1 0 2", "b > 1 900 2"], [(1, 0, "S0")] * 2, id="far apart"),
        pytest.param(
            ["a < 1 0 18", "a > 2 4 2", "a > 4 64 1", "a < 4 64 1"],
            [(6, 5, "SF")],
            id="the reply stamped first, and the SYN followed by more",
        ),
    ],
)
def test_each_connection_is_one_flow_from_its_client(records, expected, read):
    found = read(vpc(*records))
    assert found.select("src_packets", "dst_packets", "state").rows() == expected
    assert set(found["src_port"]) == {2000}


def test_against_a_plain_reference(read):
    random = np.random.default_rng(0)
    starts, ports, sides = (random.integers(top, size=500).tolist() for top in (3000, 20, 2))
    ends = ("10.0.0.5 10.0.1.9 {} 53", "10.0.1.9 10.0.0.5 53 {}")
    rows, expected, latest = [], [], {}
    for start, port, side in sorted(zip(starts, ports, sides, strict=True)):
        begin = 1_700_000_000 + start
        rows.append(f"eni-a {ends[side].format(40000 + port)} 17 1 90 {begin} {begin + 5} 0\n")
        if port not in latest or start > latest[port]["end"] + 60:
            latest[port] = {"start": start, "packets": [0, 0]}
            expected.append((40000 + port, latest[port]))
        latest[port]["end"] = start + 5
        latest[port]["packets"][side] += 1
    found = read([HEAD, *random.permutation(rows)])
    assert sorted(
        found.select("src_port", "duration", "src_packets", "dst_packets").rows()
    ) == sorted((port, flow["end"] - flow["start"], *flow["packets"]) for port, flow in expected)


def test_absurd_counts_never_add_up_to_a_negative_one(read):
    assert read(vpc(*[f"a > {2**62} 0 0"] * 3))["src_packets"].to_list() == [2**63 - 1]


def test_two_routers(read):
    head, *rows = nfdump(flows()).splitlines()
    twice = [f"{row},{router}\n" for router in ("10.9.0.1", "10.9.0.2") for row in rows]
    assert_frame_equal(read([head + ",ra\n", *twice]), read(nfdump(flows())))


def test_copies_leave_together_whatever_the_cuts_and_restarts(read, tally):
    truth = flows(200).with_columns(ts=pl.col("ts") + pl.duration(minutes=pl.int_range(200)))
    later = truth.with_columns(ts=pl.col("ts") + pl.duration(seconds=50))
    head, *rows = aws_vpc(truth).splitlines(keepends=True)
    rows += aws_vpc(later).replace("eni-0", "eni-1").splitlines(keepends=True)[1:]
    data = (head + "".join(sorted(rows, key=lambda row: row.split()[11]))).encode()
    reader, batches = TextReader("log", tally), []
    for end in range(6000, len(data) + 6000, 6000):
        batches += reader.feed(data[reader.offset : end])
        reader = TextReader("log", tally, state=json.loads(json.dumps(reader.state)))
    assert sum(map(len, batches)) > 150
    once = read(aws_vpc(truth))
    found = pl.concat(batches + reader.finish()).select(once.columns)
    assert_frame_equal(found, once, check_row_order=False)
