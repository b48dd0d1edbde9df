"""Running the console on the loopback interface."""

import errno
import secrets
import socket
from collections.abc import Callable
from pathlib import Path

import uvicorn

from flowjury.console.app import build_app
from flowjury.core.errors import FlowjuryError
from flowjury.store.database import Store
from flowjury.store.feeds import FEEDS
from flowjury.store.incidents import INCIDENTS

USUAL_PORT = 8642


def run_console(store: Path, port: int | None, announce: Callable[[str], None]) -> None:
    """Serve until interrupted. `announce` is given the link once it works."""
    with Store(store, create=False) as opened, opened.snapshot(INCIDENTS, FEEDS):
        pass  # a wrong file is refused now, not at the first visit
    token = secrets.token_hex(16)
    config = uvicorn.Config(
        build_app(store, token),
        log_config=None,
        log_level="error",
        access_log=False,  # paths hold the token
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=2,
    )
    with _listen(port) as listener:
        announce(f"http://127.0.0.1:{listener.getsockname()[1]}/{token}/")
        uvicorn.Server(config).run([listener])


def _listen(port: int | None) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        cause = "it is in use" if error.errno == errno.EADDRINUSE else error.strerror
        raise FlowjuryError(f"cannot listen on port {port}: {cause}; try --port 0") from error
    # Connections inherit this. Without it, each answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
