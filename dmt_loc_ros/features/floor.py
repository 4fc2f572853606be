"""Blobs on the floor, in the image rectified to a view from above. They look the same from every heading."""

import functools
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from dmt_loc_ros.core.arrays import Array, Image
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.features.features import FLOOR, WORK_PIXELS, Features, working_grey
from dmt_loc_ros.features.sift import root_sift

MAX_BLOBS = 500
CONTRAST = 0.02
REACH, PIXELS_PER_HEIGHT = 7.0, 35
"""Lengths on the floor are in heights of the camera. Further off, an image holds too little of the floor's detail."""
SIGMA_PX = 0.4
_NEIGHBOURHOOD_PX = 5
_FINER = 2
"""The view is sampled that much more finely, and then averaged."""


@dataclass(frozen=True)
class _Rectification:
    pixels: Array
    """(rows, columns, 2): where the image has each sample of the view from above."""
    inside: Array
    """A mask of the view from above."""
    camera_from_view: Array
    """(3, 3): from a homogeneous pixel of that view to its point on the floor."""


def find_floor_blobs(image: Image, camera: Camera, up: Array) -> Features | None:
    """`up` is the floor's normal in the camera's frame. None if the camera does not see the floor nearby."""
    grey = working_grey(image, 3 * WORK_PIXELS)
    if (view := _rectification(camera.resized(*grey.shape[::-1]), tuple(up.round(3).tolist()))) is None:
        return None
    fine = cv2.remap(grey.astype(np.float32), view.pixels, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    above = cv2.resize(fine, view.inside.shape[::-1], interpolation=cv2.INTER_AREA)
    points, _, descriptors = root_sift(_even_contrast(above), MAX_BLOBS, CONTRAST, view.inside)
    on_floor = np.column_stack([points, np.ones(len(points))]) @ view.camera_from_view.T
    magnified = camera.fx / (PIXELS_PER_HEIGHT * np.linalg.norm(on_floor, axis=1))
    size = np.empty((camera.height, camera.width), dtype=bool)
    return Features.found(camera, size, camera.project(on_floor), SIGMA_PX * magnified, descriptors, FLOOR)


def _even_contrast(grey: Array) -> Array:
    """A floor's own grain is faint beside the shadows and the markings on it."""
    detail = grey - cv2.GaussianBlur(grey, (0, 0), _NEIGHBOURHOOD_PX)
    strength = np.sqrt(cv2.GaussianBlur(detail * detail, (0, 0), _NEIGHBOURHOOD_PX)) + 1
    return (128 + 45 * detail / strength).clip(0, 255).astype(np.uint8)


@functools.lru_cache(8)
def _rectification(camera: Camera, up: tuple[float, ...]) -> _Rectification | None:
    axes = Rotation.align_vectors([np.negative(up)], [[0, 0, 1]])[0].as_matrix()
    grid = np.stack(np.meshgrid(np.linspace(0, camera.width - 1, 64), np.linspace(0, camera.height - 1, 64)), axis=-1)
    rays = camera.bearings((pixels := grid.reshape(-1, 2))[camera.has_ray(pixels)]) @ axes
    rays = rays[REACH * rays[:, 2] > np.hypot(rays[:, 0], rays[:, 1])]
    seen = PIXELS_PER_HEIGHT * rays[:, :2] / rays[:, 2:]
    if not len(seen) or (size := np.ptp(seen, axis=0).astype(int)).min() < 4 * _NEIGHBOURHOOD_PX:
        return None
    corner = seen.min(axis=0)
    camera_from_view = axes @ np.array([[1, 0, corner[0]], [0, 1, corner[1]], [0, 0, PIXELS_PER_HEIGHT]])
    camera_from_view /= PIXELS_PER_HEIGHT
    outline = cv2.convexHull((seen - corner).astype(np.int32))
    inside = cv2.fillConvexPoly(np.zeros(size[::-1], np.uint8), outline, 1)
    x, y = np.meshgrid(*((np.arange(_FINER * side) + 0.5) / _FINER - 0.5 for side in size))
    points = np.stack([x, y, np.ones_like(x)], axis=-1) @ camera_from_view.T
    points[..., 2] = np.maximum(points[..., 2], 1e-2)
    pixels = camera.project(points.reshape(-1, 3)).reshape(*x.shape, 2).clip(-1, (camera.width, camera.height))
    return _Rectification(pixels.astype(np.float32), cv2.erode(inside, np.ones((5, 5))), camera_from_view)
