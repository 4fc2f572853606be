"""DINOv2's vision transformer (Oquab et al., 2023), for inference only."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from dmt_loc_ros.networks.manifest import BackboneSpec
from dmt_loc_ros.networks.weights import require_fit

HEAD_CHANNELS = 64
PRETRAINED_GRID = 37
PRETRAINED_BLOCKS = 12


class Block(nn.Module):
    """One transformer block, with the norms' and layer scales' factors folded into its four linear layers."""

    def __init__(self, weights: Mapping[str, Tensor]) -> None:
        super().__init__()
        qkv = [
            torch.cat([weights[f"attention.attention.{part}.{kind}"] for part in ("query", "key", "value")])
            for kind in ("weight", "bias")
        ]
        self.qkv = _after_norm(qkv[0], qkv[1], weights["norm1.weight"], weights["norm1.bias"])
        self.mix = _scaled(weights, "attention.output.dense", weights["layer_scale1.lambda1"])
        self.expand = _after_norm(
            *(weights[f"{name}.{kind}"] for name in ("mlp.fc1", "norm2") for kind in ("weight", "bias"))
        )
        self.reduce = _scaled(weights, "mlp.fc2", weights["layer_scale2.lambda1"])

    def forward(self, tokens: Tensor) -> Tensor:
        query, key, value = self.qkv(_normalize(tokens)).unflatten(-1, (3, -1, HEAD_CHANNELS)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(query, key, value)
        tokens = tokens + self.mix(attended.transpose(1, 2).flatten(2))
        return tokens + self.reduce(functional.gelu(self.expand(_normalize(tokens))))


class DinoV2(nn.Module):
    """Images (B, 3, H, W) to patch features (B, C, H / 14, W / 14), after the first `spec.blocks` blocks."""

    class_token: Tensor
    positions: Tensor
    norm_weight: Tensor
    norm_bias: Tensor

    def __init__(self, spec: BackboneSpec, weights: Mapping[str, Tensor]) -> None:
        super().__init__()
        require_fit(weights, _checkpoint_layout(spec), f"the weights are not those of {spec.source}")
        weights = {name: tensor.float() for name, tensor in weights.items()}
        self.stride = spec.stride
        projection = "embeddings.patch_embeddings.projection"
        self.embed = _linear(weights[f"{projection}.weight"].flatten(1).clone(), weights[f"{projection}.bias"].clone())
        self.blocks = nn.Sequential(*(Block(_of_block(weights, index)) for index in range(spec.blocks)))
        positions = weights["embeddings.position_embeddings"]
        self.register_buffer("class_token", weights["embeddings.cls_token"] + positions[:, :1])
        self.register_buffer("positions", positions[:, 1:].mT.unflatten(2, (PRETRAINED_GRID, PRETRAINED_GRID)).clone())
        self.register_buffer("norm_weight", weights["layernorm.weight"].clone())
        self.register_buffer("norm_bias", weights["layernorm.bias"].clone())
        self._resampled: dict[tuple[int, int], Tensor] = {}

    def forward(self, images: Tensor) -> Tensor:
        rows, columns = images.shape[2] // self.stride, images.shape[3] // self.stride
        patches = images.reshape(-1, 3, rows, self.stride, columns, self.stride).permute(0, 2, 4, 1, 3, 5)
        tokens = self.embed(patches.flatten(3).flatten(1, 2)) + self._positions(rows, columns)
        tokens = self.blocks(torch.cat([self.class_token.expand(len(images), -1, -1), tokens], dim=1))
        features = _normalize(tokens[:, 1:]) * self.norm_weight + self.norm_bias
        return features.mT.unflatten(2, (rows, columns))

    def _positions(self, rows: int, columns: int) -> Tensor:
        if (rows, columns) not in self._resampled:
            grid = functional.interpolate(self.positions.float(), (rows, columns), mode="bicubic")
            self._resampled[rows, columns] = grid.flatten(2).mT.to(self.positions.dtype)
        return self._resampled[rows, columns]


def _normalize(tokens: Tensor) -> Tensor:
    return functional.layer_norm(tokens, tokens.shape[-1:], eps=1e-6)


def _linear(weight: Tensor, bias: Tensor) -> nn.Module:
    layer = nn.Linear(weight.shape[1], weight.shape[0], device="meta")
    layer.weight, layer.bias = nn.Parameter(weight), nn.Parameter(bias)
    return layer


def _after_norm(weight: Tensor, bias: Tensor, norm_weight: Tensor, norm_bias: Tensor) -> nn.Module:
    return _linear(weight * norm_weight, bias + weight @ norm_bias)


def _scaled(weights: Mapping[str, Tensor], name: str, scale: Tensor) -> nn.Module:
    return _linear(weights[f"{name}.weight"] * scale[:, None], weights[f"{name}.bias"] * scale)


def _of_block(weights: Mapping[str, Tensor], index: int) -> dict[str, Tensor]:
    prefix = f"encoder.layer.{index}."
    return {name.removeprefix(prefix): tensor for name, tensor in weights.items() if name.startswith(prefix)}


def _checkpoint_layout(spec: BackboneSpec) -> dict[str, Tensor]:
    """The names and shapes in the hub's file."""
    width = spec.channels
    layers = {"embeddings.patch_embeddings.projection": (width, 3, spec.stride, spec.stride), "layernorm": (width,)}
    shapes: dict[str, tuple[int, ...]] = {
        "embeddings.cls_token": (1, 1, width),
        "embeddings.mask_token": (1, width),
        "embeddings.position_embeddings": (1, PRETRAINED_GRID**2 + 1, width),
    }
    for block in (f"encoder.layer.{index}" for index in range(PRETRAINED_BLOCKS)):
        for part in ("attention.query", "attention.key", "attention.value", "output.dense"):
            layers[f"{block}.attention.{part}"] = (width, width)
        layers |= {f"{block}.mlp.fc1": (4 * width, width), f"{block}.mlp.fc2": (width, 4 * width)}
        layers |= {f"{block}.norm1": (width,), f"{block}.norm2": (width,)}
        shapes |= {f"{block}.layer_scale1.lambda1": (width,), f"{block}.layer_scale2.lambda1": (width,)}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    return {name: torch.empty(shape, device="meta") for name, shape in shapes.items()}
