import gzip
import os
import subprocess
import threading
from io import BytesIO

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import flowjury
from flowjury.api.watch import watch
from flowjury.core.errors import InputError
from flowjury.core.tally import Tally
from flowjury.live.repeats import Trail, mark_repeat
from flowjury.simulation.capture import write_capture
from flowjury.simulation.network import simulate
from tests.live.kills import contents
from tests.live.sensors import HEADER, Running, ordinary, scan, stored


@pytest.fixture(scope="module")
def traffic():
    scan = ("horizontal-scan", {"targets": 900})
    return simulate(1, hosts=3, hours=0.2, attacks=[scan]).flows


def through_pipe(folder, data, **options):
    """What a watcher counts when it is given these bytes through a named pipe."""
    (pipe := folder / "pipe").unlink(missing_ok=True)
    os.mkfifo(pipe)
    writer = threading.Thread(target=pipe.write_bytes, args=[data])
    writer.start()
    try:
        list(watch(pipe, store=folder / "site.db", tally=(tally := Tally()), **options))
    finally:
        writer.join()
    return tally


def test_piped_packets_leave_what_detect_finds_and_count_once(traffic, tmp_path):
    write_capture(traffic, office := tmp_path / "office.pcap", snaplen=96)
    assert through_pipe(tmp_path, office.read_bytes()).rows > 900
    found = sorted(flowjury.detect(office), key=lambda incident: incident.id)
    assert stored(tmp_path / "site.db") == found != []
    assert list(watch(office, store=tmp_path / "site.db", tally=(again := Tally()))) == []
    assert again.rows == 0


def test_a_scan_comes_out_while_the_capture_stays_open(command, traffic, tmp_path):
    probes = traffic.filter(label="malicious", state="S0").head(200)
    probes = probes.with_columns(pl.col("ts").min())  # so that no packet times any of them out
    write_capture(probes, capture := tmp_path / "scan.pcap", snaplen=96)
    with Running(command, "-") as watcher:
        watcher.process.stdin.write(capture.read_bytes())
        watcher.process.stdin.flush()
        assert watcher.event()["host"] == probes["src_ip"][0]
        watcher.process.terminate()
        assert watcher.process.wait() == 0
        assert b"Read 200 rows from 1 capture" in watcher.process.stderr.read()


def test_a_stream_that_starts_over_adds_only_what_is_new(tmp_path):
    assert through_pipe(tmp_path, HEADER + ordinary(100)).rows == 100
    assert through_pipe(tmp_path, gzip.compress(HEADER + ordinary(150))).rows == 50
    assert through_pipe(tmp_path, HEADER + ordinary(150)).rows == 0
    assert through_pipe(tmp_path, HEADER + ordinary(200, 150)[:-1]).rows == 200
    assert contents(tmp_path / "site.db")[1] == (350, 0)


@given(st.binary(max_size=40), st.binary(max_size=9), st.binary(max_size=9), st.integers(1, 20))
def test_only_a_whole_repeat_is_marked_and_no_byte_is_lost(shared, old_end, new_end, size):
    (trail := Trail()).extend(old := shared + old_end)
    new = BytesIO(data := shared + new_end)
    blocks = list(mark_repeat(iter(lambda: new.read(size), b""), trail))
    assert b"".join(block for block, _ in blocks) == data
    assert b"".join(block for block, repeat in blocks if repeat) == old * data.startswith(old)


@pytest.mark.parametrize(
    ("data", "cause"), [(b"", "empty"), (HEADER, "no flows"), (ordinary(3), "no header")]
)
def test_a_pipe_without_flows_is_an_error(tmp_path, data, cause):
    with pytest.raises(InputError, match=cause):
        through_pipe(tmp_path, data)


def test_the_command_ends_with_its_input_and_imports_no_training_library(command):
    done = subprocess.run(
        [command[0], "-X", "importtime", *command[1:], "watch", "-"],
        input=HEADER + scan() + b"1772528400.0\tbroken\n",
        capture_output=True,
    )
    assert done.returncode == 0
    assert b"10.0.0.66  opened" in done.stdout
    assert b"Read 1,000 rows" in done.stderr and b"standard input, line 1004" in done.stderr
    assert not [name for name in (b"sklearn", b"lightgbm", b"pandas") if name in done.stderr]
