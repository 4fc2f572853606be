"""Symmetric swap gated MLPs, the paper's Algorithm 2."""

import numpy as np
from scipy.spatial.transform import Rotation
from scipy.special import softmax

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.networks.cpu.layers import Layers, silu

OUTPUT_SCALE = 0.1


def regress(layers: Layers, states: Array) -> tuple[Array, Array]:
    """Anchor states to rotation matrices and translations."""
    turn, shift = (OUTPUT_SCALE * _swap_gated(layers.under(part), states) for part in ("rotation", "translation"))
    return Rotation.from_quat(turn + np.array([0, 0, 0, 1])).as_matrix(), shift


def _swap_gated(layers: Layers, states: Array) -> Array:
    (gate, value), (straight, swapped) = np.hsplit(layers.linear("split", states), 2), softmax(layers["routing"])
    return layers.linear("output", straight * silu(gate) * value + swapped * silu(value) * gate)
