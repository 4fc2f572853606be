"""The weights of DINOv2's vision transformer (Oquab et al., 2023), in the form that inference needs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.networks.backbone import resampled
from dmt_loc_ros.networks.manifest import BackboneSpec
from dmt_loc_ros.networks.weights import Shapes, require_fit, with_biases

HEAD_CHANNELS = 64
NORM_EPSILON = 1e-6
PRETRAINED_GRID = 37
PRETRAINED_BLOCKS = 12
POSITIONS = "embeddings.position_embeddings"
_PROJECTION = "embeddings.patch_embeddings.projection"


class Affine(NamedTuple):
    weight: Array
    """(outputs, inputs), or a factor for each channel."""
    bias: Array


class BlockWeights(NamedTuple):
    """One transformer block, with the norms' and layer scales' factors folded into its four linear layers."""

    qkv: Affine
    mix: Affine
    expand: Affine
    reduce: Affine


@dataclass(frozen=True)
class DinoV2Weights:
    embed: Affine
    """Of a patch's values, in the order channel, row, column."""
    class_token: Array
    positions: Array
    """As in the checkpoint. `patch_positions` fits them to a grid."""
    blocks: list[BlockWeights]
    norm: Affine

    @classmethod
    def of(cls, spec: BackboneSpec, checkpoint: Mapping[str, Array]) -> "DinoV2Weights":
        """The first `spec.blocks` blocks."""
        require_fit(checkpoint, _checkpoint_shapes(spec), f"the weights are not those of {spec.source}")
        weights = {name: array.astype(np.float32, copy=False) for name, array in checkpoint.items()}
        projection = _layer(weights, _PROJECTION)
        return cls(
            Affine(projection.weight.reshape(spec.channels, -1), projection.bias),
            weights["embeddings.cls_token"] + weights[POSITIONS][:, :1],
            weights[POSITIONS],
            [_block(weights, f"encoder.layer.{index}") for index in range(spec.blocks)],
            _layer(weights, "layernorm"),
        )


def patch_positions(positions: Array, rows: int, columns: int) -> Array:
    """The position embeddings (1, rows * columns, channels) of a grid."""
    pretrained = positions[0, 1:].reshape(PRETRAINED_GRID, PRETRAINED_GRID, -1).astype(np.float32, copy=False)
    return resampled(pretrained, rows, columns, cv2.INTER_CUBIC).reshape(1, rows * columns, -1)


def _layer(weights: Mapping[str, Array], name: str) -> Affine:
    return Affine(weights[f"{name}.weight"], weights[f"{name}.bias"])


def _block(weights: Mapping[str, Array], block: str) -> BlockWeights:
    def layer(name: str) -> Affine:
        return _layer(weights, f"{block}.{name}")

    parts = [layer(f"attention.attention.{part}") for part in ("query", "key", "value")]
    return BlockWeights(
        _after_norm(Affine(*map(np.concatenate, zip(*parts, strict=True))), layer("norm1")),
        _scaled(layer("attention.output.dense"), weights[f"{block}.layer_scale1.lambda1"]),
        _after_norm(layer("mlp.fc1"), layer("norm2")),
        _scaled(layer("mlp.fc2"), weights[f"{block}.layer_scale2.lambda1"]),
    )


def _after_norm(layer: Affine, norm: Affine) -> Affine:
    return Affine(layer.weight * norm.weight, layer.bias + layer.weight @ norm.bias)


def _scaled(layer: Affine, scale: Array) -> Affine:
    return Affine(layer.weight * scale[:, None], layer.bias * scale)


def _checkpoint_shapes(spec: BackboneSpec) -> Shapes:
    """Those in the hub's file."""
    width = spec.channels
    layers: Shapes = {_PROJECTION: (width, 3, spec.stride, spec.stride), "layernorm": (width,)}
    shapes: Shapes = {
        "embeddings.cls_token": (1, 1, width),
        "embeddings.mask_token": (1, width),
        POSITIONS: (1, PRETRAINED_GRID**2 + 1, width),
    }
    for block in (f"encoder.layer.{index}" for index in range(PRETRAINED_BLOCKS)):
        for part in ("attention.query", "attention.key", "attention.value", "output.dense"):
            layers[f"{block}.attention.{part}"] = (width, width)
        layers |= {f"{block}.mlp.fc1": (4 * width, width), f"{block}.mlp.fc2": (width, 4 * width)}
        layers |= {f"{block}.norm1": (width,), f"{block}.norm2": (width,)}
        shapes |= {f"{block}.layer_scale1.lambda1": (width,), f"{block}.layer_scale2.lambda1": (width,)}
    return shapes | with_biases(layers)
