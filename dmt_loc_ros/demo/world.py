"""Surfaces with their textures: all that the renderer and the laser need."""

from collections.abc import Iterable
from functools import cache

import numpy as np

from dmt_loc_ros.demo.atlas import Atlas
from dmt_loc_ros.demo.floorplan import ROOMS
from dmt_loc_ros.demo.surfaces import Surface, surfaces_of

MOST_SURFACES = 256
"""The renderer numbers them with a byte."""


class World:
    """Given an atlas that has every surface's seed, it is cheap enough to make for each frame."""

    def __init__(self, surfaces: Iterable[Surface], atlas: Atlas | None = None) -> None:
        self.surfaces = tuple(surfaces)
        assert len(self.surfaces) <= MOST_SURFACES
        self.atlas = atlas or Atlas(self.surfaces)
        self.textures = np.array([self.atlas.numbers[surface.seed] for surface in self.surfaces])
        self.frames = np.array([[one.across, one.down, one.corner] for one in self.surfaces]).swapaxes(1, 2)
        """Per surface, the columns across, down and corner."""


@cache
def building() -> World:
    """That of the demo."""
    return World(surfaces_of(ROOMS))
