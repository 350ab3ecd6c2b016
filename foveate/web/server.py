"""Running the page on loopback."""

import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import uvicorn

from foveate.collection.reviewing.labelling import Labelling
from foveate.core.errors import InputError
from foveate.web.app import make_app
from foveate.web.key import key_for

HOST = "127.0.0.1"
USUAL_PORTS = range(8417, 8437)
"""Tried in order, so that a restarted server is where its open page expects it."""


def serve(work: Labelling, specs: dict[str, Any], port: int | None, announce: Callable[[str], object]) -> None:
    """Blocks until interrupted. `announce` is given the address once it accepts connections."""
    key = key_for(work.photos.folder)
    app = make_app(work, specs, key)
    with _listen(port) as listener:
        announce(f"http://{HOST}:{listener.getsockname()[1]}/?token={key.secret}")
        config = uvicorn.Config(app, log_level="warning", ws="none", proxy_headers=False, timeout_graceful_shutdown=2)
        uvicorn.Server(config).run([listener])


def _listen(port: int | None) -> socket.socket:
    if port is None:
        for usual in USUAL_PORTS:
            with suppress(InputError):
                return _listen(usual)
    try:
        listener = socket.create_server((HOST, port or 0))
    except OverflowError:
        raise InputError(f"a port is a number from 0 to 65535, not {port}") from None
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0].lower()
        raise InputError(f"cannot listen on port {port}: {cause}. Choose another, or leave out --port") from error
    # Streamed hits are small writes, which would otherwise wait for each other.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
