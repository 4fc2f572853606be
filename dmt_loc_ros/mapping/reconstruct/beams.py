"""What the laser or the depth camera saw of the floor's plan. A map keeps a little of it, to draw a grid from."""

import cv2
import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.settings import BuildSettings
from dmt_loc_ros.core.transforms import invert, transform_points
from dmt_loc_ros.features.features import FLOOR
from dmt_loc_ros.localization.scene import Scene
from dmt_loc_ros.mapping.draft import Draft
from dmt_loc_ros.mapping.ingest.keyframes import far_enough
from dmt_loc_ros.mapping.reconstruct.reconstruction import ground_from_camera

SPACING = BuildSettings(keyframe_distance_m=0.6, keyframe_angle_deg=30.0)
LOWEST_M, HIGHEST_M = 0.06, 0.8
"""Between these heights, a thing is in a robot's way."""
DEPTH_REACH_M, DEPTH_BEAMS, DEPTH_PIXELS = 4.0, 360, (120, 90)
"""The beams are those of a full circle."""
FEWEST_PIXELS = 3


def store_beams(draft: Draft) -> None:
    for run in (run for run in draft.runs if run.recorded and not run.record.learned):
        mount, last = ground_from_camera(draft, run), None
        if mount is not None and draft.kind:
            mount[2, 3] -= floor_level_m(Scene(draft, draft.kind), run.keyframes)
        for one in draft.kept_of([run]):
            if far_enough(last, draft.poses[one], SPACING) and (beams := _beams(draft, one, mount)):
                last = draft.poses[one]
                draft.store(one, {"beams": beams[0].astype(np.float16), "hits": np.packbits(beams[1])})


def floor_level_m(scene: Scene, keyframes: Array) -> float:
    """The z of their landmarks on the floor, or else zero. A robot's base may lie above the floor."""
    sample = map(scene.landmarks, keyframes[:: len(keyframes) // 20 + 1].tolist())
    heights = np.concatenate([one.points[one.families == FLOOR, 2] for one in sample])
    return float(np.median(heights)) if len(heights) else 0.0


def _beams(draft: Draft, index: int, mount: Pose | None) -> tuple[Array, Array] | None:
    """Their origin and then their ends in the camera's frame, and whether each ended on an obstacle."""
    keyframe = draft.images[index]
    if keyframe.scan is not None:
        return keyframe.scan, np.ones(len(keyframe.scan) - 1, dtype=bool)
    if mount is None or keyframe.camera is None or not draft.has_depth(index):
        return None
    depth = cv2.resize(keyframe.read_depth(), DEPTH_PIXELS, interpolation=cv2.INTER_NEAREST_EXACT).ravel()
    places = (np.indices(DEPTH_PIXELS[::-1]).reshape(2, -1).T[:, ::-1] + 0.5) / DEPTH_PIXELS
    bearings = keyframe.camera.bearings(places * keyframe.size - 0.5)
    usable = (depth > 0) & (bearings[:, 2] > 0.1) & (~keyframe.mask.covers(places) if keyframe.mask else True)
    ends, hits = _as_a_laser(
        transform_points(mount, bearings[usable] * (depth / bearings[:, 2].clip(0.1))[usable, None])
    )
    return transform_points(invert(mount), np.vstack([np.zeros(3), ends])), hits


def _as_a_laser(points: Array) -> tuple[Array, Array]:
    """From points around the camera's foot: in each direction the nearest obstacle, or else the furthest floor."""
    ranges, directions = (
        np.hypot(*points[:, :2].T),
        np.round(np.arctan2(points[:, 1], points[:, 0]) * DEPTH_BEAMS / np.pi / 2),
    )
    near = ranges < DEPTH_REACH_M
    in_the_way, floor = (
        near & (points[:, 2] > LOWEST_M) & (points[:, 2] < HIGHEST_M),
        near & (np.abs(points[:, 2]) <= LOWEST_M),
    )
    ends, hits = [np.empty((0, 3))], []
    for direction in np.unique(directions[in_the_way | floor]):
        obstacles, ground = (np.sort(ranges[kind & (directions == direction)]) for kind in (in_the_way, floor))
        if (hit := len(obstacles) >= FEWEST_PIXELS) or len(ground) >= FEWEST_PIXELS:
            metres, angle = (
                obstacles[FEWEST_PIXELS - 1] if hit else ground[-FEWEST_PIXELS],
                2 * np.pi * direction / DEPTH_BEAMS,
            )
            ends.append(metres * np.array([[np.cos(angle), np.sin(angle), 0]]))
            hits.append(hit)
    return np.concatenate(ends), np.array(hits, dtype=bool)
