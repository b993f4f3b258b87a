"""The towers, each mapped from its checkpoint's tensor names onto one graph builder.

An image tower's second output is its tokens, from which smaller graphs describe regions.
"""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper

from core.features.graph import HEAD_WIDTH, Affine, Array, Block, Graph, PairedGraph, QuantisedGraph
from core.features.sam_towers import sam_image, sam_masks
from core.features.tensors import Tensors, resampled
from core.features.weights import SIDE, TEXT_TOKENS

_HEAD = "vision_model.head"


def build(tower: str, checkpoint: Path, precision: str) -> onnx.ModelProto:
    builders = {
        "dinov2": dinov2_image,
        "dinov2-patches": dinov2_patches,
        "sam": sam_image,
        "sam-masks": sam_masks,
        "siglip": siglip_image,
        "siglip-patches": siglip_patches,
        "siglip-head": siglip_head,
        "siglip-text": siglip_text,
    }
    kinds = {"float32": Graph, "int8": QuantisedGraph, "int8-paired": PairedGraph}
    return builders[tower](Tensors(checkpoint), kinds[precision])


def dinov2_image(tensors: Tensors, form: type[Graph]) -> onnx.ModelProto:
    """The class token after the last norm: transformers' `pooler_output`."""
    projection = tensors.affine("embeddings.patch_embeddings.projection")
    width, _, patch, _ = projection.weight.shape
    graph = form(width, gelu="none")
    x = _patches(graph, projection, mean=(0.485, 0.456, 0.406), deviation=(0.229, 0.224, 0.225))
    positions = tensors["embeddings.position_embeddings"][0]
    first = positions[:1] + tensors["embeddings.cls_token"][0]
    x = graph.op("Pad", x, np.array([0, 1, 0, 0, 0, 0], np.int64))
    x = graph.op("Add", x, np.concatenate([first, resampled(positions[1:], SIDE // patch)]))
    blocks = [_dinov2_block(tensors, name) for name in tensors.layers("encoder.layer.")]
    tokens = graph.encoder(x, blocks[:-1])
    x = graph.norm(graph.encoder(tokens, blocks[-1:], only=0), tensors.affine("layernorm"))
    return graph.model([_pixels()], graph.reshape(x, 0, width), tokens)


def dinov2_patches(tensors: Tensors, form: type[Graph]) -> onnx.ModelProto:
    """The last block for the patches, which the class token does not need."""
    norm = tensors.affine("layernorm")
    graph = form(len(norm.bias), gelu="none")
    x = graph.encoder("tokens", [_dinov2_block(tensors, tensors.layers("encoder.layer.")[-1])])
    x = graph.op("Slice", x, *(np.array([n], np.int64) for n in (1, 2**31, 1)))
    return graph.model([_tokens(len(norm.bias))], graph.norm(x, norm))


def siglip_image(tensors: Tensors, form: type[Graph]) -> onnx.ModelProto:
    """Patch tokens pooled by attention: transformers' `get_image_features`."""
    projection = tensors.affine("vision_model.embeddings.patch_embedding")
    width = len(projection.bias)
    graph = form(width, gelu="tanh")
    x = _patches(graph, projection, mean=(0.5, 0.5, 0.5), deviation=(0.5, 0.5, 0.5))
    x = graph.op("Add", x, tensors["vision_model.embeddings.position_embedding.weight"])
    # Rounding in the first block costs pictures with large blank areas a cosine of 0.01.
    x = graph.encoder(x, _siglip_blocks(tensors, "vision_model"), precise=1)
    tokens = graph.norm(x, tensors.affine("vision_model.post_layernorm"))
    return graph.model([_pixels()], _head(graph, _pool(graph, tokens, tensors), tensors), tokens)


def siglip_patches(tensors: Tensors, form: type[Graph]) -> onnx.ModelProto:
    """What the pooling sees of each patch: its values, and then its logit for each head."""
    seekers, value = _probe(tensors)
    graph = form(len(value.bias), gelu="tanh")
    both = Affine(np.vstack([value.weight, seekers]), np.pad(value.bias, (0, len(seekers))))
    return graph.model([_tokens(len(value.bias))], graph.linear("tokens", both))


def siglip_head(tensors: Tensors, form: type[Graph]) -> onnx.ModelProto:
    """From values that have been pooled, however many sets, to their vectors."""
    width = len(tensors[f"{_HEAD}.layernorm.bias"])
    graph = form(width, gelu="tanh")
    return graph.model([_tokens(width)], _head(graph, "tokens", tensors))


def siglip_text(tensors: Tensors, form: type[Graph]) -> onnx.ModelProto:
    """From token embeddings, which stay in a memory-mapped file, to `get_text_features`."""
    positions = tensors["text_model.embeddings.position_embedding.weight"]
    width = positions.shape[1]
    graph = form(width, gelu="tanh")
    x = graph.op("Add", "tokens", positions)
    x = graph.encoder(x, _siglip_blocks(tensors, "text_model"), only=TEXT_TOKENS - 1)
    x = graph.norm(graph.reshape(x, 0, width), tensors.affine("text_model.final_layer_norm"))
    x = graph.linear(x, tensors.affine("text_model.head"))
    return graph.model([_tokens(width, TEXT_TOKENS)], x)


def _tokens(width: int, count: int | str = "count") -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info("tokens", onnx.TensorProto.FLOAT, ["batch", count, width])


def _pixels() -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info("pixels", onnx.TensorProto.UINT8, ["batch", SIDE, SIDE, 3])


def _patches(
    graph: Graph, projection: Affine, mean: tuple[float, ...], deviation: tuple[float, ...]
) -> str:
    """The strided convolution as one matrix product, with the normalisation folded into it."""
    width, _, patch, _ = projection.weight.shape
    grid = SIDE // patch
    kernel = projection.weight.transpose(0, 2, 3, 1) / np.array(deviation)
    bias = projection.bias - (kernel * np.array(mean)).sum(axis=(1, 2, 3))
    layer = Affine((kernel / 255).reshape(width, -1).astype(np.float32), bias.astype(np.float32))
    x = graph.op("Cast", "pixels", to=onnx.TensorProto.FLOAT)
    x = graph.reshape(x, 0, grid, patch, grid, patch * 3)
    x = graph.op("Transpose", x, perm=(0, 1, 3, 2, 4))
    return graph.linear(graph.reshape(x, 0, grid * grid, -1), layer)


def _probe(tensors: Tensors) -> tuple[Array, Affine]:
    """For each head, the fixed probe folded into the key weights; and the layer of the values.

    The key's bias moves all logits alike, so the softmax ignores it.
    """
    query, key, value = np.split(tensors[f"{_HEAD}.attention.in_proj_weight"], 3)
    query_bias, _, value_bias = np.split(tensors[f"{_HEAD}.attention.in_proj_bias"], 3)
    probe = (query @ tensors[f"{_HEAD}.probe"].ravel() + query_bias) * HEAD_WIDTH**-0.5
    seekers = (probe[:, None] * key).reshape(-1, HEAD_WIDTH, len(query)).sum(axis=1)
    return seekers, Affine(value, value_bias)


def _pool(graph: Graph, x: str, tensors: Tensors) -> str:
    """Attention from the probe. The tokens are averaged first, so that none is projected."""
    seekers, (value, value_bias) = _probe(tensors)
    width = len(value)
    logits = graph.op("Transpose", graph.op("MatMul", x, seekers.T), perm=(0, 2, 1))
    means = graph.reshape(graph.op("MatMul", graph.op("Softmax", logits), x), 0, 0, 1, width)
    mixed = graph.op("MatMul", means, value.reshape(-1, HEAD_WIDTH, width).transpose(0, 2, 1))
    return graph.op("Add", graph.reshape(mixed, 0, width), value_bias)


def _head(graph: Graph, pooled: str, tensors: Tensors) -> str:
    x = graph.linear(pooled, tensors.affine(f"{_HEAD}.attention.out_proj"))
    hidden = graph.norm(x, tensors.affine(f"{_HEAD}.layernorm"))
    hidden = graph.gelu(graph.linear(hidden, tensors.affine(f"{_HEAD}.mlp.fc1")))
    return graph.op("Add", x, graph.linear(hidden, tensors.affine(f"{_HEAD}.mlp.fc2")))


def _dinov2_block(tensors: Tensors, name: str) -> Block:
    def scaled(layer: str, scale: str) -> Affine:
        weight, bias = tensors.affine(f"{name}.{layer}")
        factor = tensors[f"{name}.{scale}.lambda1"]
        return Affine(weight * factor[:, None], bias * factor)

    return Block(
        attention_norm=tensors.affine(f"{name}.norm1"),
        query=tensors.affine(f"{name}.attention.attention.query"),
        key=tensors.affine(f"{name}.attention.attention.key"),
        value=tensors.affine(f"{name}.attention.attention.value"),
        attention_out=scaled("attention.output.dense", "layer_scale1"),
        mlp_norm=tensors.affine(f"{name}.norm2"),
        expand=tensors.affine(f"{name}.mlp.fc1"),
        contract=scaled("mlp.fc2", "layer_scale2"),
    )


def _siglip_blocks(tensors: Tensors, tower: str) -> list[Block]:
    return [
        Block(
            attention_norm=tensors.affine(f"{name}.layer_norm1"),
            query=tensors.affine(f"{name}.self_attn.q_proj"),
            key=tensors.affine(f"{name}.self_attn.k_proj"),
            value=tensors.affine(f"{name}.self_attn.v_proj"),
            attention_out=tensors.affine(f"{name}.self_attn.out_proj"),
            mlp_norm=tensors.affine(f"{name}.layer_norm2"),
            expand=tensors.affine(f"{name}.mlp.fc1"),
            contract=tensors.affine(f"{name}.mlp.fc2"),
        )
        for name in tensors.layers(f"{tower}.encoder.layers.")
    ]
