"""The gate between twin places, on generated landmarks: a shelf that exists twice, beside walls that differ."""

import numpy as np
import pytest

from dmt_loc_ros.core.estimate import Reason
from dmt_loc_ros.core.transforms import planar_pose
from dmt_loc_ros.features.landmarks import Landmarks
from dmt_loc_ros.features.sift import Features
from dmt_loc_ros.localization.geometric_pose import MIN_INLIERS, judge
from dmt_loc_ros.localization.twins import Twins
from dmt_loc_ros.localization.verification import Verifier
from dmt_loc_ros.maps.contents import LookAlike

HERE, TWIN = planar_pose(0, 0, 0), planar_pose(8, 0, 0)


def patch(seed, left, right, count=150):
    """Points in the camera's frame between two bearings, with their descriptors."""
    rng = np.random.default_rng(seed)
    rays = rng.uniform([left, -0.4, 1], [right, 0.4, 1], (count, 3))
    descriptors = rng.standard_normal((count, 48), dtype=np.float32)
    return rays * rng.uniform(2, 4, (count, 1)), descriptors / np.linalg.norm(descriptors, axis=1, keepdims=True)


SHELF, WALL, OTHER_WALL = patch(0, -0.6, 0.2, 250), patch(1, 0.2, 0.6), patch(2, 0.2, 0.6)
UNRELATED = patch(3, -0.6, 0.6)


def joined(patches):
    return map(np.concatenate, zip(*patches, strict=True))


def landmarks(patches):
    points, descriptors = joined(patches)
    count = len(points)
    return Landmarks(np.zeros((count, 2)), points, np.full(count, 0.01), np.arange(count), descriptors)


def verdict(seen, *keyframes, anchors=1, retrieved=None, twins=()):
    """Keyframes after the first `anchors` are runners-up, and those after the first `retrieved` are missed."""
    points, descriptors = joined(seen)
    rays = points[:, :2] / points[:, 2:] + np.random.default_rng(9).normal(0, 5e-4, (len(points), 2))
    query = Features(pixels=500 * rays, rays=rays, sigmas=np.full(len(rays), 1e-3), descriptors=descriptors)
    poses = np.array([pose for pose, _ in keyframes])
    read = [landmarks(patches) for _, patches in keyframes].__getitem__
    return judge(
        Verifier(query, poses, read), range(len(poses))[:retrieved], anchors, MIN_INLIERS, Twins(twins, poses, read)
    )


def places(result):
    return [round(place.pose[0, 3]) for place in result.places]


@pytest.mark.parametrize("order", [1, -1])
def test_the_wall_beside_a_twin_shelf_decides_whichever_is_retrieved_first(order):
    result = verdict([SHELF, WALL], *[(HERE, [SHELF, WALL]), (TWIN, [SHELF, OTHER_WALL])][::order])
    assert (result.reason, places(result)) == (None, [0])


def test_the_shelf_alone_is_ambiguous():
    result = verdict([SHELF], (HERE, [SHELF, WALL]), (TWIN, [SHELF, OTHER_WALL]))
    assert (result.reason, sorted(places(result))) == (Reason.AMBIGUOUS, [0, 8])


def test_a_twin_that_is_merely_mapped_less_well_remains_a_rival():
    fragment = tuple(column[SHELF[0][:, 0] < -0.3 * SHELF[0][:, 2]] for column in SHELF)
    result = verdict([SHELF, WALL], (HERE, [SHELF, WALL]), (TWIN, [fragment]))
    assert (result.reason, places(result)) == (Reason.AMBIGUOUS, [0, 8])


def test_a_twin_is_found_behind_runners_up_that_show_the_same_place_or_nothing():
    points, descriptors = SHELF
    from_further_back = planar_pose(1, 0, 0), [(points - [1, 0, 0], descriptors)]
    others = [from_further_back] * 4 + [(planar_pose(0, 20, 0), [UNRELATED])] * 4
    assert verdict([SHELF], (HERE, [SHELF]), *others).reason is None
    assert verdict([SHELF], (HERE, [SHELF]), *others, (TWIN, [SHELF])).reason is Reason.AMBIGUOUS


def test_two_places_that_each_refute_the_other_are_both_kept():
    left, other_left = patch(4, -1.0, -0.6), patch(5, -1.0, -0.6)
    result = verdict([left, SHELF, WALL], (HERE, [other_left, SHELF, WALL]), (TWIN, [left, SHELF, OTHER_WALL]))
    assert (result.reason, sorted(places(result))) == (Reason.AMBIGUOUS, [0, 8])


def test_an_unrelated_view_is_an_unknown_place():
    assert verdict([UNRELATED], (HERE, [SHELF, WALL])).reason is Reason.UNKNOWN_PLACE


def test_a_place_that_the_best_anchors_miss_is_found_further_down():
    wrong = [(planar_pose(0.1 * step, 20, 0), [UNRELATED]) for step in range(40)]
    result = verdict([SHELF, WALL], *wrong, (HERE, [SHELF, WALL]), anchors=2)
    assert (result.reason, places(result)) == (None, [0])


def test_a_twin_is_judged_by_the_keyframes_that_show_its_surroundings():
    def close_up(x):
        return planar_pose(8 + x, 0, 0), [(SHELF[0] - [x, 0, 0], SHELF[1])]

    beside = [(planar_pose(8, 0, 0), [tuple(column[::2] for column in SHELF), OTHER_WALL])]
    result = verdict([SHELF, WALL], (HERE, [SHELF, WALL]), *map(close_up, (1.0, 1.1, 1.2)), *beside)
    assert (result.reason, places(result)) == (None, [0])


def test_a_twin_at_the_edge_of_the_view_is_looked_for_far_down_the_ranking():
    rest = patch(6, 0.2, 1.2, 400)
    wrong = [(planar_pose(0.01 * step, 20, 0), [UNRELATED]) for step in range(40)]
    result = verdict([SHELF, rest], (TWIN, [SHELF]), *wrong, (HERE, [SHELF, rest]))
    assert (result.reason, places(result)) == (Reason.AMBIGUOUS, [0, 8])


@pytest.mark.parametrize(
    ("seen", "expected"), [([SHELF], (Reason.AMBIGUOUS, [0, 8])), ([SHELF, WALL], (None, [0]))], ids=["shelf", "wall"]
)
def test_a_twin_that_the_build_found_is_tried_though_retrieval_missed_it(seen, expected):
    keyframes = (HERE, [SHELF, WALL]), (TWIN, [SHELF, OTHER_WALL])
    result = verdict(seen, *keyframes, retrieved=1, twins=[LookAlike(keyframe=0, other=1, pose=(8, 0, 0, 0, 0, 0, 1))])
    assert (result.reason, sorted(places(result))) == expected


def test_a_weak_pose_leads_to_the_keyframes_that_confirm_it():
    glimpse = (HERE, [tuple(column[:14] for column in SHELF)])
    points, descriptors = joined([SHELF, WALL])
    beside = planar_pose(0.4, 0, 0), [(points - [0.4, 0, 0], descriptors)]
    elsewhere = planar_pose(0, 20, 0), [UNRELATED]
    assert verdict([SHELF, WALL], glimpse, elsewhere, anchors=2).reason is Reason.UNCONFIRMED
    result = verdict([SHELF, WALL], glimpse, elsewhere, beside, anchors=2, retrieved=2)
    assert (result.reason, places(result)) == (None, [0])
