"""DINOv2's vision transformer, for inference only."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dmt_loc_ros.networks.dinov2 import (
    HEAD_CHANNELS,
    NORM_EPSILON,
    Affine,
    BlockWeights,
    DinoV2Weights,
    patch_positions,
)


class Block(nn.Module):
    def __init__(self, weights: BlockWeights) -> None:
        super().__init__()
        self.qkv, self.mix, self.expand, self.reduce = map(_linear, weights)

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = self.qkv(_normalize(tokens)).unflatten(-1, (3, -1, HEAD_CHANNELS)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, key, value)
        tokens = tokens + self.mix(attended.transpose(1, 2).flatten(2))
        return tokens + self.reduce(functional.gelu(self.expand(_normalize(tokens))))


class DinoV2(nn.Module):
    """Images (B, 3, H, W) to patch features (B, C, H / stride, W / stride)."""

    class_token: Tensor
    norm_weight: Tensor
    norm_bias: Tensor

    def __init__(self, weights: DinoV2Weights, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.embed = _linear(weights.embed)
        self.blocks = nn.Sequential(*map(Block, weights.blocks))
        self.register_buffer("class_token", torch.tensor(weights.class_token))
        self.register_buffer("norm_weight", torch.tensor(weights.norm.weight))
        self.register_buffer("norm_bias", torch.tensor(weights.norm.bias))
        self._pretrained_positions = weights.positions
        self._resampled: dict[tuple[int, int], Tensor] = {}

    def forward(self, images: Tensor) -> Tensor:
        rows, columns = images.shape[2] // self.stride, images.shape[3] // self.stride
        patches = images.reshape(-1, 3, rows, self.stride, columns, self.stride).permute(0, 2, 4, 1, 3, 5)
        tokens = self.embed(patches.flatten(3).flatten(1, 2)) + self._positions(rows, columns)
        tokens = self.blocks(torch.cat([self.class_token.expand(len(images), -1, -1), tokens], dim=1))
        features = _normalize(tokens[:, 1:]) * self.norm_weight + self.norm_bias
        return features.mT.unflatten(2, (rows, columns))

    def _positions(self, rows: int, columns: int) -> Tensor:
        """Uploaded by a grid's first call, which is never the one that a CUDA graph records."""
        if (rows, columns) not in self._resampled:
            positions = torch.from_numpy(patch_positions(self._pretrained_positions, rows, columns))
            self._resampled[rows, columns] = positions.to(self.class_token)
        return self._resampled[rows, columns]


def _normalize(tokens: Tensor) -> Tensor:
    return functional.layer_norm(tokens, tokens.shape[-1:], eps=NORM_EPSILON)


def _linear(weights: Affine) -> nn.Module:
    layer = nn.Linear(weights.weight.shape[1], len(weights.weight), device="meta")
    layer.weight, layer.bias = (nn.Parameter(torch.tensor(array)) for array in weights)
    return layer
