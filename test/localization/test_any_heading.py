"""Views that face away from the mapped direction: the planar solver, the landmarks' votes, and the floor."""

import numpy as np
import pytest
from support.generated import GeneratedMap, Plain, features_of, patch, searched
from support.tracking import picture

from dmt_loc_ros.core.transforms import compose, planar_pose, separation, turn_by
from dmt_loc_ros.demo import robot
from dmt_loc_ros.features.floor import find_floor_blobs
from dmt_loc_ros.features.matching import neighbours
from dmt_loc_ros.geometry.planar import mount_of, planar_ransac
from dmt_loc_ros.localization.correspondence import view_matchers
from dmt_loc_ros.localization.landmark_index import LandmarkIndex
from dmt_loc_ros.localization.recognisability import recognisability
from dmt_loc_ros.localization.scene import Scene

MOUNT = compose([[0, 0, 1], [-1, 0, 0], [0, -1, 0]], [0.1, 0, 0.5])
HERE = planar_pose(3, -2, 2.2) @ MOUNT
VIEW = patch(0, 0, 1, 400)
OTHERS = [(planar_pose(step, 20, 0) @ MOUNT, patch(100 + step, 0, 1, 400)) for step in range(30)]


def near(pose, truth, metres=0.05, degrees=1.0):
    return bool(np.less(separation(pose, truth), (metres, degrees)).all())


def test_a_ground_robots_mount_follows_from_its_poses_and_a_hand_has_none():
    rng, tilted = np.random.default_rng(0), MOUNT @ turn_by(np.array([0.2, 0, 0]))
    driven = np.array([planar_pose(*step) @ tilted for step in rng.uniform(-3, 3, (30, 3))])
    np.testing.assert_allclose(mount_of(driven)[2], tilted[2], atol=1e-6)
    assert mount_of(np.array([pose @ turn_by(rng.normal(0, 0.2, 3)) for pose in driven])) is None
    assert mount_of(driven[:3]) is None


@pytest.mark.parametrize("origin", [0, 5e5])
def test_the_planar_solver_needs_only_one_right_match_in_ten(origin):
    here, scrambled = planar_pose(origin, origin, 0) @ HERE, patch(1, 0, 1, 400).points
    mapped = type(VIEW)(np.vstack([VIEW.points[:40], scrambled[40:]]), VIEW.descriptors)
    (view,) = view_matchers([(features_of(VIEW), np.eye(4))], Scene(GeneratedMap([(here, mapped)]), Plain()))
    assert near(planar_ransac(view.matched([0]), MOUNT), here, 0.15, 3)


@pytest.mark.parametrize("mount", [MOUNT, None])
def test_landmarks_vote_for_a_place_that_retrieval_has_missed(mount):
    query, keyframes = [(features_of(VIEW), np.eye(4))], [*OTHERS, (HERE, VIEW[:80])]
    assert not any(near(one.pose, HERE) for one in searched(query, keyframes, retrieved=5, mount=mount).places)
    places = searched(query, keyframes, retrieved=5, mount=mount, vote=True).places
    assert near(max(places, key=lambda one: one.evidence).pose, HERE)


def test_a_robot_on_a_ramp_is_found_though_its_mount_is_known():
    on_a_ramp = compose(np.eye(3), [0, 0, 0.6]) @ HERE @ turn_by(np.array([0.15, 0, 0]))
    places = searched([(features_of(VIEW), np.eye(4))], [(on_a_ramp, VIEW), *OTHERS], mount=MOUNT, vote=True).places
    assert near(max(places, key=lambda one: one.evidence).pose, on_a_ramp)


def test_only_usable_keyframes_vote():
    index, features = LandmarkIndex(Scene(GeneratedMap([*OTHERS, (HERE, VIEW)]), Plain())), features_of(VIEW)
    assert np.sum(index.votes(features, np.ones(31, dtype=bool)).keyframes == 30) > 380
    assert 30 not in index.votes(features, np.arange(31) < 30).keyframes


def test_only_the_floor_stays_recognisable_from_the_other_side():
    families, theirs = np.arange(3), np.tile([2.0, 0, -0.5], (3, 1))
    assert recognisability(families, theirs, theirs) == pytest.approx(1, abs=0.01)
    blob, corner, floor = recognisability(families, theirs * [-1, 1, 1], theirs)
    assert max(blob, corner) < 0.03 and floor > 0.25


@pytest.mark.parametrize("degrees", [90, 180])
def test_the_floor_matches_itself_from_another_heading(degrees):
    bases = [planar_pose(2.0, 7.5, np.radians(turn)) @ planar_pose(-1.8, 0, 0) for turn in (0, degrees)]
    blobs = [find_floor_blobs(picture(base), robot.CAMERA, robot.BASE_FROM_CAMERA[2, :3]) for base in bases]
    cameras = [base @ robot.BASE_FROM_CAMERA for base in bases]
    rays = [own.bearings @ camera[:3, :3].T for own, camera in zip(blobs, cameras, strict=True)]
    first, second = (pose[:3, 3] - own * pose[2, 3] / own[:, 2:] for own, pose in zip(rays, cameras, strict=True))
    ours, theirs = neighbours(blobs[:1], blobs[1], (0.9,) * 3)[0].pairs.T
    assert np.sum(np.linalg.norm(first[ours] - second[theirs], axis=1) < 0.05) >= 10


def test_a_camera_that_looks_at_the_ceiling_has_no_floor():
    assert find_floor_blobs(picture(planar_pose(3, 3, 0)), robot.CAMERA, np.array([0.0, 0, 1])) is None
