"""The default explorer."""

import math
from collections.abc import Iterator
from functools import reduce
from itertools import islice
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from foveate.agents.explore.fovea import FOVEA_CONTEXT
from foveate.agents.explore.lattices import Fit, peaks, score_maps
from foveate.agents.explore.policies.zoom import USUAL_SPAN, magnification_for, zooms
from foveate.agents.explore.sweep.classifier import SWEPT, Learned, SweepClassifier
from foveate.agents.explore.sweep.periphery import Periphery
from foveate.agents.explore.target import Glimpse, Target
from foveate.agents.explore.templates import FIELD_SPAN, LEAST_SPAN, UNEXPECTED, Templates, expected_boxes
from foveate.agents.explore.view import View
from foveate.core.arrays import Array
from foveate.core.boxes import Box
from foveate.core.detections import merged
from foveate.core.errors import PolicyError
from foveate.core.parameters import Count, NonNegative, Positive, Share, parameters
from foveate.models.wta import as_drive, disk_winners, fire_times

MAP_POINTS = 3
"""Points to a patch in the map of where the target may be."""
FREE_FIXATIONS = 10
"""With no target and no budget, it looks for this many fixations, or two seconds."""
SMALL_SPAN = 1.4
"""A target that is fewer patches wide than this in the overview is swept for, if the scene is its own picture."""
LARGER = 9
"""A thing with this many times that target's area is beyond a sweep, and is sought in the overview."""
SWEEPING, RECONSIDERED = "sweeping", "reconsidered"
"""The names of its notes to its team: each fovea that it will sweep, and that it has judged all the glimpses."""
PER_PENDING = 0.5
"""The promise that is worth a fixation rises by this share for each that the others have begun and not yet reported.

What they are about to see may rule faint ground out. So a team does little more work than one, for some virtual time.
"""


@parameters(PolicyError)
class Guided(Templates):
    """Looks first where the visual field most resembles the target, at any scale, and then looks closer."""

    patience: Count = 3
    """Leave a field after this many fixations in a row that found nothing."""
    fixations: Count = 120
    """The most fixations, when the user sets no budget."""
    closer: Annotated[int, Field(ge=0)] = 3
    """While nothing is accepted, look closer at this many promising places."""
    zoom: Annotated[float, Field(ge=1, le=10)] = 2.5
    """How much closer."""
    scale_step: Annotated[float, Field(ge=1.1, le=4)] = 1.25
    """The ratio between the sizes at which the target is tried."""
    hints: Count = 3
    """In a search's hit, fixate at most this many of the places where tokens matched."""
    learns: tuple[Learned, ...] = ("look", "size", "turn")
    """What its finds teach it, when it sweeps for a small target."""
    empty: NonNegative = 0.02
    """A sweep leaves out ground whose promise is below this. With 0 the periphery rules out nothing."""
    span: Positive = USUAL_SPAN
    """In a labelling, it zooms until the smallest concept's examples span about this many of the detector's cells."""
    caution: Share = 0.0
    """It then passes over ground of the kind that has seldom held them. With 1 it passes over none."""

    needs: ClassVar[tuple[str, ...]] = ("grid",)

    def start(self, view: View) -> None:
        self.sweeping = False
        self.plan = islice(self._plan(view), view.budget or self.fixations)

    def saccade(self, view: View) -> Box | None:
        return next(self.plan, None)

    def magnification(self, spans: Array) -> float:
        return magnification_for(spans, self.span)

    def finish(self, view: View) -> None:
        view.truncated = self.sweeping
        if not (classifier := view.lessons):
            return
        view.lessons, finds = None, []
        if not view.blackboard.read(RECONSIDERED):
            view.blackboard.post(RECONSIDERED)
            classifier.adopt(view.blackboard.read(SWEPT))
            finds = classifier.reconsidered()
        view.revise(reduce(merged, self.larger, finds))

    def _plan(self, view: View) -> Iterator[Box]:
        """Each `yield` is a saccade, after which the view holds what the fovea made of it."""
        if view.target is None:
            yield from _view_freely(view)
        elif view.objects:
            yield from zooms(view, view.objects, self.caution)
        elif view.refining:
            yield from (
                hint
                for hint in view.hints[: self.hints]
                if not any(f.verified and f.box.holds(*hint.centre) for f in view.finds)
            )
            yield from _unseen_instances(view)
        else:
            yield from (hint for hint in view.hints if not view.blackboard.is_claimed(hint))
            if view.hints and not (view.fixations or view.target.text):
                return  # Another of its team has taken the place of the last frame, and searches on if need be.
            if view.target.samples and (view.target.text or not _accepted(view)):
                yield from self._search(view, view.target)

    def _search(self, view: View, target: Target) -> Iterator[Box]:
        smallest = min(expected_boxes(target, view.size), key=lambda box: box.area)
        overview = view.glimpse(self.field_patches)
        small = overview.span(smallest) < (SMALL_SPAN if view.shows(target.picture) else LEAST_SPAN)
        # A sweep tells the thing from its ground, which a cut-out does not show.
        amid_ground = all(LARGER * box.area < math.prod(picture.size) for picture, box in target.samples)
        if small and amid_ground and view.teachable and not view.hints:
            self.sweeping = True
            # The first `guided` of a team seeks large things for them all.
            if type(self) not in view.blackboard.team[: view.blackboard.agent]:
                fits = self._candidates(view, target, overview)
                yield from self._visit(view, [fit for fit in fits if fit.box.area > LARGER * smallest.area], 1)
            yield from self._sweep(view, target, overview, smallest)
            self.sweeping = False
            return
        yield from self._visit(view, promising := self._candidates(view, target, overview))
        if view.hints and not target.text:
            return
        # A target too small for the overview may be anywhere, so then the whole scene is seen closer.
        hidden = overview.span(smallest) < LEAST_SPAN
        side = (
            math.sqrt(self.field_patches * smallest.area) / FIELD_SPAN
            if hidden
            else math.sqrt(overview.box.area) / self.zoom
        )
        for number, place in enumerate(_tiles(view, side, promising)):
            if not hidden and (_accepted(view) or number == self.closer):
                return
            aim = Box.around(*place, *smallest.grown(1 if hidden else 1 / self.zoom)[2:])
            if view.blackboard.is_claimed(aim):
                continue
            yield aim
            closer = view.glimpse(self.field_patches if hidden else self.field_patches / 2, (side, side))
            yield from self._visit(view, self._candidates(view, target, closer), patience=1)

    def _sweep(self, view: View, target: Target, overview: Glimpse, usual: Box) -> Iterator[Box]:
        """Each fixation takes in new ground, and every one of the things on it."""
        self.larger = [find for find in view.finds if find.accepted]
        view.lessons = classifier = SweepClassifier(target, view.dense_model, usual, self.learns)
        periphery = Periphery(overview, target, view.dense_model, classifier, overview.span(usual))
        board = view.blackboard
        # Unless claims arrive at once, like explorers would all choose the same ground, so each starts in a strip.
        strip = (0, 1) if board.delay_ms == 0 else (board.agent, len(board.team))
        while True:
            classifier.adopt(swept := board.read(SWEPT))
            claimed = board.read(SWEEPING)
            x, y, promise = periphery.best(self.empty > 0, claimed, *strip)
            least = max(self.empty, 1e-3) * (1 + PER_PENDING * (len(claimed) - len(swept)))
            if (classifier.glimpses or claimed) and promise <= least:
                return
            aim = classifier.aim(x, y)
            board.post(SWEEPING, aim.surroundings(view.size, FOVEA_CONTEXT))
            yield aim

    def _visit(self, view: View, candidates: list[Fit], patience: int | None = None) -> Iterator[Box]:
        misses = 0
        visited: list[Box] = []
        for _, box in candidates:
            if misses == (patience or self.patience):
                return
            taken = [*visited, *(claim.box for claim in view.blackboard.claims)]
            alike = [other for other in taken if 1 / UNEXPECTED < other.area / box.area < UNEXPECTED]
            known = [*alike, *_accepted(view)]
            if not any(other.holds(*box.centre) or box.holds(*other.centre) for other in known):
                visited.append(box)
                yield box
                misses = 0 if view.fixations[-1].accepted else misses + 1

    def _candidates(self, view: View, target: Target, glimpse: Glimpse) -> list[Fit]:
        """The places and sizes at which the target's lattice fits a field, best first."""
        own = target.latest.box
        ladder = [own.grown(self.scale_step**step) for step in range(-24, 25)]
        widest = math.sqrt(glimpse.grid[..., 0].size)
        fitting = [
            b
            for b in ladder
            if glimpse.span(b) >= LEAST_SPAN and b.w <= 1.1 * glimpse.box.w and b.h <= 1.1 * glimpse.box.h
        ]
        shapes = [box[2:] for box in fitting or [min(ladder, key=lambda box: abs(glimpse.span(box) - widest / 2))]]
        size = glimpse.grid.shape[1] * MAP_POINTS, glimpse.grid.shape[0] * MAP_POINTS
        maps = score_maps(
            self.field_lattice(target, view.dense_model).contrasted,
            glimpse.grid,
            glimpse.box,
            shapes,
            glimpse.box,
            size,
        )
        fits = []
        for shape, scores in zip(shapes, maps, strict=True):
            fits += peaks(scores - self.surprise(target, view.size, shape[0] * shape[1]), glimpse.box, shape, 60)
        fits.sort(reverse=True)
        # The best fit of any size is never passed over for being of an unexpected one.
        regardless = max(fits, key=lambda fit: fit.score + self.surprise(target, view.size, fit.box.area))
        return [fits[0], regardless, *fits[1:]]


def _accepted(view: View) -> list[Box]:
    """By it or by its team."""
    return [find.box for find in (*view.finds, *view.blackboard.finds) if find.accepted]


def _unseen_instances(view: View) -> Iterator[Box]:
    for instance in view.instances:
        if merged(view.finds, instance) is not view.finds:
            yield instance.box


def _tiles(view: View, side: float, promising: list[Fit]) -> list[tuple[float, float]]:
    """The centres of overlapping fields that cover the scene, the most promising first."""
    counts = [max(math.ceil((length - side) / (0.85 * side)), 0) + 1 for length in view.size]
    xs, ys = (
        np.linspace(min(side, length) / 2, length - min(side, length) / 2, count).tolist()
        for length, count in zip(view.size, counts, strict=True)
    )
    centres = np.array([fit.box.centre for fit in promising])

    def promise(tile: tuple[float, float]) -> int:
        inside = (np.abs(centres - tile) < side / 2).all(axis=1)
        return int(inside.argmax()) if inside.any() else len(promising)

    return sorted(((x, y) for y in ys for x in xs), key=promise)


def _view_freely(view: View) -> Iterator[Box]:
    """Itti's scanpath."""
    rows, columns = view.saliency.shape
    for row, column, drive in disk_winners(as_drive(view.saliency), max(rows, columns) / 10):
        if len(view.fixations) >= (view.budget or FREE_FIXATIONS) or not len(fire_times([drive])):
            return
        aim = view.aim((column + 0.5) / columns * view.size[0], (row + 0.5) / rows * view.size[1])
        if not view.blackboard.is_claimed(aim):
            yield aim
