"""Stand-ins for PyTorch's operators, each of which exports as one node that ONNX Runtime runs fast."""

from functools import partial

import torch
from torch import nn
from transformers import AttentionInterface
from transformers.activations import GELUActivation, GELUTanh, QuickGELUActivation

FUSED_ATTENTION = "fused"
ATTENDED = []
"""The queries and keys of each attention layer that has run, for a network that reports where it attends."""


def linear(x, weight, bias, quantised):
    """`foveate/models/runtime/binder.py` replaces this node, once it has the weights to quantise."""
    shape = (*x.shape[:-1], weight.shape[0])
    return _node("foveate::Linear", (x, weight, bias), shape, quantised=int(quantised))


def attention(module, query, key, value, attention_mask, **options):
    assert attention_mask is None, "a masked attention needs the node's further inputs"
    heads = query.shape[1]
    query, key, value = (each.transpose(1, 2).flatten(2) for each in (query, key, value))
    ATTENDED.append((query, key))
    attributes = {"num_heads": heads} | ({"unidirectional": 1} if options.get("is_causal") else {})
    return _node("com.microsoft::MultiHeadAttention", (query, key, value), query.shape, **attributes), None


def use_stand_ins(model: nn.Module, unquantised: tuple[str, ...]) -> None:
    for name, module in model.named_modules():
        if isinstance(module, nn.Linear):
            module.forward = partial(_linear_layer, module, not name.startswith(unquantised))
        elif isinstance(module, GELUActivation):
            module.forward = lambda x: _node("com.microsoft::Gelu", (x,), x.shape)
        elif isinstance(module, GELUTanh):
            module.forward = lambda x: _node("com.microsoft::FastGelu", (x,), x.shape)
        elif isinstance(module, QuickGELUActivation):
            module.forward = lambda x: _node("com.microsoft::QuickGelu", (x,), x.shape, alpha=1.702)


def _linear_layer(module, quantised, x):
    return linear(x, module.weight, module.bias, quantised)


def _node(operator, inputs, shape, **attributes):
    return torch.onnx.ops.symbolic(operator, inputs, attributes, dtype=torch.float32, shape=shape, version=1)


AttentionInterface.register(FUSED_ATTENTION, attention)
