"""Writes the graph of each network in `networks.py`, without its weights: `make graphs [ONLY=NAME]`."""

import sys

import onnx
import torch
from transformers import AutoConfig
from transformers.core_model_loading import revert_weight_conversion

from foveate.models.runtime.binder import GRAPHS
from foveate.models.runtime.builder import OPSET
from tools.networks import NETWORKS, Network
from tools.operators import ATTENDED, FUSED_ATTENTION, use_stand_ins

EXAMPLE_SIZE = 5
"""For the sizes that vary. PyTorch would take a size of 1 to be fixed."""


class Wrapper(torch.nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        config = AutoConfig.from_pretrained(network.checkpoint.repository, revision=network.checkpoint.revision)
        self.model = network.build(config, attn_implementation=FUSED_ATTENTION)
        self.network = network
        use_stand_ins(self.model, network.unquantised)

    def forward(self, inputs):
        ATTENDED.clear()
        return self.network.forward(self.model, **inputs)


def exported(network: Network) -> onnx.ModelProto:
    wrapper, inputs, varying = Wrapper(network).eval(), {}, {}
    for name, shape in network.inputs.items():
        sizes = [EXAMPLE_SIZE if isinstance(size, str) else size for size in shape]
        inputs[name] = torch.zeros(sizes, dtype=torch.int64 if name == "ids" else torch.float32)
        varying[name] = {axis: torch.export.Dim(size) for axis, size in enumerate(shape) if isinstance(size, str)}
    program = torch.onnx.export(
        wrapper, (inputs, {}), dynamic_shapes=(varying,), input_names=list(inputs), opset_version=OPSET, optimize=False
    )
    # The weights become inputs before the graph is optimised, so that none is folded into a constant.
    graph, published = program.model.graph, published_names(wrapper.model)
    for name, value in list(graph.initializers.items()):
        if name.removeprefix("model.") in published:
            del graph.initializers[name]
            if value.uses():
                value.const_value, value.name = None, published[name.removeprefix("model.")]
                graph.inputs.append(value)
    program.optimize()
    return without_notes(program.model_proto)


def published_names(model) -> dict[str, str]:
    """From each parameter's name in this version of `transformers` to its name in the published checkpoint."""
    parameters = dict(model.named_parameters())
    names = {id(value): name for name, value in revert_weight_conversion(model, parameters).items()}
    return {name: names[id(value)] for name, value in parameters.items()}


def without_notes(model: onnx.ModelProto) -> onnx.ModelProto:
    """The exporter notes where each node came from, with the paths of the machine that it ran on."""
    graph = model.graph
    for part in (model, graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    graph.ClearField("value_info")
    return model


if __name__ == "__main__":
    for name in sys.argv[1:] or NETWORKS:
        onnx.save(exported(NETWORKS[name]), GRAPHS / f"{name}.onnx")
