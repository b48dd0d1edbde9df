import json
import ssl
import threading
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from flowjury.api.watch import watch
from flowjury.core.errors import FlowjuryError
from flowjury.core.tally import Tally
from flowjury.live import webhook
from flowjury.live.webhook import Target
from flowjury.store import outbox
from flowjury.store.database import Store
from flowjury.store.incidents import Change
from tests.incident_examples import crowd
from tests.live.sensors import HEADER, Watching, scan


@contextmanager
def receiver(*answers, location=None, certificate=None):
    """A server that gives these statuses in turn, and the last for ever. None never ends."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.posts.append((self.path, self.headers, body))
            if status := answers[min(len(server.posts), len(answers)) - 1]:
                self.send_response(status)
                self.send_header("Location", location or "/")
                self.end_headers()
                return
            with suppress(OSError):
                while self.wfile.write(b"H"):
                    time.sleep(0.02)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        scheme = "https" if certificate else "http"
        server.posts, server.url = [], f"{scheme}://127.0.0.1:{server.server_port}/secret?key=1"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server
        finally:
            server.shutdown()


def self_signed(folder, address):
    """A file with a new key, and its certificate for this address."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, day = x509.Name.from_rfc4514_string("CN=receiver"), timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address(address))]), False)
        .sign(key, SHA256())
    )
    secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (path := folder / ".receiver.pem").write_bytes(secret + certificate.public_bytes(Encoding.PEM))
    return path


@pytest.fixture
def log(tmp_path, monkeypatch):
    monkeypatch.setattr(webhook, "FIRST_RETRY_SECONDS", 0.01)
    monkeypatch.setattr(webhook, "PARTING_SECONDS", 0.3)
    (path := tmp_path / "conn.log").write_bytes(HEADER + scan() + scan("10.0.0.77"))
    return path


def test_events_are_retried_in_order_under_one_key(log, caplog):
    with receiver(503, 429, 200) as server, Watching(log, webhook=server.url) as watching:
        watching.until(lambda: len(server.posts) == 4)
    first, second = (change.incident.id for change in watching.changes)
    assert [body["id"] for _, _, body in server.posts] == [first, first, first, second]
    assert len({headers["Idempotency-Key"] for _, headers, _ in server.posts}) == 2
    assert (server.posts[0][0], server.posts[0][2]["event"]) == ("/secret?key=1", "opened")
    assert "status 503" in caplog.text and "works again" in caplog.text
    assert "secret" not in caplog.text


def test_a_stuck_receiver_holds_up_nothing_and_the_queue_outlasts_the_run(log, monkeypatch):
    monkeypatch.setattr(webhook, "TIMEOUT_SECONDS", 0.2)
    store = log.with_name("site.db")
    with receiver(None) as server, Watching(log, store=store, webhook=server.url) as watching:
        watching.until(lambda: len(watching.changes) == 2 and len(server.posts) > 1)
    assert "has not had 2 events" in watching.tally.notes[-1]
    monkeypatch.setattr(webhook, "PARTING_SECONDS", 60)
    monkeypatch.setattr(webhook, "TIMEOUT_SECONDS", 60)
    with receiver(204) as server:
        url = server.url.replace("//", "//me:p%40ss@")
        options = {"webhook": url, "webhook_format": "eve", "tally": Tally()}
        assert list(watch(log, store=store, once=True, **options)) == []
    assert [body["event_type"] for _, _, body in server.posts] == ["alert", "alert"]
    assert server.posts[0][1]["Authorization"] == "Basic bWU6cEBzcw=="


@pytest.mark.parametrize(("address", "trusted"), [("127.0.0.1", False), ("127.0.0.2", True)])
def test_nothing_is_posted_to_a_receiver_with_a_wrong_certificate(
    log, address, trusted, monkeypatch, caplog
):
    certificate = self_signed(log.parent, address)
    if trusted:
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    with (
        receiver(200, certificate=certificate) as server,
        Watching(log, webhook=server.url) as watching,
    ):
        watching.until(lambda: "certificate verify failed" in caplog.text)
    assert server.posts == []
    assert "has not had 2 events" in watching.tally.notes[-1]


def test_https_delivers_and_cuts_off_a_stuck_answer(log, monkeypatch):
    monkeypatch.setattr(webhook, "TIMEOUT_SECONDS", 0.3)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate := self_signed(log.parent, "127.0.0.1")))
    with (
        receiver(None, 200, certificate=certificate) as server,
        Watching(log, webhook=server.url) as watching,
    ):
        watching.until(lambda: len({body["id"] for _, _, body in server.posts}) == 2)
    first, second = (change.incident.id for change in watching.changes)
    assert [body["id"] for _, _, body in server.posts][:2] == [first, first]
    assert server.posts[-1][2]["id"] == second


def test_no_redirect_is_followed_and_no_proxy_used(log, monkeypatch):
    with receiver(200) as other, receiver(307, location=other.url) as server:
        for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
            monkeypatch.setenv(name, other.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        with Watching(log, webhook=server.url) as watching:
            watching.until(lambda: len(server.posts) > 2)
    assert other.posts == []


def test_an_event_that_is_refused_does_not_block_the_next(log, caplog):
    with receiver(413, 413, 413, 200) as server, Watching(log, webhook=server.url) as watching:
        watching.until(lambda: len({body["id"] for _, _, body in server.posts}) == 2)
    assert "refuses incident" in caplog.text


def test_a_full_queue_loses_its_oldest(tmp_path, monkeypatch):
    monkeypatch.setattr(outbox, "MOST_QUEUED", 3)
    changes = [Change("opened", incident, None) for incident in crowd(5, 5)]
    with Store(tmp_path / "site.db") as store:
        assert sum(outbox.enqueue(store, "webhook", [change]) for change in changes) == 2
        assert [each.change for each in outbox.oldest(store, "webhook", 9)] == changes[2:]


@pytest.mark.parametrize(
    "url",
    [
        *("x.example/hook", "file:///x", "http://", "http://x:y/", "http://a b", "http://x:0/"),
        *("http://x/\udcff", "http://me:\udcff@x/"),
    ],
)
def test_a_bad_url_is_refused(url):
    with pytest.raises(FlowjuryError, match="webhook takes a URL"):
        Target.parse(url)
