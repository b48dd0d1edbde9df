"""The watcher's figures in Prometheus's text format, served over HTTP or written to a file."""

import logging
import socket
import threading
import time
from collections.abc import Mapping
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import Any

from flowjury.core.errors import FlowjuryError, InputError
from flowjury.core.files import atomic_write

logger = logging.getLogger(__name__)

FILE_SECONDS = 10.0  # between writes of the file
_FIRST_BYTES = b"# HELP flowjury_"

# Each is a counter if its name ends in _total, and else a gauge: its label, and its help.
METRICS = {
    "rows_total": ("", "Flows read."),
    "skipped_total": ("cause", "Rows or packets that could not be used."),
    "events_total": ("event", "Incidents opened, changed and withdrawn."),
    "incidents": ("severity", "Incidents that are open."),
    "input_silent": ("", "1 while the input has given no row for longer than --silence."),
    "last_row_timestamp_seconds": ("", "When a row last came."),
    "backlog_bytes": ("", "Input that waits to be read."),
    "cells": ("", "Cells of activity in memory."),
    "round_seconds": ("", "How long it last took to judge all of them."),
    "rules_refused": ("", "1 while the rules file is bad and the old rules are in force."),
    "webhook_posts_total": ("outcome", "Events delivered, tries that failed, events dropped."),
    "webhook_queue": ("", "Events that wait for the webhook."),
    "updated_timestamp_seconds": ("", "When the watcher last worked out these figures."),
}

Figures = Mapping[str, float | Mapping[Any, int] | None]  # None where there is no value yet


def exposition(figures: Figures) -> str:
    lines = []
    for short, figure in figures.items():
        if figure is None:
            continue
        name, (label, meaning) = f"flowjury_{short}", METRICS[short]
        kind = "counter" if name.endswith("_total") else "gauge"
        lines += [f"# HELP {name} {meaning}", f"# TYPE {name} {kind}"]
        if isinstance(figure, Mapping):
            lines += [f'{name}{{{label}="{_escaped(k)}"}} {v}' for k, v in figure.items()]
        else:
            lines.append(f"{name} {figure}")
    return "".join(f"{line}\n" for line in lines)


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")


class Metrics:
    """`address` is a port on the loopback interface, or HOST:PORT."""

    def __init__(self, address: str | None, file: Path | None) -> None:
        self._file, self._next_write, self._file_fails = file, 0.0, False
        if file:
            _refuse_foreign(file)
            _write(file, b"")
        self._server = _listen(address) if address is not None else None

    def publish(self, figures: Figures, *, last: bool = False) -> None:
        page = exposition(figures).encode()
        if self._server:
            self._server.page = page
        if self._file and (last or time.monotonic() >= self._next_write):
            self._next_write = time.monotonic() + FILE_SECONDS
            try:
                _write(self._file, page)
                self._file_fails = False
            except (FlowjuryError, OSError) as error:
                if not self._file_fails:
                    logger.warning("The metrics are not being written: %s", error)
                self._file_fails = True

    def close(self) -> None:
        if self._server:
            self._server.shutdown()
            self._server.server_close()


def _refuse_foreign(file: Path) -> None:
    """With its name forgotten, `--metrics-file` would wipe the log or store that comes next."""
    if file.is_file():
        with file.open("rb") as stream:
            if stream.read(len(_FIRST_BYTES)) not in (b"", _FIRST_BYTES):
                raise InputError(file, "this exists and holds no metrics; write to another file")


def _write(file: Path, page: bytes) -> None:
    with atomic_write(file) as stream:
        stream.write(page)


class _Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    page = b""

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client that hangs up is no news."""


class _Server6(_Server):
    address_family = socket.AF_INET6


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        if self.path.partition("?")[0] != "/metrics":
            self.send_error(404, "The metrics are at /metrics")
            return
        page = self.server.page
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
        self.send_header("Content-Length", str(len(page)))
        self.end_headers()
        self.wfile.write(page)

    def log_message(self, format: str, *_: Any) -> None:
        pass


def _listen(address: str) -> _Server:
    host, _, port = address.rpartition(":")
    if not (port.isascii() and port.isdigit() and int(port) < 1 << 16):
        raise FlowjuryError(f"metrics takes a port such as 9642, or HOST:PORT, not {address}")
    host = host or "127.0.0.1"
    try:
        server = (_Server6 if ":" in host else _Server)((host.strip("[]"), int(port)), _Handler)
    except OSError as error:
        raise FlowjuryError(f"cannot serve metrics on {host}:{port}: {error.strerror}") from error
    threading.Thread(target=server.serve_forever, daemon=True).start()
    logger.info("Metrics are at http://%s:%d/metrics", host, server.server_address[1])
    return server
