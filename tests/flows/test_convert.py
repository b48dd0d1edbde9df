import csv
import signal
import subprocess
import time

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from flowjury import FlowjuryError, convert, detect, read_flows
from flowjury.core.schema import FLOW
from flowjury.flows.writers import write_frames
from tests.flows.samples import flows, zeek

COLUMNS = [*FLOW, "src_local", "dst_local"]
ODD = {
    "src_ip": ["10.0.0.5", "fe80::1", "10.0.0.5", "10.0.0.5"],
    "proto": ["gre", "icmp", "99", "unknown"],
    "src_port": [None, 128, 0, 65535],
    "duration": [None, 0.000001, 0.0, 86400.5],
    "src_bytes": [None, 0, 2**62 + 1, 1],
    "state": [None, "OTH", "OTH", "OTH"],
    "label": ["=cmd|' /C calc'!A0", 'a, "b"', "Déni", None],
}
TRUTH = (
    flows().select(*FLOW).with_columns(pl.col("ts") + pl.duration(microseconds=pl.int_range(100)))
)
TRUTH = pl.concat([TRUTH, TRUTH[:4].with_columns(pl.DataFrame(ODD)).cast(dict(FLOW))])


@pytest.mark.parametrize("name", ["csv", "jsonl", "parquet", "log", "CSV.gz", "log.zst"])
def test_round_trip(name, tmp_path):
    path = tmp_path / f"flows[1].{name}"
    assert convert([TRUTH[:50], TRUTH[50:]], path).rows == len(TRUTH)
    assert_frame_equal(read_flows(path), TRUTH, check_exact=True)


def test_csv_has_iso_times_and_no_formula(tmp_path):
    convert(TRUTH, path := tmp_path / "conn.log.csv")
    rows = list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))
    assert (list(rows[0]), rows[1]["ts"]) == (COLUMNS, "2024-04-19T00:00:01.000001Z")
    assert (rows[100]["label"][:2], rows[100]["src_bytes"]) == ("'=", "")


@pytest.mark.parametrize("name", ["csv", "jsonl", "parquet", "log"])
def test_the_sensors_word_on_what_is_local_is_kept(name, save, tmp_path):
    public = TRUTH[:3].with_columns(src_ip=pl.lit("192.0.2.5"))
    convert([TRUTH[:2], save(zeek(public))], path := tmp_path / f"out.{name}")
    found = read_flows(path)
    assert found.columns == COLUMNS
    assert found.select(COLUMNS[-2:]).rows() == [(None, None)] * 2 + [(True, False)] * 3


def test_a_network_of_public_addresses_keeps_its_incidents(save, tmp_path):
    scan = flows(600).with_columns(
        src_ip=pl.lit("192.0.2.5"), proto=pl.lit("tcp"), dst_port=23, state=pl.lit("S0")
    )
    log = save(zeek(scan.with_columns(dst_packets=0, dst_bytes=0, dst_ip_bytes=0)))
    convert(log, path := tmp_path / "out.csv")
    expected = list(detect(log))
    assert expected
    assert list(detect(path)) == list(detect(read_flows(log))) == expected


@pytest.mark.parametrize("name", ["csv", "jsonl", "parquet"])
def test_a_failure_leaves_the_old_file(name, save, tmp_path):
    def frames():
        yield from (TRUTH, TRUTH)
        raise FlowjuryError("bad input")

    path = save("old", f"out.{name}")
    with pytest.raises(FlowjuryError, match="bad input"):
        write_frames(frames(), path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("out.xlsx", "must end in one of .csv, .jsonl, .parquet, .log"),
        ("gone/out.csv", "cannot write here"),
        ("input.log", "also an input"),
        ("full.csv", "No space left"),
        ("full.parquet", "No space left"),
    ],
)
def test_bad_outputs_give_one_line(output, cause, cli, save, tmp_path):
    if output.startswith("full"):
        (tmp_path / output).symlink_to("/dev/full")
    done = cli("convert", save(zeek(TRUTH[:9])), "-o", tmp_path / output)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert cause in done.stderr


def test_standard_input(command, tmp_path):
    arguments = [*command, "convert", "-", "-o", tmp_path / "out.parquet"]
    done = subprocess.run(arguments, input=zeek(TRUTH[:9]), capture_output=True, text=True)
    assert done.stderr.splitlines()[-2] == "Read 9 rows from 1 Zeek file; none skipped."
    assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet").select(*FLOW), TRUTH[:9])


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_kill_on_a_silent_pipe_leaves_nothing(name, command, tmp_path):
    arguments = [*command, "convert", "-", "-o", tmp_path / name]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(zeek(flows(2000)).encode())  # returns once most has been read
        process.stdin.flush()
        time.sleep(0.5)
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 130
        assert b"Traceback" not in process.stderr.read()
    assert list(tmp_path.iterdir()) == []
