"""Whether matches between two images fit one motion of the camera.

Bearings and whiteners come in pairs: the first image's, and then the second's.
"""

import cv2
import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.transforms import skew

_RANSAC_SIGMAS = 2.0
_NEAREST_M = 0.2


def essential_of(second_from_first: Pose) -> Array:
    return skew(second_from_first[:3, 3]) @ second_from_first[:3, :3]


def find_essential(bearings: tuple[Array, Array], sigma_rad: float) -> Array | None:
    """By RANSAC, which needs at least five matches. None if they show no motion that it can solve for."""
    focal = 1 / sigma_rad  # A virtual camera on which a typical sigma is one pixel.
    first, second = (focal * own[:, :2] / own[:, 2:] for own in bearings)
    camera = np.diag([focal, focal, 1.0])
    try:
        essential = cv2.findEssentialMat(first, second, camera, cv2.USAC_FAST, 0.995, _RANSAC_SIGMAS, 200)[0]
    except cv2.error:  # OpenCV asserts where every sample is degenerate.
        return None
    return None if essential is None else essential[:3]


def ray_misses(bearings: tuple[Array, Array], second_from_first: Pose) -> tuple[Array, Array]:
    """By what angle each ray misses its match, with the point at its best range in front, and one over that range."""
    turned = np.einsum("...ij,...j->...i", second_from_first[..., :3, :3], bearings[0])
    miss, slide = np.cross(bearings[1], turned), np.cross(bearings[1], second_from_first[..., :3, 3])
    inverse_range = np.clip(-np.sum(miss * slide, axis=1) / (np.sum(slide**2, axis=1) + 1e-12), 0, 1 / _NEAREST_M)
    return np.linalg.norm(miss + inverse_range[:, None] * slide, axis=1), inverse_range


def sampson_sigmas(essential: Array, bearings: tuple[Array, Array], whiteners: tuple[Array, Array]) -> Array:
    """Sampson's error on the sphere. Unlike that on the plane z = 1, it holds to the rim of a fisheye."""
    normals = bearings[1] @ essential, bearings[0] @ essential.T
    variance = sum(
        np.sum(np.cross(normal, bearing) ** 2, axis=1) * 2 / np.einsum("nij,nij->n", whitener, whitener)
        for normal, bearing, whitener in zip(normals, bearings, whiteners, strict=True)
    )
    return np.abs(np.sum(normals[0] * bearings[0], axis=1)) / np.sqrt(variance + 1e-30)
