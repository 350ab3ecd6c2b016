import asyncio
import random

import numpy as np
import pytest

import foveate
from foveate.agents.search.policies.rank_order import RankOrder
from tests.helpers import bead_collection, beads, names, noise


def log(result):
    return [(e.time_ms, e.kind, e.image.removesuffix(".png"), e.token) for e in result.trace if e.kind != "query"]


def test_a_small_search_has_an_exact_log(folder):
    class Delaying:
        def start(self, search):
            search.wake(search.everyone())

        def hear(self, search, tokens):
            likeness = search.compare(tokens)[:, 0]
            np.maximum.at(search.scores, tokens.agents, likeness * 0.9**tokens.ranks)
            search.delay(tokens.agents[likeness < 0.3], 50)

    result = bead_collection(folder, "rg", "br").search(beads("r"), coordinator=Delaying, trace=True)
    assert sorted(log(result), key=lambda event: event[::2]) == [
        (0, "wake", "br", None),
        (0, "wake", "rg", None),
        (100, "emit", "br", 0),
        (100, "delay", "br", 1),
        (100, "emit", "rg", 0),
        (200, "emit", "rg", 1),
        (200, "decide", "rg", None),
        (250, "emit", "br", 1),
        (250, "decide", "br", None),
    ]
    assert [(hit.path.stem, round(hit.score, 3)) for hit in result.hits] == [("rg", 1), ("br", 0.9)]
    assert result.stats == foveate.Stats(2, tokens_emitted=4, tokens_delayed=1, tokens_compared=4, virtual_ms=250)


def test_the_trace_repeats_while_a_policy_awaits_real_io(classic, cat, tmp_path):
    class Dawdling(RankOrder):
        async def hear(self, search, tokens):
            await asyncio.to_thread((tmp_path / "heard").write_text, str(len(tokens)))
            await asyncio.sleep(random.random() / 2000)
            super().hear(search, tokens)

    def trace(coordinator, seed=7):
        return classic.search(cat[0], top=2, coordinator=coordinator, emission="jittered", seed=seed, trace=True).trace

    assert trace(Dawdling()) == trace(Dawdling()) == trace("rank-order") != trace("rank-order", seed=8)


@pytest.mark.parametrize("coordinator", ["rank-order", "exhaustive"])
def test_a_withheld_token_lowers_the_score(photos, cat, coordinator):
    coordinator = {"name": coordinator, "expansion": 0, "context": 0}
    honest = photos.search(*cat, coordinator=coordinator, trace=True)
    second = honest.hits[1]
    emitted = [event for event in honest.trace if event.kind == "emit" and event.image == second.path.name]
    best, own = max(emitted, key=lambda event: event.value), photos.scanpath(second.path).descriptors

    class Withholding:
        def fire(self, path, rng):
            hidden = np.array_equal(path.descriptors, own) & (np.arange(len(path)) == best.token)
            return np.where(hidden, np.inf, path.fire_ms)

    muted = photos.search(*cat, top=18, coordinator=coordinator, emission=Withholding())
    score = next(hit.score for hit in muted.hits if hit.path == second.path)
    assert score == pytest.approx(sorted(event.value for event in emitted)[-2], abs=1e-3)
    assert score < second.score


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    folder = tmp_path_factory.mktemp("many")
    for seed in range(400):
        noise(seed).save(folder / f"{seed}.png")
    with foveate.Collection(folder, model="classic") as collection:
        collection.update()
        yield collection


def test_rank_order_agrees_with_the_oracle_and_wakes_few(many):
    shared = []
    for seed in range(8):
        fast, oracle = (many.search(noise(seed), (8, 4, 20, 20), coordinator=c) for c in ("rank-order", "exhaustive"))
        shared.append(len(set(names(fast)) & set(names(oracle))) / 10)
        assert fast.stats.agents_woken <= 100 < oracle.stats.agents_woken
        assert fast.stats.tokens_emitted == fast.stats.agents_woken * oracle.stats.tokens_emitted / 400
    assert np.mean(shared) >= 0.95


def test_every_match_goes_past_the_wake_budget(many):
    fast, oracle = (many.search(noise(0), top=None, min_score=0.1, coordinator=c) for c in ("rank-order", "exhaustive"))
    assert len(oracle.hits) > 100
    assert len(set(names(fast)) & set(names(oracle))) >= 0.98 * len(oracle.hits)
    assert not fast.truncated


def test_a_tight_budget_is_reported(many):
    assert many.search(noise(0), top=20, coordinator={"wake": 1, "wake_per_hit": 1, "wake_share": 0}).truncated


def test_a_deadline_gives_the_ranking_as_it_stood(folder):
    collection = bead_collection(folder, "yb", "br")
    early, late = (collection.search(beads("r"), deadline_ms=ms) for ms in (150, 200))
    assert (names(early), early.truncated, early.stats.tokens_emitted) == (["yb", "br"], True, 2)
    assert (names(late), late.truncated) == (["br", "yb"], False)
    assert collection.search(beads("r"), deadline_ms=99).hits == []


def test_shuffling_changes_the_activating_foa(folder):
    collection = bead_collection(folder, "rrr", "ggg", "bbb")
    narrow = {"name": "first-token", "wake": 1, "wake_per_hit": 1}

    def first_woken(**options):
        return log(collection.search(beads("rgb"), top=1, coordinator=narrow, trace=True, **options))[0][2]

    assert {first_woken(seed=seed) for seed in range(8)} == {"rrr"}
    assert {first_woken(seed=seed, emission="shuffled") for seed in range(12)} == {"rrr", "ggg", "bbb"}


@pytest.mark.parametrize(
    ("hear", "message"),
    [
        (lambda search, tokens: 1 / 0, "Broken.hear raised ZeroDivisionError"),
        (lambda search, tokens: search.scores.fill(np.nan), "Broken gave a score that is NaN"),
        (lambda search, tokens: search.wake([99]), "whole numbers from 0 to 1"),
        (lambda search, tokens: search.delay([1], 5), "asleep"),
        (lambda search, tokens: search.delay([0], -5), "0 ms or more"),
        (lambda search, tokens: search.compare(tokens, "color"), "Did you mean 'colour'"),
    ],
)
def test_a_broken_policy_is_named(folder, hear, message):
    broken = type("Broken", (), {"start": lambda self, search: search.wake([0]), "hear": staticmethod(hear)})
    with pytest.raises(foveate.PolicyError, match=message):
        bead_collection(folder, "r", "g").search(beads("r"), coordinator=broken)


def test_agents_may_be_woken_one_at_a_time(folder):
    class Relay:
        def start(self, search):
            search.wake(0)

        def hear(self, search, tokens):
            np.maximum.at(search.scores, tokens.agents, search.compare(tokens)[:, 0])
            search.wake(np.minimum(tokens.agents + 1, search.size - 1))

    result = bead_collection(folder, "gr", "gg", "yb", "bb", "bg").search(beads("r"), coordinator=Relay)
    assert (names(result)[:2], result.stats.virtual_ms) == (["gr", "yb"], 600)


def test_query_expansion_is_traced_and_takes_no_withheld_token(photos, cat):
    class LateOnly:
        def fire(self, path, rng):
            return np.where((np.arange(len(path)) < 20) & (len(path) > 1), np.inf, path.fire_ms)

    def lent(**options):
        return [event for event in photos.search(*cat, trace=True, **options).trace if event.kind == "expand"]

    usual = lent()
    assert (len({event.image for event in usual}), usual[0].image) == (12, cat[0].name)
    assert min(event.token for event in usual) < 20 <= min(event.token for event in lent(emission=LateOnly()))
    assert lent(coordinator={"expansion": 0}) == []


def test_how_tokens_become_boxes_is_a_parameter(photos, cat):
    tight, loose = (photos.search(*cat, coordinator={"part_of": share}).hits[0].box for share in (1, 0.01))
    assert tight.area < photos.search(*cat).hits[0].box.area < loose.area
