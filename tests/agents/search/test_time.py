"""What a policy can do in time: timers, hastening, stopping, and a query that arrives token by token."""

import numpy as np
import pytest

import foveate
from foveate.plugins.registry import resolve
from tests.helpers import bead_collection, beads, names, noise, write_video


def log(result, *kinds):
    return [(e.time_ms, e.kind, e.image.removesuffix(".png"), e.token) for e in result.trace if e.kind in kinds]


class Listening:
    def start(self, search):
        search.wake(search.everyone())

    def hear(self, search, tokens):
        np.maximum.at(search.scores, tokens.agents, search.compare(tokens).max(axis=1))


def policy(**methods):
    return type("Policy", (Listening,), {name: staticmethod(method) for name, method in methods.items()})


def test_a_timer_lets_a_policy_act_between_tokens_and_after_the_last(folder):
    class Timed(Listening):
        def start(self, search):
            search.wake(0)
            search.set_timer(145, "hurry")
            search.set_timer(500, "another")

        def hear_timer(self, search, name):
            search.record("heard", search.heard.sum())
            search.hasten(0, 100) if name == "hurry" else search.wake(1)

    result = bead_collection(folder, "rrrr", "gggg").search(beads("rg"), coordinator=Timed, trace=True)
    assert [event[:2] for event in log(result, "emit", "timer", "hasten", "wake")] == [
        (0, "wake"),
        (100, "emit"),
        (150, "timer"),
        (150, "hasten"),
        (150, "emit"),
        (200, "emit"),
        (300, "emit"),
        (500, "timer"),
        (500, "wake"),
        *((time, "emit") for time in (600, 700, 800, 900)),
    ]
    assert [(e.time_ms, e.name, e.value) for e in result.trace if e.kind == "variable"] == [
        (150, "heard", 1),
        (500, "heard", 4),
    ]
    assert (result.decision, result.truncated) == (None, False)


def test_a_policy_stops_the_search_with_a_decision_and_its_time(folder):
    class Impatient(Listening):
        def hear(self, search, tokens):
            super().hear(search, tokens)
            if search.scores.max() > 0.9:
                search.stop(search.scores.argmax())

    result = bead_collection(folder, "brbb", "bbbr").search(beads("r"), coordinator=Impatient, trace=True)
    assert result.decision == foveate.Decision(folder / "brbb.png", 200)
    assert (names(result), result.stats.tokens_emitted, result.truncated) == (["brbb", "bbbr"], 4, False)
    assert sorted(log(result, "stop", "decide")) == [
        (200, "decide", "bbbr", None),
        (200, "decide", "brbb", None),
        (200, "stop", "brbb", None),
    ]
    assert result.as_dict()["decision"] == {"path": str(folder / "brbb.png"), "time_ms": 200}


def test_the_trace_has_every_change_of_score(classic, cat):
    for coordinator in ("rank-order", "race", "first-token", "ip-match"):
        result = classic.search(cat[0], coordinator=coordinator, trace=True)
        last = {event.image: event.score for event in result.trace if event.score is not None}
        assert [last[hit.path.name] for hit in result.hits] == [round(hit.score, 4) for hit in result.hits]
        assert result.hits == classic.search(cat[0], coordinator=coordinator).hits


def test_a_query_in_time_cannot_be_compared_before_it_arrives(folder):
    seen = []

    class Arriving(Listening):
        def hear_query(self, search, tokens):
            if search.now_ms == 100:
                search.delay_query(search.query[1], 150)

        def hear(self, search, tokens):
            seen.append((search.now_ms, search.compare(tokens)[0].round().tolist()))

    result = bead_collection(folder, "gggg").search(beads("rg"), coordinator=Arriving, trace=True)
    assert seen == [(100, [0, 0]), (200, [0, 0]), (300, [0, 0]), (400, [0, 1])]
    assert log(result, "query", "delay") == [(100, "query", "", 0), (100, "delay", "", 1), (350, "query", "", 1)]


def test_first_token_activates_on_the_earliest_foa_and_delays_one_that_does_not_fit(folder):
    collection = bead_collection(folder, "rg", "gr")
    result = collection.search(beads("rbg"), coordinator={"name": "first-token", "delay_ms": 250}, trace=True)
    assert log(result, "query", "delay") == [
        (100, "query", "", 0),
        (200, "query", "", 1),
        (200, "delay", "", 1),
        (300, "query", "", 2),
        (450, "query", "", 1),
    ]
    assert {event[0] for event in log(result, "wake", "emit")} == {100}
    # Green has taken the second rank, and blue, which matches nothing, the third.
    assert [(hit.path.stem, hit.score) for hit in result.hits[:1]] == [
        ("rg", pytest.approx(1.81 / (1.81 + 0.9**4), abs=1e-3))
    ]
    assert (
        collection.search(beads("rbg"), coordinator={"name": "first-token", "delay_ms": 0}).hits[0].score
        < result.hits[0].score
    )
    early = collection.search(beads("rbg"), coordinator="first-token", deadline_ms=150)
    assert (early.truncated, early.hits[0].score) == (True, pytest.approx(1))


def again(search, name):
    search.set_timer(10)


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"start": lambda s: s.set_timer(-5), "hear_timer": again}, "-5 ms, which is in the past"),
        ({"start": lambda s: s.set_timer(np.nan), "hear_timer": again}, "needs a finite time"),
        ({"start": lambda s: s.set_timer(5)}, r"Policy sets a timer, so it needs hear_timer\(search, name\)"),
        ({"start": lambda s: s.set_timer(5), "hear_timer": again}, "Policy sets timers for ever"),
        ({"start": lambda s: s.set_timer(0), "hear_timer": lambda s, n: [s.set_timer(0), s.set_timer(0)]}, "for ever"),
        ({"start": lambda s: s.set_timer(5), "hear_timer": lambda s, n: 1 / 0}, "Policy.hear_timer raised ZeroDiv"),
        ({"hear_timer": lambda search: None}, r"hear_timer must take \(search, name\)"),
        ({"hear_query": lambda s, tokens: s.delay_query(tokens, 10)}, "Policy delays the query for ever"),
        ({"start": lambda s: s.delay_query(s.query, 10)}, "needs hear_query"),
        ({"start": lambda s: s.group(s.query[0], 1), "hear_query": lambda s, t: None}, "has not arrived"),
        ({"hear": lambda s, tokens: s.hasten(0, -1)}, "hasten needs finite times of 0 ms or more"),
        ({"hear": lambda s, tokens: s.stop([0, 1])}, "one agent or None"),
        ({"hear": lambda s, tokens: s.record("x", [1, 2, 3], [0, 1])}, "but x has 3"),
    ],
)
def test_a_mistake_with_time_is_named(folder, methods, message):
    with pytest.raises(foveate.PolicyError, match=message):
        bead_collection(folder, "r", "g").search(beads("r"), coordinator=policy(**methods), trace=True)


def test_an_emission_knows_the_query_from_the_images(folder):
    collection = bead_collection(folder, "rgbyrgby")

    def orders(apply_to):
        trace = collection.search(
            beads("rgbyrgby"), emission={"name": "shuffled", "apply_to": apply_to}, trace=True
        ).trace
        return [[e.token for e in trace if e.kind == kind] == list(range(8)) for kind in ("query", "emit")]

    assert [orders(side) for side in ("query", "images", "both")] == [[False, True], [True, False], [False, False]]


def test_a_withheld_gist_is_neither_heard_nor_missed_in_a_score(photos, cat):
    whole = photos.search(cat[0], emission={"gist": False}, trace=True)
    assert 0 not in {event.token for event in whole.trace if event.kind in ("query", "emit")}
    assert whole.hits[0].score == pytest.approx(1, abs=0.02)
    assert photos.search(*cat, emission={"gist": False}).hits == photos.search(*cat, coordinator={"context": 0}).hits


@pytest.mark.parametrize("pace_ms", [5, 100])
def test_the_default_jitter_swaps_ranks_at_any_pace(pace_ms):
    path = foveate.Scanpath(
        (1, 1), pace_ms * np.arange(1.0, 11), np.zeros((10, 2)), np.zeros((10, 4)), np.zeros((10, 1))
    )
    fired = [resolve("emission", "jittered").fire(path, np.random.default_rng(seed)) for seed in range(50)]
    assert np.mean([(np.diff(times) < 0).any() for times in fired]) > 0.9


def race(collection, query="r", top=1, **settings):
    return collection.search(beads(query), top=top, coordinator={"name": "race"} | settings, trace=True)


def test_a_higher_threshold_decides_later_and_better(folder):
    collection = bead_collection(folder, "y" + "b" * 15, "bbr" + "b" * 13)
    plain = {"inhibition": 0, "leak": 0, "hold": 0, "recency": 1}
    hasty, careful = (race(collection, threshold=threshold, **plain) for threshold in (0.5, 7))
    assert (hasty.decision.path.stem[0], careful.decision.path.stem[:3]) == ("y", "bbr")
    assert hasty.decision.time_ms < 300 < careful.decision.time_ms < 1600
    assert race(collection, threshold=100).decision.path is None


def test_a_loser_is_delayed_and_then_dropped(folder):
    result = race(bead_collection(folder, "r" * 16, "b" * 16), threshold=100, top=2)
    delayed, dropped = [time for time, _, image, _ in log(result, "delay", "decide") if image[0] == "b"]
    assert delayed < dropped < 800
    assert result.hits[0].foas_heard == 16 > result.hits[1].foas_heard


def test_rivals_inhibit_and_activity_leaks_and_late_evidence_counts_less(folder):
    collection = bead_collection(folder, "r" * 12, "y" * 12, "bbbbr" + "b" * 7)

    def peak(image, **settings):
        trace = race(
            collection, threshold=100, top=3, **{"leak": 0, "inhibition": 0, "hold": 0, "patience": 99} | settings
        ).trace
        return max(event.value for event in trace if event.kind == "variable" and event.image.startswith(image))

    assert max(peak("y", inhibition=0.2), peak("y", leak=0.2)) < 0.7 * peak("y")
    assert peak("b", recency=0.5) == pytest.approx(peak("b", recency=1) / 16, rel=0.01)


def test_a_race_for_every_match_finds_what_the_oracle_does(folder):
    for seed in range(60):
        noise(seed).save(folder / f"{seed}.png")
    with foveate.Collection(folder, model="classic") as collection:
        collection.update()
        found, oracle = (
            collection.search(noise(0), top=None, min_score=0.25, coordinator=c) for c in ("race", "exhaustive")
        )
    assert len(oracle.hits) > 12
    assert len(set(names(found)) & set(names(oracle))) >= 0.9 * len(oracle.hits)


def test_a_race_through_videos_has_one_decision_and_hears_the_frames_beside_a_moment_out(folder):
    write_video(folder / "clip.mp4", [noise(seed // 10, (64, 48)) for seed in range(120)])
    with foveate.Collection(folder, model="classic") as collection:
        collection.update()
        result = collection.search(
            noise(5), top=1, coordinator={"name": "race", "threshold": 0.2, "wake": 1}, trace=True
        )
        usual = collection.search(noise(5), top=1)
    (stop,) = (event for event in result.trace if event.kind == "stop")
    assert stop.time_ms == result.decision.time_ms < result.stats.virtual_ms
    assert result.hits[0].span == usual.hits[0].span
