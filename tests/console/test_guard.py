from urllib.parse import urlsplit

import httpx
import pytest

from flowjury.store.verdicts import LONGEST_NOTE, read_judgements

PATHS = ["", "hosts", "hosts/10.0.0.5", "incidents/a", "feeds", "labels.toml", "console.js"]


@pytest.fixture
def client(link):
    with httpx.Client(base_url=link, trust_env=False, verify=False) as client:
        yield client


@pytest.mark.parametrize("path", PATHS)
def test_every_page_needs_the_token_and_has_a_strict_policy(client, link, path):
    answer = client.get(path)
    policy = answer.headers["content-security-policy"]
    assert answer.status_code == 200
    assert policy.startswith("default-src 'none'") and "unsafe" not in policy
    assert "set-cookie" not in answer.headers
    origin, token = link.rstrip("/").rsplit("/", 1)
    for wrong in ("", f"/{token[:-1]}", f"/{token}0", "/é"):
        refused = client.get(f"{origin}{wrong}/{path}")
        assert refused.status_code == 403
        assert token not in refused.text


def test_the_link_is_on_loopback(link):
    assert urlsplit(link).hostname == "127.0.0.1"
    assert len(urlsplit(link).path.strip("/")) == 32


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "rebound.example"}, 403),
        ({"host": "localhost.rebound.example"}, 403),
        ({"origin": "http://other.example"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"origin": "null"}, 403),
        ({"host": "localhost:9000", "origin": "http://localhost:9000"}, 303),  # a tunnel
    ],
)
def test_only_its_own_host_and_origin_may_triage(client, store, headers, status):
    answer = client.post("incidents/a/verdict", data={"verdict": "false"}, headers=headers)
    assert answer.status_code == status
    assert len(read_judgements(store)) == (status == 303)


@pytest.mark.parametrize(
    ("path", "form", "status", "cause"),
    [
        ("?page=0", None, 400, "number from 1"),
        ("hosts?page=" + "9" * 30, None, 400, "number from 1"),
        ("?page=7", None, 200, "No incident matches"),
        ("?view=<b>", None, 400, "must be one of"),
        ("?q=" + "a+" * 300, None, 400, "500 characters"),
        ("?q=" + "+".join(map(chr, range(0x4E00, 0x4E00 + 250))), None, 200, "No incident"),
        ("?q=%00%ff", None, 200, "No incident matches"),
        ("incidents/none", None, 404, "no such incident"),
        ("incidents/a/verdict", None, 405, "Not Allowed"),
        ("incidents/none/verdict", {"verdict": "false"}, 400, "no incident"),
        ("incidents/a/verdict", {"verdict": "maybe"}, 400, "must be one of"),
        (
            "incidents/a/verdict",
            {"verdict": "false", "note": "x" * (LONGEST_NOTE + 1)},
            400,
            "10,000",
        ),
        ("incidents/a/verdict", {"verdict": "false", "note": "x" * 170_000}, 413, "10,000"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_is_told_why(client, store, path, form, status, cause):
    answer = client.post(path, data=form) if form else client.get(path)
    assert (answer.status_code, cause in answer.text) == (status, True)
    assert read_judgements(store) == []


def test_a_store_that_vanishes_is_reported_and_not_made_anew(client, store):
    store.close()
    store.path.unlink()
    answer = client.get("")
    assert (answer.status_code, "no such store" in answer.text) == (503, True)
    assert not store.path.exists()
