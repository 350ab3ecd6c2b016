import asyncio
import random
import shutil
import sqlite3
import time
from contextlib import closing

import numpy as np
import pytest

import foveate
from foveate.agents.search.policies.rank_order import RankOrder
from tests.helpers import Beads, beads, names

SHADES = {"sure": 0.9, "hidden": 0.5, "decoy": 0.55, "poor": 0.2, "worst": 0.1}
"""How like red each picture seems from afar. Only two are red from close by."""


class ShortSighted(Beads):
    """Each picture is one pixel. Its blue says whether a closer look shows red."""

    def scanpath(self, picture):
        path = super().scanpath(picture)
        return foveate.Scanpath(**vars(path) | {"descriptors": path.descriptors * [1, 1, 0]})

    def look(self, picture, box):
        time.sleep(random.random() / 100)
        return super().scanpath(Painted("r" if picture.view((1, 1))[0, 0, 2] else "g"))


class Painted:
    size = (1, 1)

    def __init__(self, letter):
        self.view = lambda size: np.array(beads(letter))


class Nobody:
    def saccade(self, view):
        return None

    def recognise(self, view, fovea):
        return []


@pytest.fixture
def shades(folder):
    for name, cosine in SHADES.items():
        image = beads("r")
        image.putpixel((0, 0), (round(255 * cosine), round(255 * (1 - cosine**2) ** 0.5), name in ("sure", "hidden")))
        image.save(folder / f"{name}.png")
    collection = foveate.Collection(folder, folder.parent / "index", ShortSighted())
    collection.update()
    return collection


def search(collection, looks, policy=None, **options):
    coordinator = policy or RankOrder(expansion=0)
    return collection.search(
        beads("r"), (0, 0, 1, 1), refine=looks, coordinator=coordinator, explorer=Nobody(), trace=True, **options
    )


def story(result, *kinds):
    return [(e.time_ms, e.kind, e.image.removesuffix(".png")) for e in result.trace if e.kind in kinds]


def test_the_incompatible_are_delayed_and_the_looks_change_the_answer(shades):
    assert names(search(shades, 0))[:3] == ["sure", "decoy", "hidden"]
    result = search(shades, 2)
    assert story(result, "delay", "look") == [
        (100, "delay", "decoy"),
        (100, "delay", "hidden"),
        (100, "delay", "poor"),
        (100, "delay", "worst"),
        (320, "look", "sure"),
        (340, "look", "decoy"),
        (360, "look", "hidden"),
    ]
    assert names(result)[:3] == ["sure", "hidden", "decoy"]
    assert [hit.refined for hit in result.hits] == [True, True, True, False, False]
    assert 0.6 < result.hits[1].score < 0.65
    assert (result.stats.looks, result.stats.tokens_delayed, result.truncated) == (2, 4, False)


def test_without_delay_the_budget_goes_to_whoever_is_first(shades):
    result = search(shades, 2, RankOrder(expansion=0, delay_ms=0, spare=False))
    in_turn = sorted(shades.contents(), key=shades.contents().get)[:2]
    assert ({hit.path for hit in result.hits if hit.refined}, result.stats.tokens_delayed) == (set(in_turn), 0)


def test_the_ranking_improves_as_looks_arrive(shades):
    async def orders():
        options = {"refine": 2, "coordinator": RankOrder(expansion=0), "explorer": Nobody()}
        return [names(result)[1] async for result in shades.stream(beads("r"), (0, 0, 1, 1), **options)]

    assert asyncio.run(orders())[-4:] == ["decoy", "decoy", "hidden", "hidden"]


def test_a_coordinator_that_knows_nothing_of_looks_keeps_its_scores(shades):
    class Plain:
        def start(self, search):
            search.wake(search.everyone())

        def hear(self, search, tokens):
            search.scores[tokens.agents] = search.compare(tokens)[:, 0] - 5

    rough, refined = (search(shades, looks, Plain()).hits for looks in (0, 2))
    assert [hit.score for hit in rough] == [hit.score for hit in refined]
    assert [hit.refined for hit in refined] == [True, True, False, False, False]


def test_an_agent_may_look_again_at_its_next_best_region(folder):
    beads("gyg").save(folder / "a.png")
    collection = foveate.Collection(folder, folder.parent / "index", ShortSighted())
    collection.update()
    result = search(collection, 5, RankOrder(expansion=0, looks_each=2, spare=False))
    assert [event.token for event in result.trace if event.kind == "look"] == [1, 0]


def test_a_list_that_is_full_of_sure_hits_opens_no_more_than_the_budget(shades):
    assert [event[2] for event in story(search(shades, 2, top=1), "look")] == ["sure", "decoy"]


def test_a_coordinator_may_steer_only_the_order_or_only_the_scores(shades):
    class Plain:
        def start(self, search):
            search.wake(search.everyone())

        def hear(self, search, tokens):
            search.scores[tokens.agents] = search.compare(tokens)[:, 0]

    class Last(Plain):
        def plan_looks(self, search, agents):
            search.decide(agents)
            search.look_again(agents[-2:])
            search.delay(agents[-1], 50)

    class Cheered(Plain):
        def hear_looks(self, search, looks):
            search.scores += 1

    assert [event[2] for event in story(search(shades, 3, Last()), "look")] == ["poor", "worst"]
    assert min(hit.score for hit in search(shades, 1, Cheered()).hits) > 1


def test_a_sure_hit_that_is_verified_lets_the_budget_grow(shades):
    class SureIsTheItem(Nobody):
        def saccade(self, view):
            return None if view.fixations else foveate.Box(0, 0, 1, 1)

        def recognise(self, view, fovea):
            return [foveate.Find(fovea.aim, 1.5, True, 20)] if fovea.pixels((1, 1))[0, 0, 0] > 200 else []

    asked = {"refine": 1, "coordinator": RankOrder(expansion=0), "explorer": SureIsTheItem()}
    assert shades.search(beads("r"), (0, 0, 1, 1), **asked).stats.looks == 4


def test_a_deadline_drops_the_looks_that_are_still_out(shades):
    result = search(shades, 2, deadline_ms=345)
    assert ([hit.refined for hit in result.hits[:3]], result.truncated) == ([True, True, False], True)


def test_no_result_depends_on_the_looks_that_were_remembered(photos, tmp_path):
    shutil.copytree(photos.index, tmp_path / "index")

    def kept():
        with closing(sqlite3.connect(tmp_path / "index/catalogue.sqlite")) as db:
            return db.execute("SELECT count(*) FROM encodings WHERE length(member) > 32").fetchone()[0]

    def looked():
        with foveate.Collection(photos.folder, tmp_path / "index") as collection:
            result = collection.search(text="a red thing", refine=3, explorer=Nobody(), trace=True)
            return result, collection.prune()

    with closing(sqlite3.connect(tmp_path / "index/catalogue.sqlite")) as db, db:
        db.execute("DELETE FROM encodings WHERE length(member) > 32")
    first = looked()
    assert (kept(), first[1]) == (3, 0)
    assert (looked(), kept()) == (first, 3)


def test_looks_make_no_match_of_what_the_tokens_did_not_bear_out(photos):
    assert photos.search(text="a snowy bulldozer", top=None, refine=3, explorer=Nobody()).hits == []
