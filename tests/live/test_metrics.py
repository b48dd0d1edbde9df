import logging
import re
import socket
from urllib.request import ProxyHandler, build_opener

import pytest

from flowjury.live.metrics import exposition
from tests.live.sensors import HEADER, Watching, scan


@pytest.fixture
def log(tmp_path):
    (path := tmp_path / "conn.log").write_bytes(HEADER + scan() + b"broken\n")
    return path


def test_the_text_format():
    figures = {"skipped_total": {'a "b"\n': 2}, "cells": 0, "round_seconds": None}
    assert exposition(figures).splitlines() == [
        "# HELP flowjury_skipped_total Rows or packets that could not be used.",
        "# TYPE flowjury_skipped_total counter",
        r'flowjury_skipped_total{cause="a \"b\"\n"} 2',
        "# HELP flowjury_cells Cells of activity in memory.",
        "# TYPE flowjury_cells gauge",
        "flowjury_cells 0",
    ]


def test_metrics_are_served_on_loopback_and_written(log, tmp_path, caplog):
    caplog.set_level(logging.INFO, "flowjury")
    fetch, file = build_opener(ProxyHandler({})).open, tmp_path / "flowjury.prom"
    file.write_text(exposition({"cells": 0}))  # from an earlier run
    with Watching(log, metrics=0, metrics_file=file) as watching:
        watching.saw("opened")
        url = re.search(r"http://127\.0\.0\.1:\d+/metrics", caplog.text)[0]
        watching.until(lambda: b'events_total{event="opened"} 1\n' in fetch(url).read())
    assert "flowjury_rows_total 1000\n" in file.read_text()
    assert re.search(r'^flowjury_skipped_total\{cause=".+"\} 1$', file.read_text(), re.M)


def test_bad_options_are_refused_in_one_line(cli, log, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for option, value, cause in [
            ("--metrics", taken.getsockname()[1], "cannot serve metrics"),
            ("--metrics", "everywhere", "takes a port"),
            ("--metrics-file", tmp_path / "no" / "x.prom", "cannot write"),
            ("--metrics-file", log, "write to another file"),
            ("--retain", 0, "retain takes"),
            ("--timezone", "Mars/Olympus", "Mars/Olympus"),
            ("--store", log, "not a flowjury store"),
        ]:
            done = cli("watch", log, "--once", option, value)
            assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
