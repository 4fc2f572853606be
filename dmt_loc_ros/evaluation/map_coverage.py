"""The coverage of a stored map, on its plan."""

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.transforms import compose
from dmt_loc_ros.evaluation.coverage import Coverage, Seen
from dmt_loc_ros.evaluation.plan import Plan
from dmt_loc_ros.localization.map_network import load_feature_kind
from dmt_loc_ros.localization.scene import Scene
from dmt_loc_ros.maps.stored import StoredMap

_CELLS_ACROSS = 60
_CELL_SIZES_M = np.outer(10 ** np.arange(11), [0.25, 0.5, 1]).ravel()
_MOST_KEYFRAMES = 4000


def map_coverage(stored: StoredMap, plan: Plan, *, assumed: bool = False) -> tuple[Coverage, Array]:
    """With its chances. Cells are 1 m, unless the map is too small or too large to be drawn that way.

    Landmarks are `assumed` as while recording, and for a tokens-only map.
    """
    extent = np.ptp(plan.positions(stored.poses), axis=0).max()
    coverage = Coverage(_CELL_SIZES_M[np.searchsorted(_CELL_SIZES_M, max(extent / _CELLS_ACROSS, min(extent / 8, 1)))])
    first, second = np.eye(3)[list(plan.axes)]
    plan_from_map = compose([first, second, np.cross(first, second)], np.zeros(3))
    keyframes, poses = np.arange(len(stored))[:: len(stored) // _MOST_KEYFRAMES + 1], plan_from_map @ stored.poses
    if assumed or (kind := load_feature_kind(stored)) is None:
        for pose in poses[keyframes]:
            coverage.add(Seen.assumed(pose))
        return coverage, coverage.chances(None)
    for pose, sights, *rest in zip(poses[keyframes], *Scene(stored, kind).samples(keyframes), strict=True):
        coverage.add(Seen(pose[:3, 3], sights @ plan_from_map[:3, :3].T, *rest))
    return coverage, coverage.chances(stored.info.calibration.gate.get("repeat_share", 0.0))
