"""How likely a landmark is to be matched from another viewpoint. benchmarks/fit_recognisability.py fits it."""

import functools
from pathlib import Path

import numpy as np
import yaml

from dmt_loc_ros.core.arrays import Array

WEIGHTS = Path(__file__).with_name("recognisability.yaml")
FAMILIES = "blob", "corner", "floor"
FAINT = 0.04
"""Below this, a landmark is matched about as often as by chance."""


def recognisability(families: Array, ours: Array, theirs: Array) -> Array:
    """From 0 to 1, which is from where it was mapped. `ours` and `theirs` are the two lines of sight (..., 3)."""
    weights, changes = _weights(), viewpoint_changes(ours, theirs)
    return np.exp(sum(own.take(families) * change for own, change in zip(weights, changes, strict=True)))


def viewpoint_changes(ours: Array, theirs: Array) -> tuple[Array, Array, Array]:
    """The root of the angle between them in right angles, and the log of how much further, or closer, ours is."""
    our_squares, their_squares = (np.einsum("...i,...i->...", one, one) + 1e-12 for one in (ours, theirs))
    cosines = np.einsum("...i,...i->...", ours, theirs) / np.sqrt(our_squares * their_squares)
    further = np.log(our_squares / their_squares) / 2
    return np.sqrt(np.arccos(cosines.clip(-1, 1)) * (2 / np.pi)), np.maximum(further, 0), np.maximum(-further, 0)


@functools.cache
def _weights() -> Array:
    by_family = yaml.safe_load(WEIGHTS.read_text("utf-8"))
    return np.array([by_family[name] for name in FAMILIES], np.float32).T
