"""Each network that foveate runs, as a few lines of PyTorch round the modules of `transformers`."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import nn
from transformers import AutoModel, OwlViTForObjectDetection

from foveate.models.runtime.checkpoints import DINOV2, OWLVIT, SIGLIP, SIGLIP2_TEXT, Checkpoint
from tools.operators import ATTENDED, linear

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)
CLIP_MEAN = (0.48145466, 0.4578275, 0.40821073)
CLIP_DEVIATION = (0.26862954, 0.26130258, 0.27577711)
ATTENDING_LAYERS = 3
"""DINOv2's saliency map is the class token's attention in this many of its last layers."""


class Network(NamedTuple):
    checkpoint: Checkpoint
    forward: Callable[..., torch.Tensor]
    """From the `transformers` model and the inputs to the one output."""
    inputs: dict[str, tuple[int | str, ...]]
    """Each one's shape. A name stands for a size that varies. One called `ids` holds integers."""
    unquantised: tuple[str, ...] = ()
    """The modules whose linear layers stay in floating point."""
    build: Callable[..., nn.Module] = AutoModel.from_config
    """From the checkpoint's configuration to its model."""


def embedded(patches, projection: nn.Conv2d, mean, deviation):
    """`patches` are RGB values from 0 to 255, in row, column, channel order. Their scaling folds into the weights."""
    mean, deviation = torch.tensor((mean, deviation), dtype=torch.float64)
    kernel = projection.weight.permute(0, 2, 3, 1) / deviation
    bias = (0 if projection.bias is None else projection.bias) - (kernel * mean).sum(dim=(1, 2, 3))
    return linear(patches, (kernel.flatten(1) / 255).float(), bias.float(), quantised=False)


def dinov2(model, patches, positions):
    """(1, 1 + n, width + 1): the class token, then the patches. The last value is the class token's attention."""
    embeddings = model.embeddings
    x = embedded(patches, embeddings.patch_embeddings.projection, IMAGENET_MEAN, IMAGENET_DEVIATION) + positions
    x = torch.cat([embeddings.cls_token + embeddings.position_embeddings[:, :1], x], dim=1)
    for layer in model.encoder.layer:
        _fold(layer.layer_scale1, layer.attention.o_proj)
        _fold(layer.layer_scale2, layer.mlp.fc2)
        x = layer(x)
    heads = model.config.num_attention_heads
    attention = sum(_class_attention(*pair, heads) for pair in ATTENDED[-ATTENDING_LAYERS:]) / ATTENDING_LAYERS
    return torch.cat([model.layernorm(x), attention], dim=2)


def _fold(scale, before: nn.Linear):
    """A layer scale folds into the linear layer before it, which saves a pass over the activations."""
    gain, scale.forward = scale.lambda1, lambda x: x
    before.forward = lambda x: linear(x, before.weight * gain[:, None], before.bias * gain, quantised=True)


def _class_attention(queries, keys, heads):
    width = queries.shape[-1] // heads
    by_head = torch.eye(heads).repeat_interleave(width, dim=0) / width**0.5
    return (keys @ (queries[0, 0, :, None] * by_head)).softmax(dim=1).mean(dim=2, keepdim=True)


def siglip_image(model, patches, log_shares, heed):
    """A vector for each region, by SigLIP's own pooling head.

    A region's attention to a patch is its row of `log_shares`, plus `heed` times what the head learned.
    """
    tower, heads = model.vision_model, model.config.vision_config.num_attention_heads
    x = embedded(patches, tower.embeddings.patch_embedding, (0.5,) * 3, (0.5,) * 3)
    x = x + tower.embeddings.position_embedding.weight
    for layer in tower.encoder.layers:
        x = layer(x, None)
    x, head = tower.post_layernorm(x)[0], tower.head
    weights, biases = head.attention.in_proj_weight.chunk(3), head.attention.in_proj_bias.chunk(3)
    # The head's one query is constant, so it folds into the weights of the keys.
    query = (head.probe[0] @ weights[0].T + biases[0]).view(heads, 1, -1)
    keys = (query @ weights[1].unflatten(0, (heads, -1)))[:, 0] / query.shape[-1] ** 0.5
    attention = ((x @ keys.T).T[:, None] * heed + log_shares).softmax(dim=2)
    values = linear(x, weights[2], biases[2], quantised=False).unflatten(1, (heads, -1)).transpose(0, 1)
    pooled = head.attention.out_proj((attention @ values).transpose(0, 1).flatten(1))
    return pooled + head.mlp(head.layernorm(pooled))


def siglip_text(model, ids):
    """(1, 768). The table of tokens is kept in half precision, which halves its size."""
    table = model.text_model.embeddings.token_embedding.weight
    return siglip2_text(model, nn.functional.embedding(ids, table.half()).float())


def siglip2_text(model, tokens):
    """(1, 768), from the pieces' rows in the table of tokens, which is too large to be a part of the graph."""
    tower = model.text_model
    x = tokens + tower.embeddings.position_embedding.weight
    for layer in tower.encoder.layers:
        x = layer(x, None)
    return tower.head(tower.final_layer_norm(x[:, -1]))


def owlvit_image(model, patches, ids):
    """(n, 4 + 2 + 512): each box's centre and size, its logits' shift and scale, and its class embedding.

    `ids` says which of the 24 × 24 cells each patch fills. OWL-ViT was trained on pictures that were padded to a
    square, and the cells of the padding can be left out.
    """
    tower, head = model.owlvit.vision_model, model.class_head
    positions = tower.embeddings.position_embedding.weight
    x = embedded(patches, tower.embeddings.patch_embedding, CLIP_MEAN, CLIP_DEVIATION)
    x = x + nn.functional.embedding(ids, positions[1:])
    x = tower.pre_layernorm(torch.cat([(tower.embeddings.class_embedding + positions[0])[None, None], x], dim=1))
    for layer in tower.encoder.layers:
        x = layer(x, None)
    x = tower.post_layernorm(x)[0]
    x = model.layer_norm(x[1:] * x[:1])
    boxes = (model.box_head(x) + nn.functional.embedding(ids[0], model.box_bias)).sigmoid()
    return torch.cat([boxes, head.logit_shift(x), head.elu(head.logit_scale(x)) + 1, head.dense0(x)], dim=1)


def owlvit_text(model, ids):
    """(1, 512). The text is not padded, so its last piece is the one that ends it."""
    tower = model.owlvit.text_model
    x = nn.functional.embedding(ids, tower.embeddings.token_embedding.weight.half()).float()
    x = x + tower.embeddings.position_embedding.weight[: ids.shape[1]]
    for layer in tower.encoder.layers:
        x = layer(x, None, is_causal=True)
    projection = model.owlvit.text_projection.weight
    return tower.final_layer_norm(x[:, -1]) @ projection.T


def _dinov2_network(checkpoint: Checkpoint, width: int) -> Network:
    return Network(checkpoint, dinov2, {"patches": (1, "n", 14 * 14 * 3), "positions": (1, "n", width)})


_siglip_network = partial(Network, SIGLIP, unquantised=("vision_model.head", "text_model.head"))
_owlvit_network = partial(
    Network, OWLVIT, unquantised=("box_head", "class_head"), build=OwlViTForObjectDetection._from_config
)

NETWORKS = {
    "dinov2-small": _dinov2_network(DINOV2["small"], 384),
    "dinov2-base": _dinov2_network(DINOV2["base"], 768),
    "siglip-image": _siglip_network(
        siglip_image, {"patches": (1, 196, 16 * 16 * 3), "log_shares": ("regions", 196), "heed": ("regions", 1)}
    ),
    "siglip-text": _siglip_network(siglip_text, {"ids": (1, 64)}),
    "siglip2-text": _siglip_network(siglip2_text, {"tokens": (1, 64, 768)})._replace(checkpoint=SIGLIP2_TEXT),
    "owlvit-image": _owlvit_network(owlvit_image, {"patches": (1, "n", 32 * 32 * 3), "ids": (1, "n")}),
    "owlvit-text": _owlvit_network(owlvit_text, {"ids": (1, "n")}),
}
