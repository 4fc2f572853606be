import numpy as np
import pytest

from dmt_loc_ros.core.transforms import planar_pose
from dmt_loc_ros.mapping.stretches import Stretches

STEP_M = 0.25


def learned(offsets, odometry=True):
    """A straight drive whose fixes lie to its side by these offsets. Gives the offset learned for each step."""
    stretches = Stretches(stride_m=1.0)
    for step, offset in enumerate(offsets):
        fix = None if offset is None else planar_pose(STEP_M * step, offset, 0)
        stretches.add(planar_pose(5, STEP_M * step, np.pi / 2) if odometry else None, fix)
    result = [None] * len(offsets)
    for stretch in stretches.trusted():
        result[stretch.steps.start : stretch.steps.stop] = stretches.poses(stretch)[:, 1, 3].round(3).tolist()
    return result


def test_odometry_carries_the_pose_past_a_moved_cabinet_whose_fixes_agree_among_themselves():
    assert learned([0] * 12 + [None] + [0.7] * 6 + [0] * 8) == [0] * 27


@pytest.mark.parametrize("unknown", [0, 20])
def test_a_short_stretch_that_odometry_contradicts_is_not_learned(unknown):
    cabinet, rest = [0.7] * 6, [None] * unknown + [0] * 20
    assert learned(cabinet + rest) == [None] * 6 + rest
    assert learned(rest[::-1] + cabinet) == rest[::-1] + [None] * 6


def test_short_stretches_that_odometry_links_are_learned_but_not_the_long_gap_between_them():
    offsets = [0] * 5 + [None] * 24 + [0] * 5
    assert learned(offsets) == offsets


def test_both_sides_of_a_kidnap_are_learned_but_not_the_views_between():
    offsets = [0] * 20 + [None] * 3 + [5] * 20
    assert learned(offsets) == offsets


def test_without_odometry_a_jump_ends_a_stretch():
    assert learned([0] * 5 + [3] * 2 + [6] * 5, odometry=False) == [0] * 5 + [None] * 2 + [6] * 5
