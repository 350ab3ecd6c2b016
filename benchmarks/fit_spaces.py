"""Fits the spaces that ship in `foveate/models/spaces`: python -m benchmarks.fit_spaces DATA INDEXES [NAME ...]

It uses no label. Encodings that INDEXES/SET already holds are used, and the rest are made.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import foveate
from foveate.core.arrays import unit
from foveate.core.capabilities import capabilities
from foveate.core.cores import cores, using_cores
from foveate.core.space import Whitening
from foveate.imaging.pictures import open_picture
from foveate.plugins.registry import resolve

SOURCES = {"objects": 5, "logos": 5, "holidays": 5, "corel": 5, "covers": 1, "gaze": 1, "faces": 1, "interiors": 1}
"""Each set's share of the photos."""


class Recipe(NamedTuple):
    model: Any
    power: float
    photos: int = 1200


RECIPES = {
    "dinov2-small": Recipe("dinov2", 0.3),
    "dinov2-base": Recipe({"name": "dinov2", "network": "base"}, 0.3, 480),
    "siglip": Recipe("dinov2-siglip", 0.25),
    "siglip2": Recipe("dinov2-siglip2", 0.25),
    "classic": Recipe("classic", 0.25),
}


def fit(name: str, data: Path, indexes: Path) -> None:
    recipe, images = RECIPES[name], []
    model = resolve("model", recipe.model)
    layered = capabilities(model).layered
    for source, share in SOURCES.items():
        files = sorted((data / source / "images").iterdir())
        count = recipe.photos * share // sum(SOURCES.values())
        photos = foveate.Collection(data / source / "images", indexes / source, capabilities(model).stages[0])
        images += [(photos, files[place]) for place in np.random.default_rng(0).permutation(len(files))[:count]]

    def vectors(photos: foveate.Collection, file: Path) -> Any:
        """A second layer is asked for its values alone, since its order of tokens needs the space."""
        with using_cores(1):
            path = photos.scanpath(file)
            return unit(layered.describe(open_picture(file), path) if layered else model.vectors(path.descriptors))

    with ThreadPoolExecutor(cores()) as pool:
        tokens = list(pool.map(vectors, *zip(*images, strict=True)))
    gists, foas = np.array([each[0] for each in tokens]), np.concatenate([each[1:] for each in tokens])
    whitening = Whitening.fit(foas, recipe.power, 1e9)
    np.savez_compressed(
        Path(foveate.__file__).parent / f"models/spaces/{name}.npz",
        mean=whitening.mean,
        matrix=(whitening.blocks[0] / np.linalg.norm(whitening.project(foas), axis=1).mean()).astype(np.float16),
        gist_mean=gists.mean(axis=0),
        gist_length=np.linalg.norm(gists - gists.mean(axis=0), axis=1).mean(),
    )


if __name__ == "__main__":
    for chosen in sys.argv[3:] or RECIPES:
        fit(chosen, Path(sys.argv[1]), Path(sys.argv[2]))
