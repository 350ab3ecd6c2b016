"""Writes gaze-reference.json with pysaliency and multimatch-gaze, which need PyTorch and setuptools below 80."""

import json
from pathlib import Path

import multimatch_gaze
import numpy as np
import pysaliency
from scipy.ndimage import gaussian_filter

vars(np)["trapz"] = np.trapezoid  # pysaliency still calls it by its old name.
rng, size = np.random.default_rng(0), (64, 48)
down, across = np.mgrid[: size[1], : size[0]]
blob = np.exp(-((across - 20) ** 2 + (down - 30) ** 2) / 200) + 0.2 * rng.random(down.shape)
values = (blob * 100).astype(int)
points = np.vstack([rng.normal((22, 28), 6, (25, 2)), rng.uniform(0, size, (8, 2))]).clip(0, 47).astype(int)
elsewhere = rng.uniform(0, size, (60, 2)).astype(int)


class Fixed(pysaliency.SaliencyMapModel):
    def __init__(self, values):
        super().__init__()
        self.values = values.astype(float)

    def _saliency_map(self, stimulus):
        return self.values


class Density(pysaliency.Model):
    def __init__(self, values):
        super().__init__()
        raised = values - values.min()
        self.logs = np.log(0.9 * raised / raised.sum() + 0.1 / raised.size)

    def _log_density(self, stimulus):
        return self.logs


stimuli = pysaliency.Stimuli([np.zeros((*down.shape, 3))])
looked, others = (pysaliency.Fixations.create_without_history(*p.T, np.zeros(len(p), int)) for p in (points, elsewhere))
counts = np.zeros(down.shape)
np.add.at(counts, (points[:, 1], points[:, 0]), 1)
x, y = (across + 0.5) / size[0] * 2 - 1, (down + 0.5) / size[1] * 2 - 1
centre = np.exp(-(x**2 / 0.22 + y**2 / (0.22 * 0.45)) / 2)
model = Fixed(values)
scores = {
    "auc": model.AUC(stimuli, looked, nonfixations="uniform"),
    "sauc": model.AUC(stimuli, looked, nonfixations=others),
    "nss": model.NSS(stimuli, looked),
    "cc": model.CC(stimuli, Fixed(gaussian_filter(counts, 2, mode="nearest"))),
    "information_gain": Density(values).information_gain(stimuli, looked, baseline_model=Density(centre)),
}
pairs = []
for lengths in ((3, 3), (4, 9), (12, 7), (10, 10)):
    paths = [rng.uniform(0, size, (length, 2)).round(1) for length in lengths]
    records = (np.rec.fromarrays([*p.T, np.ones(len(p))], names="start_x,start_y,duration") for p in paths)
    pairs.append([*(p.tolist() for p in paths), list(multimatch_gaze.docomparison(*records, screensize=size))[:4]])
arrays = {"map": values.tolist(), "points": points.tolist(), "elsewhere": elsewhere.tolist()}
reference = arrays | {"size": size, "scores": scores, "multimatch": pairs}
Path(__file__).with_name("gaze-reference.json").write_text(json.dumps(reference, separators=(",", ":")))
