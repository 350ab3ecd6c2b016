"""Joining a shipped graph to its published weights. `tools/export_graphs.py` writes the graphs."""

from collections.abc import Mapping
from pathlib import Path

import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from foveate.core.arrays import Array
from foveate.models.runtime.builder import OPSET, Arithmetic, Builder

GRAPHS = Path(__file__).with_name("graphs")


def bound_graph(name: str, weights: Mapping[str, Array], arithmetic: Arithmetic) -> bytes:
    """The graph takes the weights as inputs, by their published names. Here they become its constants."""
    graph = onnx.load(GRAPHS / f"{name}.onnx").graph
    constants, builder = _Constants(graph, weights), Builder()
    inputs = [value for value in graph.input if value.name not in constants.names]
    built = {value.name: value.name for value in inputs}
    for node in graph.node:
        if node.output[0] in constants.names:
            continue
        attributes = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
        if node.op_type == "Linear":
            x, weight, bias = node.input
            own = arithmetic if attributes["quantised"] else "float"
            built[node.output[0]] = builder.linear(built[x], constants.value(weight), constants.value(bias), own)
        else:
            arguments = [constants.value(each) if each in constants.names else built[each] for each in node.input]
            built[node.output[0]] = builder.node(node.op_type, *arguments, domain=node.domain, **attributes)
    return builder.model(inputs, built[graph.output[0].name])


class _Constants:
    """The weights, and all that follows from them alone. Each is worked out when asked for, to save memory."""

    def __init__(self, graph: onnx.GraphProto, weights: Mapping[str, Array]) -> None:
        self._weights, self._stored = weights, {each.name: each for each in graph.initializer}
        self._makers: dict[str, onnx.NodeProto] = {}
        self.names = {*weights, *self._stored}
        for node in graph.node:
            if not node.domain and self.names.issuperset(filter(None, node.input)):
                self._makers |= dict.fromkeys(node.output, node)
                self.names.update(node.output)

    def value(self, name: str) -> Array:
        if name in self._stored:
            return numpy_helper.to_array(self._stored[name])
        if name not in self._makers:
            return self._weights[name]
        node = self._makers[name]
        inputs = {each: self.value(each) for each in node.input if each}
        value: Array = ReferenceEvaluator(node, opsets={"": OPSET}).run([name], inputs)[0]  # type: ignore[index]
        return value
