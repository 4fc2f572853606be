"""Seeded properties of rigid transforms and their covariances."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dmt_loc_ros.core import transforms as t

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)


def poses(reach_m=100.0):
    """Half turns and the identity are among the corner cases that get drawn."""
    quaternions = st.tuples(*[st.floats(-1, 1)] * 4).filter(lambda values: np.linalg.norm(values) > 0.1)
    return st.builds(t.pose_from, st.tuples(*[st.floats(-reach_m, reach_m)] * 3), quaternions)


def random_covariance(seed):
    root = np.random.default_rng(seed).normal(size=(6, 6)) * 1e-3
    return root @ root.T


covariances = st.builds(random_covariance, st.integers(0, 10**6))


def close(a, b, tolerance=1e-9):
    np.testing.assert_allclose(a, b, rtol=0, atol=tolerance)


@seeded
@given(poses(), poses())
def test_inverse(a, b):
    close(a @ t.invert(a), np.eye(4))
    close(t.invert(np.stack([a @ b, a])), [t.invert(b) @ t.invert(a), np.linalg.inv(a)])
    close(t.transform_points(a, b[None, :3, 3])[0], (a @ b)[:3, 3])


@seeded
@given(poses())
def test_quaternion_round_trip(pose):
    quaternion = t.quaternion_xyzw(pose)
    assert quaternion[3] >= 0 and np.linalg.norm(quaternion) == pytest.approx(1)
    close(t.pose_from(pose[:3, 3], quaternion), pose)


@seeded
@given(poses(), poses())
def test_error_and_perturbation_undo_each_other(pose, reference):
    error = t.pose_error(pose, reference)
    close(t.perturb(reference, error), pose)
    close(t.separation(pose, reference), [np.linalg.norm(error[:3]), np.degrees(np.linalg.norm(error[3:]))], 1e-4)


@seeded
@given(poses(), poses(), st.floats(0, 1))
def test_interpolation_goes_straight_at_constant_speed(start, end, fraction):
    between, whole = t.interpolate(start, end, fraction), np.array(t.separation(start, end))
    close(t.separation(start, between), fraction * whole, 1e-4)
    close(t.separation(between, end), (1 - fraction) * whole, 1e-4)


@seeded
@given(poses(1e7), poses(1.0))
def test_utm_coordinates_lose_no_precision(far, step):
    close(t.invert(far) @ (far @ step), step, 1e-7)


@seeded
@given(st.floats(-3.14, 3.14))
def test_yaw(yaw):
    assert t.yaw_rad(t.planar_pose(1, 2, yaw)) == pytest.approx(yaw)


@seeded
@given(poses(), poses(2.0), covariances)
def test_transport_agrees_with_moving_perturbed_poses(a, a_from_b, covariance):
    offsets = np.linalg.cholesky(covariance + 1e-18 * np.eye(6)).T
    moved = t.pose_error(t.perturb(a, offsets * 1e-3) @ a_from_b, a @ a_from_b) * 1e3
    close(t.transport_covariance(covariance, a, a @ a_from_b), moved.T @ moved, 1e-8)


@seeded
@given(poses(), poses(), poses(), covariances)
def test_transport_does_not_depend_on_the_path(a, b, c, covariance):
    via_b = t.transport_covariance(t.transport_covariance(covariance, a, b), b, c)
    close(via_b, t.transport_covariance(covariance, a, c))
    close(t.transport_covariance(via_b, c, a), covariance)
    close(via_b, via_b.T)
    assert np.linalg.eigvalsh(via_b).min() > -1e-12


def test_a_yaw_error_swings_a_frame_ahead_sideways():
    covariance = t.transport_covariance(np.diag([0, 0, 0, 0, 0, 0.01]), np.eye(4), t.planar_pose(2, 0, 0))
    close([covariance[0, 0], covariance[1, 1], covariance[1, 5]], [0, 0.04, 0.02])
