"""An explorer with a retina: the ideal searcher of Najemnik and Geisler, on learned features."""

import math
from typing import ClassVar

import cv2
import numpy as np

from foveate.agents.explore.lattices import score_maps
from foveate.agents.explore.target import Glimpse, Target
from foveate.agents.explore.templates import Templates, expected_boxes
from foveate.agents.explore.view import View
from foveate.core.arrays import Array
from foveate.core.boxes import Box
from foveate.core.errors import PolicyError
from foveate.core.parameters import Count, NonNegative, Positive, Share, parameters
from foveate.imaging.pictures import fitted

PLACES = 32
"""Along the scene's long side."""
RINGS = (0.5, 0.25)
"""The sides of the finer fields about the gaze, as shares of the scene's long side."""
PERIPHERY_PATCHES = 192
"""The whole scene is seen in about this many patches, which is coarse, as the periphery of an eye is."""
RING_PATCHES = 100
"""Each closer ring round the gaze is seen in about this many."""
STANDS_OUT = 2.5
"""A place this many standard deviations more like the target than the rest is as likely as not to show it."""
SEEN = 0.05
"""A fixation settles the places that lie within this share of the scene's long side."""
HINTED = 20.0
"""A hint makes the places in its box this many times likelier."""
FREE_FIXATIONS = 10
"""With no target and no budget, it looks for this many fixations, or two seconds."""


@parameters(PolicyError)
class Foveated:
    """Sees less the further from its gaze, keeps a belief about where the target is, and searches as people do."""

    degrees: Positive = 32.0
    """The visual angle of the scene's long side."""
    acuity: NonNegative = 3.0
    """d′ at the gaze: how well a glance there tells the target from other things."""
    half_acuity: Positive = 3.7
    """d′ has halved this many degrees from the gaze."""
    noise: NonNegative = 0.25
    """Internal noise. At 1 it is all that d′ allows, on top of the errors of the model's own features."""
    saliency: NonNegative = 3.0
    """The belief starts as the periphery's saliency to this power."""
    centre: Positive = 0.45
    """It is also weighted by a Gaussian about the centre, with this share of each side as its deviation."""
    effort: NonNegative = 0.125
    """A saccade is worth a factor of e less for each 1/effort degrees."""
    sure: Share = 0.5
    """It stops where the recogniser accepts, if this share of its belief is there too."""
    give_up: Share = 0.1
    """It stops once the chance that the target is there has fallen, from a half, to this."""
    fixations: Count = 60
    """The most fixations, when the user sets no budget."""

    needs: ClassVar[tuple[str, ...]] = ("grid",)
    needs_example: ClassVar[bool] = True

    def start(self, view: View) -> None:
        self.size = fitted(view.size, PLACES)
        self.places = (np.dstack(np.meshgrid(*map(np.arange, self.size))) + 0.5) * np.divide(view.size, self.size)
        self.evidence = np.zeros(self.size[::-1])
        """The log likelihood ratio that the target is at each place."""
        self.unsettled = np.ones(self.size[::-1], bool)
        self.prior, self.found = self._prior(view), False
        reach = np.hypot(*np.mgrid[-PLACES // 2 : PLACES // 2 + 1, -PLACES // 2 : PLACES // 2 + 1]) / PLACES
        self.gain = self._falloff(reach) ** 2
        self.shape = self._shape(view)
        if view.target:
            self.periphery = view.glimpse(PERIPHERY_PATCHES)

    def saccade(self, view: View) -> Box | None:
        if not view.fixations:
            return Box.around(*(view.hints[0].centre if view.hints else view.gaze), *self.shape)
        if self.found or len(view.fixations) >= (view.budget or (self.fixations if view.target else FREE_FIXATIONS)):
            return None
        away = np.hypot(*np.moveaxis(self.places - view.gaze, 2, 0)) / max(view.size)
        if view.target:
            self._observe(view, view.target, away)
        odds = self.prior * np.exp(self.evidence.clip(max=50)) * self.unsettled
        near = (away < SEEN) | (away == away.min())
        if view.fixations[-1].accepted and odds[near].sum() >= self.sure * odds.sum():
            # The places are coarse, so a last small saccade puts the target in the middle of the fovea.
            self.found, box = True, min(view.finds, key=lambda find: math.dist(find.box.centre, view.gaze)).box
            return None if box.grown(0.5).holds(*view.gaze) else box
        self.unsettled &= ~near
        for claim in view.blackboard.claims:
            self.unsettled &= np.hypot(*np.moveaxis(self.places - claim.box.centre, 2, 0)) >= SEEN * max(view.size)
        odds *= self.unsettled
        if not self.unsettled.any() or (view.target and odds.sum() < self.give_up * (1 + odds.sum())):
            return None
        # The information that a fixation is expected to bring is the belief about it, weighted by d′².
        worth = cv2.filter2D(odds / odds.max(), -1, self.gain, borderType=cv2.BORDER_CONSTANT)
        worth = np.where(self.unsettled, worth * np.exp(-self.effort * self.degrees * away), -np.inf)
        x, y = self.places.reshape(-1, 2)[worth.argmax()].tolist()
        return Box.around(x, y, *self.shape)

    def _observe(self, view: View, target: Target, away: Array) -> None:
        """Each place is read from the finest field that holds it."""
        lattice, scene = Templates().close_lattice(target, view.dense_model).plain, Box(0, 0, *view.size)

        def fits(field: Glimpse) -> Array:
            fit: Array = score_maps(lattice, field.grid, field.box, [self.shape], scene, self.size)[0]
            return fit

        likeness = fits(self.periphery)
        usual, spread = likeness.mean(), max(float(likeness.std()), 1e-6)
        for share in RINGS:
            field = view.glimpse(RING_PATCHES, (share * max(view.size),) * 2)
            inside = (np.abs(self.places - field.box.centre) < np.divide(field.box[2:], 2)).all(axis=2)
            likeness = np.where(inside, fits(field), likeness)
        response = np.tanh(((likeness - usual) / spread - STANDS_OUT) / 2) / 2
        acuity = self.acuity * self._falloff(away)
        self.evidence += acuity**2 * response + self.noise * acuity * view.rng.standard_normal(away.shape)

    def _falloff(self, away: Array) -> Array:
        falloff: Array = 1 / (1 + (away * self.degrees / self.half_acuity) ** 2)
        return falloff

    def _prior(self, view: View) -> Array:
        saliency = cv2.resize(view.saliency_in(PERIPHERY_PATCHES), self.size).astype(float)
        off_centre = ((self.places / view.size - 0.5) ** 2).sum(axis=2)
        prior: Array = (saliency / max(saliency.max(), 1e-9) + 1e-3) ** self.saliency
        prior *= np.exp(-off_centre / 2 / self.centre**2) + 1e-9
        for hint in view.hints:
            prior[(np.abs(self.places - hint.centre) <= np.divide(hint[2:], 2)).all(axis=2)] *= HINTED
        return prior / float(prior.sum())

    def _shape(self, view: View) -> tuple[float, float]:
        """The target's own size in pixels, unless that would fill much of the scene."""
        if not view.target:
            return view.aim(0, 0)[2:]
        own, shared = expected_boxes(view.target, view.size)
        return (own if own.area < math.prod(view.size) / 4 else min(own, shared, key=lambda box: box.area))[2:]
