"""Views from places the camera never was. A turn is an exact warp; a step needs the scene's ranges."""

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from dmt_loc_ros.core.arrays import Array, Image, Pose
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.transforms import compose, transform_points

COARSENESS = 4
"""The warp is computed for every fourth pixel, and interpolated."""
STEP_SPREAD_RANGES = (0.12, 0.05, 0.12)
TURN_SPREAD_VIEWS = 0.2
ROLL_SPREAD_RAD = 0.1
LEVEL_SHARE, LEVEL_PLAY = 0.5, 0.1
"""This share of views moves as a wheeled robot does, with that much of the usual climb, pitch and roll."""


def random_motion(camera: Camera, range_m: float, rng: np.random.Generator) -> Pose:
    """`source_from_new`: a step, a turn that keeps the scene partly in sight, and a glance aside."""
    size = rng.uniform(0.2, 1.3)
    step = size * np.clip(rng.normal(size=3), -2, 2) * STEP_SPREAD_RANGES
    field = 2 * np.arctan([camera.height / 2 / camera.fy, camera.width / 2 / camera.fx])
    glance = size * np.clip(rng.normal(size=3), -2, 2) * [*(TURN_SPREAD_VIEWS * field), ROLL_SPREAD_RAD]
    if rng.random() < LEVEL_SHARE:
        step, glance = step * [1.0, LEVEL_PLAY, 1.0], glance * [LEVEL_PLAY, 1.0, LEVEL_PLAY]
    follow = rng.random() * np.array([step[1], -step[0], 0.0])
    return compose(Rotation.from_rotvec(glance + follow).as_matrix(), step * range_m)


def pixel_bearings(camera: Camera, columns: int, rows: int) -> Array:
    """Unit directions (rows * columns, 3) through the centres of a grid laid over the image."""
    x, y = np.meshgrid((np.arange(columns) + 0.5) / columns, (np.arange(rows) + 0.5) / rows)
    plane = camera.normalize(np.stack([x.ravel() * camera.width, y.ravel() * camera.height], axis=1) - 0.5)
    rays = np.column_stack([plane, np.ones(len(plane))])
    return rays / np.linalg.norm(rays, axis=1, keepdims=True)


def warp_view(image: Image, camera: Camera, ranges: Array, source_from_new: Pose) -> Image:
    """What the same camera sees from a new pose. `ranges` is a grid of any size over the image, in metres.

    Each ray is walked until it meets the source's surface. What the source did not see is filled by reflection,
    which gives the heads plausible false matches to learn to ignore.
    """
    height, width = image.shape[:2]
    columns, rows = max(width // COARSENESS, 2), max(height // COARSENESS, 2)
    camera = camera.resized(width, height)
    rays = pixel_bearings(camera, columns, rows)
    surface = cv2.resize(ranges.astype(np.float32), (width, height))
    distances = np.full(len(rays), np.median(ranges))
    for _ in range(5):
        points = transform_points(source_from_new, rays * distances[:, None])
        points[:, 2] = np.maximum(points[:, 2], 0.1 * distances)
        pixels = np.clip(camera.project(points), -2 * width, 3 * width).astype(np.float32).reshape(rows, columns, 2)
        met = cv2.remap(surface, pixels[..., 0], pixels[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        distances *= (met.ravel() / np.linalg.norm(points, axis=1)) ** 0.7
    sources = cv2.resize(pixels, (width, height))
    return cv2.remap(image, sources[..., 0], sources[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
