"""Finds what stays in place in the image while the camera turns: the robot itself, burnt-in text, dirt, dots."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy import ndimage

from dmt_loc_ros.core.arrays import Array, Image, Pose
from dmt_loc_ros.core.mask import LONGEST_SIDE, Mask
from dmt_loc_ros.core.transforms import separation

MOST_IMAGES = 32
TURN_DEG = 5.0
"""Only views that differ by more are compared. Without a turn, the distant scene stays in place too."""
FEWEST_PAIRS = 6
SCALES_PX = 1.0, 2.5
NOISE = 2.0
"""In grey levels per pixel. Weaker gradients count for less."""
SURE_CORNER, FIXED_CORNER, FIXED_EDGE = 0.22, 0.08, 0.3
"""How well gradients must agree between views, where 0.5 is perfect for a corner and 1 for an edge. Nothing is masked
without one sure corner."""
CHANCE_CORNER = 0.8
"""What a scene reaches by chance, times the root of the number of pairs."""
STEADY = 0.4
"""A plain part of the robot varies in brightness by under this share of what the image typically does."""
DOT_CONTRAST, DOT_PX = 12.0, 11
"""A projector's dot is that many grey levels brighter than the median of a square of that side around it."""
_ISLAND_SHARE = 0.003


def spread_out(poses: Pose) -> list[int]:
    """The keyframes to look at: each as far as can be, in heading and along the route, from those before it."""
    along = np.linspace(0, 90, len(poses))
    chosen, gaps = [0], np.full(len(poses), np.inf)
    while len(chosen) < min(MOST_IMAGES, len(poses)):
        gaps = np.minimum(gaps, separation(poses, poses[chosen[-1]])[1] + np.abs(along - along[chosen[-1]]))
        chosen.append(int(gaps.argmax()))
    return sorted(chosen)


def find_fixed_detail(images: Sequence[Image], poses: Pose) -> Mask | None:
    """Only corners give it away, and it then spreads along their edges: the horizon stays in place as well."""
    turned = separation(poses[:, None], poses[None])[1] > TURN_DEG
    if np.count_nonzero(turned) < 2 * FEWEST_PAIRS or np.count_nonzero(turned.sum(axis=1) > 1) < 4:
        return None
    weights = (turned / turned.sum()).astype(np.float32)
    greys = np.array([_grey(image) for image in images])
    chance = CHANCE_CORNER / np.sqrt(np.count_nonzero(turned) / 2)
    corner, edge = _agreement(greys, weights, SCALES_PX[0])
    dots, surest = _dots(greys) & (corner > max(FIXED_CORNER, chance)), corner.max()
    hidden = np.zeros_like(dots)
    for scale in SCALES_PX:  # Each search gives what it finds a halo, so it sees only what the finer ones have left.
        found = Mask(hidden | dots)
        left = np.array([_grey(found.painted_out(image)) for image in images]) if found.share else greys
        if found.share or scale != SCALES_PX[0]:
            corner, edge = _agreement(left, weights, scale)
        hidden |= ndimage.binary_propagation(corner > max(FIXED_CORNER, chance), mask=edge > FIXED_EDGE)
        surest = max(surest, corner.max())
    if surest < max(SURE_CORNER, chance):
        return None
    spread = np.log(greys + 10).std(axis=0)
    steady = ndimage.binary_opening(spread < STEADY * np.median(spread), iterations=2)
    hidden = dots | ndimage.binary_dilation(ndimage.binary_propagation(hidden | (dots & steady), mask=steady))
    parts = ndimage.label(~hidden)[0]
    return Mask(hidden | (np.bincount(parts.ravel()) < _ISLAND_SHARE * parts.size)[parts])


def _dots(greys: Array) -> Array:
    """Pixel by pixel, since a halo around each of a thousand dots would hide a third of the scene."""
    contrasts = [grey - cv2.medianBlur(grey.astype(np.uint8), DOT_PX) for grey in greys]
    return np.median(contrasts, axis=0) > DOT_CONTRAST


def _grey(image: Image) -> Array:
    shrink = min(1.0, LONGEST_SIDE / max(image.shape[:2]))
    size = max(round(image.shape[1] * shrink), 1), max(round(image.shape[0] * shrink), 1)
    return cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA).astype(np.float32)


def _agreement(greys: Array, weights: Array, scale_px: float) -> tuple[Array, Array]:
    """The smaller eigenvalue and the trace of the structure tensor, taken between views instead of within one."""
    x, y = np.empty_like(greys), np.empty_like(greys)
    for index, grey in enumerate(greys):
        smooth = cv2.GaussianBlur(grey, (0, 0), scale_px)
        dx, dy = cv2.Sobel(smooth, cv2.CV_32F, 1, 0, ksize=1), cv2.Sobel(smooth, cv2.CV_32F, 0, 1, ksize=1)
        length = np.sqrt(dx**2 + dy**2 + (2 * NOISE / scale_px) ** 2)
        x[index], y[index] = dx / length, dy / length
    others_x, others_y = np.tensordot(weights, x, 1), np.tensordot(weights, y, 1)
    products = [np.einsum("nrc,nrc->rc", *factors) for factors in ((x, others_x), (x, others_y), (y, others_y))]
    xx, xy, yy = (cv2.GaussianBlur(product, (0, 0), 2 * scale_px) for product in products)
    return (xx + yy) / 2 - np.hypot((xx - yy) / 2, xy), cv2.GaussianBlur(products[0] + products[2], (0, 0), 1)
