"""Corners with an upright descriptor of one size. They are found again at night and on bare surfaces."""

import cv2
import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.transforms import unit
from dmt_loc_ros.features.features import WORK_PIXELS, Features

MAX_CORNERS, QUICK_CORNERS = 1000, 600
QUALITY = 0.001
"""The weakest corner's response, as a share of the strongest one's."""
SPACING_PX = 5
SIGMA_PX = 0.7
CELL_PX = 8
"""The descriptor is a histogram of eight gradient directions in each of 4 x 4 cells of this size."""

_OFFSETS = np.stack(np.meshgrid(*2 * [np.arange(4) - 1.5]), axis=-1).reshape(-1, 2)
_WINDOW = np.exp(-np.sum(_OFFSETS**2, axis=1, keepdims=True) / 8).astype(np.float32)
_DIRECTIONS = np.radians(45 * np.arange(8))


def find_corners(grey: Array, camera: Camera, family: int, most: int = MAX_CORNERS) -> Features:
    """A small image is enlarged first, so that the descriptor covers the same part of the view."""
    zoom = np.sqrt(WORK_PIXELS / grey.size)
    size = 2 * np.maximum(np.round(np.array(grey.shape[::-1]) * zoom / 2), 4).astype(int)
    grey = cv2.createCLAHE(3, (6, 4)).apply(cv2.resize(grey, size.tolist(), interpolation=cv2.INTER_CUBIC))
    smooth = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 1)
    points = _peaks(smooth, most)
    histograms = sample(_gradient_histograms(smooth), (points[:, None] + CELL_PX * _OFFSETS + 0.5) / size) * _WINDOW
    descriptors = unit(np.sqrt(np.minimum(unit(histograms.reshape(-1, 8 * len(_OFFSETS))), 0.2)))
    return Features.found(camera, grey, points, np.full(len(points), SIGMA_PX * max(zoom, 1)), descriptors, family)


def sample(field: Array, places: Array) -> Array:
    """A field (rows, columns, c) at places (n, m, 2) that are fractions of its width and height: (n, m, c)."""
    if len(places) == 0:
        return np.empty((*places.shape[:2], field.shape[2]), np.float32)
    x, y = np.moveaxis(places * field.shape[1::-1] - 0.5, -1, 0).astype(np.float32)
    return cv2.remap(field, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _peaks(smooth: Array, most: int) -> Array:
    """Shi and Tomasi's corners, strongest first, each at the top of a parabola through its response."""
    inside = np.zeros(smooth.shape, dtype=np.uint8)
    inside[SPACING_PX:-SPACING_PX, SPACING_PX:-SPACING_PX] = 1  # Many cameras leave a dark line at the border.
    found = cv2.goodFeaturesToTrack(smooth, most, QUALITY, SPACING_PX, mask=inside)
    x, y = np.empty((2, 0), dtype=int) if found is None else found.reshape(-1, 2).T.astype(int)
    response = np.sqrt(np.abs(cv2.cornerMinEigenVal(smooth, 3)))
    before = np.column_stack([response[y, x - 1], response[y - 1, x]])
    after = np.column_stack([response[y, x + 1], response[y + 1, x]])
    curvature = np.maximum(2 * response[y, x, None] - before - after, 1e-9)
    return np.column_stack([x, y]) + (after - before) / (2 * curvature)


def _gradient_histograms(smooth: Array) -> Array:
    """(rows / 2, columns / 2, 8): the gradient's strength in each direction, pooled over about one cell."""
    dx, dy = cv2.Sobel(smooth, cv2.CV_32F, 1, 0, ksize=1), cv2.Sobel(smooth, cv2.CV_32F, 0, 1, ksize=1)
    beyond = cv2.magnitude(dx, dy) * np.float32(np.cos(_DIRECTIONS[1]))
    channels = []
    for direction in _DIRECTIONS:
        along = np.maximum(cv2.addWeighted(dx, np.cos(direction), dy, np.sin(direction), 0) - beyond, 0)
        half = cv2.resize(along, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        channels.append(cv2.GaussianBlur(half, (0, 0), 0.2 * CELL_PX))
    return cv2.merge(channels)
