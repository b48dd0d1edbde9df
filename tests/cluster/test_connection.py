import os
import socket
from functools import partial
from operator import mul

import pytest

import flowjury
from flowjury.cluster import connection
from flowjury.cluster.connection import open_cluster


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--workers", "0"], "workers must be from 1 to 256, not 0"),
        (["--workers", "257"], "workers must be from 1 to 256, not 257"),
        (["--workers", "2", "--scheduler", "tcp://127.0.0.1:1"], "not both"),
        (["--scheduler", ""], "a scheduler's address is like"),
        (["--scheduler", "127.0.0.1"], "a scheduler's address is like"),
    ],
)
def test_bad_options(cli, log, options, message):
    done = cli("detect", log, *options)
    assert done.returncode == 2
    assert message in done.stderr


@pytest.mark.parametrize(
    ("scheme", "listens"), [("tcp", False), ("tcp", True), ("tls", False), ("http", False)]
)
def test_an_address_that_is_no_scheduler(cli, log, monkeypatch, scheme, listens):
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        if listens:
            ours.listen()
        address = f"{scheme}://127.0.0.1:{ours.getsockname()[1]}"
        done = cli("detect", log, "--scheduler", address)
    assert done.returncode == 2
    assert done.stderr.startswith(f"flowjury: cannot reach a Dask scheduler at {address}: ")
    assert done.stderr.count("\n") == 1


def test_a_worker_of_another_version_is_refused(start_cluster, log, tmp_path):
    (record := tmp_path / "flowjury-0.0.1.dist-info").mkdir()
    (record / "METADATA").write_text("Metadata-Version: 2.1\nName: flowjury\nVersion: 0.0.1\n")
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    with (
        start_cluster(1, {"PYTHONPATH": path}) as cluster,
        pytest.raises(flowjury.FlowjuryError, match=r"worker at .* has flowjury 0\.0\.1; install"),
    ):
        flowjury.detect(log, scheduler=cluster.scheduler_address)


def test_a_cluster_without_workers_is_given_up(start_cluster, log, monkeypatch):
    monkeypatch.setattr(connection, "DESERTED_SECONDS", 0)
    with start_cluster(0) as cluster, pytest.raises(flowjury.FlowjuryError, match="no worker"):
        flowjury.detect(log, scheduler=cluster.scheduler_address)


def test_a_lost_scheduler_is_an_error(start_cluster):
    with (
        start_cluster(0) as theirs,
        pytest.raises(flowjury.FlowjuryError, match="connection to the scheduler was lost"),
        open_cluster(None, theirs.scheduler_address) as cluster,
    ):
        future = cluster.send(1)
        theirs.close()
        cluster.result(future)


def test_map_keeps_the_order(scheduler):
    with open_cluster(None, scheduler) as cluster:
        assert list(cluster.map(partial(mul, 3), range(20))) == list(range(0, 60, 3))
