"""Fits `foveate/agents/classifier/rules.json`: python -m benchmarks.fit_rules DATA INDEXES [hits|confidence]

It runs real labellings and searches, and records what each rule was shown. It prints how each set scores under a rule
that was fitted without that set, or for hits without those queries. INDEXES/SET keeps the objects between runs.
"""

import json
import sys
import tempfile
from collections import defaultdict
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, softmax

from benchmarks.labelling import OWN_THINGS, by_examples, by_finished, by_words
from benchmarks.measuring import WORDS, Bench, show
from foveate.agents.classifier import confidence
from foveate.agents.classifier.classifier import Classifier
from foveate.agents.classifier.rules import RULES
from foveate.collection.search.instances import HitInstances
from foveate.core.boxes import Box, overlaps
from foveate.labels.explorers import Explorers
from foveate.scenarios.metrics.records import average_precision, claim

PENALTY = 0.003
"""On the weights' squares. Each labelling, whatever its size, has a weight of about 1 against it."""
FEW = 10
"""A concept with fewer true boxes than this counts for less."""
EVERY_QUERY = 3
ZOOMS, NO_ZOOM = {"helmets": {"budget": 2}}, {"explorer": {"span": 0.01}}
"""Zooms take most of the time, and only the set of small things needs them."""


class Episode(NamedTuple):
    """One labelling's instances."""

    name: str
    evidence: dict[str, np.ndarray]
    concepts: np.ndarray
    right: np.ndarray
    totals: np.ndarray


def episode(bench: Bench, name: str, concepts: list[Any]) -> Episode:
    seen, current = {}, ContextVar("photo")
    explore, detections = Explorers.explore, Classifier.detections

    async def exploring(self, photo, *arguments):
        current.set(Path(photo.name).name)
        return await explore(self, photo, *arguments)

    def detecting(self, views, *arguments):
        found, _ = self.instances(views)
        scored = confidence.Scored.joined(views)
        seen[current.get()] = found, confidence.evidence(scored, found, self.concepts)
        return detections(self, views, *arguments)

    with patch.object(Explorers, "explore", exploring), patch.object(Classifier, "detections", detecting):
        bench.collection(name).label(concepts, **ZOOMS.get(name, NO_ZOOM))
    show(name, concepts=len(concepts), photos=len(seen))
    truth, columns = bench.study(name).data.truth.labelled, defaultdict(list)
    given = [{Path(each.image).name for each in concept.examples} for concept in concepts]
    totals = np.zeros(len(concepts))
    for file, (found, evidence) in seen.items():
        missing = [list(truth[concept.name].get(file, [])) for concept in concepts]
        unseen = np.array([file not in own for own in given])
        totals += unseen * [len(boxes) for boxes in missing]
        right = [claim(Box(*box), missing[own], 0.5) for box, own in zip(found.boxes, found.concepts, strict=True)]
        for key, values in {**evidence, "concepts": found.concepts, "right": np.array(right, bool)}.items():
            columns[key].append(values[unseen[found.concepts]])
    joined = {key: np.concatenate(values) for key, values in columns.items()}
    return Episode(name, joined, joined.pop("concepts"), joined.pop("right"), totals)


def logistic(episodes: list[Episode]) -> np.ndarray:
    values = np.concatenate([_table(each.evidence) for each in episodes])
    right = np.concatenate([each.right for each in episodes])
    weights = np.concatenate([1 / each.totals[each.concepts].clip(FEW) / len(each.totals) for each in episodes])
    rule = np.zeros(values.shape[1])
    for _ in range(12):
        chances = expit(values @ rule)
        curvature = (values.T * weights * chances * (1 - chances)) @ values + PENALTY * np.eye(len(rule))
        rule -= np.linalg.solve(curvature, values.T @ (weights * (chances - right)) + PENALTY * rule)
    return rule


def mean_ap(each: Episode, scores: np.ndarray) -> float:
    order = np.argsort(-scores, kind="stable")
    ranked = [(each.right[order][each.concepts[order] == own], total) for own, total in enumerate(each.totals) if total]
    return float(np.mean([average_precision(right.tolist(), total) for right, total in ranked]))


def fit_confidence(bench: Bench) -> dict[str, Any]:
    starts = [(name, by_examples(bench, name, count)) for name in OWN_THINGS for count in (1, 5)]
    starts += [(name, by_examples(bench, name)) for name in ("logos", "objects")]
    starts += [(name, by_finished(bench, name, count)) for name in OWN_THINGS for count in (5, 20)]
    starts += [(name, by_words(bench, name)) for name in ("objects", "aquarium")]
    episodes = [episode(bench, *start) for start in starts]
    for name in dict.fromkeys(each.name for each in episodes):
        rule, own = logistic([each for each in episodes if each.name != name]), [e for e in episodes if e.name == name]
        show(
            f"{name}, ap50",
            by_score=np.mean([mean_ap(each, each.evidence["score"]) for each in own]),
            by_the_others_rule=np.mean([mean_ap(each, _table(each.evidence) @ rule) for each in own]),
        )
    return {"confidence": dict(zip(episodes[0].evidence, logistic(episodes), strict=True))}


def hits(bench: Bench, name: str) -> list[tuple[str, dict[str, np.ndarray], np.ndarray]]:
    """For each right hit among the first ten: its rule, its objects' evidence, and how well each fits a true box."""
    photos, data, recorded = bench.collection(name), bench.study(name).data, []

    def recording(self, scene, hints):
        file = Path(scene.name).name
        if file != own and (true := data.truth.labelled[label].get(file)):
            objects = self._objects_at(scene, hints)
            recorded.append((*self.evidence(objects, hints), overlaps(objects.boxes, np.array(true)).max(axis=1)))
        return []

    quick = {"top": 10, "refine": 10, "coordinator": {"trust": 0}, "recogniser": {"checked": 1}}
    with patch.object(HitInstances, "__call__", recording):
        for case in data.cases[::EVERY_QUERY]:
            own, label = case.image, case.label
            photos.search(photos.folder / own, case.box, **quick)
        for label in sorted({case.label for case in data.cases}):
            own = None
            photos.search(text=WORDS.get(label, label), **quick)
    return recorded


def ranking(cases: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """The weights whose softmax over a hit's objects puts most on those that fit."""
    cases = [(values, ((fits - 0.4) / 0.3).clip(0, 1)) for values, fits in cases if fits.max() >= 0.5]
    spread = np.concatenate([values for values, _ in cases]).std(axis=0)

    def loss(rule: np.ndarray) -> tuple[float, np.ndarray]:
        total, slope = 0.1 * rule @ rule, 0.2 * rule
        for values, good in cases:
            chances = softmax(values @ (rule / spread))
            total -= np.log(found := chances @ good + 1e-9)
            slope += (chances - chances * good / found) @ values / spread
        return total, slope

    return minimize(loss, np.zeros(len(spread)), jac=True, method="L-BFGS-B").x / spread


def fit_hits(bench: Bench) -> dict[str, Any]:
    recorded, rules = {name: hits(bench, name) for name in ("objects", "logos")}, {}
    for rule, evidence in {rule: evidence for rule, evidence, _ in recorded["objects"]}.items():
        cases = {name: [(_table(e), fits) for own, e, fits in each if own == rule] for name, each in recorded.items()}
        halved = ranking([case for each in cases.values() for case in each[: len(each) // 2]])
        unseen = {name: each[len(each) // 2 :] for name, each in cases.items()}
        show(rule, **{n: np.mean([f[(v @ halved).argmax()] >= 0.5 for v, f in each]) for n, each in unseen.items()})
        rules[rule] = dict(zip(evidence, ranking([case for each in cases.values() for case in each]), strict=True))
    return rules


def _table(evidence: dict[str, np.ndarray]) -> np.ndarray:
    return np.column_stack(list(evidence.values())).astype(float)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        given = Bench(Path(sys.argv[1]).resolve(), Path(scratch), Path(sys.argv[2]))
        for part in sys.argv[3:] or ("confidence", "hits"):
            fitted = {"confidence": fit_confidence, "hits": fit_hits}[part](given)
            rounded = {
                rule: {name: round(float(value), 3) for name, value in each.items()} for rule, each in fitted.items()
            }
            RULES.write_text(json.dumps(json.loads(RULES.read_bytes()) | rounded, indent=1) + "\n")
