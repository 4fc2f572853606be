import numpy as np
import pytest

from dmt_loc_ros.core.transforms import planar_pose
from dmt_loc_ros.mapping.ingest.stretches import Stretches

STEP_M = 0.25


def learned(offsets, odometry=True):
    """A straight drive whose fixes lie to its side by these offsets. Gives the offset learned for each step."""
    fixes = [None if offset is None else planar_pose(STEP_M * step, offset, 0) for step, offset in enumerate(offsets)]
    driven = [planar_pose(5, STEP_M * step, np.pi / 2) if odometry else None for step in range(len(offsets))]
    stretches = Stretches(driven, fixes, stride_m=1.0)
    result = [None] * len(offsets)
    for stretch in stretches.trusted():
        result[stretch.steps.start : stretch.steps.stop] = stretches.poses(stretch)[:, 1, 3].round(3).tolist()
    return result


def test_odometry_carries_the_pose_past_a_moved_cabinet_whose_fixes_agree_among_themselves():
    assert learned([0] * 12 + [None] + [0.7] * 6 + [0] * 8) == [0] * 27


def test_a_cabinet_that_moved_less_than_odometry_may_drift_on_the_way_to_it_is_passed_over_too():
    assert learned([0] * 20 + [None] * 5 + [0.16] * 3 + [None] * 5 + [0] * 20) == [0] * 53
    beyond_bridging = [0] * 20 + [None] * 18 + [0.25] * 4 + [None] * 12 + [0] * 20
    assert learned(beyond_bridging) == [0] * 20 + [None] * 34 + [0] * 20


def test_odometry_that_drifts_costs_no_fix():
    offsets = [round(0.015 * step, 3) for step in range(30)]
    assert learned(offsets) == offsets


def test_a_drive_without_a_step_or_a_fix_teaches_nothing():
    assert learned([]) == [] and learned([None] * 3) == [None] * 3


@pytest.mark.parametrize("unknown", [0, 20])
def test_a_short_stretch_that_odometry_contradicts_is_not_learned(unknown):
    cabinet, rest = [0.7] * 6, [None] * unknown + [0] * 20
    assert learned(cabinet + rest) == [None] * 6 + rest
    assert learned(rest[::-1] + cabinet) == rest[::-1] + [None] * 6


def test_short_stretches_that_odometry_links_are_learned_but_not_the_long_gap_between_them():
    offsets = [0] * 5 + [None] * 40 + [0] * 5
    assert learned(offsets) == offsets


def test_both_sides_of_a_kidnap_are_learned_but_not_the_views_between():
    offsets = [0] * 20 + [None] * 3 + [5] * 20
    assert learned(offsets) == offsets


def test_without_odometry_a_jump_ends_a_stretch():
    assert learned([0] * 5 + [3] * 2 + [6] * 5, odometry=False) == [0] * 5 + [None] * 2 + [6] * 5
