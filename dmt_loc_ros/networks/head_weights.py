"""The weights of the heads, as a map stores them. Their names are those of `trainable.heads.Heads`."""

import math
from collections.abc import Mapping

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.errors import ModelError
from dmt_loc_ros.networks.config import NetworkConfig
from dmt_loc_ros.networks.layout import DESCRIPTOR_SIZE
from dmt_loc_ros.networks.manifest import backbone_spec
from dmt_loc_ros.networks.weights import Shapes, require_fit, with_biases

TOKENIZER = ("mxit.", "layout.")
"""The weights that decide what a map stores for a keyframe."""
OPTIONAL = ("mxit.centre", "mxit.log_spread", "mxit.rectified")
"""The heads of release 1 lack these. At zero they have no effect."""

KERNEL_CHANNELS, FREQUENCY_GROUP_CHANNELS = 32, 8
RANGE_WIDTH, STARTING_RANGE_M = 128, 3.0
EVIDENCE_SIZE = 16
MAMBA_STATES, MAMBA_TAPS = 8, 4


def checked_heads(config: NetworkConfig, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """In float32. Refuses any that do not fit the network."""
    if not all(array.dtype.kind == "f" and np.isfinite(array).all() for array in arrays.values()):
        raise ModelError("the heads hold values that are not finite numbers: train or build them again")
    shapes = _shapes(config)
    arrays = {name: np.zeros(shapes[name], np.float32) for name in OPTIONAL} | dict(arrays)
    require_fit(arrays, shapes, "the heads do not fit the network: use their backbone and preset")
    return {name: array.astype(np.float32, copy=False) for name, array in arrays.items()}


def untrained_heads(config: NetworkConfig) -> dict[str, Array]:
    """They give what training starts from, without the random weights that it needs behind each zero."""
    heads = {name: np.zeros(shape, np.float32) for name, shape in _shapes(config).items()}
    np.fill_diagonal(heads["layout.projection"], 1)
    heads["layout.log_range.3.bias"][:] = np.log(STARTING_RANGE_M)
    return heads


def _shapes(config: NetworkConfig) -> Shapes:
    channels, width, hidden = backbone_spec(config.backbone).channels, config.pointer_width, config.regressor_width
    group = FREQUENCY_GROUP_CHANNELS
    shapes: Shapes = {
        "aligned": (1,),
        **{f"mxit.sksa.{name}.weight": (KERNEL_CHANNELS, channels) for name in ("theta", "phi", "value")},
        "mxit.sksa.lift.weight": (channels, KERNEL_CHANNELS),
        "mxit.frequency.filter": (channels // group, group, group),
        "mxit.centre": (channels,),
        "mxit.log_spread": (channels,),
        "mxit.rectified": (1,),
        "layout.centre": (channels,),
        "layout.projection": (channels, DESCRIPTOR_SIZE),
        "cmp.score.weight": (1, width),
        "cmp.shortcut.weight": (1, EVIDENCE_SIZE + 1),
    }
    layers: Shapes = {
        "layout.log_range.0": (channels,),
        "layout.log_range.1": (RANGE_WIDTH, channels),
        "layout.log_range.3": (1, RANGE_WIDTH),
        "cmp.embed_query": (width, channels),
        "cmp.embed_tokens": (width, 2 * channels),
        "cmp.embed_evidence": (width, EVIDENCE_SIZE + 1),
        "cmp.norm": (width,),
    }
    for part, outputs in (("ssg.translation", 3), ("ssg.rotation", 4)):
        layers |= {f"{part}.split": (2 * hidden, width), f"{part}.output": (outputs, hidden)}
        shapes[f"{part}.routing"] = (2,)
    for index in range(config.pointer_layers):
        shapes |= {f"cmp.layers.{index}.{name}": shape for name, shape in _pointer_layer(width).items()}
    return shapes | with_biases(layers)


def _pointer_layer(width: int) -> Shapes:
    inner, rank = 2 * width, math.ceil(width / 16)
    layers: Shapes = {
        **{f"norms.{index}": (width,) for index in range(3)},
        "mamba.conv1d": (inner, 1, MAMBA_TAPS),
        "mamba.dt_proj": (inner, rank),
        "attention.out_proj": (width, width),
        "feed_forward.0": (2 * width, width),
        "feed_forward.2": (width, 2 * width),
    }
    return with_biases(layers) | {
        "mamba.in_proj.weight": (2 * inner, width),
        "mamba.x_proj.weight": (rank + 2 * MAMBA_STATES, inner),
        "mamba.A_log": (inner, MAMBA_STATES),
        "mamba.D": (inner,),
        "mamba.out_proj.weight": (width, inner),
        "attention.in_proj_weight": (3 * width, width),
        "attention.in_proj_bias": (3 * width,),
    }
