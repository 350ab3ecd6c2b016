"""Trains an explorer with Stable-Baselines3, and tries it on scenes that it never saw.

pip install '.[gym]' stable-baselines3
python scenarios/policies/train_searcher.py
"""

import gymnasium
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.policies import MultiInputActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import cat, nn

import foveate

CELLS = 32


class Priority(BaseFeaturesExtractor):
    """A small network that gives each cell a priority, from how like the target it is and where the eye has been."""

    def __init__(self, space):
        super().__init__(space, CELLS * CELLS)
        self.layers = nn.Sequential(nn.Conv2d(2, 8, 3, padding=1), nn.ReLU(), nn.Conv2d(8, 1, 1), nn.Flatten())

    def forward(self, seen):
        return 5 * self.layers(cat([seen["likeness"], seen["visited"]], dim=1))


class Policy(MultiInputActorCriticPolicy):
    def _build(self, schedule):
        super()._build(schedule)
        self.action_net = nn.Identity()  # A cell's priority is the logit of a saccade to it.


def train(steps=12_000, **trials):
    def make():
        env = gymnasium.make("foveate/Search-v0", cells=CELLS, **trials)
        return gymnasium.wrappers.FilterObservation(env, ["likeness", "visited"])

    network = {"features_extractor_class": Priority, "net_arch": {"pi": [], "vf": [16]}, "ortho_init": False}
    settings = {"n_steps": 128, "n_epochs": 4, "learning_rate": 3e-3, "gamma": 0.5, "seed": 0}
    model = PPO(Policy, make_vec_env(make, 1), policy_kwargs=network, **settings).learn(steps)
    return foveate.Trained(
        lambda seen: model.predict({name: seen[name] for name in ("likeness", "visited")}, deterministic=True)[0], CELLS
    )


if __name__ == "__main__":
    explorer = train(images={"source": "demo", "count": 36, "seed": 0})
    study = {"task": "explore", "images": {"source": "demo", "count": 12, "seed": 1}, "model": "dinov2", "budget": 10}
    summary = foveate.run(study | {"sweep": {"explorer": ["random", "centre", explorer]}}, "runs/trained")
    for each in summary["configurations"]:
        print(f"{each['metrics']['targets_fixated']['mean']:.2f} of the targets fixated by {each['label']}")
