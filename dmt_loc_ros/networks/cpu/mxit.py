"""MxIT, the paper's Eq. 1 to 7: a feature map (rows, columns, channels) becomes one token."""

from collections.abc import Collection

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.transforms import unit
from dmt_loc_ros.networks.cpu.layers import Layers

ALPHA, BETA, EPSILON = 0.5, 2.0, 1e-4
GAMMA = 1.0
FIRING_SPREADS = 1.0
"""A rectified channel fires this many standard deviations above its mean."""


def mxit(layers: Layers, features: Array, without: Collection[str]) -> Array:
    attended = attend(layers, features, without)
    filtered = attended if "frequency" in without else _frequency_branch(layers["frequency.filter"], attended)
    weights = np.ones(features.shape[:2], np.float32) if "spatial" in without else spatial_weights(attended)
    token = np.tensordot(weights, filtered, 2)
    return unit(token if "channel" in without else token * _channel_weights(attended))


def attend(layers: Layers, features: Array, without: Collection[str]) -> Array:
    """The map that TCDA weighs: standardised, through SKSA, and rectified.

    A few of a transformer's channels vary ten times as much as the rest, and would make the token on their own. And
    TCDA's weights count what fires, so they are nearly uniform unless most of the map is zero.
    """
    features = (features - layers["centre"]) / np.exp(layers["log_spread"])
    features = features if "sksa" in without else _sksa(layers.under("sksa"), features)
    return features + layers["rectified"] * (np.maximum(features - FIRING_SPREADS, 0) - features)


def _sksa(sksa: Layers, features: Array) -> Array:
    """Eq. 1 to 3: sparse attention between patches under a Gaussian kernel."""
    patches = features.reshape(-1, features.shape[2])
    cosines = unit(sksa.linear("theta", patches)) @ unit(sksa.linear("phi", patches)).T
    attention = _sparsemax(np.exp(-GAMMA * (2 - 2 * cosines)))
    return features + sksa.linear("lift", attention @ sksa.linear("value", patches)).reshape(features.shape)


def spatial_weights(features: Array) -> Array:
    """Eq. 4: (rows, columns), large where the map responds strongly."""
    response = np.maximum(features, 0).sum(axis=2) + EPSILON
    return (response / float(np.sum(response**ALPHA)) ** (1 / ALPHA)) ** (1 / BETA)


def _sparsemax(scores: Array) -> Array:
    """Each row's projection onto the simplex."""
    sums = np.cumsum(np.sort(scores, axis=1)[:, ::-1], axis=1)
    threshold = np.max((sums - 1) / np.arange(1, scores.shape[1] + 1, dtype=np.float32), axis=1, keepdims=True)
    return np.maximum(scores - threshold, 0)


def _frequency_branch(filters: Array, features: Array) -> Array:
    """Eq. 5, on the map's even part, as `trainable.mxit.FrequencyBranch` explains."""
    even = (features + np.roll(features[::-1, ::-1], (1, 1), (0, 1))) / 2
    groups = even.reshape(-1, *filters.shape[:2]).swapaxes(0, 1)
    return features + (groups @ filters.swapaxes(1, 2)).swapaxes(0, 1).reshape(features.shape)


def _channel_weights(features: Array) -> Array:
    """Eq. 6 and 7: large for channels that seldom fire."""
    active = np.mean(features > 0, axis=(0, 1), dtype=np.float32) + EPSILON
    return np.log(active.sum() / active)
