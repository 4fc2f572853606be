"""What the network says about a query's candidates."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.transforms import compose
from dmt_loc_ros.networks.alignment import Alignment
from dmt_loc_ros.networks.heads import Prediction


@dataclass(frozen=True)
class Pointing:
    """One entry for each candidate, in the order given."""

    confidences: Array
    """η, which sums to one."""
    anchor_from_query: Array
    support: Array
    """From 0 to 1: how much of the anchor's layout the query confirms. Unlike η, it can be low for all."""
    range_m: Array
    """How far away the things are that the anchor sees."""

    @classmethod
    def from_table(cls, table: Array) -> "Pointing":
        table = table.astype(np.float64)
        poses = compose(table[:, 6:].reshape(-1, 3, 3), table[:, 3:6])
        return cls(table[:, 0] / table[:, 0].sum(), poses, table[:, 1], table[:, 2])


def pointing_table(prediction: Prediction, alignment: Alignment) -> Tensor:
    """One tensor (B, k, 15), so that one download fetches everything."""
    scalars = torch.stack([prediction.logits.softmax(dim=-1), alignment.support, alignment.range], dim=-1)
    return torch.cat([scalars, prediction.translation, prediction.rotation.flatten(-2)], dim=-1)
