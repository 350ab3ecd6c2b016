"""Keeping other sites, and other accounts on this machine, away from the photos."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from foveate.web.key import Key

LOCKED = "Open the whole address that foveate serve printed, with its token."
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
                for name, value in HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        app = (self._answer(Request(scope)) if scope["type"] == "http" else None) or self._app
        await app(scope, receive, send_guarded)

    def _answer(self, request: Request) -> Response | None:
        """None lets the request through. The page's own files are the same for everyone, and need no secret."""
        path = request.scope["path"]
        if not _is_own(request.headers, path):
            return JSONResponse({"error": "This server answers only its own page."}, 403)
        if path == "/" or path.startswith("/static/") or self._key.fits(request.query_params.get("token")):
            return None
        return JSONResponse({"error": LOCKED}, 403)


def _is_own(headers: Headers, path: str) -> bool:
    host = headers.get("host", "").lower()
    name, _, port = host.rpartition(":")
    return (
        (name if port.isdigit() else host) in LOOPBACK_NAMES
        and headers.get("origin", f"http://{host}") == f"http://{host}"
        and (path == "/" or headers.get("sec-fetch-site", "none") in ("none", "same-origin"))
    )
