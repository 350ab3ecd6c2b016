"""The bodies of requests, within one limit for each and one for all of them together, and of streamed answers."""

import json
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request

from foveate.core.errors import FoveateError
from foveate.core.parameters import complaint
from foveate.formats.pages import readable

M = TypeVar("M", bound=BaseModel)
MOST_ASK_BYTES = 1 << 20
MOST_IN_FLIGHT = 150 << 20
SMALL_BODY = 1 << 16
"""One this small is always let in, so that stalled uploads do not stop searches."""


class Bodies:
    def __init__(self) -> None:
        self._in_flight = 0

    async def parsed(self, request: Request, shape: type[M]) -> M:
        try:
            async with self.read(request, MOST_ASK_BYTES) as body:
                return shape.model_validate_json(body)
        except ValidationError as error:
            raise HTTPException(400, complaint(error, [])[:300]) from None

    @asynccontextmanager
    async def read(self, request: Request, limit: int) -> AsyncIterator[bytes]:
        too_large = HTTPException(413, f"That is over the limit of {limit >> 20} MB.")
        if int(request.headers.get("content-length", 0)) > limit:
            raise too_large
        chunks, size = [], 0
        try:
            async for chunk in request.stream():
                chunks.append(chunk)
                size += len(chunk)
                self._in_flight += len(chunk)
                if size > limit:
                    raise too_large
                if size > SMALL_BODY and self._in_flight > MOST_IN_FLIGHT:
                    raise HTTPException(503, "Too much is being uploaded at once. Try again in a moment.")
            body = b"".join(chunks)
            chunks.clear()
            yield body
        except ClientDisconnect:
            raise HTTPException(400, "The upload was broken off.") from None
        finally:
            chunks.clear()
            self._in_flight -= size


async def json_lines(answers: AsyncGenerator[object, None]) -> AsyncIterator[str]:
    """A streamed answer has sent its status already, so an error is its last line."""
    try:
        async with aclosing(answers):
            async for answer in answers:
                yield json.dumps(answer) + "\n"
    except FoveateError as error:
        yield json.dumps({"error": readable(str(error))}) + "\n"
