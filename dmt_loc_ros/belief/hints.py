"""What the hand-off knows between two queries, and the belief needs."""

from dataclasses import dataclass

from dmt_loc_ros.core.fix import Fix


@dataclass(frozen=True)
class Hints:
    amcl: Fix | None = None
    """AMCL's pose."""
    independent: bool = False
    """AMCL has that pose from an operator, or has converged on it unaided. It is then evidence of its own."""
    watched: bool = False
    """AMCL has had its seed, and has followed the robot since."""
    healthy: bool = False
    """The last query confirmed that pose, and nothing has happened since."""
    changed_at: float = -float("inf")
    """The timestamp of the latest scene change."""
    restarts: int = 0
    """How often the belief has had to start afresh."""
    followed: Fix | None = None
    """In place of AMCL, the pose that the robot steers by, unless that is in doubt. A new belief starts from it."""
