"""Writing an ONNX graph node by node, and quantising its linear layers."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper, numpy_helper

from foveate.core.arrays import Array

OPSET = 18
FUSED = "com.microsoft"
# Seven bits: with eight, CPUs without VNNI saturate when they add pairs of products.
LARGEST_WEIGHT = 63
Arithmetic = Literal["float", "int8", "int8 by token"]
"""How a linear layer scales its input to bytes: not at all, all at once, or each token on its own."""


class Builder:
    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._bytes_of: dict[str, tuple[str, ...]] = {}

    def node(self, operator: str, *inputs: str | Array, **attributes: Any) -> str:
        output = f"{operator}{len(self._nodes)}"
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def linear(self, x: str, weight: Array, bias: Array, arithmetic: Arithmetic) -> str:
        """`weight` is (outputs, inputs)."""
        if arithmetic == "float":
            return self.node("Add", self.node("MatMul", x, weight.T), bias)
        scale = np.maximum(np.abs(weight).max(axis=1), 1e-12) / LARGEST_WEIGHT
        codes = np.round(weight.T / scale).astype(np.int8)
        values, step, zero, *sizes = self._as_bytes(x, arithmetic)
        if not sizes:
            return self.node("MatMulIntegerToFloat", values, codes, step, scale, zero, "", bias, domain=FUSED)
        product = self.node("MatMulIntegerToFloat", values, codes, step, scale, zero, domain=FUSED)
        return self.node("Add", self.node("Mul", product, sizes[0]), bias)

    def model(self, inputs: Sequence[ValueInfoProto], output: str) -> bytes:
        result = helper.make_tensor_value_info(output, TensorProto.FLOAT, None)
        graph = helper.make_graph(self._nodes, "foveate", inputs, [result], self._constants)
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(FUSED, 1)]
        content: bytes = helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()
        return content

    def _constant(self, value: Array) -> str:
        name = f"constant{len(self._constants)}"
        stored = value.astype(np.float32) if value.dtype == np.float64 else value
        self._constants.append(numpy_helper.from_array(np.array(stored, order="C"), name))
        return name

    def _as_bytes(self, x: str, arithmetic: Arithmetic) -> tuple[str, ...]:
        """The bytes, their step and their zero; then, by token, each token's size. Query, key and value share them."""
        if x not in self._bytes_of:
            scaled, sizes = x, []
            if arithmetic == "int8 by token":
                size = self.node("ReduceMax", self.node("Abs", x), np.array([-1]))
                sizes = [self.node("Max", size, np.array(1e-9))]
                scaled = self.node("Div", x, sizes[0])
            values = self.node("DynamicQuantizeLinear", scaled)
            self._nodes[-1].output.extend([f"{x}_step", f"{x}_zero"])
            self._bytes_of[x] = values, f"{x}_step", f"{x}_zero", *sizes
        return self._bytes_of[x]
