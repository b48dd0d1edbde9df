"""Starting or joining a Dask cluster, and waiting for its answers without hanging."""

import asyncio
import logging
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar
from uuid import uuid4

from distributed import Client, Future, KilledWorker, Security
from distributed.client import ClosedClientError
from distributed.comm import CommClosedError, connect

import flowjury
from flowjury.cluster.local import Process, local_cluster
from flowjury.core.errors import FlowjuryError

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_WORKERS = 256  # on one machine
CONNECT_SECONDS = 5
DESERTED_SECONDS = 300  # without any worker: time enough for a cluster to grow on demand
_START_SECONDS = 0.02
_CHECK_SECONDS = 1
_FETCH_SECONDS = 120
# Tasks travel as references to code, so both ends must have the same.
_SHARED_PACKAGES = ("flowjury", "distributed", "polars")


class Cluster:
    def __init__(self, client: Client, processes: Sequence[Process] = ()) -> None:
        self._client, self._processes = client, processes
        self._manned_at = time.monotonic()
        while True:
            threads: Any = client.nthreads()
            if len(threads) >= sum(process.poll() is None for process in processes):
                break
            time.sleep(_START_SECONDS)
        self._turns = deque(worker for worker, count in threads.items() for _ in range(count))

    @property
    def threads(self) -> int:
        """How many tasks run at once. A cluster that grows on demand may have no worker yet."""
        return max(len(self._turns), 1)

    def submit(self, function: Callable[..., Any], *arguments: Any, spread: bool = False) -> Future:
        """A future among the arguments, also in a list, arrives as its value.

        Everything is sent as part of a task and never scattered, so that Dask can make it again
        when a worker dies. Dask runs a task where its arguments are, which for tasks that only
        share their settings is one worker: `spread` suggests each worker in turn instead.
        """
        if spread:
            self._turns.rotate()
        return self._client.submit(
            _run,
            _version(),
            function,
            *arguments,
            key=f"{function.__name__.strip('_')}-{uuid4().hex}",
            pure=False,
            workers=[self._turns[0]] if spread and self._turns else None,
            allow_other_workers=spread and bool(self._turns),
        )

    def send(self, value: object) -> Future:
        """Send once what many tasks need."""
        return self.submit(_sent, value)

    def result(self, future: Future) -> Any:
        while True:
            try:
                return future.result(_FETCH_SECONDS if future.done() else _CHECK_SECONDS)
            except TimeoutError:
                if future.status == "error":  # the task's own timeout, or it failed just now
                    return future.result(_FETCH_SECONDS)
                self._check_workers()

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Like the builtin, working a few items ahead."""
        sent = self.send(function)
        return self.results(self.submit(_apply, sent, item, spread=True) for item in items)

    def results(self, futures: Iterable[Future]) -> Iterator[Any]:
        """The values in order, asking for only as many futures ahead as keep the workers busy."""
        ahead = deque[Future]()
        for future in futures:
            ahead.append(future)
            if len(ahead) > 2 * self.threads:
                yield self.result(ahead.popleft())
        while ahead:
            yield self.result(ahead.popleft())

    def _check_workers(self) -> None:
        if self._processes:
            if all(process.poll() is not None for process in self._processes):
                raise FlowjuryError("every worker has died; if memory ran out, use fewer workers")
        elif self._client.scheduler_info(n_workers=0).get("n_workers"):
            self._manned_at = time.monotonic()
        elif time.monotonic() - self._manned_at > DESERTED_SECONDS:
            raise FlowjuryError(f"the cluster has had no worker for {DESERTED_SECONDS} seconds")


@contextmanager
def open_cluster(workers: int | None, scheduler: str | None) -> Iterator[Cluster]:
    """Start so many local workers, or join the scheduler at an address."""
    if workers is not None and scheduler is not None:
        raise FlowjuryError("give either workers or a scheduler, not both")
    if scheduler is None and not (workers and 1 <= workers <= MAX_WORKERS):
        raise FlowjuryError(f"workers must be from 1 to {MAX_WORKERS}, not {workers}")
    try:
        with _quiet(), local_cluster(workers) if workers else _joined(str(scheduler)) as parts:
            yield Cluster(*parts)
    except KilledWorker as error:
        raise FlowjuryError(
            "several workers died on the same task; they may need more memory"
        ) from error
    except (CancelledError, ClosedClientError, CommClosedError) as error:
        raise FlowjuryError("the connection to the scheduler was lost") from error


@contextmanager
def _joined(address: str) -> Iterator[tuple[Client, list[Process]]]:
    if not address.rpartition(":")[0] or not address.rpartition(":")[2].isdecimal():
        raise FlowjuryError(f"a scheduler's address is like tcp://host:8786, not {address!r}")
    try:
        with ThreadPoolExecutor(1) as thread:  # in a notebook, this one already runs a loop
            thread.submit(asyncio.run, _greet(address)).result()
        client = Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError, ImportError, MemoryError) as error:
        why = str(error.__cause__ or error).rpartition(">: ")[2] or "it does not answer"
        raise FlowjuryError(f"cannot reach a Dask scheduler at {address}: {why}") from error
    try:
        _check_versions(client)
        yield client, []
    finally:
        client.close()


async def _greet(address: str) -> None:
    """Dask's own timeout does not cover a port that accepts and then says nothing."""
    keys = Security().get_connection_args("client")
    comm = await asyncio.wait_for(connect(address, CONNECT_SECONDS, **keys), 1.2 * CONNECT_SECONDS)
    await comm.close()


def _check_versions(client: Client) -> None:
    versions: Any = client.get_versions(packages=_SHARED_PACKAGES)
    nodes = {"the scheduler": versions["scheduler"]}
    nodes |= {f"the worker at {address}": each for address, each in versions["workers"].items()}
    for node, theirs in nodes.items():
        for package in _SHARED_PACKAGES:
            ours = versions["client"]["packages"][package]
            _require_same(node, package, theirs["packages"].get(package), ours)
    if not versions["workers"]:
        logging.getLogger(__name__).info("Waiting for a worker to join the cluster.")


def _require_same(node: str, package: str, theirs: str | None, ours: str) -> None:
    if theirs != ours:
        has = f"{package} {theirs}" if theirs else f"no {package}"
        raise FlowjuryError(f"{node} has {has}; install {package} {ours} there, as here")


@contextmanager
def _quiet() -> Iterator[None]:
    """What matters among Dask's messages reaches the user as an error."""
    names = ("distributed", "distributed.client", "tornado.application")
    loggers = [logging.getLogger(name) for name in names]
    levels = [logger.level for logger in loggers]
    try:
        for logger in loggers:
            logger.setLevel(logging.CRITICAL + 1)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"distributed\.")
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


@cache
def _version() -> str:
    return flowjury.__version__


def _run(version: str, function: Callable[..., Any], *arguments: Any) -> Any:
    _require_same("a worker that joined late", "flowjury", _version(), version)
    return function(*arguments)


def _sent(value: object) -> object:
    return value


def _apply(function: Callable[[Item], Result], item: Item) -> Result:
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):  # so that sums keep their order, whatever the worker's cores
        return function(item)
