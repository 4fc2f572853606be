"""Brief looks at the pose of a healthy AMCL."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from support.tracking import bare_wall, is_at, moment, picture, tracker_of

from dmt_loc_ros.belief.hints import Hints
from dmt_loc_ros.core.estimate import Basis
from dmt_loc_ros.core.fix import Fix
from dmt_loc_ros.core.transforms import planar_pose
from dmt_loc_ros.tracking.tracker import BRIEF_LOOKS

HERE, CORNER = planar_pose(4.2, 4.2, np.pi), planar_pose(1.25, 3.2, -np.pi / 2)
AMCL = Fix(0.0, HERE @ planar_pose(0.04, -0.03, 0.02), np.eye(6) / 100, np.eye(4))
HEALTHY = Hints(AMCL, healthy=True)


@pytest.fixture
def tracker(loaded):
    loaded.forget()
    for stamp in (0.0, 1.0):
        assert is_at(loaded.update(moment(HERE, stamp)), HERE)
    return loaded


def is_brief(tracker, look, healthy):
    """Whether the tracker answers without running the network."""
    network = tracker.localizer.network
    with patch.object(network, "describe", wraps=network.describe) as describe:
        tracker.update(look, hints=Hints(healthy, healthy=True))
    return not describe.called


def test_it_is_confirmed_without_the_network_and_by_the_view_itself(tracker, monkeypatch):
    monkeypatch.setattr(tracker.localizer.network, "describe", None)
    estimate = tracker.update(moment(HERE, 2.0), hints=HEALTHY)
    assert is_at(estimate, HERE, 0.03)
    assert (estimate.basis, estimate.frame) == (Basis.VIEW, "base_link")
    assert sum(anchor.confidence for anchor in estimate.anchors) == pytest.approx(1)
    assert tracker.sighting is None, "coarse features would make the other landmarks seem gone"


def test_a_whole_query_comes_between_brief_looks(tracker):
    looks = [is_brief(tracker, moment(HERE, 2.0 + n), AMCL) for n in range(BRIEF_LOOKS + 2)]
    assert looks == [*[True] * BRIEF_LOOKS, False, True]


def test_a_kidnap_is_found_in_the_same_frame(tracker):
    assert is_at(tracker.update(moment(CORNER, 2.0, odometry=HERE), hints=HEALTHY), CORNER)


def test_a_bare_view_and_a_picture_of_the_place_confirm_nothing(tracker):
    poster, window = picture(planar_pose(6.0, 7.0, 0.3)), np.s_[110:250, 150:330]
    poster[window] = picture(HERE)[window]
    for stamp, image in enumerate([bare_wall(), poster], 2):
        assert not is_brief(tracker, moment(HERE, stamp, image), AMCL)


def test_a_pose_that_whole_queries_have_not_settled_gets_one(tracker):
    assert not is_brief(tracker, moment(CORNER, 2.0, odometry=HERE), replace(AMCL, pose=CORNER))
    tracker.forget()
    assert not is_brief(tracker, moment(HERE, 3.0), AMCL)


def test_several_floors_are_always_compared(rendered_map, upstairs_map):
    floors = tracker_of({"ground": rendered_map, "upstairs": upstairs_map})
    amcl = replace(AMCL, floor="ground")
    assert not any(is_brief(floors, moment(HERE, stamp), amcl) for stamp in range(4))
    assert is_at(floors.update(moment(HERE, 4.0), hints=Hints(amcl, healthy=True)), HERE)
