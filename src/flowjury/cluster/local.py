"""A scheduler in this process and workers beside it, on loopback, for the length of one run.

Dask's LocalCluster would run the caller's script again in each worker, open an HTTP port for each
node, and wait for running tasks on Ctrl-C.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import cryptography  # noqa: F401 - Dask makes the keys with it, and its absence is reported here
import dask
from distributed import Client, Scheduler, Security, SpecCluster
from distributed.system import MEMORY_LIMIT

from flowjury.cluster.worker import WithoutPages
from flowjury.core.threads import cores

Process = subprocess.Popen[bytes]

_JOIN_SECONDS = 120  # a worker that cannot join by then ends, and is no longer waited for


class _Scheduler(WithoutPages, Scheduler):  # type: ignore[misc]
    pass


@contextmanager
def local_cluster(workers: int) -> Iterator[tuple[Client, list[Process]]]:
    with ExitStack() as stack:
        # Ctrl-C does not reach another thread, so it leaves nothing half started.
        with ThreadPoolExecutor(1) as thread:
            parts = thread.submit(_start, workers, stack).result()
        yield parts


def _start(workers: int, stack: ExitStack) -> tuple[Client, list[Process]]:
    scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="flowjury-"))
    processes = [stack.enter_context(_process(workers)) for _ in range(workers)]
    # Whoever can reach a Dask port can run code, and every user of a machine reaches loopback.
    security = Security.temporary()
    options = {"host": "127.0.0.1", "port": 0, "security": security, "local_directory": scratch}
    with dask.config.set({"distributed.scheduler.http.routes": []}):
        cluster = SpecCluster(
            scheduler={"cls": _Scheduler, "options": {**options, "dashboard": False}},
            security=security,
            scheduler_sync_interval=3600,
        )
    stack.enter_context(cluster)
    client = Client(cluster.scheduler_address, security=security, set_as_default=False)
    stack.callback(client.close)
    keys = ("tls_ca_file", "tls_worker_cert", "tls_worker_key")
    orders = {
        "scheduler_ip": cluster.scheduler_address,
        "keys": {name: getattr(security, name) for name in keys},
        "local_directory": scratch,
        "memory_limit": MEMORY_LIMIT // workers,
        "death_timeout": _JOIN_SECONDS,
    }
    for process in processes:
        stack.callback(process.kill)  # before the scheduler closes, which would wait for it
        assert process.stdin
        with suppress(BrokenPipeError):  # a worker that has died is missed later
            process.stdin.write(json.dumps(orders).encode() + b"\n")
    return client, processes


@contextmanager
def _process(workers: int) -> Iterator[Process]:
    """In a session of its own, so that Ctrl-C reaches only the parent."""
    share = str(max(cores() // workers, 1))
    threads = dict.fromkeys(("POLARS_MAX_THREADS", "NUMBA_NUM_THREADS", "OMP_NUM_THREADS"), share)
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "flowjury.cluster.worker"],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        env={**os.environ, **threads, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()
