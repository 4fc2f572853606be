"""Everything that is trained, and stored in a map."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.networks.config import NetworkConfig
from dmt_loc_ros.networks.head_weights import checked_heads
from dmt_loc_ros.networks.manifest import backbone_spec
from dmt_loc_ros.networks.trainable.alignment import Alignment
from dmt_loc_ros.networks.trainable.cmp import CausalMambaPointer
from dmt_loc_ros.networks.trainable.layout import LayoutEncoder
from dmt_loc_ros.networks.trainable.mxit import MxIT
from dmt_loc_ros.networks.trainable.ssg import PoseRegressor


class Prediction(NamedTuple):
    """For each anchor (B, k, ...): the logit of η, and `anchor_from_query`."""

    logits: Tensor
    rotation: Tensor
    translation: Tensor


class Heads(nn.Module):
    """New heads are the identity start: weighted pooling, η from similarity, and each anchor's own pose."""

    aligned: Tensor
    """1 once the SSG heads correct the layouts' alignment, 0 while they start from the anchor's pose."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.config = config
        channels = backbone_spec(config.backbone).channels
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            self.mxit = MxIT(channels, config.without)
            self.layout = LayoutEncoder(channels)
            self.cmp = CausalMambaPointer(channels, config.pointer_width, config.pointer_layers)
            self.ssg = PoseRegressor(config.pointer_width, config.regressor_width)
        self.register_buffer("aligned", torch.zeros(1))
        self.eval()

    def forward(self, query: Tensor, tokens: Tensor, alignment: Alignment) -> Prediction:
        """Query tokens (B, 1, C) and their candidates (B, k, ...), most similar first."""
        without = self.config.without
        evidence = torch.zeros_like(alignment.evidence) if "alignment" in without else alignment.evidence
        states, logits = self.cmp(query, tokens, evidence, mix="cmp" not in without)
        rotation = torch.lerp(torch.eye(3, device=query.device), alignment.rotation, self.aligned)
        translation = alignment.translation * self.aligned
        if "ssg" in without:
            return Prediction(logits, rotation, translation)
        turn, shift = self.ssg(states)
        return Prediction(logits, rotation @ turn, translation + shift * alignment.range[..., None])

    def arrays(self) -> dict[str, Array]:
        return {name: tensor.cpu().numpy().copy() for name, tensor in self.state_dict().items()}

    def load_arrays(self, arrays: Mapping[str, Array]) -> None:
        self.load_state_dict({name: torch.tensor(array) for name, array in checked_heads(self.config, arrays).items()})


def pointing_table(prediction: Prediction, alignment: Alignment) -> Tensor:
    """One tensor (B, k, 15), so that one download fetches everything."""
    scalars = torch.stack([prediction.logits.softmax(dim=-1), alignment.support, alignment.range], dim=-1)
    return torch.cat([scalars, prediction.translation, prediction.rotation.flatten(-2)], dim=-1)
