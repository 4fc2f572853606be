"""What the network says about a query's candidates."""

from dataclasses import dataclass

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.transforms import compose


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
