"""Keeping other sites away from the photos."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK_NAMES = ("127.0.0.1", "localhost", "[::1]")
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class OwnPageOnly:
    """A foreign Host is DNS rebinding, and a foreign Origin is another site's script. Any port may be forwarded."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        allowed = scope["type"] != "http" or _is_own(Headers(scope=scope), scope["path"])
        app = self._app if allowed else JSONResponse({"error": "This server answers only its own page."}, 403)
        await app(scope, receive, send_guarded)


def _is_own(headers: Headers, path: str) -> bool:
    host = headers.get("host", "").lower()
    name, _, port = host.rpartition(":")
    return (
        (name if port.isdigit() else host) in LOOPBACK_NAMES
        and headers.get("origin", f"http://{host}") == f"http://{host}"
        and (path == "/" or headers.get("sec-fetch-site", "none") in ("none", "same-origin"))
    )
