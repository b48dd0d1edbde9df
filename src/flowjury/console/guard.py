"""What stands between the console and every request.

The token is the first part of every path. It is not kept in a cookie, because browsers send a
host's cookies to all of its ports, and so to any other local server. Without a cookie, another
site's page has nothing to ride on either.
"""

import re
import secrets
from dataclasses import dataclass

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any port, so that an SSH tunnel works. Any other name may be a site that rebound its DNS to us.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")

SAFETY_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",  # "no-referrer" would blank our own forms' Origin
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


@dataclass
class Guard:
    app: ASGIApp
    token: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SAFETY_HEADERS)
            await send(message)

        if scope["type"] == "http":
            refusal = self._refusal(scope)
            answer = PlainTextResponse(refusal, 403) if refusal else self.app
            await answer(scope, receive, send_safely)

    def _refusal(self, scope: Scope) -> str | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        if not _LOOPBACK.fullmatch(host):
            return "The console answers only as 127.0.0.1 or localhost.\n"
        if headers.get("origin") not in (None, f"http://{host}"):
            return "The console takes no requests from other sites.\n"
        given = scope["path"][1:].partition("/")[0]
        if not secrets.compare_digest(given.encode(errors="replace"), self.token.encode()):
            return "Open the link that `flowjury serve` printed. Each run makes a new one.\n"
        return None
