"""Where, and facing which ways, one image is likely to be placed."""

import functools
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml
from scipy.special import expit

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.transforms import unit
from dmt_loc_ros.features.features import BLOB, CORNER, FLOOR
from dmt_loc_ros.localization.recognisability import FAINT, recognisability

WEIGHTS = Path(__file__).with_name("coverage.yaml")
SECTORS = 8
"""Headings. The first is along the x axis."""
_STRIPS = 3
"""Upright parts of a view, of which each should show something. Together they are an ordinary camera's 70°."""
_STRIP_RAD = np.radians(70 / _STRIPS)
REACH_M = 6
"""How far from a keyframe its landmarks are followed."""
_ASSUMED_RANGES_M, _ASSUMED_LANDMARKS = (2.5, 5.0), 400


@dataclass(frozen=True)
class Seen:
    """A sample of one keyframe's landmarks. z is up."""

    position: Array
    sights: Array
    families: Array
    weights: Array
    """How many landmarks each stands for."""

    @classmethod
    def assumed(cls, map_from_camera: Pose) -> "Seen":
        """What a keyframe usually has, where only its pose is known: things some metres ahead, and the floor."""
        across, position = np.linspace(-0.6, 0.6, 7), map_from_camera[:3, 3]
        ahead = np.column_stack([across, 0 * across, 0 * across + 1]) @ map_from_camera[:3, :3].T
        on_floor = [unit(ahead * [1, 1, 0]) * range_m - [0, 0, 0.5] for range_m in (1.2, 2.0)]
        sights = np.concatenate([*(ahead * range_m for range_m in _ASSUMED_RANGES_M), *on_floor])
        families = np.repeat([BLOB, CORNER, FLOOR, FLOOR], len(across))
        return cls(position, sights, families, np.full(len(sights), _ASSUMED_LANDMARKS / len(sights)))

    def matches_from(self, positions: Array, visible: Array | bool = True) -> Array:
        """What a view from each (n, 2) should match of it, as in `no_matches`. `visible` is (n, landmarks)."""
        ours = self.sights + np.pad(self.position[:2] - positions, ((0, 0), (0, 1)))[:, None]
        chances = recognisability(self.families, ours, self.sights) * visible
        places, points = np.nonzero(chances > FAINT)
        headings = np.arange(SECTORS)[:, None] * (2 * np.pi / SECTORS)
        turns = (np.arctan2(ours[places, points, 1], ours[places, points, 0]) - headings + np.pi) % (2 * np.pi) - np.pi
        strips = np.floor(turns / _STRIP_RAD + _STRIPS / 2).astype(int)
        sectors, pairs = np.nonzero((strips >= 0) & (strips < _STRIPS))
        places, points, matches = places[pairs], points[pairs], no_matches(len(positions))
        where = places, (self.families[points] == FLOOR).astype(int), sectors, strips[sectors, pairs]
        np.add.at(matches, where, chances[places, points] * self.weights[points])
        return matches


def sector_of(headings_rad: Array) -> Array:
    return np.rint(headings_rad * SECTORS / (2 * np.pi)).astype(int) % SECTORS


def no_matches(*shape: int) -> Array:
    """For each place, the upright ones and those on the floor, by heading and by strip of the view."""
    return np.zeros((*shape, 2, SECTORS, _STRIPS), np.float32)


def terms_of(matches: Array, repeats: float) -> Array:
    """(..., sectors, 4): a constant, the upright matches, those on the floor, and the site's repeats."""
    upright, floor = np.moveaxis(np.log1p(matches).mean(axis=-1), -2, 0)
    return np.stack(np.broadcast_arrays(1.0, upright, floor, repeats), axis=-1)


class Coverage:
    """While a drive is recorded: over the cells of one metre that hold a keyframe, from the poses alone."""

    def __init__(self) -> None:
        self._visited: set[tuple[int, int]] = set()
        self._matches: dict[tuple[int, int], Array] = defaultdict(no_matches)
        """The most that any one keyframe should give."""

    def add(self, map_from_camera: Pose) -> None:
        self._visited.add(own := (round(map_from_camera[0, 3]), round(map_from_camera[1, 3])))
        cells = np.indices((2 * REACH_M + 1,) * 2).reshape(2, -1).T - REACH_M + own
        matches = Seen.assumed(map_from_camera).matches_from(cells)
        for place in np.flatnonzero(matches.any(axis=(1, 2, 3))):
            known = self._matches[tuple(cells[place].tolist())]
            np.maximum(known, matches[place], out=known)

    @property
    def cells(self) -> list[tuple[int, int]]:
        """Their centres."""
        return sorted(self._visited)

    def terms(self) -> Array:
        return terms_of(np.reshape([self._matches[cell] for cell in self.cells], (-1, *no_matches().shape)), 0.0)

    def chances(self) -> Array:
        """(cells, sectors)."""
        return expit(self.terms() @ fitted_weights()["assumed"])


@functools.cache
def fitted_weights() -> dict[str, list[float]]:
    return dict(yaml.safe_load(WEIGHTS.read_text("utf-8")))
