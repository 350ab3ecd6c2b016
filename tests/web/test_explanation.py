"""Explain's sentences say what the trace shows, whatever the policy."""

import numpy as np

from foveate.web.explanation import explanation
from tests.helpers import bead_collection, beads


def why(collection, name, cut_off=None, query="r", **options):
    result = collection.search(beads(query), trace=True, **options)
    return explanation(result, None, (collection.folder / f"{name}.png", None), {f"{name}.png"}, cut_off).why


def test_the_score_is_credited_to_the_tokens_that_gave_it(folder):
    assert why(bead_collection(folder, "bybbrb"), "bybbrb") == (
        "Its token at 100 ms, at the left, gave it a score of 0.00. "
        "Its token at 200 ms, at the left, raised it from 0.00 to 0.71. "
        "Its token at 500 ms, at the right, raised it from 0.71 to 1.00. After 6 tokens it stood at 1.00."
    )


def test_the_users_own_cut_off_counts(folder):
    collection = bead_collection(folder, "y", "b")
    assert "cut-off" not in why(collection, "y") + why(collection, "b", cut_off=0)
    assert why(collection, "y", cut_off=0.9).endswith("below the cut-off of 0.90, so it is listed as a weak match.")


def test_a_policy_that_lowers_scores_on_a_timer_is_told_as_it_was(folder):
    class Forgetful:
        def start(self, search):
            search.wake(search.group(search.query[0], 1).agents)
            search.set_timer(150)

        def hear(self, search, tokens):
            np.add.at(search.scores, tokens.agents, search.compare(tokens)[:, 0])

        def hear_timer(self, search, name):
            search.scores -= 3

    collection = bead_collection(folder, "rb", "gg")
    assert why(collection, "rb", cut_off=-5, coordinator=Forgetful).endswith(
        "The policy's timer, at 150 ms, lowered it from 1.00 to -2.00. After 2 tokens it stood at -2.00."
    )
    assert why(collection, "gg", coordinator=Forgetful) == "Its agent was never woken."
    assert "A token of the query, at 200 ms, lowered" in why(collection, "rb", query="rg", coordinator="first-token")
