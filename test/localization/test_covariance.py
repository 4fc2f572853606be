import numpy as np
import pytest

from dmt_loc_ros.core.transforms import planar_pose
from dmt_loc_ros.localization.covariance import (
    CHI2_95,
    calibrated,
    fit_error_model,
    mahalanobis_squared,
    mixture,
    off_route,
)
from dmt_loc_ros.maps.contents import ErrorModel


def test_the_mixture_adds_the_anchors_spread_to_their_own_covariance():
    poses = np.array([planar_pose(0.3, 0, 0), planar_pose(0, 0, 0.2)])
    covariance = mixture(poses, np.array([np.eye(6), 3 * np.eye(6)]), np.array([0.75, 0.25]), np.eye(4))
    np.testing.assert_allclose(covariance, np.diag(1.5 + np.array([0.75 * 0.09, 0, 0, 0, 0, 0.25 * 0.04])), atol=1e-12)


def test_calibration_covers_fresh_errors():
    rng = np.random.default_rng(0)
    sigmas = rng.lognormal(-5, 1, (2000, 1))
    errors, claimed = 4 * sigmas * rng.normal(size=(2000, 6)), sigmas[:, :, None] ** 2 * np.eye(6)
    calibration = fit_error_model(errors[:500], claimed[:500])
    covered = np.mean(mahalanobis_squared(errors[500:], calibrated(claimed[500:], calibration)) < CHI2_95)
    assert 0.92 < covered < 0.98


def test_too_few_held_out_views_give_the_conservative_defaults():
    assert fit_error_model(np.zeros((3, 6)), np.tile(np.eye(6), (3, 1, 1))) == ErrorModel()


def test_noise_in_the_map_poses_raises_the_floor_and_not_the_scale():
    """A large scale would make every weaker view too imprecise to accept."""
    for seed in range(10):
        rng = np.random.default_rng(seed)
        claimed = rng.lognormal(-7, 0.7, (40, 1, 1)) ** 2 * np.eye(6)
        scale = fit_error_model(rng.normal(0, 0.03, (40, 6)), claimed).covariance_scale
        assert np.sqrt(scale * np.median(claimed[:, 0, 0])) < 0.03 / 2


@pytest.mark.parametrize(("count", "error", "floor"), [(40, 0.03, 0.2), (100, 0.002, 0.00968), (16, 0.002, 0.0125)])
def test_a_disagreement_with_the_given_poses_counts_as_far_as_the_errors_bear_it_out(count, error, floor):
    errors, claimed = np.full((count, 6), error), np.tile(0.01**2 * np.eye(6), (count, 1, 1))
    assert fit_error_model(errors, claimed, disagreement=(0.2, 1.0)).position_floor_m == pytest.approx(floor)


def test_only_a_pose_off_the_route_is_widened():
    route = np.array([planar_pose(x, 0, 0) for x in (0, 2, 4)])
    assert not off_route(planar_pose(3, 0.5, 0), route, 2.0).any()
    np.testing.assert_allclose(np.diag(off_route(planar_pose(9, 0, 0), route, 2.0)), [0.09**2] * 3 + [0] * 3)
