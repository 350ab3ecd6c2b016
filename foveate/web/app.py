"""The routes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from foveate.collection.collection import Collection
from foveate.core.boxes import Size
from foveate.core.capabilities import capabilities
from foveate.core.cores import cores
from foveate.core.errors import FoveateError
from foveate.formats.exports import FORMS
from foveate.formats.pages import jpeg, readable
from foveate.formats.replay.page import content_policy
from foveate.imaging.pictures import Photo, fitted, open_picture
from foveate.imaging.video.reader import Frame
from foveate.labels.review import Labelling
from foveate.web.access import OwnPageOnly
from foveate.web.bodies import Bodies
from foveate.web.duplicates import duplicate_lines
from foveate.web.gallery import Gallery
from foveate.web.key import Key
from foveate.web.preview import preview
from foveate.web.review import Review
from foveate.web.searches import ExplainQuery, PageQuery, PageSearches

STATIC = Path(__file__).parent / "static"
MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
MOST_UPLOAD_BYTES = 50 << 20
LINES = "application/x-ndjson"
PAGE = 200
GONE = "<p>The server no longer has this trace. Choose Explain again.</p>"
LONG_SIDES = {"thumb": 400, "view": 1600, "full": 16000}


def make_app(photos: Collection, work: Labelling, specs: dict[str, Any], key: Key) -> Starlette:
    """`specs` holds the default coordinator, emission and explorer, each with its `name`, and any recogniser."""
    gallery = Gallery(photos)
    searches = PageSearches(gallery, specs)
    decoding = asyncio.Semaphore(cores())
    bodies = Bodies()
    review = Review(gallery, work, specs, bodies, decoding)

    async def state(request: Request) -> Response:
        limits = {"mostUploadBytes": MOST_UPLOAD_BYTES, "words": capabilities(photos.model).text is not None}
        return JSONResponse(
            gallery.state() | limits | {"policies": searches.choices, "needExamples": searches.needing_examples}
        )

    async def update(request: Request) -> Response:
        gallery.start_indexing()
        return await state(request)

    async def listing(request: Request) -> Response:
        await gallery.relist()
        typed, start = request.query_params.get("filter", ""), request.path_params["page"] * PAGE
        return JSONResponse(await asyncio.to_thread(gallery.listed, typed, start, PAGE))

    async def subfolders(request: Request) -> Response:
        return JSONResponse(await asyncio.to_thread(gallery.subfolders, request.query_params.get("in", "")))

    async def describe(request: Request) -> Response:
        source = await asyncio.to_thread(gallery.source, request.path_params["id"])
        async with decoding:
            size = await asyncio.to_thread(lambda: _whole_size(open_picture(source)))
        file = source.video if isinstance(source, Frame) else source
        name = "Your picture" if isinstance(file, bytes) else gallery.name(Path(file))
        return JSONResponse({"name": name, "size": size, "video": isinstance(source, Frame)})

    async def video(request: Request) -> Response:
        if not isinstance(frame := await asyncio.to_thread(gallery.source, request.path_params["id"]), Frame):
            raise HTTPException(404)
        if "start" in request.path_params:
            span = request.path_params["start"], request.path_params["end"]
            async with decoding:
                return Response(await asyncio.to_thread(preview, Path(frame.video), *span), media_type="video/webm")
        # Browsers look at the content, whichever container is named.
        return FileResponse(frame.video, media_type="video/mp4")

    async def duplicates(request: Request) -> Response:
        return StreamingResponse(duplicate_lines(gallery), media_type=LINES)

    async def picture(request: Request) -> Response:
        """Always encoded afresh: upright, in a format that every browser shows, and without metadata."""
        image, long_side = request.path_params["id"], LONG_SIDES.get(request.path_params["size"])
        if not long_side:
            raise HTTPException(404)
        async with decoding:
            if await request.is_disconnected():
                return Response()
            encoded = await asyncio.to_thread(lambda: jpeg(open_picture(gallery.source(image)), long_side))
        return Response(encoded, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=120"})

    async def upload(request: Request) -> Response:
        async with bodies.read(request, MOST_UPLOAD_BYTES) as content, decoding:
            await asyncio.to_thread(lambda: _whole_size(Photo(content, "that file")))
        return JSONResponse({"id": gallery.keep(content)})

    async def search(request: Request) -> Response:
        ask = await bodies.parsed(request, PageQuery)
        return StreamingResponse(await asyncio.to_thread(searches.stream, ask), media_type=LINES)

    async def explain(request: Request) -> Response:
        ask = await bodies.parsed(request, ExplainQuery)
        return StreamingResponse(
            await asyncio.to_thread(searches.explain, ask, request.path_params["id"]), media_type=LINES
        )

    async def replay(request: Request) -> Response:
        async with decoding:
            page = await asyncio.to_thread(searches.replay, request.path_params["keys"].split("-"))
        # It is the same page that a file holds, with its own script, and only our page may frame it.
        headers = {"Content-Security-Policy": f"{content_policy()}; frame-ancestors 'self'"}
        return HTMLResponse((page or GONE).encode(errors="backslashreplace"), 200 if page else 404, headers)

    async def export(request: Request) -> Response:
        result, suffix = searches.finished.get(request.path_params["key"]), "." + request.path_params["form"]
        if result is None or suffix not in FORMS:
            raise HTTPException(
                404, "The server no longer has these hits. They are being found again: then export once more."
            )
        headers = {"Content-Disposition": f'attachment; filename="hits{suffix}"'}
        return Response(
            FORMS[suffix](result.hits, photos.folder), media_type="application/octet-stream", headers=headers
        )

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        await gallery.relist()
        gallery.start_indexing()
        yield
        await review.stop()
        await gallery.stop_indexing()

    routes = [
        Route("/", _static),
        Route("/api/state", state),
        Route("/api/update", update, methods=["POST"]),
        Route("/api/pages/{page:int}", listing),
        Route("/api/images/{id}", describe),
        Route("/api/images/{id}/{size}", picture),
        Route("/api/videos/{id}", video),
        Route("/api/videos/{id}/{start:float}/{end:float}", video),
        Route("/api/folders", subfolders),
        Route("/api/duplicates", duplicates, methods=["POST"]),
        Route("/api/uploads", upload, methods=["POST"]),
        Route("/api/search", search, methods=["POST"]),
        Route("/api/explain/{id}", explain, methods=["POST"]),
        Route("/api/replays/{keys}", replay),
        Route("/api/results/{key}/{form}", export),
        *review.routes(),
        Route("/static/{name}", _static),
    ]
    refusals: Any = {FoveateError: _refuse, HTTPException: _refuse}
    return Starlette(
        routes=routes, middleware=[Middleware(OwnPageOnly, key)], exception_handlers=refusals, lifespan=lifespan
    )


def _whole_size(photo: Photo) -> Size:
    """It is decoded too, so that a broken picture is refused when it is chosen, and not when it is searched with."""
    photo.view(fitted(photo.size, LONG_SIDES["thumb"]))
    return photo.size


def _static(request: Request) -> Response:
    """The types are given here, because Windows' registry may call a script plain text."""
    file = STATIC / request.path_params.get("name", "index.html")
    if file not in STATIC.iterdir():
        raise HTTPException(404)
    return FileResponse(file, media_type=MEDIA_TYPES[file.suffix], headers={"Cache-Control": "no-cache"})


async def _refuse(request: Request, error: Exception) -> Response:
    status, message = (error.status_code, error.detail) if isinstance(error, HTTPException) else (400, str(error))
    return JSONResponse({"error": readable(message)}, status)
