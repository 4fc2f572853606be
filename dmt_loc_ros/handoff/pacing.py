"""When the next query is due."""

from enum import Enum, auto

from dmt_loc_ros.handoff.settings import HandoffSettings

_EAGER_S = 30.0
_PATIENT_PERIOD_S, _TRACKING_PERIOD_S = 1.0, 0.5


class Pace(Enum):
    SEARCH = auto()
    """The pose is in question. After `_EAGER_S` in one state, this is as slow as `WAIT`."""
    WAIT = auto()
    """There is a pose, which only has to stay fresh."""
    RECHECK = auto()
    """The last look confirmed nothing, and the pose is going stale."""
    TRACK = auto()
    """The robot steers by our pose, and has moved since the last look."""
    WATCH = auto()


class Pacing:
    def __init__(self) -> None:
        self.looked_at = self._hurried_at = -float("inf")
        self.state_since: float | None = None
        self.hurry = False
        """Something has happened that should be looked at soon, whatever the pace."""

    def due(self, now: float, pace: Pace, settings: HandoffSettings) -> bool:
        patient = min(_PATIENT_PERIOD_S, settings.watch_period_s)
        slowed = max(settings.search_period_s, patient)
        eager = self.state_since is None or now - self.state_since <= _EAGER_S
        periods = {
            Pace.SEARCH: settings.search_period_s if eager else slowed,
            Pace.WAIT: slowed,
            Pace.RECHECK: patient,
            Pace.TRACK: min(_TRACKING_PERIOD_S, settings.watch_period_s),
            Pace.WATCH: settings.watch_period_s,
        }
        return (self.hurry and now - self._hurried_at >= patient) or now - self.looked_at >= periods[pace]

    def looked(self, now: float, since_the_cause: bool) -> None:
        """`since_the_cause`: the image is no older than what called for a hurry."""
        self.looked_at = now
        self.state_since = now if self.state_since is None else self.state_since
        if self.hurry and since_the_cause:
            self.hurry, self._hurried_at = False, now
