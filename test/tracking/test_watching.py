"""Brief looks at the pose of a healthy AMCL."""

from dataclasses import replace

import numpy as np
import pytest
from support.tracking import bare_wall, is_at, moment, picture, tracker_of

from dmt_loc_ros.core.estimate import Basis
from dmt_loc_ros.core.transforms import planar_pose
from dmt_loc_ros.tracking.priors import Prior
from dmt_loc_ros.tracking.tracker import BRIEF_LOOKS

HERE, CORNER = planar_pose(4.2, 4.2, np.pi), planar_pose(1.25, 3.2, -np.pi / 2)
AMCL = Prior("", HERE @ planar_pose(0.04, -0.03, 0.02))


@pytest.fixture
def tracker(loaded):
    loaded.forget()
    for stamp in (0.0, 1.0):
        assert is_at(loaded.update(moment(HERE, stamp)), HERE)
    return loaded


def was_brief(estimate):
    return not estimate.anchors


def test_it_is_confirmed_without_the_network_and_by_the_view_itself(tracker, monkeypatch):
    monkeypatch.setattr(tracker.localizer.network, "describe", None)
    estimate = tracker.update(moment(HERE, 2.0), healthy=AMCL)
    assert is_at(estimate, HERE, 0.03)
    assert (estimate.basis, estimate.frame) == (Basis.VIEW, "base_link")
    assert tracker.sighting is None, "coarse features would make the other landmarks seem gone"


def test_a_whole_query_comes_between_brief_looks(tracker):
    looks = [was_brief(tracker.update(moment(HERE, 2.0 + n), healthy=AMCL)) for n in range(BRIEF_LOOKS + 2)]
    assert looks == [*[True] * BRIEF_LOOKS, False, True]


def test_a_kidnap_is_found_in_the_same_frame(tracker):
    assert is_at(tracker.update(moment(CORNER, 2.0, odometry=HERE), healthy=AMCL), CORNER)


def test_a_bare_view_and_a_picture_of_the_place_confirm_nothing(tracker):
    poster, window = picture(planar_pose(6.0, 7.0, 0.3)), np.s_[110:250, 150:330]
    poster[window] = picture(HERE)[window]
    for stamp, image in enumerate([bare_wall(), poster], 2):
        assert not was_brief(tracker.update(moment(HERE, stamp, image), healthy=AMCL))


def test_a_pose_that_whole_queries_have_not_settled_gets_one(tracker):
    assert not was_brief(tracker.update(moment(CORNER, 2.0, odometry=HERE), healthy=replace(AMCL, pose=CORNER)))
    tracker.forget()
    assert not was_brief(tracker.update(moment(HERE, 3.0), healthy=AMCL))


def test_several_floors_are_always_compared(rendered_map, upstairs_map):
    floors = tracker_of({"ground": rendered_map, "upstairs": upstairs_map})
    looks = [floors.update(moment(HERE, stamp), healthy=replace(AMCL, floor="ground")) for stamp in range(4)]
    assert is_at(looks[-1], HERE)
    assert not any(map(was_brief, looks))
