"""Getting DINOv2's weights, and caching the graph that is built from them."""

import hashlib
import os
from pathlib import Path

import numpy as np
from filelock import FileLock

from foveate.core.errors import ModelError
from foveate.core.logs import log
from foveate.core.places import cache_folder

REPOSITORY = "facebook/dinov2-small"
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
FILE = "model.safetensors"
SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
GRAPH_VERSION = 1
HOW_TO_SUPPLY = (
    f"Download https://huggingface.co/{REPOSITORY}/resolve/{REVISION}/{FILE} into a folder and name that folder "
    "in FOVEATE_WEIGHTS, or use --model classic, which needs no weights"
)


def network_files(folder: str | None, precision: str) -> tuple[Path, Path]:
    """The ONNX graph and the position embeddings. Once they are cached, nothing touches the network."""
    named = folder or os.environ.get("FOVEATE_WEIGHTS")
    weights = Path(named).expanduser() / FILE if named else None
    if weights and not weights.is_file():
        raise ModelError(f"there is no {FILE} in {named}. {HOW_TO_SUPPLY}")
    cache = cache_folder() / "models"
    graph = cache / f"dinov2-small-{REVISION[:8]}-{precision}-{GRAPH_VERSION}.onnx"
    positions = graph.with_suffix(".npy")
    if not (graph.exists() and positions.exists()):
        weights = weights or _download()
        try:
            cache.mkdir(parents=True, exist_ok=True)
            with FileLock(cache / "build.lock"):
                if not (graph.exists() and positions.exists()):
                    _build(weights, precision, graph, positions)
        except OSError as error:
            raise ModelError(f"cannot cache the model in {cache}: {error.strerror}. Set FOVEATE_CACHE") from error
    return graph, positions


def _build(weights: Path, precision: str, graph: Path, positions: Path) -> None:
    from safetensors.numpy import load_file

    from foveate.models.networks.graph import build_graph

    with weights.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != SHA256:
            raise ModelError(f"{weights} is damaged, or belongs to another model. {HOW_TO_SUPPLY}")
    log.info("building the graph", precision=precision)
    tensors = load_file(weights)
    draft = graph.with_suffix(".draft")
    with draft.open("wb") as stream:
        np.save(stream, tensors["embeddings.position_embeddings"][0, 1:])
    draft.replace(positions)
    draft.write_bytes(build_graph(tensors, quantised=precision == "int8"))
    draft.replace(graph)


def _download() -> Path:
    import huggingface_hub as hub
    from huggingface_hub import constants

    constants.HF_HUB_DISABLE_TELEMETRY = True  # The host program may have loaded it before foveate.
    cached = hub.try_to_load_from_cache(REPOSITORY, FILE, revision=REVISION)
    if isinstance(cached, str):
        return Path(cached)
    try:
        # One short request first: the download itself retries for a long time before it gives up.
        hub.get_hf_file_metadata(hub.hf_hub_url(REPOSITORY, FILE, revision=REVISION), timeout=10)
        return Path(hub.hf_hub_download(REPOSITORY, FILE, revision=REVISION))
    except Exception as error:  # The hub's client raises its HTTP library's errors as well as its own.
        raise ModelError(
            f"the dinov2 weights are not cached, and cannot be downloaded ({type(error).__name__}). {HOW_TO_SUPPLY}"
        ) from error
