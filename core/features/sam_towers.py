"""SAM 2.1 tiny (Ravi et al.) as two graphs: one encodes a picture, one turns prompts into masks.

Feature maps are kept as tokens, `[batch, side * side, channels]`, a row at a time.
"""

import numpy as np
import onnx
from onnx import TensorProto, helper

from core.features.graph import Affine, Array, Graph
from core.features.tensors import Tensors, resampled
from core.features.weights import SAM_SIDE

_BACKBONE = "vision_encoder.backbone"
_GRID = SAM_SIDE // 16
# Each block's window; 0 attends to the whole picture.
_WINDOWS = (8, 8, 4, 4, 14, 0, 14, 0, 14, 0, 14, 7)
_STAGE_ENDS = (0, 2, 9, 11)
_ENCODER_HEAD_WIDTH = 96
_DECODER_HEADS = 8
_DECODER_EPSILON = 1e-5
_MASKS = 4
_MAPS = {"quarter": (16 * _GRID**2, 32), "eighth": (4 * _GRID**2, 64), "coarse": (_GRID**2, 256)}


def sam_image(tensors: Tensors, form: type[Graph]) -> onnx.ModelProto:
    """Hiera and its neck: maps at a quarter, an eighth and a sixteenth of the picture's side."""
    graph, side = form(_ENCODER_HEAD_WIDTH, gelu="none"), SAM_SIDE // 4
    x, stages = _patches(graph, tensors, side), []
    for number, window in enumerate(_WINDOWS):
        halves = number - 1 in _STAGE_ENDS
        x = _block(graph, tensors, f"{_BACKBONE}.blocks.{number}", x, side, window or side, halves)
        side //= 1 + halves
        if number in _STAGE_ENDS:
            stages.append(x)

    necks = [_pointwise(tensors, f"vision_encoder.neck.convs.{3 - n}") for n in range(4)]
    fine = []
    for level in (0, 1):
        weight, bias = _pointwise(tensors, f"mask_decoder.conv_s{level}")
        both = Affine(weight @ necks[level].weight, weight @ necks[level].bias + bias)
        fine.append(graph.linear(stages[level], both))
    coarse = _upscaled(graph, stages[3], side, Affine(*(_fourfold(part) for part in necks[3])))
    unprompted = tensors["no_memory_embedding"] + tensors["prompt_encoder.no_mask_embed.weight"]
    coarse = graph.op("Add", graph.op("Add", coarse, graph.linear(stages[2], necks[2])), unprompted)
    pixels = helper.make_tensor_value_info("pixels", TensorProto.UINT8, [1, SAM_SIDE, SAM_SIDE, 3])
    return graph.model([pixels], *fine, coarse)


def sam_masks(tensors: Tensors, form: type[Graph]) -> onnx.ModelProto:
    """Four masks' logits for each prompt, and the overlap that the model expects of each.

    A prompt is some `points`, as fractions, and their `kinds`: 0 for padding, 1 for a point on the
    object, 2 and 3 for the corners of a box. Its first mask is meant for a box.
    """
    graph = Graph(256, gelu="none")  # In 8 bits a prompt's masks would depend on the others.
    frequencies = 2 * np.pi * tensors["shared_image_embedding.positional_embedding"]
    centres = (np.indices((_GRID, _GRID))[::-1].reshape(2, -1).T + 0.5) / _GRID
    angles = (2 * centres - 1) @ frequencies
    places = np.hstack([np.sin(angles), np.cos(angles)], dtype=np.float32)
    quarter, eighth, coarse = (graph.op("Cast", name, to=TensorProto.FLOAT) for name in _MAPS)
    tokens, x = _two_way(graph, tensors, _prompts(graph, tensors, frequencies), coarse, places)

    x = _upscaled(graph, x, _GRID, _transposed(tensors, "mask_decoder.upscale_conv1"))
    x = graph.norm(graph.op("Add", x, eighth), tensors.affine("mask_decoder.upscale_layer_norm"))
    x = _upscaled(
        graph, graph.gelu(x), 2 * _GRID, _transposed(tensors, "mask_decoder.upscale_conv2")
    )
    x = graph.gelu(graph.op("Add", x, quarter))

    def head(name: str, token: int) -> str:
        chosen = graph.op("Gather", tokens, np.array([token], np.int64), axis=1)
        return _mlp(graph, tensors, f"mask_decoder.{name}", chosen, "layers.0")

    kernels = [head(f"output_hypernetworks_mlps.{n}", 2 + n) for n in range(_MASKS)]
    kernel = graph.op("Transpose", graph.op("Concat", *kernels, axis=1), perm=(0, 2, 1))
    masks = graph.op("Transpose", graph.op("MatMul", x, kernel), perm=(0, 2, 1))
    overlaps = graph.op("Sigmoid", graph.reshape(head("iou_prediction_head", 1), 0, _MASKS))
    info = helper.make_tensor_value_info
    inputs = [
        *(info(name, TensorProto.FLOAT16, [1, *shape]) for name, shape in _MAPS.items()),
        info("points", TensorProto.FLOAT, ["prompts", "count", 2]),
        info("kinds", TensorProto.INT64, ["prompts", "count"]),
    ]
    return graph.model(inputs, graph.reshape(masks, 0, _MASKS, 4 * _GRID, 4 * _GRID), overlaps)


def _patches(graph: Graph, tensors: Tensors, side: int) -> str:
    x = graph.op("Cast", "pixels", to=TensorProto.FLOAT)
    x = graph.op("Sub", x, 255 * np.array([0.485, 0.456, 0.406], np.float32))
    x = graph.op("Div", x, 255 * np.array([0.229, 0.224, 0.225], np.float32))
    x = graph.op("Transpose", x, perm=(0, 3, 1, 2))
    projection = tensors.affine(f"{_BACKBONE}.patch_embed.projection")
    x = graph.op("Conv", x, *projection, strides=(4, 4), pads=(3, 3, 3, 3))
    x = graph.op("Transpose", graph.reshape(x, 0, 0, -1), perm=(0, 2, 1))
    overall, in_window = (tensors[f"{_BACKBONE}.pos_embed{end}"][0] for end in ("", "_window"))
    tiled = np.tile(in_window, (side // in_window.shape[1],) * 2).reshape(len(overall), -1).T
    return graph.op("Add", x, resampled(overall.reshape(len(overall), -1).T, side) + tiled)


def _block(
    graph: Graph, tensors: Tensors, name: str, x: str, side: int, window: int, halves: bool
) -> str:
    """Attention within windows. A stage's first block pools its queries to half the side."""

    def layer(x: str, part: str) -> str:
        return graph.large_linear(x, tensors.affine(f"{name}.{part}"))

    def windows(x: str, side: int, window: int) -> str:
        x = graph.reshape(x, side // window, window, side // window, window, -1)
        return graph.reshape(_swapped(graph, x), -1, window * window, width)

    def pooled(x: str) -> str:
        pairs = graph.reshape(x, side // 2, 2, side // 2, 2, width)
        return graph.reshape(graph.op("ReduceMax", pairs, np.array([1, 3])), 1, -1, width)

    normed = graph.norm(x, tensors.affine(f"{name}.layer_norm1"))
    weight, bias = tensors.affine(f"{name}.attn.qkv")
    width, across, shrink = len(bias) // 3, side // window, 1 + halves
    parts = map(Affine, np.split(weight, 3), np.split(bias, 3))
    queries, keys, values = (graph.large_linear(normed, part) for part in parts)
    if halves:
        x, queries = pooled(layer(normed, "proj")), pooled(queries)
    queries = windows(queries, side // shrink, window // shrink)
    keys, values = (windows(each, side, window) for each in (keys, values))
    mixed = graph.attended(queries, keys, values, width // _ENCODER_HEAD_WIDTH, width)
    mixed = _swapped(graph, graph.reshape(mixed, across, across, window // shrink, -1, width))
    x = graph.op("Add", x, layer(graph.reshape(mixed, 1, -1, width), "attn.proj"))
    hidden = layer(graph.norm(x, tensors.affine(f"{name}.layer_norm2")), "mlp.proj_in")
    return graph.op("Add", x, layer(graph.gelu(hidden), "mlp.proj_out"))


def _swapped(graph: Graph, x: str) -> str:
    return graph.op("Transpose", x, perm=(0, 2, 1, 3, 4))


def _pointwise(tensors: Tensors, name: str) -> Affine:
    weight, bias = tensors.affine(name)
    return Affine(weight[:, :, 0, 0], bias)


def _transposed(tensors: Tensors, name: str) -> Affine:
    """A transposed convolution of stride 2, as a layer that gives four tokens for one."""
    weight, bias = tensors.affine(name)
    return Affine(weight.transpose(2, 3, 1, 0).reshape(-1, len(weight)), _fourfold(bias))


def _fourfold(rows: Array) -> Array:
    return np.concatenate([rows] * 4)


def _upscaled(graph: Graph, x: str, side: int, layer: Affine) -> str:
    """To twice the side, by a layer that gives each token's four."""
    width = len(layer.bias) // 4
    x = _swapped(graph, graph.reshape(graph.linear(x, layer), -1, side, 2, 2, width))
    return graph.reshape(x, -1, 4 * side * side, width)


def _prompts(graph: Graph, tensors: Tensors, frequencies: Array) -> str:
    """The tokens that collect the answers, and then the prompt's own."""
    angles = graph.linear("points", Affine(2 * frequencies.T, -frequencies.sum(axis=0)))
    places = graph.op("Concat", graph.op("Sin", angles), graph.op("Cos", angles), axis=2)
    is_placed = graph.op("Gather", np.array([[0], [1], [1], [1]], np.float32), "kinds")
    padding, points = (
        tensors[f"prompt_encoder.{n}_embed.weight"] for n in ("not_a_point", "point")
    )
    kinds = graph.op("Gather", np.vstack([padding, points[1:]]), "kinds")
    own = graph.op("Add", graph.op("Mul", places, is_placed), kinds)
    names = ("obj_score_token", "iou_token", "mask_tokens")
    answers = np.vstack([tensors[f"mask_decoder.{name}.weight"] for name in names])
    shape = graph.op("Concat", graph.op("Shape", "kinds", end=1), np.array([1, 1]), axis=0)
    return graph.op("Concat", graph.op("Expand", answers, shape), own, axis=1)


def _two_way(
    graph: Graph, tensors: Tensors, prompts: str, picture: str, places: Array
) -> tuple[str, str]:
    """The prompts' tokens and the picture's attend to each other in turn."""

    def attention(name: str, *inputs: str) -> str:
        layers = [tensors.affine(f"{name}.{part}_proj") for part in "qkv"]
        queries, keys, values = map(graph.linear, inputs, layers)
        mixed = graph.attended(queries, keys, values, _DECODER_HEADS, len(layers[0].bias))
        return graph.linear(mixed, tensors.affine(f"{name}.o_proj"))

    def normed(name: str, *terms: str) -> str:
        return graph.norm(graph.op("Sum", *terms), tensors.affine(name), _DECODER_EPSILON)

    root, tokens = "mask_decoder.transformer", prompts
    for name in tensors.layers(f"{root}.layers."):
        # The first layer's tokens are the prompts already, and it has no residual.
        before = [] if tokens == prompts else [tokens]
        asking = graph.op("Sum", prompts, *before)
        heard = attention(f"{name}.self_attn", asking, asking, tokens)
        tokens = normed(f"{name}.layer_norm1", heard, *before)
        asking, placed = graph.op("Add", tokens, prompts), graph.op("Add", picture, places)
        seen = attention(f"{name}.cross_attn_token_to_image", asking, placed, picture)
        tokens = normed(f"{name}.layer_norm2", tokens, seen)
        tokens = normed(f"{name}.layer_norm3", tokens, _mlp(graph, tensors, f"{name}.mlp", tokens))
        asking = graph.op("Add", tokens, prompts)
        told = attention(f"{name}.cross_attn_image_to_token", placed, asking, tokens)
        picture = normed(f"{name}.layer_norm4", picture, told)
    asking, placed = graph.op("Add", tokens, prompts), graph.op("Add", picture, places)
    seen = attention(f"{root}.final_attn_token_to_image", asking, placed, picture)
    return normed(f"{root}.layer_norm_final_attn", tokens, seen), picture


def _mlp(graph: Graph, tensors: Tensors, name: str, x: str, *middle: str) -> str:
    for layer in ("proj_in", *middle):
        x = graph.op("Relu", graph.linear(x, tensors.affine(f"{name}.{layer}")))
    return graph.linear(x, tensors.affine(f"{name}.proj_out"))
