"""RootSIFT features, and the three-bit code in which a map stores their descriptors."""

from dataclasses import dataclass

import cv2
import numpy as np

from dmt_loc_ros.core.arrays import Array, Image
from dmt_loc_ros.core.camera import Camera

WORK_PIXELS = 110_000
"""Images are reduced to this area first. SIFT doubles each side again, and its time grows with the area."""

MAX_FEATURES = 1200
CONTRAST = 0.015
DESCRIPTOR_SIZE = 128

# Part of the map format. The levels minimise the squared error of RootSIFT's components on real images.
_LEVELS = np.array([0.0, 0.025, 0.049, 0.076, 0.107, 0.142, 0.184, 0.227], dtype=np.float32)
_BITS = np.array([1, 2, 4], dtype=np.uint8)


@dataclass(frozen=True)
class Features:
    """The features of one image, strongest first."""

    pixels: Array
    """(n, 2), in the image as it was given."""
    rays: Array
    """(n, 2), undistorted, on the plane z = 1."""
    sigmas: Array
    """(n,), the uncertainty of each ray in radians."""
    descriptors: Array
    """(n, 128) float32, of unit length."""

    def __len__(self) -> int:
        return len(self.pixels)


def extract(image: Image, camera: Camera) -> Features:
    height, width = image.shape[:2]
    shrink = min(1.0, np.sqrt(WORK_PIXELS / (width * height)))
    size = max(round(width * shrink), 1), max(round(height * shrink), 1)
    grey = cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)
    sift = cv2.SIFT.create(MAX_FEATURES, contrastThreshold=CONTRAST, enable_precise_upscale=True)
    keypoints, histograms = sift.detectAndCompute(_stretch(grey), None)
    if not keypoints:
        return Features(np.empty((0, 2)), np.empty((0, 2)), np.empty(0), np.empty((0, DESCRIPTOR_SIZE), np.float32))

    table = np.array([(*keypoint.pt, keypoint.size, keypoint.response) for keypoint in keypoints])
    order = np.argsort(-table[:, 3], kind="stable")[:MAX_FEATURES]
    table, histograms = table[order], histograms[order]
    pixels = (table[:, :2] + 0.5) * [width / size[0], height / size[1]] - 0.5
    rays = camera.normalize(pixels)
    sigmas = np.hypot(0.3, 0.06 * table[:, 2]) / (camera.fx * shrink)
    descriptors = np.sqrt(histograms / np.maximum(histograms.sum(axis=1, keepdims=True), 1))
    ahead = camera.has_ray(pixels)
    return Features(pixels[ahead], rays[ahead], sigmas[ahead], descriptors[ahead])


def _stretch(grey: Array) -> Array:
    """Lift the contrast of a dim image, up to fourfold, so that one threshold serves every exposure."""
    gain = np.clip(50.0 / max(float(cv2.meanStdDev(grey)[1][0, 0]), 1e-3), 1.0, 4.0)
    brightest = max(float(np.percentile(grey[::4, ::4], 99)), 1.0)
    return cv2.convertScaleAbs(grey, alpha=max(1.0, min(gain, 255.0 / brightest)))


def encode(descriptors: Array) -> Array:
    """(n, 128) descriptors to (n, 48) bytes: three bit planes, the least significant first."""
    codes = np.searchsorted((_LEVELS[1:] + _LEVELS[:-1]) / 2, descriptors).astype(np.uint8)
    return np.packbits((codes[:, None, :] & _BITS[:, None]).reshape(-1, 3 * DESCRIPTOR_SIZE), axis=1)


def decode(packed: Array) -> Array:
    planes = np.unpackbits(packed, axis=1).reshape(-1, 3, DESCRIPTOR_SIZE)
    descriptors = _LEVELS.take(planes[:, 0] + 2 * planes[:, 1] + 4 * planes[:, 2])
    return descriptors / np.sqrt(np.einsum("ij,ij->i", descriptors, descriptors))[:, None]
