"""Notices when time misbehaves. Imports no ROS."""

MISMATCH_S = 10.0
JUMP_S = 1.0


class ClockWatch:
    """Compares the node's clock with itself, and with the stamps of the images."""

    def __init__(self, simulated: bool) -> None:
        self._simulated = simulated
        self._now: float | None = None
        self._stamp: float | None = None
        self.mismatch = ""

    @property
    def stalled(self) -> str:
        if self._simulated and not self._now:
            return "use_sim_time is true, but nothing has come on /clock: play the bag with --clock, or set it to false"
        return ""

    def tick(self, now: float) -> bool:
        """Whether the clock has jumped back."""
        jumped = self._now is not None and now < self._now - JUMP_S
        self._now = now
        if jumped:
            self._stamp = None
        return jumped

    def see(self, stamp: float) -> bool:
        """Whether the stamps have jumped back."""
        jumped = self._stamp is not None and stamp < self._stamp - JUMP_S
        self._stamp = stamp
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
        return jumped
