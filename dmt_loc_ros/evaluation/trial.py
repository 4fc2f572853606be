"""One query with its truth."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.estimate import Estimate
from dmt_loc_ros.core.transforms import separation

WRONG_M, WRONG_DEG = 1.0, 30.0
"""An accepted pose further off than either of these is wrong."""
CORRECT_M, CORRECT_DEG = 0.25, 10.0
"""A pose within both of these is correct."""


@dataclass(frozen=True)
class Trial:
    """Its three poses are of the same frame of the robot, `estimate.frame`."""

    truth: Pose
    estimate: Estimate
    nearest_token: Pose | None
    """The pose of the most similar keyframe: the baseline. None if the image cannot be read."""
    in_reach: frozenset[int] = frozenset()
    """The keyframes that are a right answer."""
    by_similarity: tuple[int, ...] = ()
    """The most similar keyframes, best first."""

    @cached_property
    def error(self) -> tuple[float, float]:
        """Of the best guess, accepted or not."""
        return self.error_of(self.estimate.pose)

    @property
    def wrong(self) -> bool:
        return self.estimate.accepted and (self.error[0] > WRONG_M or self.error[1] > WRONG_DEG)

    @property
    def badness(self) -> float:
        """Under one for a correct guess."""
        return max(self.error[0] / CORRECT_M, self.error[1] / CORRECT_DEG)

    @property
    def position_sigma_m(self) -> float:
        covariance = self.estimate.covariance
        return np.inf if covariance is None else float(np.sqrt(np.trace(covariance[:3, :3])))

    def error_of(self, pose: Pose | None) -> tuple[float, float]:
        """Metres and degrees from the truth. No pose is infinitely far."""
        metres, degrees = (np.inf, np.inf) if pose is None else separation(pose, self.truth)
        return float(metres), float(degrees)
