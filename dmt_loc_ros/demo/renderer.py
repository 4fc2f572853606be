"""Colour and depth images of the building, exact to a fraction of a pixel."""

import cv2
import numpy as np

from dmt_loc_ros.core.arrays import Array, Depth, Image, Pose
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.demo.world import World, building

_SUBPIXELS = np.array([[-1, 3, 1, -3], [-3, -1, 3, 1]], np.float32) / 8
_SEAM = 1e-4
"""Surfaces overlap by this share of their size, so that no ray slips between two."""


def render(map_from_camera: Pose, camera: Camera, world: World | None = None) -> tuple[Image, Depth]:
    """The view of an undistorted camera, with anti-aliased textures and edges."""
    world = world or building()
    homographies, boxes = _project(world, map_from_camera, camera)
    x, y = np.arange(camera.width, dtype=np.float32), np.arange(camera.height, dtype=np.float32)[:, None]
    nearness = np.zeros((camera.height, camera.width), np.float32)
    seen = np.zeros(nearness.shape, np.uint8)
    for index, (rows, columns) in boxes.items():
        _keep_nearest(index, homographies[index], x[columns], y[rows], nearness[rows, columns], seen[rows, columns])
    image = _colours(world, homographies, seen, x, y)
    _smooth_edges(world, image, homographies, seen)
    return image, np.divide(1, nearness, out=np.zeros_like(nearness), where=nearness > 0)


def _project(world: World, map_from_camera: Pose, camera: Camera) -> tuple[Array, dict[int, tuple[slice, slice]]]:
    """Homographies from a pixel to (across, down, 1) / depth, and the pixels that each facing surface may cover."""
    frames = world.frames.copy()
    frames[:, :, 2] -= map_from_camera[:3, 3]
    pixel_from_surface = camera.matrix @ map_from_camera[:3, :3].T @ frames
    facing = np.flatnonzero(np.linalg.det(frames) > 1e-6)
    homographies = np.zeros(frames.shape, np.float32)
    homographies[facing] = np.linalg.inv(pixel_from_surface[facing])
    outlines = np.array([[0, 0, 1], [1, 0, 1], [1, 1, 1], [0, 1, 1]]) @ np.swapaxes(pixel_from_surface, 1, 2)
    boxes = {int(index): _box(outlines[index], camera) for index in facing}
    return homographies, {index: box for index, box in boxes.items() if box}


def _box(outline: Array, camera: Camera, near_m: float = 0.01) -> tuple[slice, slice] | None:
    ahead = outline[:, 2] > near_m
    if not ahead.any():
        return None
    points = list(outline[ahead])
    for corner in range(4):
        if ahead[corner] != ahead[corner - 1]:
            a, b = outline[corner], outline[corner - 1]
            points.append(a + (b - a) * (near_m - a[2]) / (b[2] - a[2]))
    pixels = np.array([point[:2] / point[2] for point in points])
    bounds = np.clip([pixels.min(axis=0) - 1, pixels.max(axis=0) + 2], 0, [camera.width, camera.height])
    (left, top), (right, bottom) = bounds.astype(int)
    return (slice(top, bottom), slice(left, right)) if left < right and top < bottom else None


def _keep_nearest(index: int, homography: Array, x: Array, y: Array, nearness: Array, seen: Array) -> None:
    """One surface's turn at the z-buffer."""
    across, down, near = (row[0] * x + (row[1] * y + row[2]) for row in homography)
    hit = (np.minimum(across, down) >= -_SEAM * near) & (np.maximum(across, down) <= (1 + _SEAM) * near)
    hit &= near > nearness
    np.copyto(nearness, near, where=hit)
    np.copyto(seen, np.uint8(index), where=hit)


def _colours(world: World, homographies: Array, seen: Array, x: Array, y: Array) -> Image:
    table = np.zeros((3, 3, 256), np.float32)
    table[..., : len(homographies)] = np.moveaxis(homographies, 0, -1)
    table[:2, :, : len(homographies)] *= world.atlas.sizes[world.textures].T[:, None]
    *axes, (nx, ny, n1) = ([cv2.LUT(seen, entry) for entry in row] for row in table)
    depth = 1 / np.maximum(nx * x + ny * y + n1, np.float32(1e-3))
    texels = [(a * x + b * y + c) * depth for a, b, c in axes]
    footprints = [cv2.magnitude(a - t * nx, b - t * ny) * depth for (a, b, _), t in zip(axes, texels, strict=True)]
    return world.atlas.sample(world.textures.take(seen), texels, footprints)


def _smooth_edges(world: World, image: Image, homographies: Array, seen: Array) -> None:
    """Replace each pixel where surfaces meet by the mean of four rays."""
    edges = cv2.morphologyEx(seen, cv2.MORPH_GRADIENT, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    rows, columns = np.nonzero(edges)
    if not len(rows):
        return
    x, y = _SUBPIXELS[:, :, None] + np.array([columns, rows], np.float32)[:, None]
    nearness, hits = np.zeros_like(x), np.tile(seen[rows, columns], (4, 1))
    for index in np.unique(hits[0]):
        _keep_nearest(index, homographies[index], x, y, nearness, hits)
    image[rows, columns] = _colours(world, homographies, hits, x, y).mean(axis=0).round()
