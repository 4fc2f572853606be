"""What the network says about a query's candidates."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.transforms import compose, separation

REMOTENESS_TEMPERATURE = 0.08
"""An anchor this much more remote than the nearest counts e times less as the true reference."""


@dataclass(frozen=True)
class Pointing:
    """One entry for each candidate, in the order given."""

    confidences: Array
    """η, which sums to one."""
    anchor_from_query: Array
    support: Array
    """From 0 to 1: how much of the anchor's layout the query confirms. Unlike η, it can be low for all."""
    range_m: Array
    """How far away the things are that the anchor sees."""

    @classmethod
    def from_table(cls, table: Array) -> "Pointing":
        """Each row has η, the support, the range, the translation and the rotation matrix."""
        table = table.astype(np.float64)
        poses = compose(table[:, 6:].reshape(-1, 3, 3), table[:, 3:6])
        return cls(table[:, 0] / table[:, 0].sum(), poses, table[:, 1], table[:, 2])

    def reference_shares(self, anchor_poses: Pose) -> Array:
        """How likely each anchor is the nearest to the query. The shares sum to one.

        The pointer does not know where its anchors stand, so it cannot tell which of several good ones is central.
        Each anchor therefore passes its η on to those that stand near the pose that it gives.
        """
        metres, degrees = separation((anchor_poses @ self.anchor_from_query)[:, None], anchor_poses[None])
        remoteness = metres / self.range_m.mean() + np.radians(degrees)
        logits = np.log(self.confidences + 1e-12) - remoteness / REMOTENESS_TEMPERATURE
        return self.confidences @ softmax(logits, axis=1)
