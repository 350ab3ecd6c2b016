"""The routes by which the page reviews labels."""

import asyncio
import shutil
import tempfile
from collections import Counter
from pathlib import Path
from traceback import format_exc
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from starlette.background import BackgroundTask
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route

from foveate.collection.search.negation import reading_of
from foveate.core.boxes import Box, checked_box
from foveate.core.errors import FoveateError
from foveate.core.labels import Found, least_certain_first
from foveate.core.logs import log
from foveate.formats.exports import export
from foveate.formats.pages import jpeg, readable
from foveate.imaging.example import MOST_EXAMPLES, Concept, Example
from foveate.imaging.pictures import Crop, open_picture
from foveate.labels.review import Decision, Labelling
from foveate.models.runtime.download import under_way
from foveate.web.bodies import Bodies
from foveate.web.gallery import Gallery
from foveate.web.searches import Pick

CROP_SIDE = 320
DOWNLOADS = {"coco": "dataset-coco.zip", "yolo": "dataset-yolo.zip", "csv": "labels.csv"}


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class NewConcept(Body):
    name: str
    text: str | None = None
    like: Annotated[list[Pick], Field(max_length=MOST_EXAMPLES)] = []
    unlike: Annotated[list[Pick], Field(max_length=MOST_EXAMPLES)] = []


class ConceptChange(Body):
    concept: int
    name: str | None = None
    paused: bool | None = None
    text: str | None = None


class ConceptRemoval(Body):
    concept: int


class PhotoChange(Body):
    sha256: str
    finished: bool


class Selection(Body):
    concept: int | None = None
    show: Literal["open", "confirmed", "rejected"] = "open"
    count: Annotated[int, Field(ge=1)] = 60


class BoxState(Body):
    """A concept goes by its id, which outlasts a rename in another tab."""

    concept: int
    box: tuple[float, float, float, float]
    accepted: bool


class BoxChange(Body):
    sha256: str
    id: Annotated[int, Field(ge=0, lt=2**53)] | None = None
    before: BoxState | None = None
    after: BoxState | None = None


class Review:
    def __init__(
        self, gallery: Gallery, work: Labelling, specs: dict[str, Any], bodies: Bodies, decoding: asyncio.Semaphore
    ) -> None:
        self._gallery, self._work, self._bodies, self._decoding = gallery, work, bodies, decoding
        self._policies = {kind: specs[kind] for kind in ("coordinator", "emission", "explorer") if kind in specs}
        self._learning: asyncio.Task[None] | None = None
        self._again = False
        self._progress, self._round = (0, 0), 0
        self._error: str | None = None

    def routes(self) -> list[Route]:
        posts = {
            "boxes": self._boxes,
            "concepts": self._add,
            "concept": self._change,
            "remove": self._remove,
            "decide": self._decide,
            "finish": self._finish,
            "learn": self._learn,
        }
        return [
            *(Route(f"/api/labels/{name}", handler, methods=["POST"]) for name, handler in posts.items()),
            Route("/api/labels/progress", self._report),
            Route("/api/labels/images/{id}", self._image),
            Route("/api/labels/crops/{sha256}/{frame}", self._crop),
            Route("/api/labels/export/{form}", self._export),
        ]

    async def stop(self) -> None:
        if self._learning:
            self._learning.cancel()
            await asyncio.wait([self._learning])

    async def _boxes(self, request: Request) -> Response:
        return JSONResponse(await asyncio.to_thread(self._selected, await self._bodies.parsed(request, Selection)))

    def _selected(self, ask: Selection) -> dict[str, Any]:
        labels, ledger = self._work.labels(), self._work.ledger()
        counts = Counter((each.label, each.confirmed) for each in labels.found if each.accepted)
        concepts = [
            concept.model_dump() | {"confirmed": counts[concept.name, True], "proposed": counts[concept.name, False]}
            for concept in ledger.concepts.values()
        ]
        own = [f for f in labels.found if ask.concept in (None, labels.classes[f.label]) and _kind(f) == ask.show]
        finished = {photo.digest for photo in labels.finished}
        return {
            "finished": len(finished),
            "unfinished": len({each.digest for each in labels.found if each.accepted} - finished),
            "file": readable(self._work.file),
            "concepts": concepts,
            "boxes": [self._box(each, labels.classes) for each in least_certain_first(own)[: ask.count]],
            "count": len(own),
            "absent": len(self._work.absent()),
        }

    async def _image(self, request: Request) -> Response:
        path = await asyncio.to_thread(self._gallery.source, request.path_params["id"])
        if not isinstance(path, Path):
            raise HTTPException(400, "Only a photo of the folder can be labelled.")
        photo, labels = await asyncio.to_thread(lambda: (open_picture(path), self._work.labels()))
        own = [each for each in labels.found if each.digest == photo.digest]
        boxes = await asyncio.to_thread(lambda: [self._box(each, labels.classes) for each in own])
        described = {"name": self._gallery.name(path), "size": photo.size, "sha256": (photo.digest or b"").hex()}
        finished = any(each.digest == photo.digest for each in labels.finished)
        return JSONResponse(described | {"boxes": boxes, "finished": finished})

    async def _crop(self, request: Request) -> Response:
        def crop() -> bytes:
            photo = open_picture(self._work.path_of(request.path_params["sha256"]))
            return jpeg(Crop(photo, checked_box(request.path_params["frame"], photo.size)), CROP_SIDE)

        async with self._decoding:
            encoded = b"" if await request.is_disconnected() else await asyncio.to_thread(crop)
        return Response(encoded, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=3600"})

    async def _add(self, request: Request) -> Response:
        ask = await self._bodies.parsed(request, NewConcept)
        sides = ([Example(self._gallery.source(p.id), p.box) for p in picks] for picks in (ask.like, ask.unlike))
        like, unlike = await asyncio.to_thread(list, sides)
        # A concept's words would count in favour of a thing that the search kept out.
        text = reading_of(ask.text, None, self._gallery.photos.model).text
        await asyncio.to_thread(self._work.add, Concept(ask.name, like, text, unlike))
        return JSONResponse({"concept": self._work.ledger().concept(ask.name).id})

    async def _change(self, request: Request) -> Response:
        ask = await self._bodies.parsed(request, ConceptChange)
        await asyncio.to_thread(lambda: self._work.change(self._name(ask.concept), ask.name, ask.paused, ask.text))
        return JSONResponse({})

    async def _remove(self, request: Request) -> Response:
        ask = await self._bodies.parsed(request, ConceptRemoval)
        await asyncio.to_thread(lambda: self._work.remove(self._name(ask.concept)))
        return JSONResponse({})

    async def _finish(self, request: Request) -> Response:
        ask = await self._bodies.parsed(request, PhotoChange)
        await asyncio.to_thread(lambda: self._work.finish(self._work.path_of(ask.sha256), ask.finished))
        return JSONResponse({})

    async def _decide(self, request: Request) -> Response:
        ask = await self._bodies.parsed(request, BoxChange)

        def decide() -> int:
            both = (
                Decision(self._name(s.concept), Box(*s.box), s.accepted) if s else None for s in (ask.before, ask.after)
            )
            return self._work.replace(ask.sha256, ask.id, *both)

        return JSONResponse({"id": await asyncio.to_thread(decide)})

    async def _learn(self, request: Request) -> Response:
        self._again = True
        if self._learning is None or self._learning.done():
            self._learning = asyncio.create_task(self._keep_learning())
        return await self._report(request)

    async def _keep_learning(self) -> None:
        """Marks that are made during a round are learned from in another, if the user asks again."""
        while self._again:
            self._again, self._progress, self._error = False, (0, 0), None
            try:
                await self._gallery.indexed()
                await self._work.alearn(lambda *progress: setattr(self, "_progress", progress), **self._policies)
                self._error = self._work.warning
            except Exception as error:  # The page must say so, whatever stopped it.
                self._error = readable(str(error))
                log.error(f"Labelling stopped: {self._error if isinstance(error, FoveateError) else format_exc()}")
            self._round += 1

    async def _report(self, request: Request) -> Response:
        busy = self._learning is not None and not self._learning.done()
        return JSONResponse(
            {
                "learning": dict(zip(("done", "total"), self._progress, strict=True)) if busy else None,
                "downloading": next(iter(list(under_way.values())), None),
                "round": self._round,
                "error": self._error,
            }
        )

    async def _export(self, request: Request) -> Response:
        if not (name := DOWNLOADS.get(form := request.path_params["form"])):
            raise HTTPException(404)
        file, confirmed = Path(tempfile.mkdtemp(prefix="foveate-")) / name, "confirmed" in request.query_params
        tidy = BackgroundTask(shutil.rmtree, file.parent, ignore_errors=True)
        try:
            await asyncio.to_thread(lambda: export(self._work.labels(), file, format=form, confirmed=confirmed))
        except BaseException:
            await tidy()
            raise
        return FileResponse(file, filename=name, media_type="application/octet-stream", background=tidy)

    def _name(self, concept: int) -> str:
        if not (found := self._work.ledger().concepts.get(concept)):
            raise HTTPException(404, "That concept is no longer in the labels file.")
        return found.name

    def _box(self, found: Found, classes: dict[str, int]) -> dict[str, Any]:
        own = {name: getattr(found, name) for name in ("id", "box", "score", "accepted", "confirmed", "size")}
        image = {"image": self._gallery.id_of(found.path), "name": self._gallery.name(found.path)}
        return own | image | {"concept": classes[found.label], "sha256": found.digest.hex()}


def _kind(found: Found) -> str:
    return "open" if not found.confirmed else "confirmed" if found.accepted else "rejected"
