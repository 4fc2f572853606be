"""The chance that a robot finds itself, for each cell of the floor and each heading."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.transforms import compose, pose_from
from dmt_loc_ros.evaluation.coverage import REACH_M, Seen, fitted_weights, no_matches, sector_of, terms_of
from dmt_loc_ros.evaluation.plan import Plan
from dmt_loc_ros.evaluation.site.free_floor import FreeFloor
from dmt_loc_ros.localization.landmark_index import LandmarkIndex
from dmt_loc_ros.localization.map_network import load_feature_kind
from dmt_loc_ros.localization.recognisability import FAMILIES
from dmt_loc_ros.localization.repeats import has_double
from dmt_loc_ros.localization.scene import Scene
from dmt_loc_ros.maps.stored import StoredMap

SURFACE_M = 0.5
"""A landmark may lie that far behind the grid's outline of its shelf or wall."""
LOOK_ALIKE_KEYFRAMES = 3
"""A build tries every fifth keyframe for look-alikes, so those within that many share what it found."""
_MOST_KEYFRAMES, _SAMPLE = 2500, 12


@dataclass(frozen=True)
class Prediction:
    floor: FreeFloor
    terms: Array
    """(2, cells, sectors, terms) of a camera's view: by all keyframes, and by those that have no look-alike."""
    weights: Array
    cameras: tuple[int, ...]
    """The sectors by which the robot's cameras are turned from ahead."""

    @classmethod
    def of(cls, stored: StoredMap, floor: FreeFloor, plan: Plan) -> "Prediction":
        """A tokens-only map has no landmarks, so the usual ones are assumed."""
        first, second = np.eye(3)[list(plan.axes)]
        plan_from_map = compose([first, second, np.cross(first, second)], np.zeros(3))
        keyframes, poses = np.arange(len(stored))[:: len(stored) // _MOST_KEYFRAMES + 1], plan_from_map @ stored.poses
        if kind := load_feature_kind(stored):
            sights, families, weights = (scene := Scene(stored, kind)).samples(keyframes)
            weights = weights * np.take_along_axis(_distinct_shares(scene, keyframes), families.astype(int), axis=1)
            seen = list(map(Seen, poses[keyframes, :3, 3], sights @ plan_from_map[:3, :3].T, families, weights))
        else:
            seen = list(map(Seen.assumed, poses[keyframes]))
        alike = np.array([(pair.keyframe, pair.other) for pair in stored.info.look_alikes], float)
        matches = no_matches(2, len(floor))
        for keyframe, one in zip(keyframes.tolist(), seen, strict=True):
            cells, own = _matches(floor, one)
            for layer in matches[: 1 + (np.abs(alike - keyframe).min(initial=np.inf) > LOOK_ALIKE_KEYFRAMES)]:
                layer[cells] = np.maximum(layer[cells], own)
        terms = terms_of(matches, stored.info.calibration.gate.get("repeat_share", 0.0))
        return cls(floor, terms, np.array(fitted_weights()["landmarks" if kind else "assumed"]), _cameras(stored))

    @cached_property
    def recognised(self) -> Array:
        """(cells, sectors): that the map knows the view, be it as one of several look-alikes."""
        return self._by_heading(self.terms[0])

    @cached_property
    def standing(self) -> Array:
        """(cells, sectors): that it is placed without moving."""
        return self._by_heading(self.terms[1])

    @property
    def turning(self) -> Array:
        """(cells,): that it is placed within one turn on the spot. Its views fail together, so the best counts."""
        return self.standing.max(axis=1)

    def _by_heading(self, terms: Array) -> Array:
        return np.max([np.roll(expit(terms @ self.weights), -turn, axis=1) for turn in self.cameras], axis=0)


def _distinct_shares(scene: Scene, keyframes: Array) -> Array:
    """(keyframes, families): of its landmarks, those that have no double elsewhere. A floor of tiles tells little."""
    index, shares = LandmarkIndex(scene), np.ones((len(keyframes), len(FAMILIES)))
    samples: dict[int, list[tuple[Array, ...]]] = defaultdict(list)
    for place, own in enumerate(map(scene.landmarks, keyframes.tolist())):
        for family in np.unique(own.families).tolist():
            rows = np.flatnonzero(own.families == family)
            rows = rows[np.arange(_SAMPLE) * len(rows) // _SAMPLE]
            samples[family].append((np.array([place]), own.descriptors[rows], own.points[rows], own.ranges[rows]))
    for family, parts in samples.items():
        places, *landmarks = map(np.concatenate, zip(*parts, strict=True))
        if family in index:
            shares[places, family] = 1 - has_double(index, family, *landmarks).reshape(-1, _SAMPLE).mean(axis=1)
    return shares


def _matches(floor: FreeFloor, seen: Seen) -> tuple[Array, Array]:
    """The cells around a keyframe, and what they should match of it. What it saw over a low obstacle, they may too."""
    cells = np.array(floor.tree.query_ball_point(seen.position[:2], max(REACH_M, floor.cell_m)), int)
    to_keyframe, own = seen.position[:2] - floor.positions[cells], floor.tree.query(seen.position[:2])[1]
    over = ~floor.sees(own, seen.position[:2] - floor.positions[own] + seen.sights[:, :2], SURFACE_M)
    visible = floor.sees(cells[:, None], to_keyframe[:, None] + seen.sights[:, :2], SURFACE_M)
    return cells, seen.matches_from(floor.positions[cells], visible | (over & floor.sees(cells, to_keyframe)[:, None]))


def _cameras(stored: StoredMap) -> tuple[int, ...]:
    mounts = {one.frame: one.base_from_camera for run in stored.info.runs if run.keyframes for one in run.cameras}
    axes = [pose_from(mount[:3], mount[3:])[:2, 2] for mount in mounts.values() if mount] or [np.array([1, 0])]
    return tuple({int(sector_of(np.arctan2(y, x))) for x, y in axes})
