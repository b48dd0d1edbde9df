import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest

import flowjury
from flowjury.flows.writers import FLOW_WRITERS, write_frames
from flowjury.simulation.network import simulate

distributed = pytest.importorskip("distributed")

ATTACKS = ["beacon", "horizontal-scan", "brute-force", "bulk-upload", "persistent-retry"]


@pytest.fixture(scope="package")
def flows():
    return simulate(8, hosts=30, hours=4, attacks=ATTACKS, ipv6=0.2, outage=400).flows


@pytest.fixture(scope="package")
def log(flows, tmp_path_factory):
    path = tmp_path_factory.mktemp("office") / "conn.log"
    write_frames([flows], path, FLOW_WRITERS)
    return path


@pytest.fixture(scope="package")
def s3():
    """A bucket named logs on a local server, and the settings that lead only to that server."""
    from moto.server import ThreadedMotoServer
    from s3fs import S3FileSystem

    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            patch.delenv(name)
        for name, value in {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "testing",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "no_proxy": "127.0.0.1",
        }.items():
            patch.setenv(name, value)
        S3FileSystem.clear_instance_cache()
        system = S3FileSystem()
        system.mkdir("logs")
        yield system
        S3FileSystem.clear_instance_cache()
    server.stop()


@pytest.fixture(scope="package")
def start_cluster(tmp_path_factory):
    """Dask as a user runs it: its own worker command, in another working directory."""

    @contextmanager
    def start(workers, environment=None):
        folder = tmp_path_factory.mktemp("workers")
        pages = "127.0.0.1:0"
        with ExitStack() as stack:
            cluster = stack.enter_context(
                distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=pages)
            )
            command = [sys.executable, "-m", "dask", "worker", cluster.scheduler_address]
            command += ["--no-nanny", "--no-dashboard", "--nthreads=1", "--host=127.0.0.1"]
            command += [f"--dashboard-address={pages}", f"--local-directory={folder}"]
            for _ in range(workers):
                worker = subprocess.Popen(
                    command,
                    cwd=folder,
                    env=os.environ | (environment or {}),
                    stderr=subprocess.DEVNULL,
                )
                stack.enter_context(worker)
                stack.callback(worker.kill)
            if workers:
                cluster.wait_for_workers(workers, timeout=120)
            yield cluster

    return start


@pytest.fixture(scope="package")
def scheduler(start_cluster, s3):
    with start_cluster(2) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def small_pieces(monkeypatch):
    """A megabyte or two is then cut as finely as gigabytes are."""
    monkeypatch.setattr("flowjury.cluster.pieces.MIN_PIECE_BYTES", 100_000)
    monkeypatch.setattr("flowjury.cluster.pieces.MAX_PIECE_BYTES", 400_000)


@pytest.fixture
def same(scheduler, small_pieces):
    """Check that the cluster gives one process's incidents and account, and return them."""

    def check(inputs, **options):
        alone = flowjury.detect(inputs, **options)
        shared = flowjury.detect(inputs, scheduler=scheduler, **options)
        assert shared.notes == alone.notes
        assert [each.to_dict() for each in shared] == [each.to_dict() for each in alone]
        return shared

    return check
