"""What the camera's recent answers add up to."""

from collections import deque
from collections.abc import Sequence

from dmt_loc_ros.localization.handoff.fix import Fix
from dmt_loc_ros.localization.handoff.settings import HandoffSettings

_NEARBY_M = 2.0
"""How far from where it was gathered a doubt or a confirmation still counts."""
_MAX_DOUBTS = 64
_MAX_SILENCE_S = 10.0
"""Fixes further apart than this, and than two watch periods, are no run: the robot may have been carried between."""


class Evidence:
    """The unbroken run of accepted fixes that odometry joins up, and the places there is reason to doubt.

    Frames from one viewpoint are one piece of evidence, however many there are. More of them can only count against
    a place, by showing it to be ambiguous. That is why a run needs a second frame, and why doubts fade with distance
    and not with time.
    """

    def __init__(self, settings: HandoffSettings) -> None:
        self._settings = settings
        self._doubts: deque[Fix] = deque(maxlen=_MAX_DOUBTS)
        self._vouched: Fix | None = None
        self.restart()

    def restart(self) -> None:
        """Begin a new run. Doubts stay."""
        self.latest: Fix | None = None
        self._viewpoints: deque[Fix] = deque(maxlen=self._settings.viewpoints)
        self._frames = 0
        self._since = self._until = 0.0
        self._contested = False

    def add(self, now: float, fix: Fix, look_alike: bool) -> None:
        """An accepted fix. `look_alike`: the map knows of a twin of this place."""
        if now - self._until > max(_MAX_SILENCE_S, 2 * self._settings.watch_period_s):
            self.restart()
        if self._viewpoints and not self._agree(self._viewpoints[-1], fix):
            self._doubt(self._viewpoints[-1])
            self.restart()
            self._contested = True
        if look_alike:
            self._doubt(fix)
        if not self._frames:
            self._since = now
        if all(self._moved(viewpoint, fix) for viewpoint in self._viewpoints):
            self._viewpoints.append(fix)
        self.latest, self._until, self._frames = fix, now, self._frames + 1

    def add_ambiguous(self, places: Sequence[Fix]) -> None:
        for place in places:
            self._doubt(place)
        self.restart()

    def vouch(self, fix: Fix) -> None:
        """The view fits AMCL's pose, which speaks against any run that led elsewhere."""
        if self.latest is not None and not self._agree(self.latest, fix):
            self._doubt(self.latest)
        self.restart()
        self._vouched = fix

    def lacking_for_seed(self) -> str | None:
        """What is missing before the run may seed an AMCL that knows no better. None if nothing is."""
        if self.latest is None or self._frames < 2:
            return "waiting for another frame to agree"
        if self._spans_motion:
            return None
        if self._doubted(self.latest):
            return "this place has a look-alike; drive or turn the robot until the views agree on one"
        return (
            "the last fixes disagreed; waiting for this one to last" if self._contested and not self._lasted else None
        )

    def lacking_for_kidnap(self) -> str | None:
        """What is missing before the run may overrule AMCL. None if nothing is.

        One viewpoint is not enough. It takes several, or a second piece of evidence that the robot was carried: the
        camera vouched for AMCL from about here, by odometry, and now sees somewhere else.
        """
        if self.latest is None or not self._lasted:
            return "waiting to see if that lasts"
        carried = self._vouched is not None and self._nearby(self._vouched, self.latest)
        if self._spans_motion or carried:
            return self.lacking_for_seed()
        return "one viewpoint cannot overrule AMCL; drive or turn the robot, or call ~/relocalize"

    @property
    def _lasted(self) -> bool:
        return self._until - self._since >= self._settings.kidnap_after_s

    @property
    def _spans_motion(self) -> bool:
        needed = self._settings.viewpoints
        return len(self._viewpoints) == needed and self._frames >= 2 * needed

    def _doubt(self, place: Fix) -> None:
        if not any(self._agree(doubt, place) and not self._moved(doubt, place) for doubt in self._doubts):
            self._doubts.append(place)

    def _doubted(self, fix: Fix) -> bool:
        return any(self._nearby(doubt, fix) and self._agree(doubt, fix) for doubt in self._doubts)

    def _agree(self, earlier: Fix, later: Fix) -> bool:
        return earlier.agrees(later, self._settings.agreement_m, self._settings.agreement_deg)

    def _moved(self, earlier: Fix, later: Fix) -> bool:
        metres, degrees = earlier.travel(later.odom_from_base)
        return metres >= self._settings.viewpoint_distance_m or degrees >= self._settings.viewpoint_angle_deg

    @staticmethod
    def _nearby(earlier: Fix, later: Fix) -> bool:
        return earlier.travel(later.odom_from_base)[0] <= _NEARBY_M
