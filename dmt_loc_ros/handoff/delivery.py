"""Getting one pose into AMCL, which acknowledges nothing."""

from collections import deque
from dataclasses import replace

import numpy as np

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.fix import Fix
from dmt_loc_ros.handoff.seed import Seed, make_seed
from dmt_loc_ros.handoff.settings import HandoffSettings

_SCAN_LAG_S = 0.5
"""AMCL stamps its answer with a scan's time, and that scan may be a little older than the seed."""


class Delivery:
    def __init__(self, settings: HandoffSettings) -> None:
        self.settings = settings
        self._echoes: deque[Pose] = deque(maxlen=8)
        self.restart()

    def restart(self) -> None:
        self.attempts = 0
        self._sent: Fix | None = None
        self._deadline = -np.inf

    def send(self, now: float, fix: Fix) -> Seed:
        self._deadline = now + self.settings.confirm_timeout_s * 2**self.attempts
        self.attempts += 1
        self._sent = fix
        self._echoes.append(fix.planar)
        return make_seed(fix, self.settings)

    def tie_to(self, odom_from_base: Pose) -> None:
        """For a seed that went out before there was any odometry."""
        self._sent = self._sent and replace(self._sent, odom_from_base=odom_from_base)

    def awaiting_answer(self, now: float) -> bool:
        return now < self._deadline

    @property
    def exhausted(self) -> bool:
        return self.attempts >= self.settings.seed_attempts

    def confirmed_by(self, amcl: Fix) -> bool:
        """By a fresh stamp and a nearby pose. `amcl_pose` is latched, so its mere arrival says nothing."""
        if self._sent is None or amcl.stamp < self._sent.stamp - _SCAN_LAG_S:
            return False
        return self._sent.agrees(amcl, self.settings.agreement_m, self.settings.agreement_deg)

    def is_echo(self, pose: Pose) -> bool:
        return any(np.allclose(pose, sent, rtol=0, atol=1e-6) for sent in self._echoes)
