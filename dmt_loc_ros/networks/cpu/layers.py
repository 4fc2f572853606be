"""The layers of the heads, read from the weights that torch has named."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import erf, expit

from dmt_loc_ros.core.arrays import Array


@dataclass(frozen=True)
class Layers:
    """The weights under one prefix."""

    arrays: Mapping[str, Array]
    prefix: str = ""

    def __getitem__(self, name: str) -> Array:
        return self.arrays[self.prefix + name]

    def under(self, name: str) -> "Layers":
        return Layers(self.arrays, f"{self.prefix}{name}.")

    def linear(self, name: str, inputs: Array) -> Array:
        return inputs @ self[f"{name}.weight"].T + self.arrays.get(f"{self.prefix}{name}.bias", np.float32(0))

    def norm(self, name: str, inputs: Array) -> Array:
        centred = inputs - inputs.mean(axis=-1, keepdims=True)
        spread = np.sqrt(np.mean(centred**2, axis=-1, keepdims=True) + 1e-5)
        return centred / spread * self[f"{name}.weight"] + self[f"{name}.bias"]


def silu(values: Array) -> Array:
    return values * expit(values)


def gelu(values: Array) -> Array:
    return values * (1 + erf(values * 0.5**0.5)) / 2
