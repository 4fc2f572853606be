"""Whether the landmarks at a place show a query's calibration to be wrong, and what that leaves open of its pose."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dmt_loc_ros.core.arrays import Array, Covariance, Pose
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.view import View
from dmt_loc_ros.geometry import lens, pnp
from dmt_loc_ros.geometry.lens_fit import LensFit
from dmt_loc_ros.geometry.pnp import Matches
from dmt_loc_ros.geometry.selection import clear_faults
from dmt_loc_ros.localization.correspondence import ViewMatcher
from dmt_loc_ros.localization.places import INLIER_SIGMAS
from dmt_loc_ros.maps.contents import ErrorModel

CLEAR_SIGMAS, CLEAR_SIGMAS_IF_MAPPED = 3.0, 8.0
"""How clear a fault must be. The map was made to fit its own cameras' calibrations, so those need more."""
MARGIN = 2.0
"""On the fit's sigmas, which take the landmarks' errors as independent."""
BENT = 0.7
"""A map whose angles are off by some radians shows lenses that are off by about this many times as much."""
SUSPICION = 3.0
"""The first step from a wrong lens falls short, so it is taken this many times to see whether more are worth it."""
OFF_CENTRE = 0.01
"""How far a principal point usually lies from the middle of its image, as a share of the diagonal."""

_FAULTS = [fault for fault in lens.FAULTS if fault.terms != lens.CENTRE]
"""In one image, a shift of the principal point passes for a turn."""
_FREE = np.isin(np.arange(lens.TERMS), [term for fault in _FAULTS for term in fault.terms])
_FOCAL = np.isin(np.arange(lens.TERMS), lens.FOCAL)
_ROBUST_SIGMAS = 8.0, 8.0, 4.0, 4.0, 2.5, 2.5, 1.5, 1.5
_MOST_MATCHES = 600
_FEWEST_FEATURES = 15


@dataclass(frozen=True)
class LensVerdict:
    mended: Camera | None
    """None if the given calibration stands."""
    covariance: Covariance
    """What the doubt about the calibration adds to that of the pose."""
    out_of_reach: bool = False
    """Even the mended calibration is wrong."""


def check_lens(
    view: View, matcher: ViewMatcher, pose: Pose, anchors: Sequence[int], error_model: ErrorModel
) -> LensVerdict:
    sound = LensVerdict(None, np.zeros((6, 6)))
    if (
        view.camera is None
        or not anchors
        or (matches := _evidence(matcher, pose, anchors)).distinct() < _FEWEST_FEATURES
    ):
        return sound
    features = matcher.features.where(matches.features - matcher.first_id)
    fit = LensFit(view.camera, features.pixels, features.sigmas, matches, pose, view.body_from_camera)
    bent = BENT * np.radians(error_model.rotation_floor_deg)
    sigmas = CLEAR_SIGMAS_IF_MAPPED if view.mapped_lens else CLEAR_SIGMAS

    def clear(scale: float) -> tuple[Array, Array]:
        return clear_faults(scale * fit.change, np.linalg.inv(_spread(fit, _FREE, bent)), _FAULTS, sigmas)

    fit.step(_FREE, _ROBUST_SIGMAS[0])
    free = clear(SUSPICION)[0]
    if free.any():
        for robust_sigmas in _ROBUST_SIGMAS[1:]:
            fit.step(_FREE, robust_sigmas)
        free = clear(1.0)[0]
    if view.mapped_lens and not free.any():
        return sound

    fit.confine(free | _FOCAL)
    for robust_sigmas in _ROBUST_SIGMAS[-3:]:
        fit.step(free | _FOCAL, robust_sigmas)
    doubt = _spread(fit, free | _FOCAL, bent)
    if not free.any():  # Too little to correct, but the focal length may well be off by what the image shows.
        doubt += np.outer(fit.change, fit.change)
    doubt[np.ix_(lens.CENTRE, lens.CENTRE)] = _doubt_of_centre(view, view.camera)
    follows = fit.pose_by_change * (free | _FOCAL | np.isin(np.arange(lens.TERMS), lens.CENTRE))
    mended = lens.changed(view.camera, fit.change) if free.any() else None
    return LensVerdict(mended, follows @ doubt @ follows.T, fit.out_of_reach)


def _doubt_of_centre(view: View, camera: Camera) -> Array:
    """One image cannot check a principal point. Unless the map vouches for it, it may belong in the middle."""
    if not view.known_centre:
        return np.eye(2) * (OFF_CENTRE * np.hypot(camera.width, camera.height) / camera.fx) ** 2
    offset = np.array([(camera.width - 1) / 2 - camera.cx, (camera.height - 1) / 2 - camera.cy]) / camera.fx
    return np.zeros((2, 2)) if view.mapped_lens else np.outer(offset, offset)


def _evidence(matcher: ViewMatcher, pose: Pose, anchors: Sequence[int]) -> Matches:
    """The matches that fit, and the sure ones that do not: it is those that a wrong lens has pushed aside."""
    matches = matcher.matched(anchors)
    reach = np.where(matches.sure, 20 * INLIER_SIGMAS, INLIER_SIGMAS)
    rows = np.flatnonzero((pnp.misfit(pose, matches) < reach) & ~matches.on_floor)
    return matches.taken(rows[:: len(rows) // _MOST_MATCHES + 1])


def _spread(fit: LensFit, free: Array, bent: float) -> Array:
    """The covariance of the change, with the other terms held."""
    spread = bent**2 * np.eye(lens.TERMS)
    spread[np.ix_(free, free)] += MARGIN**2 * np.linalg.inv(fit.information[np.ix_(free, free)])
    return spread
