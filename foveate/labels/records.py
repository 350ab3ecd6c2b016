"""What a labels file holds."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from foveate.core.boxes import Box
from foveate.core.errors import InputError, unknown
from foveate.core.labels import checked_name
from foveate.formats.names import folded

LABELS_MARK = "foveate labels"
VERSION = 3
Verdict = Literal["example", "accepted", "rejected", "proposed"]
Side = Annotated[int | float, Field(gt=0)]
Corners = tuple[int | float, int | float, Side, Side]
Id = Annotated[int, Field(ge=0, lt=2**53)]
Sha256 = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
Fingerprint = Annotated[str, Field(pattern="^([0-9a-f]{128})?$")]
"""Brightness in 8×8 cells, by which a photo or a thing is known after the photo's tags or tones are edited."""


class Record(BaseModel):
    """An unknown key is refused, since the next save would drop it."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class ConceptRecord(Record):
    id: Id
    name: Annotated[str, AfterValidator(checked_name)]
    text: str | None = None
    paused: bool = False
    """It is not looked for. It keeps its boxes and its place, so that no other class is renumbered."""
    former_names: tuple[str, ...] = ()
    """A dataset that is added again may still use one of these."""


class RunLengths(Record):
    """A mask as COCO writes it."""

    size: tuple[int, int]
    counts: str | tuple[int, ...]


class Mark(Record):
    id: Id
    concept: Id
    box: Corners
    verdict: Verdict
    was: Corners | None = None
    """Where the model had put it, if the user has moved it."""
    score: float | None = None
    """Of a box that is only proposed."""
    fingerprint: Fingerprint = ""
    mask: tuple[tuple[int | float, ...], ...] | RunLengths | None = None
    """The thing's outline in the photo's pixels, as COCO's polygons or run lengths."""

    @property
    def place(self) -> Box:
        return Box(*self.box)

    @property
    def wanted(self) -> bool:
        return self.verdict in ("example", "accepted")


class ImageRecord(Record):
    file: str
    """Where it last was. The content identifies it."""
    sha256: Sha256
    size: tuple[Annotated[int, Field(ge=1)], Annotated[int, Field(ge=1)]]
    fingerprint: Fingerprint = ""
    edits: tuple[Sha256, ...] = ()
    """The edited files to which its boxes have been copied. It stays, since a copy of the folder may still hold it."""
    boxes: tuple[Mark, ...] = ()
    finished: tuple[Id, ...] = ()
    """The concepts of which its wanted boxes are all there is."""
    picture: str | None = None
    """An example from outside the folder, as a JPEG in base 64."""


class _Stored(Record):
    format: str
    version: int
    id: str
    folder: str
    concepts: list[ConceptRecord]
    images: list[ImageRecord]


@dataclass
class Ledger:
    """Concepts by id, and images by SHA-256."""

    id: str = ""
    """Drawn when the file is made. Proposals carry it, so that they are never shown beside another file's concepts."""
    folder: str = ""
    concepts: dict[int, ConceptRecord] = field(default_factory=dict)
    images: dict[str, ImageRecord] = field(default_factory=dict)

    def copy(self) -> "Ledger":
        return Ledger(self.id, self.folder, dict(self.concepts), dict(self.images))

    def marks(self) -> Iterator[tuple[ImageRecord, Mark]]:
        return ((image, mark) for image in self.images.values() for mark in image.boxes)

    def mark(self, sha256: str, number: int) -> Mark | None:
        boxes = self.images[sha256].boxes if sha256 in self.images else ()
        return next((mark for mark in boxes if mark.id == number), None)

    def put(self, image: ImageRecord, mark: Mark) -> None:
        """`image` describes the picture, in case this is its first box."""
        held = self.images.get(image.sha256) or image.but(boxes=())
        self.images[image.sha256] = held.but(boxes=tuple(({m.id: m for m in held.boxes} | {mark.id: mark}).values()))

    def remove(self, sha256: str, number: int) -> None:
        if held := self.images.get(sha256):
            self._keep(held.but(boxes=tuple(mark for mark in held.boxes if mark.id != number)))

    def finish(self, image: ImageRecord, concepts: Iterable[int]) -> None:
        """Make these the concepts that a picture is finished for."""
        self._keep((self.images.get(image.sha256) or image).but(finished=tuple(sorted(concepts))))

    def remove_concept(self, number: int) -> None:
        self.concepts.pop(number, None)
        for image in list(self.images.values()):
            boxes = tuple(mark for mark in image.boxes if mark.concept != number)
            if boxes != image.boxes or number in image.finished:
                self._keep(image.but(boxes=boxes, finished=tuple(each for each in image.finished if each != number)))

    def in_use(self) -> set[int]:
        """The concepts that a photo must be finished for. One that is paused and has no box is only a name."""
        boxed = {mark.concept for _, mark in self.marks() if mark.wanted}
        return {concept.id for concept in self.concepts.values() if concept.id in boxed or not concept.paused}

    def _keep(self, image: ImageRecord) -> None:
        self.images[image.sha256] = image
        if not (image.boxes or image.finished):
            del self.images[image.sha256]

    def named(self, name: str) -> ConceptRecord | None:
        return next((each for each in self.concepts.values() if folded(each.name) == folded(name)), None)

    def once_named(self, name: str) -> ConceptRecord | None:
        return next((each for each in self.concepts.values() if folded(name) in map(folded, each.former_names)), None)

    def concept(self, name: str) -> ConceptRecord:
        if not (found := self.named(name)):
            raise InputError(unknown("concept", name, [each.name for each in self.concepts.values()]))
        return found

    def new_concept(self, name: str, text: str | None = None, wished_id: object = None) -> ConceptRecord:
        if other := self.named(name := checked_name(name)):
            raise InputError(f"there is already a concept named {other.name!r}. Choose another name")
        free = isinstance(wished_id, int) and 0 <= wished_id < 2**31 and wished_id not in self.concepts
        number = wished_id if free else max(self.concepts, default=0) + 1
        made = ConceptRecord.model_validate({"id": number, "name": name, "text": text})
        self.concepts[made.id] = made
        return made

    def text(self) -> str:
        """JSON with a line for each concept and each image, so that it reads well and compares well."""

        def listed(records: Any) -> str:
            return "[" + ",".join(f"\n  {each.model_dump_json(exclude_defaults=True)}" for each in records) + "\n ]"

        head = json.dumps(
            {"format": LABELS_MARK, "version": VERSION, "id": self.id, "folder": self.folder}, ensure_ascii=False
        )
        concepts, images = listed(self.concepts.values()), listed(self.images.values())
        return f'{head[:-1]},\n "concepts": {concepts},\n "images": {images}}}\n'


class DamageError(InputError):
    """Its message says what is wrong with the file's text."""


def _from_format_1(data: dict[str, Any]) -> dict[str, Any]:
    """It called a fingerprint `look`. Its boxes have none, and gain them when their photos are next seen.

    Format 2 needs no change: format 3 only adds `finished` and `mask`.
    """
    for image in data["images"] if isinstance(data.get("images"), list) else ():
        if isinstance(image, dict) and "look" in image:
            image["fingerprint"] = image.pop("look")
    return data


def parsed(text: str) -> Ledger:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise DamageError(f"is damaged ({error})") from None
    if not isinstance(data, dict) or data.get("format") != LABELS_MARK:
        raise DamageError("is no foveate labels file. To start from a dataset, give it with --from")
    if isinstance(version := data.get("version"), int) and version > VERSION:
        raise DamageError(f"has the newer format {version}, and this foveate reads up to {VERSION}. Upgrade foveate")
    try:
        stored = _Stored.model_validate(_from_format_1(data) if version == 1 else data)
    except ValidationError as error:
        first = error.errors()[0]
        raise DamageError(f"is damaged ({'.'.join(map(str, first['loc']))}: {first['msg']})") from None
    except InputError as error:
        raise DamageError(f"is damaged ({error})") from None
    ledger = Ledger(stored.id, stored.folder, {c.id: c for c in stored.concepts}, {i.sha256: i for i in stored.images})
    unique: dict[str, list[object]] = {
        "concepts have the id": [each.id for each in stored.concepts],
        "concepts have the name": [folded(each.name) for each in stored.concepts],
        "images have the SHA-256": [each.sha256 for each in stored.images],
        "boxes of one image have the id": [(mark.id, image.sha256) for image, mark in ledger.marks()],
    }
    for what, keys in unique.items():
        for key, count in Counter(keys).most_common(1):
            if count > 1:
                raise DamageError(f"is damaged ({count} {what} {key!r})")
    for image, mark in ledger.marks():
        if not mark.place.shared_area(Box(0, 0, *image.size)):
            raise DamageError(f"is damaged (the box {mark.place} lies outside {image.file})")
        if mark.concept not in ledger.concepts:
            raise DamageError(f"is damaged (a box in {image.file} has the concept {mark.concept}, which is not listed)")
    for image in ledger.images.values():
        for number in set(image.finished) - ledger.concepts.keys():
            raise DamageError(f"is damaged ({image.file} is finished for the concept {number}, which is not listed)")
    return ledger
