"""What AMCL is sent."""

import numpy as np
import pytest
from support.handoff_rig import HOME, TIGHT, Rig, sees

from dmt_loc_ros.core.fix import PLANAR, Fix
from dmt_loc_ros.core.transforms import perturb, planar_pose, quaternion_xyzw, yaw_rad
from dmt_loc_ros.handoff import HandoffSettings, OccupancyGrid
from dmt_loc_ros.handoff.seed import make_seed


@pytest.mark.parametrize("seed", range(30))
def test_the_covariance_is_diagonal_floored_and_bounds_the_real_one(seed):
    rng = np.random.default_rng(seed)
    root = rng.normal(size=(6, 2)) * 10 ** rng.uniform(-4, 0, (6, 1))
    real = root @ root.T
    sent = make_seed(Fix(1.0, HOME, real, np.eye(4)), HandoffSettings()).covariance
    np.testing.assert_array_equal(sent, np.diag(np.diag(sent)))
    assert np.all(np.diag(sent[PLANAR]) >= np.square([0.1, 0.1, np.radians(3)]))
    assert np.linalg.eigvalsh((sent - real)[PLANAR]).min() >= -1e-12


def test_the_pose_is_planar_with_a_unit_quaternion():
    pose = perturb(HOME, np.array([0, 0, 0.07, 0.03, -0.02, 0]))
    sent = make_seed(Fix(1.0, pose, TIGHT, np.eye(4)), HandoffSettings()).pose
    np.testing.assert_allclose(sent[:3, 2:], [[0, 2], [0, 1], [1, 0]], atol=1e-12)
    assert yaw_rad(sent) == pytest.approx(0.5, abs=1e-3)
    assert np.linalg.norm(quaternion_xyzw(sent)) == pytest.approx(1)


def test_carrying_a_fix_swings_its_heading_error_sideways():
    fix = Fix(1.0, np.eye(4), np.diag([0, 0, 0, 0, 0, 0.1**2]), np.eye(4))
    variances = np.diag(fix.carried(2.0, planar_pose(2, 0, 0)).covariance)
    assert variances[0] > 0
    assert variances[1] - variances[0] == pytest.approx(0.2**2)


@pytest.mark.parametrize(
    ("pose", "words"),
    [(HOME * np.nan, "not finite"), (perturb(HOME, np.array([0, 0, 0, 1.57, 0, 0])), "optical frame")],
)
def test_an_impossible_fix_is_named_and_not_sent(pose, words):
    rig = Rig().run(5, lambda stamp, truth: sees(stamp, pose))
    assert not rig.seeds
    assert words in rig.handoff.detail


@pytest.mark.parametrize(
    ("value", "origin", "words"),
    [
        (100, planar_pose(0, 0, 0), "inside an obstacle"),
        (0, planar_pose(5, 0, 0), "outside the occupancy grid"),
        (0, planar_pose(0, 0, 0), None),
        (-1, planar_pose(0, 0, 0), None),
    ],
)
def test_the_occupancy_grid_has_a_veto(value, origin, words):
    rig = Rig()
    rig.handoff.on_grid(OccupancyGrid(np.full((40, 60), value, np.int8), 0.05, origin))
    assert len(rig.run(5).seeds) == (words is None)
    assert words is None or words in rig.handoff.detail


def test_a_rotated_grid_is_read_by_row_and_column():
    cells = np.zeros((4, 10), np.int8)
    cells[1, 7] = 100
    grid = OccupancyGrid(cells, 0.5, planar_pose(10, 20, np.pi / 2))
    assert "obstacle" in grid.objection(planar_pose(10 - 0.75, 20 + 3.75, 0))
    assert grid.objection(planar_pose(10 - 1.25, 20 + 3.75, 0)) is None
    assert grid.objection(planar_pose(10 - 0.75, 20 + 3.75, 0), slack_m=0.3) is None
