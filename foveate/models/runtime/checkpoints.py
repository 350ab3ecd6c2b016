"""The published weights that foveate uses, each pinned by revision and checksum."""

from collections.abc import Mapping
from typing import NamedTuple

TENSORS, VOCABULARY, MERGES = "model.safetensors", "spiece.model", "merges.txt"
GEMMA_VOCABULARY = "tokenizer.model"


class Gap(NamedTuple):
    """A run of tensors that a network does not need. They are not downloaded, and are zeros in the file."""

    start: int
    stop: int
    checksum: str
    """The SHA-256 of the file with those zeros."""


class Checkpoint(NamedTuple):
    repository: str
    revision: str
    megabytes: int
    """How much is downloaded."""
    checksums: Mapping[str, str]
    """The SHA-256 of each file that is needed."""
    gap: Gap | None = None

    @property
    def name(self) -> str:
        return self.repository.rpartition("/")[2]


DINOV2 = {
    "small": Checkpoint(
        "facebook/dinov2-small",
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        88,
        {TENSORS: "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"},
    ),
    "base": Checkpoint(
        "facebook/dinov2-base",
        "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
        346,
        {TENSORS: "d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841"},
    ),
}
SIGLIP = Checkpoint(
    "google/siglip-base-patch16-224",
    "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    813,
    {
        VOCABULARY: "1e5036bed065526c3c212dfbe288752391797c4bb1a284aa18c9a0b23fcaf8ec",
        TENSORS: "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8",
    },
)
# The two towers are downloaded apart, so that indexing starts sooner and only someone who types words waits for theirs.
SIGLIP2_IMAGE = Checkpoint(
    "google/siglip2-base-patch16-224",
    "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    372,
    {TENSORS: "612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b"},
    Gap(49_024, 1_129_264_008, "3aee14e874c52564c5704944a049cc01e146bab022755d1f53406545a07ca644"),
)
SIGLIP2_TEXT = SIGLIP2_IMAGE._replace(
    megabytes=1129,
    checksums={
        GEMMA_VOCABULARY: "61a7b147390c64585d6c3543dd6fc636906c9af3865a5548f27f31aee1d4c8e2",
        **SIGLIP2_IMAGE.checksums,
    },
    gap=Gap(1_129_264_008, 1_500_800_904, "2838978d91d2bb5a0944e6154294417f92fc268e51f7c499f75b21b1a3df1395"),
)
OWLVIT = Checkpoint(
    "google/owlvit-base-patch32",
    "cbc355fb364588351c5d51c7f74465e8e7ec6f72",
    613,
    {
        MERGES: "9fd691f7c8039210e0fced15865466c65820d09b63988b0174bfe25de299051a",
        TENSORS: "4dbe0399f0b7d7c8dddf1535a98769cc30743bebc877aea681998c8d984ce52b",
    },
)
