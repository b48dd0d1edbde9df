import os
import signal
import subprocess
import time

import psutil
import pytest
from distributed import Client

import flowjury
from flowjury.cluster.connection import open_cluster


def test_the_command_prints_only_what_one_process_does(cli, command, log):
    alone = cli("detect", log, "--format", "jsonl")
    arguments = ["detect", "-", "--format", "jsonl", "--workers", "1"]
    shared = subprocess.run(
        [*command, *arguments], input=log.read_text(), text=True, capture_output=True
    )
    assert (shared.returncode, shared.stdout, shared.stderr) == (0, alone.stdout, alone.stderr)


def listeners(process):
    return {each.laddr for each in process.net_connections() if each.status == psutil.CONN_LISTEN}


def test_only_dask_listens_on_loopback_and_the_last_death_is_an_error():
    before, children = listeners(psutil.Process()), set(psutil.Process().children())
    with open_cluster(1, None) as cluster:
        [worker] = set(psutil.Process().children()) - children
        [ours], [theirs] = listeners(psutil.Process()) - before, listeners(worker)
        assert ours.ip == theirs.ip == "127.0.0.1"
        with pytest.raises(OSError):  # it has no key
            Client(f"tcp://127.0.0.1:{ours.port}", timeout=0.5, set_as_default=False)
        worker.kill()
        with pytest.raises(flowjury.FlowjuryError, match="every worker has died"):
            cluster.result(cluster.submit(time.sleep, 60))


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_the_command(command, log, tmp_path, how):
    with subprocess.Popen(
        [*command, "detect", "-", "--workers", "1"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        process.stdin.write(log.read_bytes()[:500_000])  # returns once the run has begun to read
        [worker] = psutil.Process(process.pid).children()
        os.killpg(process.pid, how)
        assert process.stderr.read() == b""  # the worker shares this pipe, so it has ended too
        assert process.wait() == (130 if how == signal.SIGINT else -how)
    if how == signal.SIGINT:
        assert not worker.is_running()
        assert not list(tmp_path.iterdir())
