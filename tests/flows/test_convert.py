import csv
import signal
import subprocess
import time

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from flowjury import FlowjuryError, convert, read_flows
from flowjury.core.schema import FLOW
from flowjury.flows.reading import read_batches
from flowjury.flows.writers import write_frames
from tests.flows.samples import flows, zeek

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
    convert(TRUTH, path := tmp_path / "flows.csv")
    rows = list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))
    assert (list(rows[0]), rows[1]["ts"]) == (list(FLOW), "2024-04-19T00:00:01.000001Z")
    assert (rows[100]["label"][:2], rows[100]["src_bytes"]) == ("'=", "")


def test_a_zeek_log_keeps_the_sensors_word_on_what_is_local(save, tally, tmp_path):
    convert(save(zeek(TRUTH[:3])), tmp_path / "out.log")
    marks = next(read_batches(tmp_path / "out.log", tally=tally)).select("src_local", "dst_local")
    assert marks.rows() == [(True, False)] * 3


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
    assert_frame_equal(pl.read_parquet(tmp_path / "out.parquet"), TRUTH[:9])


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
