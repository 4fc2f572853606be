"""Notices when time misbehaves. Imports no ROS."""

MISMATCH_S = 10.0
JUMP_S = 1.0


class ClockWatch:
    """Follows the node's clock and the stamps of images and odometry. A jump that all three make counts once."""

    def __init__(self, simulated: bool) -> None:
        self._simulated = simulated
        self._now = 0.0
        self._latest: dict[str, float] = {}
        self.mismatch = ""

    @property
    def stalled(self) -> str:
        if self._simulated and not self._now:
            return "use_sim_time is true, but nothing has come on /clock: play the bag with --clock, or set it to false"
        return ""

    def tick(self, now: float) -> bool:
        """Whether the clock has jumped back."""
        self._now = now
        return self._jumped("clock", now)

    def see_odometry(self, stamp: float) -> bool:
        return self._jumped("odometry", stamp)

    def see_image(self, stamp: float, camera: str = "image") -> bool:
        lag = (self._now or stamp) - stamp
        if abs(lag) <= MISMATCH_S:
            self.mismatch = ""
        elif not self.mismatch:
            side = "behind" if lag > 0 else "ahead of"
            fix = (
                "set use_sim_time to false if the camera runs on the wall clock"
                if self._simulated
                else "set use_sim_time to true for a bag or a simulator, or synchronise the camera's clock"
            )
            self.mismatch = f"clock mismatch: image stamps are {abs(lag):.0f} s {side} this node's clock; {fix}"
        return self._jumped(camera, stamp)

    def _jumped(self, stream: str, stamp: float) -> bool:
        jumped = stamp < self._latest.get(stream, stamp) - JUMP_S
        if jumped:
            self._latest.clear()
        self._latest[stream] = stamp
        return jumped
