"""The rendered robot's sensors."""

import numpy as np
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from dmt_loc_ros.core.arrays import Array, Depth, Image, Pose
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.transforms import compose, planar_pose, yaw_rad
from dmt_loc_ros.demo.artwork import colour, shapes
from dmt_loc_ros.demo.renderer import render
from dmt_loc_ros.demo.world import World, building

CAMERA = Camera(width=480, height=360, fx=322.0, fy=321.0, cx=242.3, cy=177.6)

BASE_FROM_CAMERA_LINK = compose(Rotation.from_euler("ZYX", [3, 5, 1.5], degrees=True).as_matrix(), [0.16, 0.07, 0.82])
"""Off-centre, turned left, tilted down and slightly rolled."""
LINK_FROM_OPTICAL = compose([[0, 0, 1], [-1, 0, 0], [0, -1, 0]], [0, 0, 0])
BASE_FROM_CAMERA = BASE_FROM_CAMERA_LINK @ LINK_FROM_OPTICAL
BASE_FROM_REAR_CAMERA = planar_pose(0.0, 0.0, np.pi) @ BASE_FROM_CAMERA
"""For a rig. The demo does not use it."""

BASE_FROM_LASER = compose(np.eye(3), [0.1, 0.0, 0.2])
LASER_ANGLES_RAD = np.linspace(-np.pi, np.pi, 360, endpoint=False)
LASER_RANGE_M = 12.0


def photograph(
    map_from_base: Pose,
    rng: Generator,
    camera: Camera = CAMERA,
    light: float = 1.0,
    world: World | None = None,
    base_from_camera: Pose = BASE_FROM_CAMERA,
) -> tuple[Image, Depth]:
    """What the camera sees, with sensor noise on the colours. `light` scales the brightness."""
    image, depth = render(map_from_base @ base_from_camera, camera, world)
    return _exposed(image, light, rng), depth


def covered(rng: Generator, camera: Camera = CAMERA) -> Image:
    """The image through a covered lens: a faint glow, and noise."""
    glow = np.linspace(rng.uniform(3, 30), rng.uniform(3, 30), camera.width)[:, None] * [1.0, 0.6, 0.5]
    return _exposed(np.tile(glow.astype(np.uint8), (camera.height, 1, 1)), 1.0, rng)


def occluded(image: Image, rng: Generator) -> Image:
    """A third of the image hidden behind something patterned, as by a person standing close."""
    image = image.copy()
    width = image.shape[1] // 3
    left = rng.integers(image.shape[1] - width + 1)
    image[:, left : left + width] = colour(rng)
    shapes(rng, image[:, left : left + width], 60)
    return image


def laser_scan(map_from_base: Pose, world: World | None = None) -> Array:
    """Exact ranges at `LASER_ANGLES_RAD`. The laser meets whatever is upright and stands on the floor."""
    laser = map_from_base @ BASE_FROM_LASER
    upright = [surface for surface in (world or building()).surfaces if 0 < -surface.down[2] >= surface.corner[2]]
    starts = np.array([complex(*(surface.corner - laser[:3, 3])[:2]) for surface in upright])
    edges = np.array([complex(*surface.across[:2]) for surface in upright])
    turns = np.exp(-1j * (LASER_ANGLES_RAD + yaw_rad(laser)))[:, None]
    starts, edges = starts * turns, edges * turns  # Each ray now runs along the real axis.
    with np.errstate(divide="ignore", invalid="ignore"):
        share = -starts.imag / edges.imag
        ranges = starts.real + share * edges.real
    return np.where((np.abs(share - 0.5) <= 0.5 + 1e-9) & (ranges > 0), ranges, np.inf).min(axis=1)


def _exposed(image: Image, light: float, rng: Generator) -> Image:
    noise = rng.integers(-2, 3, (*image.shape[:2], 1), dtype=np.int8)
    return np.clip(image * np.float32(light) + noise, 0, 255).astype(np.uint8)
