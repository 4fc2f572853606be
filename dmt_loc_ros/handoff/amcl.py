"""What is known of AMCL: its pose, and whether someone has set that pose behind our back."""

from dataclasses import replace

import numpy as np

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.fix import Fix
from dmt_loc_ros.handoff.settings import HandoffSettings

_LATCHED_WITHIN_S = 1.5
"""A pose that AMCL already had arrives this soon after it is discovered."""
_CONFIGURED_VARIANCE = 1e-6
"""The pose in AMCL's parameters comes without a covariance."""
_LOST_SIGMA_M = 1.0


class Amcl:
    def __init__(self) -> None:
        self.fix: Fix | None = None
        self.present_since: float | None = None
        self.has_had_pose = False

    def tie_to(self, odom_from_base: Pose) -> None:
        """For a pose that came before there was any odometry."""
        self.fix = self.fix and replace(self.fix, odom_from_base=odom_from_base)

    def converged(self, settings: HandoffSettings) -> bool:
        """On one pose, which is more than the one in its parameters."""
        variance = np.inf if self.fix is None else np.diag(self.fix.covariance)[:2].max()
        return bool(_CONFIGURED_VARIANCE < variance <= settings.agreement_m**2)

    def fits(self, fix: Fix, settings: HandoffSettings, strictness: float = 1.0) -> bool:
        """AMCL's own spread excuses nothing: a filter that is lost is vague too."""
        metres, degrees = settings.agreement_m / strictness, settings.agreement_deg / strictness
        return self.fix is not None and replace(self.fix, covariance=np.zeros((6, 6))).agrees(fix, metres, degrees)

    def was_set(self, now: float, new: Fix, settings: HandoffSettings) -> bool:
        """Whether someone called its `set_initial_pose` service, which shows on no topic but `amcl_pose`.

        A filter cannot move on its own to where it has no particles, and has no pose until it is given one.
        """
        variances = np.diag(new.covariance)
        if variances[:2].max() > _LOST_SIGMA_M**2:
            return False
        if self.fix is None:
            waited = self.present_since is not None and now - self.present_since > _LATCHED_WITHIN_S
            return waited and not self.has_had_pose and bool(variances.max() > _CONFIGURED_VARIANCE)
        before = np.abs(np.diag(self.fix.carried(new.stamp, new.odom_from_base).covariance))
        reach = 3 * np.sqrt([before[:2].max(), before[5]]) * [1, np.degrees(1)]
        return bool(np.any(self.fix.gap(new) > np.maximum(reach, [settings.agreement_m, settings.agreement_deg])))
