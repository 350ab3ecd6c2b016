"""The checks that `check_policy` makes. Each one's docstring is the claim, and a failure says what to change."""

import copy
import shutil
from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from foveate.agents.explore.view import View
from foveate.agents.search.emission import emission_times
from foveate.collection.collection import Collection
from foveate.collection.explore.run import explore
from foveate.collection.explore.scanpaths import scanpath
from foveate.core.arrays import Array
from foveate.core.blame import ask, blamed_on
from foveate.core.boxes import Box, overlaps
from foveate.core.capabilities import capabilities
from foveate.core.errors import FoveateError, PolicyError
from foveate.core.places import cache_folder
from foveate.core.results import SearchResult
from foveate.core.scanpath import Scanpath
from foveate.demo.scenes import THINGS, Demo, compose_demo
from foveate.imaging.pictures import open_picture
from foveate.models.detect import detect
from foveate.plugins.identity import identity
from foveate.plugins.registry import DEFAULTS, Kind, Spec, explorer_and_recogniser, needs_of, resolve

FLAT = np.full((60, 80, 3), 128, np.uint8)
ODD_IMAGES = (FLAT, FLAT[:1, :1], np.random.default_rng(0).integers(256, size=(3, 900, 3), dtype=np.uint8))
PHOTOS = 12
TEAM = 3
PATIENCE = 1000
REFINING_FIXATIONS = 6


@cache
def _demo(cache_at: Path) -> Demo:
    """Composed once for all the checks, for as long as the cache stays where it is."""
    return compose_demo(count=PHOTOS)


class Subject:
    """A fresh plug-in, and a small collection to try it on."""

    def __init__(self, kind: Kind, spec: Spec, scratch: Path) -> None:
        self.kind, self.scratch = kind, scratch
        self.make: Callable[[], Any] = lambda: copy.deepcopy(resolve(kind, spec))
        self.plugin = self.make()
        needing = explorer_and_recogniser(self.plugin, None, "layout") if kind == "explorer" else [self.plugin]
        needs = {need for each in needing for need in needs_of(each)}
        able = (name for name in ("classic", "dinov2") if needs <= capabilities(resolve("model", name)).offers)
        self.model = self.plugin if kind == "model" else next(able, DEFAULTS["model"])
        self.words = {"text": f"a {THINGS[0]}"} if "words" in needs else {}
        self.folder, things = _demo(cache_folder())
        self.image, self.box = self.folder / things[0].file, things[0].box

    @cached_property
    def photos(self) -> Collection:
        return self.indexed(self.folder)

    def indexed(self, folder: Path) -> Collection:
        photos = Collection(folder, self.scratch / f"index-{folder.name}", self.model)
        photos.update()
        return photos

    def search(self, query: Any = None, **options: Any) -> SearchResult:
        plugin = {} if self.kind == "model" else self._roles()
        return self.photos.search(self.image if query is None else query, **plugin | options)

    def explore(self, scene: Any = None, **options: Any) -> Any:
        defaults: dict[str, Any] = {"target": self.image, "box": self.box, "model": self.model} | self._roles()
        return explore(self.image if scene is None else scene, **defaults | options)

    def _roles(self) -> dict[str, Any]:
        """A recogniser is taken round by an explorer that needs nothing."""
        return (
            {self.kind: self.plugin}
            | self.words
            | ({"explorer": _HintsThenCentre()} if self.kind == "recogniser" else {})
        )


class _HintsThenCentre:
    def saccade(self, view: View) -> Box | None:
        aims = [*view.hints[:2], view.aim(view.size[0] / 2, view.size[1] / 2)]
        return aims[len(view.fixations)] if len(view.fixations) < len(aims) else None


def attempt(kind: Kind, spec: Spec, place: int, scratch: Path) -> str | None:
    try:
        CHECKS[kind][place](Subject(kind, spec, scratch))
    except FoveateError as error:
        return str(error)
    return None


def expect(condition: object, advice: str) -> None:
    if not condition:
        raise PolicyError(advice)


def _repeats(subject: Subject, outcome: Callable[[Any], object]) -> None:
    expect(
        outcome(subject.make()) == outcome(subject.make()),
        "two runs with one seed differ. Draw only from the generator that you are given, and do not read the clock",
    )
    expect(
        outcome(subject.plugin) == outcome(subject.plugin),
        "a second run differs from the first, so state outlives a run. Create it in `start`, not in `__init__`",
    )


def ranks_images(subject: Subject) -> None:
    """Ranks images, with an image's own file above most others."""
    hits = subject.search(top=PHOTOS).hits
    expect(hits, "no agent was heard. Call search.wake(...) in `start`, and let tokens fire")
    expect(
        len(hits) == 1 or len({hit.score for hit in hits}) > 1,
        "every score is the same. Write to search.scores in `hear`",
    )
    own = [rank for rank, hit in enumerate(hits) if hit.path == subject.image.resolve()]
    expect(
        own and own[0] <= len(hits) // 2,
        "an image is not found near the top for itself. Scores must rise with likeness",
    )


def search_repeats(subject: Subject) -> None:
    """Repeats exactly under one seed."""
    _repeats(subject, lambda plugin: subject.search(seed=3, trace=True, **{subject.kind: plugin}))


def takes_a_box(subject: Subject) -> None:
    """Takes a box query, which has one token and no gist."""
    subject.search(box=subject.box)


def takes_any_depth(subject: Subject) -> None:
    """Takes top=1, top=None and a deadline."""
    for options in ({"top": 1}, {"top": None}, {"deadline_ms": 0}):
        subject.search(**options)


def takes_odd_images(subject: Subject) -> None:
    """Takes flat, tiny and very long images, whose scanpaths may have no FOA."""
    for image in ODD_IMAGES:
        subject.search(image)


def takes_one_image(subject: Subject) -> None:
    """Takes a collection of one image."""
    (subject.scratch / "one").mkdir(exist_ok=True)
    shutil.copy(subject.image, subject.scratch / "one")
    subject.photos = subject.indexed(subject.scratch / "one")
    subject.search()


def takes_any_order(subject: Subject) -> None:
    """Takes tokens in any order, and several from one agent in a tick."""

    class AllAtOnce:
        def fire(self, path: Scanpath, rng: np.random.Generator) -> Array:
            return np.zeros(len(path))

    for emission in ("shuffled", AllAtOnce()):
        subject.search(emission=emission)


def timers_run_out(subject: Subject) -> None:
    """Lets any timers run out, even if tokens come late or never."""

    class Late:
        def __init__(self, ms: float) -> None:
            self.ms = ms

        def fire(self, path: Scanpath, rng: np.random.Generator) -> Array:
            return path.fire_ms + (0 if path.is_query else self.ms)

    for ms in (2000, np.inf):
        subject.search(emission=Late(ms))


def times_every_token(subject: Subject) -> None:
    """Gives each token a time, and leaves the scanpath as it was."""
    path = scanpath(subject.image, subject.model)
    before = copy.deepcopy(path)
    times = np.concatenate(emission_times(subject.plugin, [path, replace(path, is_query=True)], [0, 0]))
    expect(np.array_equal(path.fire_ms, before.fire_ms), "it changed path.fire_ms in place. Work on a copy")
    expect(np.isfinite(times).any(), "it withholds every token, so nothing can ever be found")


def describes_images(subject: Subject) -> None:
    """Gives a valid scanpath, the same one each time."""
    first, second = (scanpath(subject.image, subject.plugin) for _ in range(2))
    expect(len(first), "a photo gave no token at all")
    expect(
        np.array_equal(first.descriptors, second.descriptors), "one image gave two results. Use no randomness or state"
    )
    expect(
        ((first.centres >= 0) & (first.centres <= first.size)).all(), "centres must be pixels of the full-size picture"
    )
    identity("model", subject.plugin)


def gives_unit_vectors(subject: Subject) -> None:
    """Gives unit vectors, and terms between 0 and 1."""
    descriptors = scanpath(subject.image, subject.plugin).descriptors
    with blamed_on(subject.plugin, "vectors"):
        vectors = np.asarray(subject.plugin.vectors(descriptors))
    expect(vectors.ndim == 2 and len(vectors) == len(descriptors), "`vectors` must return one row for each descriptor")
    expect(np.allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-3), "`vectors` must scale each row to length 1")
    for name, term in capabilities(subject.plugin).settings.terms.items():
        with blamed_on(subject.plugin, f"terms[{name!r}]"):
            values = np.asarray(term(descriptors, descriptors[:1]))
        fits = values.shape == (len(descriptors), 1) and ((values >= 0) & (values <= 1)).all()
        expect(fits, f"the term {name} must return (n, m) values from 0 to 1")


def looks_and_stops(subject: Subject) -> None:
    """Fixates, and stops of its own accord."""
    expect(subject.explore(budget=1).fixations, "it never fixates. `saccade` must return a box, such as view.aim(x, y)")
    fixations = subject.explore(explorer=_WithFixationLimit(subject.plugin, PATIENCE)).fixations
    expect(
        len(fixations) < PATIENCE,
        f"it was still looking after {PATIENCE} fixations. `saccade` must return None to stop",
    )


class _WithFixationLimit:
    """Cuts an explorer off without a budget, which it could have leant on."""

    def __init__(self, policy: Any, limit: int) -> None:
        self._policy, self._limit = policy, limit

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._policy, name)

    async def saccade(self, view: View) -> Any:
        return await ask(self._policy, "saccade", view) if len(view.fixations) < self._limit else None


def exploration_repeats(subject: Subject) -> None:
    """Repeats exactly under one seed."""
    _repeats(subject, lambda plugin: subject.explore(seed=3, budget=6, **{subject.kind: plugin}))


def works_in_a_team(subject: Subject) -> None:
    """Works in a team, with a blackboard that is prompt, late or off, and repeats there too."""
    for sharing in ({"share": True}, {"share_delay_ms": 300}, {"share": False}):
        together = subject.explore(explorer=[subject.make()] * TEAM, budget=3, trace=True, **sharing)
        apart = subject.explore(explorer=[subject.make() for _ in range(TEAM)], budget=3, trace=True, **sharing)
        expect(
            together.trace == apart.trace,
            "members that are made from one object disturb each other. Create state in `start`, not in `__init__` or "
            "on the class, and tell the others through view.blackboard",
        )


def views_freely(subject: Subject) -> None:
    """Takes no target, when view.target is None."""
    subject.explore(target=None, box=None, text=None, budget=6)


def takes_odd_scenes(subject: Subject) -> None:
    """Takes flat, tiny and very long scenes, smaller than the target."""
    for scene in ODD_IMAGES:
        subject.explore(scene, budget=6)


def refines_hits(subject: Subject) -> None:
    """Refines a search's hit, by box and by whole image."""
    explorers: dict[str, Any] = {
        "explorer": _WithFixationLimit(subject.plugin, REFINING_FIXATIONS),
        "coordinator": {"name": "random", "fixations": 1, "recognition": "energy"},
    }
    limited = {"explorer": explorers[subject.kind]} if subject.kind in explorers else {}
    for box in (subject.box, None):
        subject.search(box=box, top=1, refine=1, **limited)


def accepts_the_target(subject: Subject) -> None:
    """Accepts the target itself."""

    class AtTheTarget:
        def saccade(self, view: View) -> Box:
            return subject.box

    finds = subject.explore(explorer=AtTheTarget(), budget=1).hits
    expect(
        any(find.accepted and find.box.overlap(subject.box) > 0.3 for find in finds),
        "with the fovea on the target, it accepts nothing there. Return [foveate.Find(fovea.aim, score, True)]",
    )


def boxes_things(subject: Subject) -> None:
    """Boxes a plain thing in a photo, the same each time."""
    model, photo = resolve("model", "dinov2"), open_picture(subject.image)
    first, second = (detect(subject.plugin, model, photo, is_fovea=False) for _ in range(2))
    expect(np.array_equal(first.embeddings, second.embeddings), "two passes over one picture differ")
    expect(
        overlaps(first.boxes, np.array([subject.box])).max(initial=0) >= 0.5,
        "none of its boxes is on the thing. Give x, y, width and height, in fractions of the picture",
    )


def detects_in_odd_images(subject: Subject) -> None:
    """Takes flat, tiny and very long images."""
    for image in ODD_IMAGES:
        detect(subject.plugin, resolve("model", "dinov2"), open_picture(image), is_fovea=True)


CHECKS: dict[Kind, list[Callable[[Subject], None]]] = {
    "model": [describes_images, gives_unit_vectors, ranks_images, takes_a_box, takes_odd_images, takes_one_image],
    "detector": [boxes_things, detects_in_odd_images],
    "emission": [times_every_token, search_repeats, takes_a_box, takes_odd_images],
    "coordinator": [
        ranks_images,
        search_repeats,
        takes_a_box,
        takes_any_depth,
        takes_odd_images,
        takes_one_image,
        takes_any_order,
        timers_run_out,
        refines_hits,
    ],
    "explorer": [looks_and_stops, exploration_repeats, works_in_a_team, views_freely, takes_odd_scenes, refines_hits],
    "recogniser": [accepts_the_target, exploration_repeats, views_freely, takes_odd_scenes, refines_hits],
}
