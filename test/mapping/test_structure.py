from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from support.networks import photograph, place
from support.scenes import camera_pose, jittered, turned

from dmt_loc_ros.core.transforms import invert, perturb, planar_pose, separation
from dmt_loc_ros.demo.robot import CAMERA
from dmt_loc_ros.features.sift import Sift
from dmt_loc_ros.geometry.bundle import Bundle, Observations
from dmt_loc_ros.geometry.priors import PosePriors
from dmt_loc_ros.mapping.reconstruct.structure import UNTOLD_DEG, Sighting, reconstruct
from dmt_loc_ros.mapping.reconstruct.tracks import Tracks

KIND = Sift()
STEPS = range(16)
TRUTH = np.array([camera_pose(step) for step in STEPS])
NOTHING_SETTLED = np.empty((0, 4, 4))


@cache
def features(step):
    return KIND.detect(photograph(*place(step))[0], CAMERA)


def true_depths(step, pixels):
    columns, rows = np.round(pixels).astype(int).T
    return photograph(*place(step))[1][rows, columns]


def views(poses, depth_scale=0.0):
    return [
        Sighting(features(step), depth_scale * true_depths(step, features(step).pixels), pose, None)
        for step, pose in enumerate(poses)
    ]


def depth_errors(structure, step):
    landmarks = structure.landmarks[step]
    return np.abs(landmarks.points[:, 2] / true_depths(step, landmarks.places * (480, 360) - 0.5) - 1)


def test_exact_poses_stay_and_points_lie_on_the_walls():
    structure = reconstruct(views(TRUTH), KIND, NOTHING_SETTLED, 0)
    metres, degrees = separation(structure.poses, TRUTH)
    assert metres.max() < 0.002
    assert degrees.max() < 0.03
    assert np.median(depth_errors(structure, 8)) < 0.02


@pytest.mark.parametrize("drawn_points", [40_000, 2_000])
def test_noisy_poses_become_consistent_in_the_users_frame(drawn_points, monkeypatch):
    monkeypatch.setattr("dmt_loc_ros.mapping.reconstruct.structure.DRAWN_POINTS", drawn_points)
    given = jittered(TRUTH)
    structure = reconstruct(views(given), KIND, NOTHING_SETTLED, 0)

    def step_errors_deg(poses):
        return separation(invert(poses[:-1]) @ poses[1:], invert(TRUTH[:-1]) @ TRUTH[1:])[1]

    assert np.median(step_errors_deg(structure.poses)) < np.median(step_errors_deg(given)) / 10
    assert np.median(separation(structure.poses, TRUTH)[0]) < 0.03
    assert min(map(len, structure.landmarks)) > 100


def test_depth_gives_a_lone_view_its_landmarks():
    assert len(reconstruct(views(TRUTH[:1]), KIND, NOTHING_SETTLED, 0).landmarks[0]) == 0
    structure = reconstruct(views(TRUTH[:1], depth_scale=1.0), KIND, NOTHING_SETTLED, 0)
    assert len(structure.landmarks[0]) > 300
    assert np.median(depth_errors(structure, 0)) < 0.001


def test_depth_in_the_wrong_unit_is_left_out():
    structure = reconstruct(views(TRUTH[:6], depth_scale=5.0), KIND, NOTHING_SETTLED, 0)
    assert structure.depth_refused
    assert np.median(depth_errors(structure, 3)) < 0.05


@pytest.mark.parametrize(("axis", "degrees"), [("y", 0), ("x", 15), ("y", 90), ("y", 180)])
def test_a_turned_mount_is_measured(axis, degrees):
    structure = reconstruct(views([turned(pose, axis, degrees) for pose in TRUTH]), KIND, NOTHING_SETTLED, 0)
    assert structure.turn_deg == pytest.approx(degrees, abs=6)


def test_noisy_poses_are_no_mount_error():
    assert reconstruct(views(jittered(TRUTH)), KIND, NOTHING_SETTLED, 0).turn_deg == 0


def test_identical_images_and_fixed_detail_make_no_tracks():
    tracks = Tracks([features(0)] * 3, TRUTH[[0, 2, 4]], KIND)
    assert tracks.sure(TRUTH[[0, 2, 4]]) == {}
    assert len(reconstruct(views(TRUTH[:1]) * 3, KIND, NOTHING_SETTLED, 0).landmarks[1]) == 0


def test_bundle_jacobians_equal_finite_differences():
    bearings = CAMERA.bearings(np.array([[260.0, 120.0], [300.0, 100.0]]))
    seen = Observations(np.arange(2), np.zeros(2, int), np.zeros(2, int), bearings, CAMERA.pixel_jacobians(bearings))
    bundle = Bundle(TRUTH[[0, 3]], np.array([[0.1, -0.2, 0.4]]), TRUTH[:1], seen, np.array([0.4, 0.5]))
    moved = [replace(bundle, poses=perturb(bundle.poses, np.tile(step, (2, 1)))) for step in 1e-7 * np.eye(6)]
    moved += [replace(bundle, points=bundle.points + step) for step in 1e-7 * np.eye(3)]
    numeric = np.stack([(other.residuals - bundle.residuals) / 1e-7 for other in moved], axis=2)
    np.testing.assert_allclose(np.concatenate(bundle.jacobians(), axis=2), numeric, atol=1e-2)


def test_odometry_pulls_on_the_motion_between_keyframes():
    odometry = planar_pose(5, -3, 1.0) @ TRUTH[:3]
    priors = PosePriors(TRUTH[:3], odometry, NOTHING_SETTLED, np.full((3, 6), 1e3))
    poses = perturb(TRUTH[:3], np.array([[0.0] * 6, [0.02, 0, 0, 0, 0, 0.01], [0.0] * 6]))
    _, gradient, hessian = priors(poses)
    corrected = perturb(poses, -np.linalg.solve(hessian, gradient).reshape(3, 6))
    assert separation(invert(corrected[0]) @ corrected[1], invert(TRUTH[0]) @ TRUTH[1])[0] < 1e-3


def test_views_with_few_matches_do_not_show_how_far_the_given_poses_are_off():
    rough = perturb(TRUTH, np.random.default_rng(0).normal(0, [0] * 3 + [0.05] * 3, (len(TRUTH), 6)))
    bare = [replace(view, features=view.features.where(np.arange(45)), depths=np.zeros(45)) for view in views(rough)]
    assert 0 < reconstruct(bare, KIND, NOTHING_SETTLED, 0).disagreements_deg.max() <= UNTOLD_DEG
