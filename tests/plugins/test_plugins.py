import json
import subprocess
import sys
from functools import partial

import numpy as np
import pytest

import foveate
from foveate.plugins.checker.checks import CHECKS, attempt
from foveate.plugins.identity import identity
from foveate.plugins.registry import METHODS, installed, resolve
from tests.helpers import ROOT, Beads, beads, cli


class Sound:
    def start(self, search):
        search.wake(search.everyone())

    def hear(self, search, tokens):
        np.maximum.at(search.scores, tokens.agents, search.compare(tokens).max(axis=1))


class WakesNobody(Sound):
    def start(self, search):
        pass


class NeverScores(Sound):
    def hear(self, search, tokens):
        pass


class ScoresDistance(Sound):
    def hear(self, search, tokens):
        np.add.at(search.scores, tokens.agents, 1 - search.compare(tokens).max(axis=1))


class OwnDice(Sound):
    def hear(self, search, tokens):
        super().hear(search, tokens)
        search.scores[tokens.agents] += np.random.default_rng().random() / 1e6


class Remembers(Sound):
    def __init__(self):
        self.seen = []

    def hear(self, search, tokens):
        super().hear(search, tokens)
        self.seen.append(tokens)
        search.scores[tokens.agents] += len(self.seen) / 1e6


class NeedsAFoa(Sound):
    def start(self, search):
        search.wake(search.group(search.query.foas[0], 50).agents)


class WaitsForATokenForEver(Sound):
    def start(self, search):
        super().start(search)
        search.set_timer(50)

    def hear_timer(self, search, name):
        if len(search.query.foas) and not search.heard.any():
            search.set_timer(50)


class DropsAToken:
    def fire(self, path, rng):
        return path.fire_ms[1:]


class NeverStops:
    def saccade(self, view):
        return view.aim(0, 0)

    def recognise(self, view, fovea):
        return []


class LeavesTheScene(NeverStops):
    def saccade(self, view):
        return None if view.fixations else view.aim(300, 300)


class SharesAList(NeverStops):
    def __init__(self):
        self.todo = []

    def start(self, view):
        self.todo[:] = [0.2, 0.4, 0.6]

    def saccade(self, view):
        return view.aim(*np.multiply(view.size, self.todo.pop())) if self.todo else None


class LongVectors(Beads):
    def vectors(self, descriptors):
        return descriptors * 1.0


class Hangs(Sound):
    def hear(self, search, tokens):
        while True:
            pass


@pytest.fixture(scope="module")
def indexes(tmp_path_factory):
    return tmp_path_factory.mktemp("checks")


def advice(kind, spec, scratch):
    """The checks alone, without a process each."""
    return [found for place in range(len(CHECKS[kind])) if (found := attempt(kind, spec, place, scratch))]


@pytest.mark.parametrize(("kind", "name"), [(kind, name) for kind in METHODS for name in installed(kind)])
def test_every_built_in_passes(kind, name, indexes):
    assert advice(kind, name, indexes) == []


@pytest.mark.parametrize(
    ("kind", "broken", "reason"),
    [
        ("coordinator", WakesNobody, "Call search.wake"),
        ("coordinator", NeverScores, "Write to search.scores"),
        ("coordinator", ScoresDistance, "Scores must rise with likeness"),
        ("coordinator", OwnDice, "Draw only from the generator"),
        ("coordinator", Remembers, "state outlives a run"),
        ("coordinator", NeedsAFoa, "NeedsAFoa.start raised IndexError"),
        ("coordinator", WaitsForATokenForEver, "sets timers for ever"),
        ("explorer", SharesAList, "disturb each other"),
        ("emission", DropsAToken, "one time for each"),
        ("explorer", NeverStops, "must return None to stop"),
        ("explorer", LeavesTheScene, "whose centre is in the 80×60 scene"),
    ],
)
def test_a_broken_policy_fails_for_the_right_reason(kind, broken, reason, indexes):
    found = advice(kind, broken, indexes)
    assert found
    assert all(reason in each for each in found)


def test_a_broken_model_fails_for_the_right_reason(indexes):
    assert "length 1" in attempt("model", LongVectors, 1, indexes)


def test_the_checker_is_callable_from_pytest_and_survives_a_hang():
    assert len(foveate.check_policy(Sound())) == len(CHECKS["coordinator"])
    with pytest.raises(foveate.PolicyError, match="did not finish"):
        foveate.check_policy(Hangs, timeout_s=2)


def test_every_way_to_name_a_plug_in():
    file = f"{ROOT}/scenarios/policies/impatient.py:Impatient"
    assert resolve("coordinator", {"name": file, "patience": "7", "bar": "1e-1"}).__dict__ == {
        "patience": 7,
        "bar": 0.1,
    }
    for spec in ("tests.plugins.test_plugins:Sound", Sound, Sound()):
        assert isinstance(resolve("coordinator", spec), Sound)
    with pytest.raises(foveate.PolicyError, match="Did you mean 'Impatient'"):
        resolve("coordinator", file[:-1])
    with pytest.raises(foveate.PolicyError, match="lacks the method fire"):
        resolve("emission", Sound)


def test_settings_that_cannot_be_seen_are_never_shared():
    class Forgetful(Beads):
        def __init__(self, gain=1):
            self.scaled = 2 * gain

    with pytest.raises(foveate.ModelError, match=r"self\.gain"):
        identity("model", Forgetful())


def test_an_installed_package_is_found_and_run(tmp_path, classic, cat):
    (tmp_path / "late.py").write_text(
        'class Late:\n    """Fires late."""\n    def __init__(self, ms=1):\n        self.ms = ms\n'
        "    def fire(self, path, rng):\n        return path.fire_ms + self.ms\n"
    )
    (tmp_path / "pyproject.toml").write_text(
        '[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n'
        '[project]\nname = "late"\nversion = "1"\n[project.entry-points."foveate.emissions"]\nlate = "late:Late"\n'
        '[tool.hatch.build]\ninclude = ["late.py"]\n'
    )
    install = ["install", "-q", "--no-index", "--no-build-isolation", "--target", tmp_path / "site", tmp_path]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    site = {"PYTHONPATH": str(tmp_path / "site")}
    assert "late: Fires late.\n      ms=1" in cli("plugins", **site).stdout
    options = "--model", "classic", "--emission", "late", "--set", "emission.ms=5000", "--json"
    assert json.loads(cli("search", classic.folder, cat[0], *options, **site).stdout)["stats"]["virtual_ms"] > 5000


def test_every_edit_to_a_notebook_class_changes_its_identity():
    def of(cell):
        exec(cell, notebook := {"__name__": "notebook"})
        return identity("emission", notebook["Late"]())

    cell = "G = 1\ndef f(): return 2\nclass Late:\n K = 3\n def fire(s, p, r, d=4): return [G + f() + 5 for _ in p]"
    assert of(cell) == of(cell)
    assert len({of(cell.replace(digit, "9")) for digit in "012345"}) == 6


class TargetOnly(NeverStops):
    def saccade(self, view):
        return None if view.fixations else view.hints[1] if view.hints else view.aim(0, 0)


class NeverSure:
    def recognise(self, view, fovea):
        return [foveate.Find(fovea.aim, 0.5)]


def test_the_checker_tries_refining_and_recognisers(indexes):
    assert advice("explorer", TargetOnly, indexes) == ["TargetOnly.saccade raised IndexError: list index out of range"]
    assert ["accepts nothing" in each for each in advice("recogniser", NeverSure, indexes)] == [True]


def test_a_callable_parameter_counts_by_its_code_not_its_address():
    class Shaped(Beads):
        def __init__(self, shape):
            self.shape = shape

    class Gain:
        def __init__(self, by):
            self.by = by

    def scaled(by):
        return lambda x: by * x

    def shapes():
        plain = [lambda x: x + 1, lambda x: x + 2, scaled(1), scaled(2), partial(scaled, 1), partial(scaled, 2)]
        return [identity("model", Shaped(shape)) for shape in [*plain, Gain(1), Gain(2), np.sqrt, np.mean, abs]]

    assert shapes() == shapes()
    assert (len(set(shapes())), "0x" in "".join(shapes())) == (11, False)


@pytest.mark.parametrize("named", ["weights/w.npy", "weights"])
def test_a_model_whose_weights_file_is_retrained_encodes_again(folder, tmp_path, named):
    class Weighted(Beads):
        def __init__(self, weights):
            self.weights = weights

    beads("rg").save(folder / "a.png")
    (tmp_path / "weights").mkdir()
    encoded = []
    for values in ([1], [1], [2]):
        np.save(tmp_path / "weights/w.npy", values)
        encoded.append((photos := foveate.Collection(folder, model=Weighted(tmp_path / named))).update().encoded)
    assert (encoded, photos.prune()) == ([1, 0, 1], 1)
