"""Fits `foveate/models/calibrations`: python -m benchmarks.fit_calibrations DATA INDEXES [NAME ...]

Words and boxes are fitted on `everyday.csv`, which says what 336 photos of the sets show. It is model-labelled, from
contact sheets, so it misses the smallest things. No photo of `objects` is among them, and no figure is scored on them.
Run `fit_spaces` first. A new model begins with copies of another's files, so that it can be loaded.
INDEXES keeps the copies of the photos, their encodings and their objects between runs.
"""

import csv
import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, replace
from pathlib import Path
from typing import Any

import numpy as np

import foveate
from benchmarks.measuring import show
from foveate.agents.search.policies.best_match import BestMatch
from foveate.agents.search.search import EXPANSION_FOR_WORDS
from foveate.collection.search.doubt import LEAST_DOUBTFUL, MOST_DOUBTFUL, detector_words
from foveate.core.arrays import sigmoid, unit
from foveate.core.calibration import MATCH, Curve, ScoreLine, WordCalibration
from foveate.core.cores import cores, using_cores
from foveate.core.objects import Objects, caption
from foveate.core.vocabulary import Vocabulary
from foveate.imaging.pictures import open_picture
from foveate.models.calibrations import FOLDER, shipped_nouns
from foveate.models.dinov2 import compact
from foveate.models.dinov2_siglip import WIDTH
from foveate.models.runtime.nouns import nouns
from foveate.plugins.registry import resolve

MODELS = {"siglip2": "dinov2-siglip2", "siglip": "dinov2-siglip", "dinov2": "dinov2"}
WORDS_CURVE = Curve(0.45, 20)
"""The scale that the lines are fitted to. Scores of 0 and 1 then lie beyond any doubt."""
OFFSET_PENALTY = 1.0
"""On the squares of the words' offsets, in log odds."""
SMALL_FOLDER = 48
"""Expansion is also tried in folders of this size, so that the fit holds in small ones."""
GIST_SHARE = 0.6
"""The gist's cosine counts this much against the best FOA's. A fit across all words would give it too little."""
OTHER_WORDINGS = {"person": ["people", "someone", "Menschen", "una persona", "человек", "人", "व्यक्ति"]}
"""The commonest thing in photos, and the one that captions name least, is fitted in other languages too."""
NONSENSE = ["qwrtzp", "zzzzzz", "jkljkl", "fhqwhgads", "lkjhg mnbv", "aaaaa", "wqeiuy", "dfgdfg", "ꦲꦤꦕꦫ", "ᏣᎳᎩ", "𐌰𐌱𐌲"]
ABSENT = ["a kangaroo", "a tractor", "a violin", "a lighthouse", "a hedgehog", "a windmill", "a telescope", "a cactus"]
"""No photo shows these."""
BOXES_A_WORD, SURE_LOGIT = 3, -1.0
"""The box queries are the detector's best boxes for each word, from this logit up."""
WHOLE_IMAGES = {"holidays": slice(300), "corel": slice(None, None, 5)}
"""A whole image's match is the same scene in the one, and the same kind of scene in the other."""


def logistic(values: np.ndarray, right: np.ndarray, penalties: Any = 0) -> np.ndarray:
    """A weight for each column, and then the intercept."""
    values = np.column_stack([values, np.ones(len(values))])
    penalty, rule = np.append(np.broadcast_to(penalties, values.shape[1] - 1), 0) + 1e-6, np.zeros(values.shape[1])
    for _ in range(25):
        chances = sigmoid(values @ rule)
        curvature = (values.T * chances * (1 - chances)) @ values + np.diag(penalty)
        rule -= np.linalg.solve(curvature, values.T @ (chances - right) + penalty * rule)
    return rule


def curve(scores: Any, right: Any) -> Curve:
    slope, intercept = logistic(np.array(scores)[:, None], np.array(right))
    return Curve(-intercept / slope, slope)


def collection(files: list[Path], indexes: Path, name: str, model: str) -> foveate.Collection:
    (folder := indexes / f"{name}-photos").mkdir(parents=True, exist_ok=True)
    for file in files:
        if not (copy := folder / f"{file.parents[1].name}-{file.name}").exists():
            shutil.copyfile(file, copy)
    (photos := foveate.Collection(folder, indexes / f"{name}-index", model)).update()
    return photos


def objects_of(photos: foveate.Collection) -> list[Objects]:
    def detected(file: Path) -> Objects:
        with using_cores(1):
            objects = photos.part.later_tokens.objects(photos.part.stages.last, open_picture(file))
        return objects._replace(descriptions=())

    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(detected, photos.images()))


def languages(model: Any) -> np.ndarray:
    """From each language's mean difference to English. The translations are model-labelled."""
    with Path(__file__).with_name("translations.csv").open(encoding="utf-8") as file:
        embeddings = unit(
            np.array([[model.words(word)[-WIDTH:] for word in row] for row in list(csv.reader(file))[1:]])
        )
    return np.linalg.svd((embeddings[:, 1:] - embeddings[:, :1]).mean(axis=0), full_matrices=False)[2]


def fit_words(name: str, photos: foveate.Collection, shown: list[set[str]], objects: list[Objects]) -> dict[str, Any]:
    model, labels = photos.model, sorted(set().union(*shown))
    wordings = [(words, label) for label in labels for words in (label, f"a {label}", *OTHER_WORDINGS.get(label, []))]
    wordings += [(words, None) for words in NONSENSE + ABSENT]
    embeddings = np.array([model.words(words) for words, _ in wordings])
    right = np.array([[label in own for _, label in wordings] for own in shown])
    raw = np.array(
        [np.resize(model.vectors(photos.scanpath(f).descriptors), (33, len(embeddings[0]))) for f in photos.images()]
    )

    bare = Vocabulary(
        nouns(), shipped_nouns(name), np.zeros((0, WIDTH)), np.zeros(0), np.zeros(WIDTH), languages(model)
    )
    fitted, junk = (
        unit(compact(bare.direction(each))) for each in (embeddings, np.array([model.words(w) for w in NONSENSE]))
    )
    cosines, kernel = (
        raw @ np.array([bare.read(each).vector for each in embeddings]).T,
        replace(bare, fitted=fitted).kernel(fitted),
    )
    table = np.column_stack([cosines[:, 1:].max(axis=1).ravel(), np.tile(kernel, (len(raw), 1))])
    slope, *offsets, intercept = logistic(table, right.ravel(), [0] + [OFFSET_PENALTY] * len(kernel))
    offsets, alone = np.array(offsets) / slope, Curve(-intercept / slope, slope)
    cosines += kernel @ offsets
    arrays = {"fitted": compact(fitted), "offsets": offsets, "nonsense": junk.mean(axis=0), "languages": bare.languages}
    np.savez_compressed(FOLDER / f"{name}-words.npz", **arrays)

    order = np.random.default_rng(0).permutation(len(raw))
    folders = [np.arange(len(raw)), *np.array_split(order, len(raw) // SMALL_FOLDER)]
    flat, whitened = ScoreLine(0, 0, 0), model.space.foas.apply(raw[:, 1:])
    expanded = [_expanded(WordCalibration(flat, flat, alone), cosines[own, 1:], whitened[own]) for own in folders]
    by_embedding, rows = np.concatenate(expanded), np.concatenate(folders)
    foa, context = ScoreLine(0, 1, 0), BestMatch().context
    for _ in range(3):  # Which FOA is an image's best depends on the line.
        best = foa(by_embedding, cosines[rows, 1:]).argmax(axis=1)[:, None]
        own = [np.take_along_axis(each, best, axis=1)[:, 0] for each in (by_embedding, cosines[rows, 1:])]
        table = np.stack([own[0], own[1] + GIST_SHARE * cosines[rows, 0]], axis=-1)
        embedding, words, base = logistic(table.reshape(-1, 2), right[rows].ravel()) / WORDS_CURVE.slope
        base += WORDS_CURVE.even
        foa = ScoreLine(embedding / (1 - context), words / (1 - context), base)
    scores = (table @ [embedding, words] + base)[: len(raw)]

    vocabulary = replace(bare, fitted=fitted, offsets=offsets)
    logits = np.full(scores.shape, np.nan)
    for column, (text, _) in enumerate(wordings):
        if names := [photos.detector.words(each) for each in detector_words(text, vocabulary.read(embeddings[column]))]:
            logits[:, column] = [each.logits(np.array(names)).max() for each in objects]
    chances = WORDS_CURVE.probability(scores)
    doubtful = (chances >= LEAST_DOUBTFUL) & (chances <= MOST_DOUBTFUL) & np.isfinite(logits)
    rule = logistic(np.column_stack([scores[doubtful], logits[doubtful]]), right[doubtful]) / WORDS_CURVE.slope
    settled = ScoreLine(rule[0], rule[1], rule[2] + WORDS_CURVE.even)

    def with_offsets(weight: float) -> np.ndarray:
        return settled(scores, logits) + weight * (kernel @ offsets)

    def likelihood(weight: float) -> float:
        chance = WORDS_CURVE.probability(with_offsets(weight)[doubtful])
        return float(np.log(np.where(right[doubtful], chance, 1 - chance)).sum())

    # It is fitted afterwards, so that the line stays that of all doubtful hits for words that have no offset.
    by_offset = max(np.linspace(0, 2, 201), key=likelihood)
    after = np.where(doubtful, with_offsets(by_offset), scores)
    show(f"{name}, f1 in words", by_tokens=_f1(scores, right), with_the_detector=_f1(after, right))
    lines = {"foa": foa, "gist": ScoreLine(0, GIST_SHARE * words / context, base), "settled": settled}
    return {"alone": alone, "settled_offset": by_offset} | {key: astuple(line) for key, line in lines.items()}


def _expanded(calibration: WordCalibration, cosines: np.ndarray, whitened: np.ndarray) -> np.ndarray:
    """(images, FOAs, words): each FOA's cosine with what query expansion makes of the words in this folder."""
    pulls, count = [], BestMatch().expansion * EXPANSION_FOR_WORDS
    for own in cosines.transpose(2, 0, 1):
        leaders = np.argsort(-own.max(axis=1))[:count]
        pulls.append(calibration.pull(own[leaders].max(axis=1), whitened[leaders, own[leaders].argmax(axis=1)]))
    return whitened @ np.array(pulls, np.float32).T


def _f1(scores: np.ndarray, right: np.ndarray) -> float:
    listed, there = scores >= WORDS_CURVE.score(MATCH), right.any(axis=0)
    return float(np.mean(2 * (listed & right).sum(axis=0)[there] / (listed.sum(axis=0) + right.sum(axis=0))[there]))


def scored(photos: foveate.Collection, file: Path, box: Any, relevant: set[Path]) -> list[tuple[float, bool]]:
    hits = photos.search(file, box, top=None, min_score=0, coordinator="exhaustive").hits
    return [(hit.score, hit.path in relevant) for hit in hits if hit.path != file]


def fit_box(photos: foveate.Collection, shown: list[set[str]], objects: list[Objects]) -> Curve:
    files, pairs = photos.images(), []
    for label in sorted(set().union(*shown)):
        own, words = [row for row, each in enumerate(shown) if label in each], photos.detector.words(caption(label))
        logits = {row: objects[row].logits(words[None])[:, 0] for row in own}
        for row in sorted(own, key=lambda row: -logits[row].max())[:BOXES_A_WORD]:
            if len(own) > 1 and logits[row].max() >= SURE_LOGIT:
                box = objects[row].boxes[logits[row].argmax()].tolist()
                pairs += scored(photos, files[row], box, {files[each] for each in own})
    return curve(*zip(*pairs, strict=True))


def fit_whole_image(data: Path, indexes: Path, model: str) -> Curve:
    pairs = []
    for name, part in WHOLE_IMAGES.items():
        with (data / name / "labels.csv").open(encoding="utf-8") as file:
            labels = {f"{name}-{row['file']}": row["label"] for row in csv.DictReader(file)}
        photos = collection(sorted((data / name / "images").iterdir())[part], indexes, name, model)
        for query in (files := photos.images())[::5]:
            pairs += scored(photos, query, None, {each for each in files if labels[each.name] == labels[query.name]})
    return curve(*zip(*pairs, strict=True))


def fit(name: str, data: Path, indexes: Path) -> None:
    with Path(__file__).with_name("everyday.csv").open(encoding="utf-8") as file:
        rows = sorted(csv.DictReader(file), key=lambda row: f"{row['set']}-{row['file']}")
    model, shown = resolve("model", MODELS[name]), [set(filter(None, row["words"].split(";"))) for row in rows]
    if in_words := hasattr(model, "words"):
        np.save(FOLDER / f"{name}-nouns.npy", compact(np.array([model.words(noun)[-WIDTH:] for noun in nouns()])))
        shipped_nouns.cache_clear()
    photos = collection([data / row["set"] / "images" / row["file"] for row in rows], indexes, "everyday", MODELS[name])
    objects = objects_of(photos)
    # Some rows also say which kind of table it is, since a kind's cosines are not those of the general word.
    named = [own | ({row["kind"]} - {""}) for own, row in zip(shown, rows, strict=True)]
    numbers = fit_words(name, photos, named, objects) if in_words else {}
    box, whole_image = fit_box(photos, shown, objects), fit_whole_image(data, indexes, MODELS[name])
    numbers["curves"] = {"box": box, "whole_image": whole_image, "words": WORDS_CURVE}
    rounded = json.loads(json.dumps(numbers), parse_float=lambda text: round(float(text), 4))
    (FOLDER / f"{name}.json").write_text(json.dumps(rounded, indent=1) + "\n")


if __name__ == "__main__":
    for chosen in sys.argv[3:] or MODELS:
        fit(chosen, Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
