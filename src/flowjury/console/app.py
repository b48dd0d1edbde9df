"""The console's pages. Each request opens the store afresh, so it sees what `watch` last saved."""

import math
import time
from collections.abc import Collection, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote, urlencode

from jinja2 import ChoiceLoader, PackageLoader
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp

from flowjury.console.guard import Guard
from flowjury.console.health import ago, health
from flowjury.console.suggestions import label_rules, offered_allow_rule
from flowjury.core.errors import FlowjuryError, InputError
from flowjury.outputs.pages import environment
from flowjury.outputs.report import HELPERS
from flowjury.store import browsing
from flowjury.store.database import Store
from flowjury.store.feeds import read_feeds
from flowjury.store.verdicts import LONGEST_NOTE, Verdict, judge, read_judgements

LONGEST_SEARCH = 500  # characters
LARGEST_FORM = 16 * LONGEST_NOTE  # bytes: a character takes at most 12 when URL-encoded

_VERDICTS: dict[str, Verdict | None] = {"confirmed": "confirmed", "false": "false", "none": None}
_ASSETS = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


def build_app(store: Path, token: str) -> ASGIApp:
    console = _Console(store, f"/{token}")
    routes = [
        Route("/", console.incidents),
        Route("/incidents/{id}", console.incident),
        Route("/incidents/{id}/verdict", console.verdict, methods=["POST"]),
        Route("/hosts", console.hosts),
        Route("/hosts/{host}", console.host),
        Route("/feeds", console.feeds),
        Route("/labels.toml", console.labels),
        *(Route(f"/console.{suffix}", console.asset) for suffix in _ASSETS),
    ]
    handlers: dict[Any, Any] = dict.fromkeys([HTTPException, FlowjuryError], console.fault)
    app = Starlette(routes=[Mount(f"/{token}", routes=routes)], exception_handlers=handlers)
    return Guard(app, token)


class _Console:
    def __init__(self, path: Path, root: str) -> None:
        self.path, self.root = path, root
        folders = [PackageLoader(f"flowjury.{room}") for room in ("console", "outputs")]
        self.templates = environment().overlay(loader=ChoiceLoader(folders))
        for page in files("flowjury.console").joinpath("templates").iterdir():
            self.templates.get_template(page.name)  # compiled before anyone waits for it

    def incidents(self, request: Request) -> Response:
        with self._open() as store, store.snapshot():
            counts, kinds = browsing.overview(store)
            values = _listing(store, request) | {"counts": counts, "kinds": kinds}
            return self._page(store, "incidents.html", values)

    def host(self, request: Request) -> Response:
        with self._open() as store:
            return self._page(store, "host.html", _listing(store, request))

    def hosts(self, request: Request) -> Response:
        with self._open() as store:
            entries, total = browsing.find_hosts(store, _page_number(request))
            return self._page(store, "hosts.html", {"entries": entries} | _paging(request, total))

    def incident(self, request: Request) -> Response:
        id = request.path_params["id"]
        with self._open() as store, store.snapshot():
            found = browsing.find_incident(store, id)
            if found is None:
                raise HTTPException(404, "The store has no such incident.")
            judgement = next(iter(read_judgements(store, id)), None)
            values = {
                "entry": found[0],
                "history": found[1],
                "judgement": judgement,
                "allow_rule": judgement and offered_allow_rule(found[0].incident, judgement.note),
                "next_id": browsing.next_unreviewed(store, after=id),
                "longest_note": LONGEST_NOTE,
            }
            return self._page(store, "triage.html", values)

    async def verdict(self, request: Request) -> Response:
        body = b""
        async for part in request.stream():
            body += part
            if len(body) > LARGEST_FORM:
                raise HTTPException(413, f"A note may have {LONGEST_NOTE:,} characters.")
        form = dict(parse_qsl(body.decode(errors="replace")))
        verdict = _VERDICTS[_choice(form, "verdict", _VERDICTS, "")]
        id, note = request.path_params["id"], form.get("note", "").replace("\r\n", "\n").strip()

        def save() -> None:
            with self._open() as store:
                judge(store, id, verdict, note)

        await run_in_threadpool(save)
        return RedirectResponse(f"{self.root}/incidents/{quote(id)}", 303)

    def feeds(self, _: Request) -> Response:
        with self._open() as store:
            return self._page(store, "feeds.html", {})

    def labels(self, _: Request) -> Response:
        with self._open() as store:
            text = label_rules(read_judgements(store))
        headers = {"Content-Disposition": 'attachment; filename="labels.toml"'}
        return Response(text, headers=headers, media_type="application/toml")

    def asset(self, request: Request) -> Response:
        suffix = request.url.path.rpartition(".")[2]
        text = self.templates.get_template(f"console.{suffix}").render()
        return Response(text, media_type=_ASSETS[suffix])

    def fault(self, _: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            status, cause = error.status_code, error.detail
        else:
            status, cause = 503 if isinstance(error, InputError) else 400, str(error)
        return self._page(None, "fault.html", {"cause": cause}, status)

    def _open(self) -> Store:
        return Store(self.path, create=False)

    def _page(
        self, store: Store | None, template: str, values: Mapping[str, object], status: int = 200
    ) -> Response:
        now = time.time()
        feeds = [health(feed, now) for feed in read_feeds(store)] if store else []
        shared = {
            "root": self.root,
            "store_name": self.path.name,
            "feeds": feeds,
            # A store has one watcher at a time, so only the latest can still be running.
            "watched": next((feed for feed in feeds if feed.state != "finished"), None),
            "ago": lambda then: ago(then, now),
        }
        html = self.templates.get_template(template).render({**HELPERS, **shared, **values})
        return HTMLResponse(html, status)


def _listing(store: Store, request: Request) -> dict[str, object]:
    query, host = request.query_params, request.path_params.get("host", "")
    if len(query.get("q", "")) > LONGEST_SEARCH:
        raise HTTPException(400, f"A search may have {LONGEST_SEARCH} characters.")
    wanted = browsing.Filter(
        words=query.get("q", ""),
        severity=_choice(query, "severity", browsing.LEVELS, "any"),
        kind=query.get("kind", ""),
        host=host,
        view=_choice(query, "view", browsing.VIEWS, "all" if host else "active"),
        order=_choice(query, "order", browsing.ORDERS, "worst"),
    )
    entries, total = browsing.find_incidents(store, wanted, _page_number(request))
    values = {"wanted": wanted, "entries": entries, "longest_search": LONGEST_SEARCH}
    return values | _paging(request, total)


def _choice(given: Mapping[str, str], name: str, choices: Collection[str], default: str) -> Any:
    value = given.get(name) or default
    if value not in choices:
        raise HTTPException(400, f"The {name} must be one of: {', '.join(choices)}.")
    return value


def _page_number(request: Request) -> int:
    text = request.query_params.get("page", "1")
    if not (text.isdecimal() and len(text) < 10 and int(text) > 0):
        raise HTTPException(400, "The page must be a number from 1 up.")
    return int(text)


def _paging(request: Request, total: int) -> dict[str, object]:
    return {
        "total": total,
        "page": _page_number(request),
        "pages": math.ceil(total / browsing.PAGE_SIZE),
        "page_link": lambda page: "?" + urlencode({**request.query_params, "page": page}),
    }
