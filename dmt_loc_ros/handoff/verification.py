"""How long the robot has gone without anything confirming its pose."""

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.handoff.settings import HandoffSettings

_STEP_S = 0.25
_MOVING_M_S, _MOVING_DEG_S = 0.02, 2.0


class Verification:
    """A pose goes stale while the robot drives or its views speak against it, but not while it stands in the dark."""

    def __init__(self) -> None:
        self.confirmed_at: float | None = None
        self.metres = self._stale_s = 0.0
        self.in_doubt = False
        """The last look did not show the place that it should have."""
        self.moving = False
        self._last: tuple[float, Pose] | None = None

    @property
    def ageing(self) -> bool:
        return self.moving or self.in_doubt

    def confirm(self, now: float) -> None:
        self.confirmed_at, self.metres, self._stale_s, self.in_doubt = now, 0.0, 0.0, False

    def revoke(self) -> None:
        self._stale_s = float("inf")

    def advance(self, now: float, odom_from_base: Pose) -> None:
        """Steps are long enough for the noise of a standing robot's odometry not to count as driving."""
        if self._last is not None:
            if (seconds := now - self._last[0]) < _STEP_S:
                return
            metres, degrees = separation(self._last[1], odom_from_base)
            self.moving = bool(metres > _MOVING_M_S * seconds or degrees > _MOVING_DEG_S * seconds)
            self.metres += float(metres) * self.moving
            self._stale_s += seconds * self.ageing
        self._last = now, odom_from_base

    def holds(self, settings: HandoffSettings) -> bool:
        fresh = self._stale_s < settings.verified_for_s and self.metres < settings.verified_for_m
        return self.confirmed_at is not None and fresh
