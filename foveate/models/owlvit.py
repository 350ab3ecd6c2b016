"""The default detector."""

from typing import ClassVar, Literal

from foveate.core.arrays import Array
from foveate.core.errors import ModelError
from foveate.core.objects import Objects
from foveate.core.parameters import parameters
from foveate.core.runtime import Runtime
from foveate.models.runtime.owlvit_network import CELLS, GRAPH_VERSION, PATCH, OwlVitNetwork, owlvit_network


@parameters(ModelError)
class OwlVit:
    """OWL-ViT: a box and an embedding for each of up to 24 × 24 cells, in a space that it shares with words."""

    precision: Literal["int8", "fp32"] = "int8"
    """Arithmetic of the network's linear layers."""
    weights: str | None = None
    """A folder with a subfolder of files for each network. By default FOVEATE_WEIGHTS, or else a download."""
    device: str = "cpu"
    """An ONNX Runtime provider, such as cuda or coreml."""

    patch: ClassVar[int] = PATCH
    side: ClassVar[int] = CELLS * PATCH
    version: ClassVar[int] = GRAPH_VERSION
    incidental: ClassVar[tuple[str, ...]] = ("weights", "device")

    def detect(self, pixels: Array) -> Objects:
        return self._network().objects(pixels)

    def words(self, text: str) -> Array:
        return self._network().words(text)

    def nouns(self) -> Array:
        return self._network().nouns

    def _network(self) -> OwlVitNetwork:
        return owlvit_network(Runtime(self.weights, self.precision, self.device))
