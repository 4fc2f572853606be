"""Changes to a camera's calibration, as a vector that a solver can estimate."""

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.geometry.selection import Fault

TERMS = 6
FOCAL, ASPECT, CENTRE, DISTORTION = [0], [1], [2, 3], [4, 5]
"""The log of a factor on both focal lengths, and of one on fy alone; the principal point's shift, in focal lengths; and
what two radial terms each add at the image's corner, as a share of its distance from the centre."""
SIGMAS = np.array([0.3, 0.1, 0.1, 0.1, 0.5, 0.5])
"""How far a calibration that is wrong at all may be off."""
_RADII = np.linspace(0.2, 0.9, 8)[:, None]
FAULTS = (
    Fault(FOCAL, 0.02),
    Fault(ASPECT, 0.02),
    Fault(CENTRE, 0.03),
    Fault(DISTORTION, 0.008, _RADII ** [3, 5] / np.sqrt(len(_RADII))),
)


def changed(camera: Camera, change: Array) -> Camera:
    focal, aspect, x, y, second, fourth = change.tolist()
    update = {"fx": camera.fx * np.exp(focal), "fy": camera.fy * np.exp(focal + aspect)}
    update |= {"cx": camera.cx + x * camera.fx, "cy": camera.cy + y * camera.fy}
    values = {name: float(value) for name, value in update.items()}
    if not (second or fourth):
        return camera.model_copy(update=values)
    corner = float(np.hypot(camera.width / camera.fx, camera.height / camera.fy)) / 2
    k1, k2, *rest = (*camera.distortion, *[0.0] * (4 - len(camera.distortion)))
    return camera.model_copy(update=values | {"distortion": (k1 + second / corner**2, k2 + fourth / corner**4, *rest)})


def bearing_jacobians(camera: Camera, change: Array, bearings: Array) -> Array:
    """(n, 3, TERMS): how the bearings of fixed pixels move with the change, from where it has put them."""
    step, current = 1e-6, changed(camera, change)
    moved = np.stack([changed(camera, change + one).project(bearings) for one in step * np.eye(TERMS)], axis=2)
    by_change = (moved - current.project(bearings)[:, :, None]) / step
    by_bearing = current.pixel_jacobians(bearings)
    across, down = by_bearing[:, 0], by_bearing[:, 1]
    inverse = np.stack([np.cross(down, bearings), np.cross(bearings, across)], axis=2)  # Within the tangent plane.
    determinants = np.einsum("ni,ni->n", across, inverse[:, :, 0])
    return -inverse @ by_change * (determinants / (determinants**2 + 1e-18))[:, None, None]


def difference(given: Camera, refined: Camera) -> str:
    """What differs in the refined calibration, in words."""
    parts = []
    if not np.allclose([refined.fx, refined.fy], [given.fx, given.fy]):
        parts.append(f"a focal length of {refined.fx:.1f}, {refined.fy:.1f} px, not {given.fx:.1f}, {given.fy:.1f}")
    if not np.allclose([refined.cx, refined.cy], [given.cx, given.cy]):
        parts.append(f"a principal point at {refined.cx:.1f}, {refined.cy:.1f}, not {given.cx:.1f}, {given.cy:.1f}")
    if refined.distortion != given.distortion:
        (k1, k2, *_), (old_k1, old_k2, *_) = (*refined.distortion, 0, 0), (*given.distortion, 0, 0)
        parts.append(f"a radial distortion of {k1:.3f}, {k2:.3f}, not {old_k1:.3f}, {old_k2:.3f}")
    return "; and ".join(parts)
