"""An occupancy grid of what a map's drives have shown of the floor."""

from itertools import pairwise

import cv2
import numpy as np
from scipy import ndimage

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.core.transforms import invert, planar_pose, pose_from, transform_points, unit
from dmt_loc_ros.geometry.planar import mount_of
from dmt_loc_ros.laser.grid import OccupancyGrid
from dmt_loc_ros.localization.map_network import load_feature_kind
from dmt_loc_ros.localization.scene import MapLandmarks, Scene
from dmt_loc_ros.mapping.reconstruct.beams import HIGHEST_M, LOWEST_M, floor_level_m
from dmt_loc_ros.maps.stored import StoredMap

CELL_M, MARGIN_M, MOST_CELLS = 0.05, 2.0, 50_000_000
HIT_SHARE = 0.1
"""A cell is an obstacle if that share of the beams that reached it ended there. Most pass through a table's leg."""
LAYERS_M = -LOWEST_M, 0.15, 0.35, 0.7
"""Without beams, a cell is clear if lines of sight to landmarks have crossed it between each two of these heights."""
SIGHT_M, FEWEST_SIGHTS = 6.0, 2
SHORT_SIGMAS, SHORT_M = 3.0, 0.05
"""A line of sight counts up to that far before its landmark."""
SURE_M = 0.1
"""A landmark that is known this well keeps the cells around it from being clear."""
LONGEST_STEP_M = 1.0
"""Between keyframes that are further apart, the robot's path is unknown."""


def floor_plan(stored: StoredMap, robot_radius_m: float) -> OccupancyGrid:
    stored.require_metric()
    plan = _Plan(stored)
    passes, hits = np.zeros((2, *plan.shape), np.uint16)
    crossings, marks = np.zeros((len(LAYERS_M) - 1, *plan.shape), np.uint16), np.zeros(plan.shape, np.uint16)
    with_beams = set()
    for keyframe, pose in enumerate(stored.poses):
        if beams := _beams(stored.arrays(keyframe)):
            origin, ends = np.split(transform_points(pose, beams[0]), [1])
            plan.count(passes, _along(origin[0], ends, 1.5 * CELL_M * beams[1]))
            plan.count(hits, ends[beams[1]])
            with_beams.add(stored.runs[keyframe])
    if kind := load_feature_kind(stored):
        scene = Scene(stored, kind)
        lowered = [0, 0, floor_level_m(scene, np.arange(len(stored)))]
        for keyframe in np.flatnonzero(~np.isin(stored.runs, list(with_beams)) & ~stored.learned).tolist():
            _carve(plan, stored.poses[keyframe, :3, 3] - lowered, scene.landmarks(keyframe), crossings, marks)

    occupied = hits > HIT_SHARE * (hits.astype(np.float32) + passes)
    clear = (crossings >= FEWEST_SIGHTS).all(axis=0) & ~ndimage.binary_dilation(marks > 0)
    free = ndimage.binary_opening(clear, np.ones((3, 3))) | (passes >= FEWEST_SIGHTS)
    cells = np.select(
        [_driven(stored, plan, robot_radius_m), occupied, free], [np.int8(0), np.int8(100), np.int8(0)], np.int8(-1)
    )
    if not (cells == 0).any():
        raise MapError(
            f"The map {stored.path} shows no free floor. That takes z up, and the floor at z = 0: "
            "see `dmt-loc map align`."
        )
    return OccupancyGrid(cells, CELL_M, planar_pose(plan.corner[0], plan.corner[1], 0.0))


class _Plan:
    def __init__(self, stored: StoredMap) -> None:
        positions, reach_m = stored.poses[:, :2, 3], SIGHT_M + MARGIN_M
        self.corner = np.floor((positions.min(axis=0) - reach_m) / CELL_M) * CELL_M
        columns, rows = np.ceil((positions.max(axis=0) + reach_m - self.corner) / CELL_M).astype(int).tolist()
        self.shape = rows, columns
        if rows * columns > MOST_CELLS:
            raise MapError(
                f"A grid of {stored.path} would have {columns:,} x {rows:,} cells, and the limit is {MOST_CELLS:,}."
            )

    def cells(self, points: Array) -> Array:
        """Columns and rows."""
        return np.floor((points[:, :2] - self.corner) / CELL_M).astype(np.int64)

    def count(self, counts: Array, points: Array) -> None:
        """One for each cell that holds any of a keyframe's points."""
        cells = self.cells(points)
        columns, rows = cells[((cells >= 0) & (cells < self.shape[::-1])).all(axis=1)].T
        counts[rows, columns] = np.minimum(counts[rows, columns], 60_000) + 1


def _beams(arrays: dict[str, Array]) -> tuple[Array, Array] | None:
    beams, hits = arrays.get("beams"), arrays.get("hits")
    if beams is None or hits is None:
        return None
    if beams.shape[1:] != (3,) or not len(beams) or hits.dtype != np.uint8 or not np.isfinite(beams).all():
        raise MapError("a keyframe's beams are malformed: build the map again")
    return beams.astype(float), np.unpackbits(hits, count=len(beams) - 1) > 0


def _along(origin: Array, ends: Array, short_m: Array) -> Array:
    """Points on the way to each end, up to that far before it."""
    steps_m, ranges = np.arange(0, SIGHT_M + MARGIN_M, CELL_M / 2), np.linalg.norm(ends - origin, axis=1)
    lines, steps = np.nonzero(steps_m < (ranges - short_m)[:, None])
    return origin + unit(ends - origin)[lines] * steps_m[steps, None]


def _carve(plan: _Plan, camera: Array, landmarks: MapLandmarks, crossings: Array, marks: Array) -> None:
    points, doubts_m = camera + landmarks.sights, np.linalg.norm(landmarks.slides, axis=1)
    way = _along(camera, points, SHORT_M + SHORT_SIGMAS * doubts_m)
    way = way[np.linalg.norm(way - camera, axis=1) < SIGHT_M]
    for layer, (low, high) in zip(crossings, pairwise(LAYERS_M), strict=True):
        plan.count(layer, way[(way[:, 2] >= low) & (way[:, 2] < high)])
    plan.count(marks, points[(doubts_m < SURE_M) & (points[:, 2] > LOWEST_M) & (points[:, 2] < HIGHEST_M)])


def _driven(stored: StoredMap, plan: _Plan, radius_m: float) -> Array:
    """A mask of the cells under the robot. A camera in a hand passes over tables, so only level runs count."""
    path = np.zeros(plan.shape, np.uint8)
    for number, run in enumerate(stored.info.runs):
        poses, camera = stored.poses[stored.runs == number], run.cameras[0]
        mount = camera.refined_base_from_camera or camera.base_from_camera
        if run.learned or mount_of(poses) is None:
            continue
        bases = (poses @ invert(pose_from(mount[:3], mount[3:])) if mount else poses)[:, :3, 3]
        for start, end in pairwise(bases):
            ends = plan.cells(np.array([start, end if np.linalg.norm(end - start) < LONGEST_STEP_M else start]))
            cv2.polylines(path, [ends.astype(np.int32)], False, [1])
    return path.any() & (
        cv2.distanceTransform(1 - path, cv2.DIST_L2, cv2.DIST_MASK_PRECISE) * CELL_M <= radius_m - CELL_M / 2
    )
