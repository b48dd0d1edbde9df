"""One local worker. It takes its orders on standard input, and ends when that closes."""

import asyncio
import json
import logging
import os
import sys
import threading
from typing import Any

import dask
from distributed import Security, Worker

# Tables spill to disk. A worker that paused instead would wait for memory that nothing frees.
_CONFIG = {
    "distributed.worker.memory.pause": False,
    "distributed.worker.profile.enabled": False,
    "distributed.worker.http.routes": [],
}


class WithoutPages:
    """Dask opens an HTTP port beside each node, even with the dashboard off."""

    def start_http_server(self, routes: Any, address: Any, default_port: int = 0) -> None:
        pass


class _Worker(WithoutPages, Worker):  # type: ignore[misc]
    pass


async def _serve(orders: dict[str, Any]) -> None:
    security = Security(require_encryption=True, **orders.pop("keys"))
    async with _Worker(**orders, host="127.0.0.1", nthreads=1, security=security) as worker:
        await worker.finished()


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    logging.disable()
    if line := sys.stdin.readline():
        threading.Thread(target=_end_with_parent, daemon=True).start()
        with dask.config.set(_CONFIG):
            asyncio.run(_serve(json.loads(line)))
