"""Symmetric swap gated MLPs, the paper's Algorithm 2."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dmt_loc_ros.networks.cpu.ssg import OUTPUT_SCALE
from dmt_loc_ros.networks.trainable.rotations import rotation_from_quaternion


class SwapGatedMLP(nn.Module):
    """Starts with an output of zero."""

    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.split = nn.Linear(inputs, 2 * hidden)
        self.routing = nn.Parameter(torch.zeros(2))
        self.output = nn.Linear(hidden, outputs)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def forward(self, states: Tensor) -> Tensor:
        gate, value = self.split(states).chunk(2, dim=-1)
        straight, swapped = self.routing.softmax(dim=0)
        return self.output(straight * functional.silu(gate) * value + swapped * functional.silu(value) * gate)


class PoseRegressor(nn.Module):
    """Anchor states to a rotation matrix and a translation. Starts at no motion."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.translation = SwapGatedMLP(width, hidden, 3)
        self.rotation = SwapGatedMLP(width, hidden, 4)

    def forward(self, states: Tensor) -> tuple[Tensor, Tensor]:
        quaternion = OUTPUT_SCALE * self.rotation(states)
        rotation = rotation_from_quaternion(quaternion[..., :3], 1 + quaternion[..., 3:, None])
        return rotation, OUTPUT_SCALE * self.translation(states)
