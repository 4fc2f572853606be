"""Keeps a bag's header stamps honest, using the times at which its messages were received."""

import statistics

from dmt_loc_ros.core.errors import SourceError

_JUMP_S = 3.0
_SAMPLES = 15
_OTHER_CLOCK_S = 10.0
_SUSPECT_S = 0.5


class Clocks:
    """A stream is one topic, or one link of TF. Its lag is receive time minus stamp."""

    def __init__(self, use_receive_time: bool) -> None:
        self._use_receive_time = use_receive_time
        self._latest: dict[str, float] = {}
        self._lag: float | None = None
        self._pose_lag: float | None = None
        self._offsets: list[float] = []
        self.unstamped: set[str] = set()

    def stamp(self, stream: str, stamp: float, received: float) -> float:
        """The time to use. A zero stamp becomes the receive time, moved onto the other stamps' clock."""
        if self._use_receive_time:
            return received
        if stamp != 0:
            self._lag = received - stamp
            return stamp
        if stream in self._latest:  # A simulation's very first stamp is zero by right.
            self.unstamped.add(stream)
        return received - (self._pose_lag if self._pose_lag is not None else self._lag or 0.0)

    def jumped_back(self, stream: str, stamp: float) -> bool:
        jumped = stamp < self._latest.get(stream, stamp) - _JUMP_S
        if jumped:
            self._latest.clear()
        self._latest[stream] = stamp
        return jumped

    def saw_pose(self, stamp: float, received: float) -> None:
        self._pose_lag = received - stamp

    def saw_image(self, stamp: float, received: float) -> None:
        if self._pose_lag is not None and len(self._offsets) < _SAMPLES:
            self._offsets.append(self._pose_lag - (received - stamp))

    @property
    def settled(self) -> bool:
        return len(self._offsets) == _SAMPLES

    def mismatch(self, fatal: bool) -> str | None:
        """How the camera's clock differs from the poses'. If it is another clock altogether, that may be fatal."""
        offset = statistics.median(self._offsets or [0.0])
        if abs(offset) < _SUSPECT_S:
            return None
        text = (
            f"image stamps run {abs(offset):.1f} s {'ahead of' if offset > 0 else 'behind'} the poses received with "
            "them. Unless that is delay in transport, the two use different clocks: set use_sim_time alike on all "
            "nodes or synchronise the computers, or pass --stamps receive to use the recorder's clock"
        )
        if fatal and abs(offset) > _OTHER_CLOCK_S:
            raise SourceError(text)
        return text
