"""Writes a transformer encoder as an ONNX graph, from plain weight arrays.

The quantised form multiplies in 8 bits, with a scale for each output of a weight matrix and one
for each activation tensor, found at run time. A few channels and tokens of these models are
hundreds of times larger than the rest, and would leave the others a level or two. So activations
are first rotated in blocks by a Hadamard matrix, which spreads a large channel over its block
(the next weights undo the rotation), and each token of an MLP's hidden layer gets its own scale.
Neither step needs calibration data.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Array = NDArray[np.float32]

HEAD_WIDTH = 64
# The hidden layer is four times as wide, so smaller blocks keep its rotation cheap.
_HIDDEN_BLOCK = 32
_RUNTIME = "com.microsoft"


class Affine(NamedTuple):
    """A linear layer (`weight[out, in]`) or the scale and shift of a layer norm."""

    weight: Array
    bias: Array


@dataclass(frozen=True)
class Block:
    """One pre-norm transformer layer."""

    attention_norm: Affine
    query: Affine
    key: Affine
    value: Affine
    attention_out: Affine
    mlp_norm: Affine
    expand: Affine
    contract: Affine


class Graph:
    """Collects nodes in float32; each method returns the name of the tensor that it computes."""

    def __init__(self, width: int, gelu: str) -> None:
        self._width = width
        self._gelu = gelu
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def op(self, kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        output = f"{kind}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def reshape(self, x: str, *shape: int) -> str:
        return self.op("Reshape", x, np.array(shape, np.int64))

    def norm(self, x: str, layer: Affine, epsilon: float = 1e-6) -> str:
        return self.op("LayerNormalization", x, *layer, epsilon=epsilon)

    def linear(self, x: str, layer: Affine) -> str:
        return self.op("Add", self.op("MatMul", x, layer.weight.T), layer.bias)

    def large_linear(self, x: str, layer: Affine) -> str:
        """`linear` on `[batch, tokens, width]`, which the quantised form does in 8 bits."""
        return self.linear(x, layer)

    def gelu(self, x: str) -> str:
        return self.op("Gelu", x, approximate=self._gelu)

    def attended(self, queries: str, keys: str, values: str, heads: int, width: int) -> str:
        """Scaled dot-product attention, on and to `[batch, tokens, width]`."""

        def by_head(tokens: str, *order: int) -> str:
            return self.op("Transpose", self.reshape(tokens, 0, 0, heads, -1), perm=order)

        logits = self.op("MatMul", by_head(queries, 0, 2, 1, 3), by_head(keys, 0, 2, 3, 1))
        logits = self.op("Mul", logits, np.array((width // heads) ** -0.5, np.float32))
        mixed = self.op("MatMul", self.op("Softmax", logits), by_head(values, 0, 2, 1, 3))
        return self.reshape(self.op("Transpose", mixed, perm=(0, 2, 1, 3)), 0, 0, width)

    def encoder(
        self, x: str, blocks: Sequence[Block], only: int | None = None, precise: int = 0
    ) -> str:
        """`[batch, tokens, width]` through the blocks.

        The last block computes `only` that token. The first `precise` are never quantised.
        """
        for number, block in enumerate(blocks):
            form = Graph if number < precise else type(self)
            normed = asking = self.norm(x, block.attention_norm)
            if only is not None and block is blocks[-1]:
                position = np.array([only], np.int64)
                x, asking = (self.op("Gather", tokens, position, axis=1) for tokens in (x, normed))
            x = self.op("Add", x, form._attention(self, asking, normed, block))
            x = self.op("Add", x, form._mlp(self, self.norm(x, block.mlp_norm), block))
        return x

    def model(self, given: Sequence[onnx.ValueInfoProto], *results: str) -> onnx.ModelProto:
        outputs = [helper.make_tensor_value_info(r, onnx.TensorProto.FLOAT, None) for r in results]
        graph = helper.make_graph(self._nodes, "tower", given, outputs, self._constants)
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid(_RUNTIME, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)

    def _constant(self, value: NDArray[Any]) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(value, name))
        return name

    def _attention(self, asking: str, x: str, block: Block) -> str:
        layers = (block.query, block.key, block.value)
        queries, keys, values = map(self.linear, (asking, x, x), layers)
        mixed = self.attended(queries, keys, values, self._width // HEAD_WIDTH, self._width)
        return self.linear(mixed, block.attention_out)

    def _mlp(self, x: str, block: Block) -> str:
        return self.linear(self.gelu(self.linear(x, block.expand)), block.contract)


class QuantisedGraph(Graph):
    """The encoder's products in 8 bits. Scales span a batch, so run one picture at a time."""

    def large_linear(self, x: str, layer: Affine) -> str:
        turn = _rotation(_HIDDEN_BLOCK)
        return self._product(self._rotate(x, turn, layer.weight.shape[1]), *layer, turn)

    def _attention(self, asking: str, x: str, block: Block) -> str:
        turn = _rotation(HEAD_WIDTH)
        turned = self._rotate(x, turn, self._width)
        asking = turned if asking == x else self._rotate(asking, turn, self._width)
        # Attention mixes tokens within a head, so this rotation can be folded into the values.
        value = Affine(_turned(block.value.weight.T, turn).T, _turned(block.value.bias, turn))
        mixed = self.op(
            "MultiHeadAttention",
            self._product(asking, *block.query, turn),
            self._product(turned, *block.key, turn),
            self._product(turned, *value, turn),
            num_heads=self._width // HEAD_WIDTH,
            domain=_RUNTIME,
        )
        return self._product(mixed, *block.attention_out, turn)

    def _mlp(self, x: str, block: Block) -> str:
        turn, hidden_turn = _rotation(HEAD_WIDTH), _rotation(_HIDDEN_BLOCK)
        hidden = self.gelu(self._product(self._rotate(x, turn, self._width), *block.expand, turn))
        hidden = self._rotate(hidden, hidden_turn, len(block.expand.bias))
        # A rotated token is about symmetric, so its maximum serves as its size.
        peak = self.op("ReduceMax", hidden, np.array([-1], np.int64))
        size = self.op("Max", peak, np.array(1, np.float32))
        x = self._product(self.op("Div", hidden, size), block.contract.weight, "", hidden_turn)
        return self.op("Add", self.op("Mul", x, size), block.contract.bias)

    def _rotate(self, x: str, turn: Array, width: int) -> str:
        return self.reshape(
            self.op("MatMul", self.reshape(x, 0, -1, len(turn)), turn), 0, -1, width
        )

    def _product(self, x: str, weight: Array, bias: Array | str, turn: Array) -> str:
        """A linear layer, for an input that has been rotated by `turn`."""
        weight = _turned(weight, turn)
        step = np.maximum(self._largest(weight), np.float32(1e-12)) / 127
        levels = np.rint(weight.T / step).astype(np.int8)
        return self.op("DynamicQuantizeMatMul", x, levels, step, "", bias, domain=_RUNTIME)

    def _largest(self, weight: Array) -> Array:
        """For each output, the size that becomes 127."""
        return np.asarray(abs(weight).max(axis=1))


class PairedGraph(QuantisedGraph):
    """For x86 without VNNI, which adds neighbours' products in 16 bits."""

    def _largest(self, weight: Array) -> Array:
        # Two rounded weights sum to at most 128, and 255 * 128 fits. That costs half a bit, where
        # 7-bit weights would cost one.
        return super()._largest(np.hstack([weight, weight[:, ::2] + weight[:, 1::2]]))


def _rotation(size: int) -> Array:
    """A Hadamard matrix. Its rows' signs are scrambled, or a constant input would give a spike."""
    hadamard = reduce(np.kron, [np.array([[1, 1], [1, -1]])] * (size.bit_length() - 1))
    # RandomState's stream is frozen, so every installation builds the same graph.
    signs = np.random.RandomState(0).choice([-1, 1], (size, 1))
    return np.asarray(hadamard * signs / size**0.5, np.float32)


def _turned(rows: Array, turn: Array) -> Array:
    return (rows.reshape(-1, len(turn)).astype(np.float64) @ turn).reshape(rows.shape).astype("f4")
