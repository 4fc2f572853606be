"""Where, and facing which ways, one image is likely to be placed. benchmarks/headings.py fits and checks the model."""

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
_REACH = 6
"""In cells: how far from a keyframe its landmarks are followed."""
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


class Coverage:
    """Over the square cells that hold a keyframe."""

    def __init__(self, cell_m: float = 1.0) -> None:
        self.cell_m = cell_m
        self._visited: set[tuple[int, int]] = set()
        self._matches: dict[tuple[int, int], Array] = defaultdict(lambda: np.zeros((2, SECTORS, _STRIPS), np.float32))
        """The most that any one keyframe should give, upright and on the floor."""

    def add(self, seen: Seen) -> None:
        column, row = self.cell_of(seen.position)
        self._visited.add((column, row))
        cells = np.indices((2 * _REACH + 1,) * 2).reshape(2, -1).T - _REACH + (column, row)
        ours = seen.sights + np.pad(seen.position[:2] - self.cell_m * cells, ((0, 0), (0, 1)))[:, None]
        chances = recognisability(seen.families, ours, seen.sights)
        places, points = np.nonzero(chances > FAINT)
        headings = np.arange(SECTORS)[:, None] * (2 * np.pi / SECTORS)
        turns = (np.arctan2(ours[places, points, 1], ours[places, points, 0]) - headings + np.pi) % (2 * np.pi) - np.pi
        strips = np.floor(turns / _STRIP_RAD + _STRIPS / 2).astype(int)
        sectors, pairs = np.nonzero((strips >= 0) & (strips < _STRIPS))
        places, points, matches = places[pairs], points[pairs], np.zeros((len(cells), 2, SECTORS, _STRIPS))
        where = places, (seen.families[points] == FLOOR).astype(int), sectors, strips[sectors, pairs]
        np.add.at(matches, where, chances[places, points] * seen.weights[points])
        for place in np.unique(places):
            known = self._matches[tuple(cells[place].tolist())]
            np.maximum(known, matches[place], out=known)

    def cell_of(self, position: Array) -> tuple[int, int]:
        return round(position[0] / self.cell_m), round(position[1] / self.cell_m)

    @property
    def cells(self) -> list[tuple[int, int]]:
        return sorted(self._visited)

    @property
    def centres(self) -> Array:
        return self.cell_m * np.array(self.cells).reshape(-1, 2)

    def terms(self, repeats: float) -> Array:
        """(cells, sectors, 4): a constant, the upright matches, those on the floor, and the site's repeats."""
        matches = np.array([self._matches[cell] for cell in self.cells]).reshape(-1, 2, SECTORS, _STRIPS)
        upright, floor = np.log1p(matches).mean(axis=3).transpose(1, 0, 2)
        return np.stack(np.broadcast_arrays(1.0, upright, floor, repeats), axis=-1)

    def chances(self, repeats: float | None) -> Array:
        """(cells, sectors). `repeats` is the map's, and None where the landmarks are assumed."""
        return expit(self.terms(repeats or 0.0) @ fitted_weights()["assumed" if repeats is None else "landmarks"])


@functools.cache
def fitted_weights() -> dict[str, list[float]]:
    return dict(yaml.safe_load(WEIGHTS.read_text("utf-8")))
