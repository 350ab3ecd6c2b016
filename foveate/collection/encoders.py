"""Where files are encoded: on this machine's cores, or on a Ray cluster that is sent their bytes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from foveate.cluster.connection import cluster_cpus, connected, send_by_value, submit
from foveate.collection.indexing import Encoder, Outcome
from foveate.core.cores import cores
from foveate.core.model import Model
from foveate.models.encoding import encode_files

CLUSTER_BATCH = 8


@contextmanager
def encoder_for(model: Model, threads: int | None, ray: str | None) -> Iterator[Encoder]:
    def encode_there(files: Sequence[bytes]) -> Sequence[Outcome]:
        outcomes: list[Outcome] = submit(encode_files, model, files).result()
        return outcomes

    if not ray:
        yield Encoder(partial(encode_files, model), threads or cores())
        return
    with connected(ray):
        send_by_value(model)
        # Twice the CPUs, so that the next batch is on its way while one is being encoded.
        yield Encoder(encode_there, 2 * cluster_cpus(), CLUSTER_BATCH)
