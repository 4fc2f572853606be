"""A fix in the form that AMCL's `initialpose` takes."""

from dataclasses import dataclass

import numpy as np

from dmt_loc_ros.core.arrays import Covariance, Pose
from dmt_loc_ros.core.fix import PLANAR, Fix
from dmt_loc_ros.handoff.settings import HandoffSettings
from dmt_loc_ros.laser.grid import OccupancyGrid
from dmt_loc_ros.laser.matching import MISFIT, fit_scan
from dmt_loc_ros.laser.scan import Scan

_MAX_TILT_DEG = 25.0
_GRID_SLACK_M = 0.05


@dataclass(frozen=True)
class Seed:
    stamp: float
    """Of the newest odometry, since AMCL assumes no motion where its own lookup fails."""
    pose: Pose
    """Planar."""
    covariance: Covariance
    """Finite and diagonal: newer AMCLs refuse any negative entry."""


def make_seed(fix: Fix, settings: HandoffSettings) -> Seed:
    block = fix.covariance[PLANAR]
    floors = np.array([settings.seed_sigma_m, settings.seed_sigma_m, np.radians(settings.seed_sigma_deg)])
    sigmas = np.sqrt(np.maximum(np.diag(block), floors**2))
    covariance = np.zeros((6, 6))
    # Gershgorin's theorem on the correlations: this diagonal, less the real block, is positive semi-definite.
    covariance[PLANAR] = np.diag(np.maximum(sigmas * (np.abs(block) / sigmas).sum(axis=1), floors**2))
    return Seed(fix.stamp, fix.planar, covariance)


def objection(fix: Fix, grid: OccupancyGrid | None, scan: Scan | None = None) -> str | None:
    """Why a wheeled robot cannot be there, with that scan. AMCL checks none of this."""
    if not fix.finite:
        return "the fix is not finite"
    tilt = np.degrees(np.arccos(np.clip(fix.pose[2, 2], -1, 1)))
    if tilt > _MAX_TILT_DEG:
        return f"the fix tilts the base by {tilt:.0f} deg; check the camera's optical frame with `dmt-loc doctor`"
    place = None if grid is None else grid.objection(fix.pose, _GRID_SLACK_M)
    misfits = grid is not None and scan is not None and fit_scan(grid, scan, fix.pose).evidence < MISFIT
    problem = f"lies {place}" if place else "does not fit the laser's scan" if misfits else None
    return problem and f"the fix at {fix} {problem}; check that the grid is of this floor, and shares the map's frame"
