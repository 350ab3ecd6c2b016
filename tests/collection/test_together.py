import shutil

import pytest

import foveate
from tests.helpers import Beads, TwoLayers, bead_collection, beads, noise, python

ON_RAY = """
import os, signal, sys
import psutil, foveate

def listed(result):
    return [(hit.path.name, round(hit.score, 5), hit.box) for hit in result.hits]

root = sys.argv[1]
whole, *parts = (foveate.Collection(f"{root}/{name}", model="classic") for name in ("", "0", "1", "2", "3"))
query = parts[2].images()[0], (8, 4, 20, 20)
with foveate.Shards(parts, ray="local") as shards:
    assert listed(shards.search(*query)) == listed(whole.search(*query))
    assert listed(shards.search(*query, within="1*")) == listed(foveate.search_together(parts, *query, within="1*"))

    class Killing(foveate.agents.search.policies.rank_order.RankOrder):
        def start(self, search):
            for child in psutil.Process().children(recursive=True) if search.size == 200 else ():
                if child.is_running() and any(str(parts[1].index) in file.path for file in child.open_files()):
                    os.kill(child.pid, signal.SIGKILL)
            super().start(search)

    lost = shards.search(*query, coordinator=Killing())
    assert (lost.missing, lost.truncated) == ([(parts[1].folder, "its actor died")], True)
    assert listed(lost) == listed(foveate.search_together([parts[0], *parts[2:]], *query))
    again = shards.search(*query)
    assert (again.missing, listed(again)) == ([], listed(whole.search(*query)))
    with foveate.Shards(parts[:1]) as inner:
        assert inner.search(*query).hits
    assert listed(shards.search(*query)) == listed(again)
try:
    shards.search(*query)
except foveate.InputError as error:
    print("as one, and then", error, sys.modules["ray"].is_initialized())
"""


@pytest.fixture(scope="module")
def shards(tmp_path_factory):
    """One collection, and its four subfolders as collections of their own."""
    root = tmp_path_factory.mktemp("shards")
    for seed in range(200):
        (root / str(seed % 4)).mkdir(exist_ok=True)
        noise(seed).save(root / f"{seed % 4}/{seed}.png")
    collections = [foveate.Collection(root / name, model="classic") for name in ("", "0", "1", "2", "3")]
    for each in collections:
        each.update()
    return collections


def listed(result):
    return [(hit.path, pytest.approx(hit.score, abs=1e-5), hit.box, hit.weak) for hit in result.hits]


@pytest.mark.parametrize(
    "options", [{}, {"box": (8, 4, 20, 20)}, {"top": None}, {"refine": 2, "explorer": "tde"}], ids=str
)
def test_four_shards_give_the_hits_of_one_collection(shards, options):
    whole, *parts = shards
    for seed in (3, 500):
        assert listed(foveate.search_together(parts, noise(seed), **options)) == listed(
            whole.search(noise(seed), **options)
        )


def test_they_do_so_in_actors_and_one_that_dies_is_named(shards):
    assert "as one, and then these shards have been closed False" in python(ON_RAY, shards[0].folder)


def test_a_picture_in_two_shards_is_listed_from_both_and_an_empty_shard_does_no_harm(shards, folder, tmp_path):
    shutil.copy(own := shards[1].images()[0], folder)
    (tmp_path / "empty").mkdir()
    others = [foveate.Collection(each, model="classic") for each in (tmp_path / "empty", folder)]
    for each in others:
        each.update()
    hits = foveate.search_together([*others, shards[1], shards[1]], own, top=3).hits
    assert [hit.path for hit in hits[:2]] == [folder / own.name, own]
    assert hits[2].path.name != own.name


def test_collections_whose_scores_differ_are_refused(shards, folder):
    class Whitened(Beads):
        whitening = 0.25

    with pytest.raises(foveate.InputError, match="different models"):
        foveate.search_together([shards[1], bead_collection(folder, "r")], noise(0))
    with pytest.raises(foveate.InputError, match="whitened anew for each collection"):
        foveate.search_together([foveate.Collection(folder, model=Whitened())] * 2, noise(0))


def test_one_unfinished_picture_does_not_take_every_shard_back_to_the_first_layer(tmp_path, monkeypatch):
    def shard(name, count):
        (tmp_path / name).mkdir()
        for length in range(count):
            beads(name + "g" * length).save(tmp_path / f"{name}/{length}.png")
        (collection := foveate.Collection(tmp_path / name, model=TwoLayers())).update()
        return collection

    large = shard("r", 60)
    monkeypatch.setattr(TwoLayers, "pending", True)
    unfinished = shard("b", 1)
    monkeypatch.undo()
    result = foveate.search_together([unfinished, large], beads("r"))
    assert (result.provisional, len(result.hits), len(list(large.index.glob("groups/*")))) == (True, 10, 1)
