"""Posting queued events to the user's URL, in order, from a thread of their own.

`http.client` follows no redirect and reads no proxy setting, so only the named host is contacted.
"""

import base64
import json
import logging
import socket
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from flowjury.core.errors import FlowjuryError, InputError
from flowjury.outputs.incidents import RECORDS
from flowjury.store.database import Store
from flowjury.store.outbox import Queued, acknowledge, oldest

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 10.0  # to connect, and again for the whole exchange
FIRST_RETRY_SECONDS, LAST_RETRY_SECONDS = 0.5, 60.0  # the wait doubles from one to the other
PARTING_SECONDS = 5.0  # for the queue to empty when the watcher ends
# These fault the event and not the receiver, so the event must not hold up those behind it.
REFUSALS, MOST_REFUSALS = (400, 409, 413, 415, 422), 3


@dataclass(frozen=True)
class Target:
    """A webhook's path often is its secret, so only `host` is ever shown."""

    secure: bool
    host: str
    port: int
    path: str = field(repr=False)
    headers: dict[str, str] = field(repr=False)

    @classmethod
    def parse(cls, url: str) -> "Target":
        refusal = "webhook takes a URL such as https://alerts.example.com/flowjury"
        try:
            parts = urlsplit(url := url.strip())
            host, port = (parts.hostname or "").encode("idna").decode(), parts.port
        except ValueError:
            raise FlowjuryError(refusal) from None  # the cause may quote the secret
        addressed = parts.scheme in ("http", "https") and host and " " not in host and port != 0
        if not (addressed and url.isprintable()):
            raise FlowjuryError(refusal)
        headers = {"Content-Type": "application/json", "User-Agent": "flowjury"}
        if parts.username is not None:
            secret = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
            headers["Authorization"] = f"Basic {base64.b64encode(secret.encode()).decode()}"
        path = (parts.path or "/") + f"?{parts.query}" * bool(parts.query)
        secure = parts.scheme == "https"
        port = port or (443 if secure else 80)
        return cls(secure, host, port, quote(path, safe="%/?&=:@!$'()*+,;"), headers)

    def post(self, body: bytes, token: str) -> int:
        """The answer's status."""
        kind = HTTPSConnection if self.secure else HTTPConnection
        with closing(kind(self.host, self.port, timeout=TIMEOUT_SECONDS)) as connection:
            connection.connect()
            # The socket's own timeout starts again with every byte that a slow server sends.
            deadline = threading.Timer(TIMEOUT_SECONDS, _cut_off, [connection.sock])
            deadline.daemon = True
            deadline.start()
            try:
                headers = self.headers | {"Idempotency-Key": token}
                connection.request("POST", self.path, body, headers)
                with connection.getresponse() as answer:
                    return answer.status
            finally:
                deadline.cancel()


def _cut_off(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


class Webhook:
    def __init__(self, target: Target, format: str, store: Path) -> None:
        self._target, self._record, self._store = target, RECORDS[format], store
        self.counts = Counter(delivered=0, failed=0, dropped=0)
        self._news, self._parting = threading.Event(), threading.Event()
        self._give_up_at = float("inf")
        self._failing = False
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def wake(self) -> None:
        self._news.set()

    def close(self) -> None:
        self._give_up_at = time.monotonic() + PARTING_SECONDS
        self._parting.set()
        self._news.set()
        self._thread.join(PARTING_SECONDS)

    def _work(self) -> None:
        while not self._parting.is_set() or time.monotonic() < self._give_up_at:
            try:
                with Store(self._store, create=False) as store:
                    return self._drain(store)
            except InputError as error:
                logger.warning("The webhook waits, because of %s", error)
                if self._parting.wait(LAST_RETRY_SECONDS):
                    break
        return None

    def _drain(self, store: Store) -> None:
        while time.monotonic() < self._give_up_at:
            self._news.clear()
            parting = self._parting.is_set()
            if queued := oldest(store, "webhook", 1):
                if not self._deliver(queued[0]):
                    return
                acknowledge(store, "webhook", queued[0].number)
            elif parting:
                return
            else:
                self._news.wait()

    def _deliver(self, queued: Queued) -> bool:
        """Try until the event is done with. False if the watcher ends first."""
        change, host = queued.change, self._target.host
        body = json.dumps(self._record(change.incident, change.event)).encode()
        delay, refusals = FIRST_RETRY_SECONDS, 0
        while True:
            try:
                status = self._target.post(body, queued.token)
                if 200 <= status < 300:
                    break
                refusals += status in REFUSALS
                trouble = f"status {status}" + ", a redirect" * (300 <= status < 400)
            except (OSError, HTTPException) as error:
                trouble = getattr(error, "strerror", None) or "no proper answer in time"
            self.counts["failed"] += 1
            if refusals == MOST_REFUSALS:
                self.counts["dropped"] += 1
                logger.warning("%s refuses incident %s: %s.", host, change.incident.id, trouble)
                return True
            if not self._failing:
                logger.warning("The webhook at %s fails (%s); events wait for it.", host, trouble)
            self._failing = True
            if self._parting.wait(delay):
                time.sleep(delay := FIRST_RETRY_SECONDS)
            if time.monotonic() >= self._give_up_at:
                return False
            delay = min(2 * delay, LAST_RETRY_SECONDS)
        if self._failing:
            logger.warning("The webhook at %s works again.", host)
        self._failing = False
        self.counts["delivered"] += 1
        return True
