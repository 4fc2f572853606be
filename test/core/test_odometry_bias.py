import numpy as np
import pytest

from dmt_loc_ros.core.odometry_bias import OdometryBias
from dmt_loc_ros.core.transforms import planar_pose, separation

MEASURED = np.diag([0.02, 0.02, 0.02, 0.005, 0.005, 0.005]) ** 2


def wheels(metres, turn):
    """3% too long, turns 2% too short, and pulling left."""
    half = planar_pose(0, 0, (0.98 * turn + 0.01 * metres) / 2)
    return half @ planar_pose(1.03 * metres, 0, 0) @ half


def truly(metres, turn):
    return planar_pose(0, 0, turn / 2) @ planar_pose(metres, 0, turn / 2)


def taught(steps, slips=()):
    rng, bias, truth, odometry = np.random.default_rng(0), OdometryBias(), planar_pose(3, 1, 2), np.eye(4)
    for number in range(steps):
        metres, turn = rng.uniform(0, 0.5), rng.normal(0, 0.4)
        truth, odometry = truth @ truly(metres, turn), odometry @ wheels(metres + (number in slips), turn)
        bias = bias.learned(truth @ planar_pose(*rng.normal(0, [0.01, 0.01, 0.003])), MEASURED, odometry)
    return bias


def test_scale_and_heading_are_learned_and_carry_a_pose_further():
    bias = taught(150)
    assert bias.mean == pytest.approx([-0.029, 0.02, -0.01], abs=0.006)
    assert separation(bias.corrected(wheels(3, 0)), truly(3, 0))[0] < separation(wheels(3, 0), truly(3, 0))[0] / 4
    assert 0.02**2 < bias.drift(1, 0)[0, 0] < OdometryBias().drift(1, 0)[0, 0] / 3


def test_wheels_that_slip_teach_nothing():
    assert taught(150, slips=range(5, 150, 10)).mean == pytest.approx(taught(150).mean, abs=0.006)


def test_a_body_that_is_not_upright_teaches_nothing():
    bias, camera = OdometryBias(), np.eye(4)[[2, 0, 1, 3]]
    for step in range(10):
        bias = bias.learned(planar_pose(step, 0, 0) @ camera, MEASURED, planar_pose(1.03 * step, 0, 0) @ camera)
    assert not bias.mean.any()
