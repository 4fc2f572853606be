"""Writes DINOv2 as an ONNX graph. For a CPU its linear layers take 8 bits, and quantise their inputs at each call."""

from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.networks.dinov2 import HEAD_CHANNELS, NORM_EPSILON, Affine, BlockWeights, DinoV2Weights

# Without VNNI, x86 adds pairs of products in 16 bits, so one factor must give up a bit. Weights have a scale per
# row and miss it far less than activations, which have outliers. Every processor then computes the same sums.
WEIGHT_LEVELS = 63
_FUSED = "com.microsoft"
"""The domain of ONNX Runtime's own operators."""


def onnx_model(weights: DinoV2Weights, *, quantised: bool) -> bytes:
    """From `patches` (1, n, values) and `positions` (1, n, channels) to `features` (1, 1 + n, channels)."""
    graph = _Graph(len(weights.embed.bias), quantised)
    embedded = graph.add("Add", graph.add("MatMul", "patches", weights.embed.weight.T), weights.embed.bias)
    tokens = graph.add("Concat", weights.class_token, graph.add("Add", embedded, "positions"), axis=1)
    for block in weights.blocks:
        tokens = graph.block(tokens, block)
    graph.nodes.append(helper.make_node("Identity", [graph.normalized(tokens, weights.norm)], ["features"]))

    *inputs, output = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, None, None])
        for name in ("patches", "positions", "features")
    )
    whole = helper.make_graph(graph.nodes, "dinov2", inputs, [output], graph.constants)
    versions = [helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)]
    return helper.make_model(whole, opset_imports=versions, ir_version=8).SerializeToString()


class _Graph:
    def __init__(self, channels: int, quantised: bool) -> None:
        self._quantised = quantised
        self.nodes: list[Any] = []
        self.constants: list[TensorProto] = []
        self._heads = channels // HEAD_CHANNELS
        self._plain = Affine(np.ones(channels, np.float32), np.zeros(channels, np.float32))

    def add(self, operator: str, *inputs: str | Array, **attributes: Any) -> str:
        """Gives the name of the node's output."""
        names = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        self.nodes.append(helper.make_node(operator, names, [name := f"value{len(self.nodes)}"], **attributes))
        return name

    def block(self, tokens: str, block: BlockWeights) -> str:
        parts = [f"{part}{len(self.nodes)}" for part in ("query", "key", "value_")]
        self.nodes.append(helper.make_node("Split", [self._linear(self.normalized(tokens), block.qkv)], parts, axis=2))
        attended = self.add("MultiHeadAttention", *parts, num_heads=self._heads, domain=_FUSED)
        tokens = self.add("Add", tokens, self._linear(attended, block.mix))
        hidden = self.add("Gelu", self._linear(self.normalized(tokens), block.expand), domain=_FUSED)
        return self.add("Add", tokens, self._linear(hidden, block.reduce))

    def normalized(self, tokens: str, norm: Affine | None = None) -> str:
        return self.add("LayerNormalization", tokens, *(norm or self._plain), epsilon=NORM_EPSILON)

    def _linear(self, inputs: str, layer: Affine) -> str:
        if not self._quantised:  # The CUDA provider has no kernel for the operator below.
            return self.add("Add", self.add("MatMul", inputs, np.ascontiguousarray(layer.weight.T)), layer.bias)
        scales = np.maximum(np.abs(layer.weight).max(axis=1), 1e-12) / WEIGHT_LEVELS
        levels = np.rint(layer.weight.T / scales).astype(np.int8)
        return self.add("DynamicQuantizeMatMul", inputs, levels, scales, "", layer.bias, domain=_FUSED)

    def _constant(self, array: Array) -> str:
        self.constants.append(numpy_helper.from_array(array, name := f"constant{len(self.constants)}"))
        return name
