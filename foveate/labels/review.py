"""A collection's concepts, the boxes that the model proposes for them, and what the user decides of each."""

import asyncio
import os
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Unpack

from foveate.core.boxes import Box, BoxLike, checked_box
from foveate.core.errors import InputError
from foveate.core.labels import (
    ACCEPTED,
    LEAST_EXAMPLE,
    FinishedPhoto,
    Found,
    Labels,
    box_id,
    checked_example,
    checked_name,
)
from foveate.core.logs import log
from foveate.core.places import cache_folder, folder_key, full_path
from foveate.core.tasks import Progress, wait_for
from foveate.formats.datasets.discovery import read_dataset
from foveate.formats.datasets.images import Images
from foveate.formats.pages import readable
from foveate.imaging.example import Concept, Example
from foveate.imaging.pictures import ImageLike, open_picture
from foveate.imaging.video.reader import is_video
from foveate.labels.file import LabelsFile
from foveate.labels.importer import Importer
from foveate.labels.options import LabelOptions
from foveate.labels.photos import Photos
from foveate.labels.pictures import described, name_in, note_landmarks, source_of
from foveate.labels.places import Places
from foveate.labels.precedence import Decided, overruled
from foveate.labels.records import ImageRecord, Ledger, Mark
from foveate.labels.tracker import add_fingerprints, follow, usual_file
from foveate.models.words import checked_words


class Decision(NamedTuple):
    label: str
    box: Box
    accepted: bool


class Labelling:
    """The labels file of a collection. Every change is saved at once, and other processes may share the file."""

    def __init__(self, photos: Photos, file: str | os.PathLike[str] | None = None) -> None:
        self.photos = photos
        self.warning: str | None = None
        """Names the concepts that the last round of learning had to leave out, or could not find."""
        self._places = Places(photos)
        self._refuted: set[tuple[str, str]] = set()
        self.file = usual_file(photos.folder, self._places) if file is None else full_path(file)
        self._decided = LabelsFile(self.file)
        # What the model proposed can be made again, so it lives in the cache, and a decision is quick to save.
        self._proposed = LabelsFile(
            cache_folder() / "proposed" / f"{folder_key(photos.folder)}-{folder_key(self.file)}.json"
        )

    def ledger(self) -> Ledger:
        return self._decided.read()

    def add(self, concept: Concept) -> None:
        self._look_about()
        with self._editing() as ledger:
            Importer(ledger, self._places, self.photos.model).concept(concept)
            note_landmarks(ledger, self._places)

    def load(self, dataset: str | os.PathLike[str]) -> list[str]:
        """Add the classes and boxes of a dataset, or of a CSV. Returns what was left out, and why."""
        self._look_about()
        contents = self.photos.contents()
        read = read_dataset(Path(dataset), Images(self.photos.folder, list(contents), list(contents.values())))
        with self._editing() as ledger, self._proposing(ledger) as proposed:
            try:
                Importer(ledger, self._places, self.photos.model).dataset(read, self.photos.folder, proposed)
            except InputError as error:
                raise InputError(f"{dataset}: {error}") from error
            note_landmarks(ledger, self._places)
            proposed.concepts = dict(ledger.concepts)
        return read.unmatched

    def change(self, label: str, name: str | None = None, paused: bool | None = None, text: str | None = None) -> None:
        """Rename a concept, stop or resume looking for it, or give it other words. An empty `text` leaves it none."""
        with self._editing() as ledger:
            concept = ledger.concept(label)
            if name is not None and (other := ledger.named(checked_name(name))) not in (None, concept):
                raise InputError(f"there is already a concept named {other and other.name!r}. Choose another name")
            if name is not None and checked_name(name) != concept.name:
                concept = concept.but(name=checked_name(name), former_names=(*concept.former_names, concept.name))
            if text is not None:
                concept = concept.but(text=checked_words(text, self.photos.model) if str(text).strip() else None)
            ledger.concepts[concept.id] = concept if paused is None else concept.but(paused=paused)

    def remove(self, label: str) -> None:
        """Delete a concept, with all its boxes. The other concepts keep their ids."""
        # Its proposals go too, since a later concept may take its id.
        with self._editing() as ledger, self._proposing(ledger) as proposed:
            number = ledger.concept(label).id
            ledger.remove_concept(number)
            proposed.remove_concept(number)

    def finish(self, path: str | os.PathLike[str], finished: bool = True) -> None:
        """Say that a photo's confirmed boxes are all there is in it, perhaps none; or take that back."""
        self._look_about()
        places = [full_path(path), self.photos.folder / path]
        if not (sha256 := next(filter(None, map(self._places.sha256_at, places)), None)) or is_video(Path(path)):
            raise InputError(f"{path} is no photo of the index of {self.photos.folder}. If it is new, update the index")
        with self._editing() as ledger:
            if not ledger.concepts:
                raise InputError(f"there is no concept in {self.file} yet, so there is nothing to finish {path} for")
            ledger.finish(self._described(sha256, ledger), ledger.concepts if finished else ())

    def decide(self, found: Found, accepted: bool, box: BoxLike | None = None, label: str | None = None) -> None:
        """Accept or reject a box, perhaps moved or relabelled."""
        before = Decision(found.label, found.box, found.accepted) if found.confirmed else None
        placed = found.box if box is None else checked_box(box, found.size)
        self.replace(found.digest.hex(), found.id, before, Decision(label or found.label, placed, accepted))

    def replace(self, sha256: str, number: int | None, before: Decision | None, after: Decision | None) -> int:
        """Change a decision, if it still is `before`. None is no decision, and no `number` a new box."""
        self._look_about()
        with self._editing() as ledger:
            held = None if number is None else ledger.mark(sha256, number)
            was = held and (held.concept, held.place.within(ledger.images[sha256].size), held.wanted)
            if was != (before and (ledger.concept(before.label).id, before.box, before.accepted)):
                raise InputError("that box has just been changed in another tab or program, and is left as it is there")
            if after is None:
                ledger.remove(sha256, number or 0)
                return number or 0
            image, concept = ledger.images.get(sha256) or self._described(sha256, ledger), ledger.concept(after.label)
            box = after.box if held and after.box == held.place else checked_box(after.box, image.size)
            if number is None:
                checked_example(box)
                number = box_id(bytes.fromhex(sha256), os.urandom(8).hex(), box)
            first = held or self._proposals().mark(sha256, number)
            origin = (first.was or first.box) if first else None
            verdict = "rejected" if not after.accepted else held.verdict if held and held.wanted else "accepted"
            mark = Mark(id=number, concept=concept.id, box=box, verdict=verdict, was=origin if origin != box else None)
            ledger.put(image, mark.but(mask=held.mask) if held and box == held.place else mark)
            return number

    def learn(self, progress: Progress | None = None, **options: Unpack[LabelOptions]) -> Labels:
        """Propose boxes afresh, from every example and decision. No decision is changed."""
        return wait_for(self.alearn(progress, **options))

    async def alearn(self, progress: Progress | None = None, **options: Unpack[LabelOptions]) -> Labels:
        concepts = await asyncio.to_thread(self.concepts)
        result = await self.photos.alabel(list(concepts.values()), progress, **options)
        await asyncio.to_thread(self._propose, result.found, {each.name: number for number, each in concepts.items()})
        warnings = [*filter(None, [self.warning]), *result.warnings]
        self.warning = ". ".join(warnings) or None
        labels = await asyncio.to_thread(self.labels)
        return replace(labels, skipped=result.skipped, stats=result.stats, warnings=warnings)

    def concepts(self) -> dict[int, Concept]:
        """Those that are looked for, by id, with all their boxes that can be learned from."""
        ledger = self._followed()
        sides: dict[tuple[int, bool], list[Example]] = defaultdict(list)
        finished: dict[int, list[ImageLike]] = defaultdict(list)
        for image in ledger.images.values():
            if self._is_replaced(image) or not (image.boxes or image.finished):
                continue
            if source := source_of(image, ledger, self._places):
                for mark in image.boxes:
                    # A dataset may have specks. They are kept and exported, but there is nothing to learn from them.
                    if min((box := mark.place.clipped(image.size))[2:]) >= LEAST_EXAMPLE:
                        sides[mark.concept, mark.wanted].append(Example(source, box))
                for number in image.finished:
                    finished[number].append(source)
        if not (active := [concept for concept in ledger.concepts.values() if not concept.paused]):
            raise InputError(f"there is no concept to look for in {self.file}. Make one on the page, or give --from")
        listed = {c.id: Concept(c.name, sides[c.id, True], c.text, sides[c.id, False], finished[c.id]) for c in active}
        idle = [repr(each.name) for each in listed.values() if not (each.examples or each.text)]
        self.warning = None
        if idle:
            self.warning = (
                f"there is nothing to go on for {', '.join(idle)}: no confirmed box is in a photo that is here"
            )
            if len(idle) == len(listed):
                raise InputError(self.warning)
            log.warning(f"{self.warning[0].upper()}{self.warning[1:]}.")
        return {number: each for number, each in listed.items() if each.examples or each.text}

    def labels(self) -> Labels:
        """The user's decisions, and the last proposals that they leave open, for the photos that are here."""
        ledger, proposed, found = self._followed(), self._proposals(), []
        (places := self._places).look_up(proposed.images)
        finished, in_use = [], ledger.in_use()
        for sha256 in ledger.images | proposed.images:
            if not (path := places.get(sha256)):
                continue
            images = [each.images.get(sha256) for each in (ledger, proposed)]
            own, offered = (image.boxes if image else () for image in images)
            settled = [_decided(mark) for mark in own if mark.wanted]
            decided, done = {mark.id for mark in own}, images[0].finished if images[0] else ()
            open_ones = [
                mark
                for mark in offered
                if mark.id not in decided
                and (concept := ledger.concepts.get(mark.concept))
                and not concept.paused
                and concept.id not in done
                and not overruled(mark.concept, mark.place, settled)
            ]
            image = images[0] or images[1]
            assert image
            found += [_found(path, image, mark, ledger) for mark in (*own, *open_ones)]
            if done and in_use.issubset(done):
                finished.append(FinishedPhoto(path, image.size, bytes.fromhex(sha256)))
        classes = {concept.name: concept.id for concept in ledger.concepts.values()}
        found.sort(key=lambda each: (each.path, -each.score, each.id))
        return Labels(self.photos.folder, classes, found, finished=sorted(finished))

    def absent(self) -> list[str]:
        """The photos that have decisions, and are not in the collection now. Their decisions are kept."""
        marked = (image for image in self.ledger().images.values() if image.boxes or image.finished)
        return [image.file for image in marked if not (image.picture or image.edits or self._places.get(image.sha256))]

    def path_of(self, sha256: str) -> Path:
        if not (path := Places(self.photos).get(sha256)):
            raise InputError("that photo has changed or gone. Rescan the folder")
        return path

    def _propose(self, found: Sequence[Found], ids: dict[str, int]) -> None:
        ledger, learned = self.ledger(), set(ids.values())
        with self._proposing(ledger) as proposed:
            left_out = [(image, mark) for image, mark in proposed.marks() if mark.concept not in learned]
            proposed.images = {}
            for image, mark in left_out:
                proposed.put(image, mark)
            for each in (each for each in found if not each.confirmed):
                sha256, concept = each.digest.hex(), ids[each.label]
                own = ledger.images[sha256].boxes if sha256 in ledger.images else ()
                if not overruled(concept, each.box, list(map(_decided, own))):
                    image = ImageRecord(file=name_in(ledger, each.path), sha256=sha256, size=each.size)
                    number, score = box_id(each.digest, str(concept), each.box), round(each.score, 6)
                    proposed.put(image, Mark(id=number, concept=concept, box=each.box, verdict="proposed", score=score))

    def _described(self, sha256: str, ledger: Ledger) -> ImageRecord:
        image = described(open_picture(path := self.path_of(sha256)), name_in(ledger, path))
        if image.sha256 != sha256:
            raise InputError(f"{path} has changed. Rescan the folder")
        return image

    def _proposals(self) -> Ledger:
        """Any that cannot be read, or were made for a labels file that has since been replaced, count as none."""
        with suppress(InputError):
            if (proposed := self._proposed.read()).id == self.ledger().id:
                return proposed
        return Ledger()

    @contextmanager
    def _proposing(self, ledger: Ledger) -> Iterator[Ledger]:
        if not self._proposals().images:
            self._proposed.path.unlink(missing_ok=True)
        with self._proposed.editing() as proposed:
            proposed.id, proposed.concepts = ledger.id, dict(ledger.concepts)
            yield proposed

    @contextmanager
    def _editing(self) -> Iterator[Ledger]:
        with self._decided.editing() as ledger:
            ledger.id, ledger.folder = ledger.id or uuid.uuid4().hex, ledger.folder or readable(self.photos.folder)
            yield ledger
            add_fingerprints(ledger, self._places)

    def _is_replaced(self, image: ImageRecord) -> bool:
        """Its boxes have been copied to an edit of it, and must not teach twice."""
        return bool(image.edits) and not self._places.get(image.sha256)

    def _followed(self) -> Ledger:
        if (stored := self.ledger()).concepts:
            self._look_about(stored.images)
            follow(followed := stored.copy(), self.photos.folder, self._places, self._refuted)
            add_fingerprints(followed, self._places)
            if followed != stored:
                try:
                    with self._editing() as ledger:
                        if ledger == stored:
                            ledger.folder, ledger.images = followed.folder, followed.images
                        else:  # Another program has changed it meanwhile.
                            follow(ledger, self.photos.folder, self._places, self._refuted)
                except InputError as error:
                    log.warning(f"The photos' new names are not saved: {error}.")
                    return followed
        return self.ledger()

    def _look_about(self, sha256s: Iterable[str] = ()) -> None:
        (places := Places(self.photos)).look_up(sha256s)
        self._places = places


def _found(path: Path, image: ImageRecord, mark: Mark, ledger: Ledger) -> Found:
    score = (mark.score or 0) if mark.verdict == "proposed" else float(mark.wanted)
    label, box = ledger.concepts[mark.concept].name, mark.place.within(image.size)
    confirmed, digest = mark.verdict != "proposed", bytes.fromhex(image.sha256)
    return Found(path, label, box, score, score >= ACCEPTED, confirmed, image.size, digest, mark.id)


def _decided(mark: Mark) -> Decided:
    return Decided(mark.concept, mark.place, mark.wanted, mark.was and Box(*mark.was))
