"""The checks that `check_policy` makes. Each one's docstring is the claim, and a failure says what to change."""

import copy
import shutil
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from foveate.agents.guard import ask, blamed_on, emission_times
from foveate.agents.view import View
from foveate.core.arrays import Array
from foveate.core.errors import FoveateError, PolicyError
from foveate.core.model import offers, terms_of
from foveate.core.tokens import Scanpath
from foveate.library.collection import Collection
from foveate.library.demo import compose_demo
from foveate.library.exploring import explore
from foveate.library.results import SearchResult
from foveate.library.seeing import scanpath
from foveate.plugins.identity import identity
from foveate.plugins.registry import Kind, Spec, needs_of, resolve

FLAT = np.full((60, 80, 3), 128, np.uint8)
ODD_IMAGES = (FLAT, FLAT[:1, :1], np.random.default_rng(0).integers(256, size=(3, 900, 3), dtype=np.uint8))
PHOTOS = 12
PATIENCE = 1000


class Bench:
    """A fresh plug-in, and a small collection to try it on."""

    def __init__(self, kind: Kind, spec: Spec, scratch: Path) -> None:
        self.kind, self.scratch = kind, scratch
        self.make: Callable[[], Any] = lambda: copy.deepcopy(resolve(kind, spec))
        self.plugin = self.make()
        simple = set(needs_of(self.plugin)) <= offers(resolve("model", "classic"))
        self.model = self.plugin if kind == "model" else "classic" if simple else "dinov2"
        self.folder, things = compose_demo(count=PHOTOS)
        self.image, self.box = self.folder / things[0].file, things[0].box

    @cached_property
    def photos(self) -> Collection:
        return self.indexed(self.folder)

    def indexed(self, folder: Path) -> Collection:
        photos = Collection(folder, self.scratch / f"index-{folder.name}", self.model)
        photos.update()
        return photos

    def search(self, query: Any = None, **options: Any) -> SearchResult:
        plugin = {} if self.kind == "model" else {self.kind: self.plugin}
        return self.photos.search(self.image if query is None else query, **plugin | options)

    def explore(self, scene: Any = None, **options: Any) -> Any:
        defaults = {"target": self.image, "box": self.box, "explorer": self.plugin, "model": self.model}
        return explore(self.image if scene is None else scene, **defaults | options)


def attempt(kind: Kind, spec: Spec, place: int, scratch: Path) -> str | None:
    try:
        CHECKS[kind][place](Bench(kind, spec, scratch))
    except FoveateError as error:
        return str(error)
    return None


def expect(condition: object, advice: str) -> None:
    if not condition:
        raise PolicyError(advice)


def _repeats(bench: Bench, outcome: Callable[[Any], object]) -> None:
    expect(
        outcome(bench.make()) == outcome(bench.make()),
        "two runs with one seed differ. Draw only from the generator that you are given, and do not read the clock",
    )
    expect(
        outcome(bench.plugin) == outcome(bench.plugin),
        "a second run differs from the first, so state outlives a run. Create it in `start`, not in `__init__`",
    )


def ranks_images(bench: Bench) -> None:
    """Ranks images, with an image's own file above most others."""
    hits = bench.search(top=PHOTOS).hits
    expect(hits, "no agent was heard. Call search.wake(...) in `start`, and let tokens fire")
    expect(
        len(hits) == 1 or len({hit.score for hit in hits}) > 1,
        "every score is the same. Write to search.scores in `hear`",
    )
    own = [rank for rank, hit in enumerate(hits) if hit.path == bench.image.resolve()]
    expect(
        own and own[0] <= len(hits) // 2,
        "an image is not found near the top for itself. Scores must rise with likeness",
    )


def search_repeats(bench: Bench) -> None:
    """Repeats exactly under one seed."""
    _repeats(bench, lambda plugin: bench.search(seed=3, trace=True, **{bench.kind: plugin}))


def takes_a_box(bench: Bench) -> None:
    """Takes a box query, which has one token and no gist."""
    bench.search(box=bench.box)


def takes_any_depth(bench: Bench) -> None:
    """Takes top=1, top=None and a deadline."""
    for options in ({"top": 1}, {"top": None}, {"deadline_ms": 0}):
        bench.search(**options)


def takes_odd_images(bench: Bench) -> None:
    """Takes flat, tiny and very long images, whose scanpaths may have no FOA."""
    for image in ODD_IMAGES:
        bench.search(image)


def takes_one_image(bench: Bench) -> None:
    """Takes a collection of one image."""
    (bench.scratch / "one").mkdir(exist_ok=True)
    shutil.copy(bench.image, bench.scratch / "one")
    bench.photos = bench.indexed(bench.scratch / "one")
    bench.search()


def takes_any_order(bench: Bench) -> None:
    """Takes tokens in any order, and several from one agent in a tick."""

    class AllAtOnce:
        def fire(self, path: Scanpath, rng: np.random.Generator) -> Array:
            return np.zeros(len(path))

    for emission in ("shuffled", AllAtOnce()):
        bench.search(emission=emission)


def times_every_token(bench: Bench) -> None:
    """Gives each token a time, and leaves the scanpath as it was."""
    path = scanpath(bench.image, bench.model)
    before = copy.deepcopy(path)
    times = emission_times(bench.plugin, [path], [0])[0]
    expect(np.array_equal(path.fire_ms, before.fire_ms), "it changed path.fire_ms in place. Work on a copy")
    expect(np.isfinite(times).any(), "it withholds every token, so nothing can ever be found")


def describes_images(bench: Bench) -> None:
    """Gives a valid scanpath, the same one each time."""
    first, second = (scanpath(bench.image, bench.plugin) for _ in range(2))
    expect(len(first), "a photo gave no token at all")
    expect(
        np.array_equal(first.descriptors, second.descriptors), "one image gave two results. Use no randomness or state"
    )
    expect(
        ((first.centres >= 0) & (first.centres <= first.size)).all(), "centres must be pixels of the full-size picture"
    )
    identity("model", bench.plugin)


def gives_unit_vectors(bench: Bench) -> None:
    """Gives unit vectors, and terms between 0 and 1."""
    descriptors = scanpath(bench.image, bench.plugin).descriptors
    with blamed_on(bench.plugin, "vectors"):
        vectors = np.asarray(bench.plugin.vectors(descriptors))
    expect(vectors.ndim == 2 and len(vectors) == len(descriptors), "`vectors` must return one row for each descriptor")
    expect(np.allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-3), "`vectors` must scale each row to length 1")
    for name, term in terms_of(bench.plugin).items():
        with blamed_on(bench.plugin, f"terms[{name!r}]"):
            values = np.asarray(term(descriptors, descriptors[:1]))
        fits = values.shape == (len(descriptors), 1) and ((values >= 0) & (values <= 1)).all()
        expect(fits, f"the term {name} must return (n, m) values from 0 to 1")


def looks_and_stops(bench: Bench) -> None:
    """Fixates, and stops of its own accord."""
    expect(bench.explore(budget=1).fixations, "it never fixates. `saccade` must return a box, such as view.aim(x, y)")
    fixations = bench.explore(explorer=_Blinkered(bench.plugin)).fixations
    expect(
        len(fixations) < PATIENCE,
        f"it was still looking after {PATIENCE} fixations. `saccade` must return None to stop",
    )


class _Blinkered:
    """Cuts an explorer off without a budget, which it could have leant on."""

    def __init__(self, policy: Any) -> None:
        self._policy = policy

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._policy, name)

    async def saccade(self, view: View) -> Any:
        return await ask(self._policy, "saccade", view) if len(view.fixations) < PATIENCE else None


def exploration_repeats(bench: Bench) -> None:
    """Repeats exactly under one seed."""
    _repeats(bench, lambda plugin: bench.explore(explorer=plugin, seed=3, budget=6))


def views_freely(bench: Bench) -> None:
    """Takes no target, when view.target is None."""
    bench.explore(target=None, box=None, budget=6)


def takes_odd_scenes(bench: Bench) -> None:
    """Takes flat, tiny and very long scenes, smaller than the target."""
    for scene in ODD_IMAGES:
        bench.explore(scene, budget=6)


CHECKS: dict[Kind, list[Callable[[Bench], None]]] = {
    "model": [describes_images, gives_unit_vectors, ranks_images, takes_a_box, takes_odd_images, takes_one_image],
    "emission": [times_every_token, search_repeats, takes_a_box, takes_odd_images],
    "coordinator": [
        ranks_images,
        search_repeats,
        takes_a_box,
        takes_any_depth,
        takes_odd_images,
        takes_one_image,
        takes_any_order,
    ],
    "explorer": [looks_and_stops, exploration_repeats, views_freely, takes_odd_scenes],
}
