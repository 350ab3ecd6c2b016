"""Entering concepts and datasets in a labels file."""

from collections.abc import Iterable
from pathlib import Path

from foveate.core.boxes import Box, checked_box
from foveate.core.errors import InputError
from foveate.core.labels import box_id, checked_example
from foveate.core.model import Model
from foveate.formats.datasets.annotations import Annotations
from foveate.imaging.example import Concept, listed
from foveate.imaging.pictures import ImageLike, open_picture
from foveate.labels.pictures import described, kept, name_in
from foveate.labels.places import Places
from foveate.labels.records import ImageRecord, Ledger, Mark, Verdict
from foveate.models.words import checked_words

SAME_BOX = 0.9
"""A saved box that overlaps the one in the labels by more than this has only been rounded, not moved."""


class Importer:
    def __init__(self, ledger: Ledger, places: Places, model: Model) -> None:
        self._ledger, self._places, self._model = ledger, places, model
        self._ids = {mark.id for _, mark in ledger.marks()}
        self._described: dict[Path, ImageRecord] = {}

    def concept(self, concept: Concept) -> None:
        made = self._ledger.new_concept(concept.name, concept.text and checked_words(concept.text, self._model))
        if not (listed(concept.examples) or made.text):
            raise InputError(f"the concept {made.name!r} has nothing to go on. Give it an example, or words")
        sides: dict[Verdict, object] = {"example": concept.examples, "rejected": concept.unlike}
        for verdict, examples in sides.items():
            for image, box in listed(examples):  # type: ignore[arg-type]
                checked = None if box is None else checked_box(box, open_picture(image).size)
                if checked and verdict == "example":
                    checked_example(checked)
                self._enter(self._ledger, *self._image(image, checked), made.id, verdict)
        for image, _ in listed(concept.finished):
            self._finish(image, [made.id])

    def dataset(self, read: Annotations, folder: Path, proposed: Ledger) -> None:
        """A box that is there already is left as the user has it. Those that nobody confirmed go to `proposed`."""
        ledger, before, ids = self._ledger, self._ledger.copy(), dict[str, int]()
        named = {item.label for item in read.items}
        for name, number in read.classes.items():
            known = ledger.named(name) or before.once_named(name)
            concept = known or ledger.new_concept(name, wished_id=number).but(paused=True)
            # One that was paused only for having no box is looked for once it has some.
            unused = not any(mark.concept == concept.id for _, mark in before.marks()) and not concept.text
            ledger.concepts[concept.id] = concept.but(paused=False) if name in named and unused else concept
            ids[name] = concept.id
        entered = set[str]()
        for item in read.items:
            concept = ledger.concepts[ids[item.label]]
            if item.text and not any(each.text == item.text for each in before.concepts.values()):
                ledger.concepts[concept.id] = concept.but(text=checked_words(item.text, self._model))
                entered.add(item.label)
            if item.image is not None:
                image, box = self._image(folder / item.image, item.box)
                if held := _already(before, image, box, concept.id, item.id):
                    if held.id == item.id and box.overlap(held.place) <= SAME_BOX:
                        read.unmatched.append(
                            f"the box {box} in {item.image} is {held.place} in the labels file, and stays so"
                        )
                    continue
                entered.add(item.label)
                verdict: Verdict = "proposed" if item.score is not None else "accepted" if item.wanted else "rejected"
                into = proposed if verdict == "proposed" else ledger
                self._enter(into, image, box, concept.id, verdict, item.id, item.score)
        # All the boxes of such a class are there under another name, which the user has given it since.
        for number in {ids[name] for name in named} - {ids[name] for name in entered} - before.concepts.keys():
            del ledger.concepts[number]
        for name in read.finished:
            self._finish(folder / name, ledger.concepts.keys() & ids.values())

    def _finish(self, source: ImageLike, concepts: Iterable[int]) -> None:
        """Of a picture from outside the folder only parts are kept, so it cannot be finished."""
        if not (image := self._image(source, None)[0]).picture:
            self._ledger.finish(image, {*self._ledger.images.get(image.sha256, image).finished, *concepts})

    def _enter(
        self,
        ledger: Ledger,
        image: ImageRecord,
        box: Box,
        concept: int,
        verdict: Verdict,
        number: int | None = None,
        score: float | None = None,
    ) -> None:
        held = ledger.images[image.sha256].boxes if image.sha256 in ledger.images else ()
        others = [mark.place for mark in held if mark.concept == concept]
        own = box_id(bytes.fromhex(image.sha256), str(concept), box)
        number = number if number is not None and 0 <= number < 2**53 and number not in self._ids else own
        if number not in self._ids and not any(box.overlap(other) > SAME_BOX for other in others):
            self._ids.add(number)
            whole = tuple(round(value) if value == round(value) else value for value in box)
            ledger.put(image, Mark(id=number, concept=concept, box=whole, verdict=verdict, score=score))  # type: ignore[arg-type]

    def _image(self, source: ImageLike, box: Box | None) -> tuple[ImageRecord, Box]:
        if not (isinstance(source, Path) and (image := self._described.get(source))):
            photo = open_picture(source)
            if not (path := self._places.get((photo.digest or b"").hex())):
                return kept(photo, box or Box(0, 0, *photo.size))
            image = described(photo, name_in(self._ledger, path))
            self._described |= {source: image} if isinstance(source, Path) else {}
        return image, box.within(image.size) if box else Box(0, 0, *image.size)


def _already(ledger: Ledger, image: ImageRecord, box: Box, concept: int, number: int | None) -> Mark | None:
    """The user's mark that stands for this box, even if they have moved or relabelled it.

    A relabelled mark is known by its id, which was made from its first class. So a second class at one place is new.
    """
    ids = {number, box_id(bytes.fromhex(image.sha256), str(concept), box)}
    for mark in ledger.images[image.sha256].boxes if image.sha256 in ledger.images else ():
        places = (Box(*place) for place in (mark.box, mark.was) if place and mark.concept == concept)
        if mark.id in ids or any(box.overlap(place) > SAME_BOX for place in places):
            return mark
    return None
