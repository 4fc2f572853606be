"""A camera in six numbers: enough to give each cell of a layout its direction, for any lens."""

from functools import lru_cache

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.camera import Camera, centred_pinhole

OPTICS_SIZE = 6
ASSUMED_FOCAL_IN_WIDTHS = 0.8
"""A horizontal field of view of 64°, for images without a calibration."""


def assumed_camera(width: int, height: int) -> Camera:
    return centred_pinhole(width, height, ASSUMED_FOCAL_IN_WIDTHS * width)


@lru_cache(maxsize=32)
def fit_optics(camera: Camera) -> Array:
    """The principal point and the aspect ratio, then an odd polynomial from radius to the angle off the axis.

    Positions are fractions of the image's width and height, and the radius is in widths.
    """
    size = np.array([camera.width, camera.height])
    centre = (np.array([camera.cx, camera.cy]) + 0.5) / size
    aspect = camera.height / camera.width * camera.fx / camera.fy
    positions = np.stack(np.meshgrid(*2 * [np.linspace(0.03, 0.97, 12)]), axis=-1).reshape(-1, 2)
    radii = np.linalg.norm((positions - centre) * [1.0, aspect], axis=1)
    pixels = positions * size - 0.5
    angles = np.arctan(np.linalg.norm(camera.normalize(pixels), axis=1))
    in_front = camera.has_ray(pixels)  # The rim of a fisheye image has no point on the plane z = 1.
    polynomial = np.linalg.lstsq(radii[in_front, None] ** [1, 3, 5], angles[in_front], rcond=None)[0]
    return np.array([*centre, aspect, *polynomial], dtype=np.float32)
