"""DINOv2 as an ONNX graph, written straight from the published weights.

Inputs: `patches` (1, n, 588), RGB values 0 to 255, each patch in row, column, channel order;
and `positions` (1, n, 384). Output: `features` (1, 1 + n, 384), the class token first.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from foveate.core.arrays import Array

WIDTH, HEADS, LAYERS = 384, 6, 12
MEAN, DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
FUSED = "com.microsoft"
# Seven bits: with eight, CPUs without VNNI saturate when they add pairs of products.
LARGEST_WEIGHT = 63


class _Builder:
    def __init__(self, weights: Mapping[str, Array], quantised: bool) -> None:
        self.weights, self.quantised = weights, quantised
        self.nodes: list[Any] = []
        self.bytes_of: dict[str, str] = {}
        self.constants: list[Any] = []

    def node(self, operator: str, *inputs: str | Array, **attributes: Any) -> str:
        output = f"{operator}{len(self.nodes)}"
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def constant(self, value: Array) -> str:
        name = f"constant{len(self.constants)}"
        stored = value.astype(np.float32) if value.dtype.kind == "f" else value
        self.constants.append(numpy_helper.from_array(np.ascontiguousarray(stored), name))
        return name

    def layer(self, name: str) -> tuple[Array, Array]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def norm(self, x: str, name: str) -> str:
        return self.node("LayerNormalization", x, *self.layer(name), epsilon=1e-6)

    def linear(self, x: str, name: str, gain: Array | float = 1.0) -> str:
        weight, bias = self.layer(name)
        weight, bias = weight.T * gain, bias * gain
        if not self.quantised:
            return self.node("Add", self.node("MatMul", x, weight), bias)
        scale = np.maximum(np.abs(weight).max(axis=0), 1e-12) / LARGEST_WEIGHT
        codes = np.round(weight / scale).astype(np.int8)
        # Query, key and value share one quantisation of their input.
        if x not in self.bytes_of:
            self.bytes_of[x] = self.node("DynamicQuantizeLinear", x)
            self.nodes[-1].output.extend([f"{x}_scale", f"{x}_zero"])
        inputs = self.bytes_of[x], codes, f"{x}_scale", scale, f"{x}_zero", "", bias
        return self.node("MatMulIntegerToFloat", *inputs, domain=FUSED)

    def embedding(self) -> str:
        kernel, bias = self.layer("embeddings.patch_embeddings.projection")
        kernel = kernel.transpose(2, 3, 1, 0) / DEVIATION[:, None]
        bias = bias - (kernel * MEAN[:, None]).sum(axis=(0, 1, 2))
        patches = self.node("Add", self.node("MatMul", "patches", kernel.reshape(-1, WIDTH) / 255), bias)
        first = self.weights["embeddings.cls_token"] + self.weights["embeddings.position_embeddings"][:, :1]
        return self.node("Concat", first, self.node("Add", patches, "positions"), axis=1)

    def block(self, x: str, name: str) -> str:
        seen = self.norm(x, f"{name}.norm1")
        parts = [self.linear(seen, f"{name}.attention.attention.{part}") for part in ("query", "key", "value")]
        attended = self.node("MultiHeadAttention", *parts, num_heads=HEADS, domain=FUSED)
        gains = [self.weights[f"{name}.layer_scale{half}.lambda1"] for half in (1, 2)]
        x = self.node("Add", x, self.linear(attended, f"{name}.attention.output.dense", gains[0]))
        hidden = self.node("Gelu", self.linear(self.norm(x, f"{name}.norm2"), f"{name}.mlp.fc1"), domain=FUSED)
        return self.node("Add", x, self.linear(hidden, f"{name}.mlp.fc2", gains[1]))


def build_graph(weights: Mapping[str, Array], quantised: bool) -> bytes:
    builder = _Builder(weights, quantised)
    x = builder.embedding()
    for layer in range(LAYERS):
        x = builder.block(x, f"encoder.layer.{layer}")
    builder.norm(x, "layernorm")
    builder.nodes[-1].output[0] = "features"
    patches, positions, features = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, length, width])
        for name, length, width in (("patches", "n", 588), ("positions", "n", WIDTH), ("features", "m", WIDTH))
    )
    graph = helper.make_graph(builder.nodes, "dinov2", [patches, positions], [features], builder.constants)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid(FUSED, 1)]
    serialised: bytes = helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()
    return serialised
