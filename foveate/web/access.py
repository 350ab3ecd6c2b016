"""Keeping other sites, and other accounts on this machine, away from the photos."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from foveate.web.key import Key

LOCKED = "Open the whole address that foveate serve printed, with its token."
COOKIE_SECONDS = 30 * 24 * 3600
LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class OwnPageOnly:
    """A foreign Host is DNS rebinding, and a foreign Origin is another site's script. Any port may be forwarded."""

    def __init__(self, app: ASGIApp, key: Key) -> None:
        self._app, self._key = app, key

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        app = (self._answer(Request(scope)) if scope["type"] == "http" else None) or self._app
        await app(scope, receive, send_guarded)

    def _answer(self, request: Request) -> Response | None:
        """None lets the request through. The secret in the address is exchanged for a cookie, and dropped from view."""
        path = request.scope["path"]
        if not _is_own(request.headers, path):
            return JSONResponse({"error": "This server answers only its own page."}, 403)
        if path == "/" and self._key.fits(request.query_params.get("token")):
            welcome = RedirectResponse("/", 303)
            welcome.set_cookie(self._key.cookie, self._key.secret, COOKIE_SECONDS, httponly=True, samesite="lax")
            return welcome
        if self._key.fits(request.cookies.get(self._key.cookie)):
            return None
        return PlainTextResponse(LOCKED, 403) if path == "/" else JSONResponse({"error": LOCKED}, 403)


def _is_own(headers: Headers, path: str) -> bool:
    host = headers.get("host", "").lower()
    name, _, port = host.rpartition(":")
    return (
        (name if port.isdigit() else host) in LOOPBACK_NAMES
        and headers.get("origin", f"http://{host}") == f"http://{host}"
        and (path == "/" or headers.get("sec-fetch-site", "none") in ("none", "same-origin"))
    )
