"""What the camera's recent answers add up to."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from dmt_loc_ros.core.fix import Fix
from dmt_loc_ros.handoff.settings import HandoffSettings

_NEARBY_M = 2.0
"""How far from where it was gathered a doubt or a confirmation still counts."""
_MAX_DOUBTS = 64
_TELLING_FRAMES = 3
"""From this many on, frames that rule a look-alike out count as clear, whatever doubt came before them."""
_MAX_SILENCE_S = 10.0
"""Fixes further apart than this, and than two watch periods, are no streak: the robot may have been carried between."""


@dataclass
class _Streak:
    """Consecutive fixes that odometry joins up."""

    first: Fix
    latest: Fix
    viewpoints: list[Fix]
    since: float
    until: float
    contested: bool
    """It began by contradicting another."""
    frames: int = 0
    clear_frames: int = 0
    """Frames of a place that there was no reason to doubt."""
    telling_frames: int = 0
    """Frames that have ruled a look-alike out."""

    @property
    def travel_m(self) -> float:
        return self.first.travel(self.latest.odom_from_base)[0]


class Evidence:
    """The present streak of fixes, and the places there is reason to doubt.

    Frames from one viewpoint are one piece of evidence, however many there are. More of them mostly count against
    a place, by showing it to be ambiguous. That is why a streak needs a second frame, and why doubts fade with
    distance and not with time. Only frames that keep ruling the look-alike out overcome one.
    """

    def __init__(self, settings: HandoffSettings) -> None:
        self.settings = settings
        self._doubts: deque[Fix] = deque(maxlen=_MAX_DOUBTS)
        self._vouched: Fix | None = None
        self._streak: _Streak | None = None

    def restart(self) -> None:
        """End the streak. Doubts stay."""
        self._streak = None

    def add(self, now: float, fix: Fix, told_apart: bool) -> None:
        """An accepted fix. `told_apart`: its view has ruled a look-alike out, and not just missed it."""
        streak = self._live_streak(now)
        if streak is None or not self._agree(streak.viewpoints[-1], fix):
            if streak is not None:
                self._doubt(streak.viewpoints[-1])
            streak = self._streak = _Streak(fix, fix, [fix], now, now, contested=streak is not None)
        self._extend(streak, now, fix)
        streak.telling_frames += told_apart
        doubted = self._doubted(fix) and not (told_apart and streak.telling_frames >= _TELLING_FRAMES)
        streak.clear_frames += not (fix.among_look_alikes or doubted)

    def add_ambiguous(self, now: float, places: Sequence[Fix]) -> Fix | None:
        """Returns the one among them that the robot has driven to from a place beyond doubt, if there is one."""
        streak = self._live_streak(now)
        if streak is not None and streak.clear_frames >= 2 and self._moved(streak.first, places[0]):
            reached = [place for place in places if self._agree(streak.viewpoints[-1], place)]
            if len(reached) == 1:
                self._extend(streak, now, reached[0])
                return streak.latest
        self.restart()
        for place in places:
            self._doubt(place)
        return None

    def add_carried(self, now: float, fix: Fix) -> Fix | None:
        """A pose that only odometry has brought here. It adds no frame, and counts only if it continues the streak."""
        streak = self._live_streak(now)
        if streak is None or streak.clear_frames < 2 or not self._agree(streak.latest, fix):
            return None
        streak.latest, streak.until = fix, now
        return fix

    def continues_vouched(self, fix: Fix) -> bool:
        return self._vouched is not None and self._agree(self._vouched, fix)

    def vouch(self, fix: Fix) -> None:
        """The view fits AMCL's pose, which speaks against any streak that led elsewhere."""
        if self._streak is not None and not self._agree(self._streak.latest, fix):
            self._doubt(self._streak.latest)
        self.restart()
        self._vouched = fix

    def lacking_for_seed(self) -> str | None:
        """What is missing before the streak may seed an AMCL that knows no better. None if nothing is."""
        streak = self._streak
        if streak is None or streak.frames < 2:
            return "waiting for another frame to agree"
        if streak.clear_frames >= 2:
            unsettled = streak.contested and not self._lasted(streak)
            return "the last fixes disagreed; waiting for this one to last" if unsettled else None
        if streak.latest.among_look_alikes:
            far_enough = self._spans_motion(streak) and streak.travel_m >= self.settings.look_alike_travel_m
            return None if far_enough else "the map has a look-alike of this place; drive on, best out of it"
        if self._spans_motion(streak):
            return None
        return "this place has a look-alike; drive or turn the robot until the views agree on one"

    def lacking_for_kidnap(self, scan_misfits: bool) -> str | None:
        """What is missing before the streak may overrule AMCL. None if nothing is.

        One viewpoint is not enough. It takes several, or a second piece of evidence that the robot was carried: the
        camera vouched for AMCL from about here, by odometry, and now sees somewhere else; or the scan misfits at
        AMCL's pose.
        """
        streak = self._streak
        if streak is None or not self._lasted(streak):
            return "waiting to see if that lasts"
        carried = scan_misfits or (self._vouched is not None and _nearby(self._vouched, streak.first))
        if carried or self._spans_motion(streak):
            return self.lacking_for_seed()
        return "one viewpoint cannot overrule AMCL; drive or turn the robot, or call ~/relocalize"

    def _extend(self, streak: _Streak, now: float, fix: Fix) -> None:
        if all(self._moved(viewpoint, fix) for viewpoint in streak.viewpoints):
            streak.viewpoints = [*streak.viewpoints, fix][-self.settings.viewpoints :]
        streak.latest, streak.until = fix, now
        streak.frames += 1

    def _live_streak(self, now: float) -> _Streak | None:
        silence_s = max(_MAX_SILENCE_S, 2 * self.settings.watch_period_s)
        return self._streak if self._streak is not None and now - self._streak.until <= silence_s else None

    def _lasted(self, streak: _Streak) -> bool:
        return streak.until - streak.since >= self.settings.kidnap_after_s

    def _spans_motion(self, streak: _Streak) -> bool:
        return len(streak.viewpoints) >= self.settings.viewpoints and streak.frames >= 2 * self.settings.viewpoints

    def _doubt(self, place: Fix) -> None:
        if not any(self._agree(doubt, place) and not self._moved(doubt, place) for doubt in self._doubts):
            self._doubts.append(place)

    def _doubted(self, fix: Fix) -> bool:
        return any(_nearby(doubt, fix) and self._agree(doubt, fix) for doubt in self._doubts)

    def _agree(self, earlier: Fix, later: Fix) -> bool:
        return earlier.agrees(later, self.settings.agreement_m, self.settings.agreement_deg)

    def _moved(self, earlier: Fix, later: Fix) -> bool:
        metres, degrees = earlier.travel(later.odom_from_base)
        return metres >= self.settings.viewpoint_distance_m or degrees >= self.settings.viewpoint_angle_deg


def _nearby(earlier: Fix, later: Fix) -> bool:
    return earlier.travel(later.odom_from_base)[0] <= _NEARBY_M
