"""RootSIFT: blobs with a scale and an orientation. As a kind of its own, it is what maps of format 1 hold."""

import cv2
import numpy as np

from dmt_loc_ros.core.arrays import Array, Image
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.transforms import unit
from dmt_loc_ros.features.features import COARSE_PIXELS, Features, working_grey
from dmt_loc_ros.features.kind import FeatureKind, pack_levels, unpack_levels
from dmt_loc_ros.features.matching import Described

MAX_BLOBS = 1200
CONTRAST = 0.015
DESCRIPTOR_SIZE = 128

# Part of the map format. The levels minimise the squared error of RootSIFT's components on real images.
_LEVELS = np.array([0.0, 0.025, 0.049, 0.076, 0.107, 0.142, 0.184, 0.227], dtype=np.float32)


class Sift(FeatureKind):
    name = "sift"
    ratios = (0.85,)
    chance_rates = (0.01,)
    code_bytes = 48

    @staticmethod
    def detect(image: Image, camera: Camera, quick: bool = False) -> Features:
        return find_blobs(working_grey(image), camera)

    def coarse(self, image: Image, camera: Camera) -> Features:
        return find_blobs(working_grey(image, COARSE_PIXELS), camera)

    def encode(self, described: Described) -> Array:
        return pack_levels(described.descriptors, _LEVELS)

    def decode(self, codes: Array) -> tuple[Array, Array]:
        return np.zeros(len(codes), dtype=np.uint8), unit(unpack_levels(codes, _LEVELS))


def find_blobs(grey: Array, camera: Camera) -> Features:
    points, sizes, descriptors = root_sift(_stretch(grey), MAX_BLOBS, CONTRAST)
    return Features.found(camera, grey, points, np.hypot(0.3, 0.06 * sizes), descriptors)


def root_sift(grey: Array, most: int, contrast: float, mask: Array | None = None) -> tuple[Array, Array, Array]:
    """The blobs' pixels, sizes and descriptors, the strongest first."""
    sift = cv2.SIFT.create(most, contrastThreshold=contrast, enable_precise_upscale=True)
    keypoints, histograms = sift.detectAndCompute(grey, mask)
    table = np.array([(*keypoint.pt, keypoint.size, keypoint.response) for keypoint in keypoints]).reshape(-1, 4)
    order = np.argsort(-table[:, 3], kind="stable")[:most]
    histograms = histograms[order] if keypoints else np.empty((0, DESCRIPTOR_SIZE), np.float32)
    return table[order, :2], table[order, 2], unit(np.sqrt(histograms))


def _stretch(grey: Array) -> Array:
    """Lift the contrast of a dim image, up to fourfold, so that one threshold serves every exposure."""
    gain = np.clip(50.0 / max(float(cv2.meanStdDev(grey)[1][0, 0]), 1e-3), 1.0, 4.0)
    brightest = max(float(np.percentile(grey[::4, ::4], 99)), 1.0)
    return cv2.convertScaleAbs(grey, alpha=max(1.0, min(gain, 255.0 / brightest)))
