"""MambaVision (Hatamizadeh and Kautz, 2025), the paper's backbone, without its pooling and classifier."""

import re
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.networks.manifest import BackboneSpec
from dmt_loc_ros.networks.trainable.mambavision_package import import_mambavision
from dmt_loc_ros.networks.weights import require_fit


def untrained_mambavision(spec: BackboneSpec) -> Any:
    return getattr(import_mambavision(), spec.variant)(pretrained=False)


class MambaVision(nn.Module):
    """Images (B, 3, H, W) to features (B, C, H / 32, W / 32)."""

    def __init__(self, spec: BackboneSpec, weights: Mapping[str, Array]) -> None:
        super().__init__()
        model = untrained_mambavision(spec)
        given = _used({_package_name(name): tensor for name, tensor in weights.items()})
        shapes = {name: tuple(tensor.shape) for name, tensor in _used(model.state_dict()).items()}
        require_fit(given, shapes, f"the weights are not those of {spec.source}")
        model.load_state_dict(model.state_dict() | {name: torch.from_numpy(array) for name, array in given.items()})
        self.stages = nn.Sequential(model.patch_embed, *model.levels, model.norm)
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                layer.weight.data = layer.weight.data.contiguous(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> Tensor:
        return self.stages(images.contiguous(memory_format=torch.channels_last)).contiguous()


def _package_name(name: str) -> str:
    """The hub's files wrap the model, and rename `gamma`, a word that transformers reserves."""
    return re.sub(r"\.g(_[12])?$", r".gamma\1", name.removeprefix("model."))


def _used(weights: Mapping[str, Any]) -> dict[str, Any]:
    """Without the classifier, whose size depends on the data set, and the batch norms' counters."""
    return {name: tensor for name, tensor in weights.items() if not re.match(r"head\.|.*\.num_batches_tracked$", name)}
