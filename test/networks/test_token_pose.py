import numpy as np
import pytest

from dmt_loc_ros.core.estimate import Reason
from dmt_loc_ros.core.transforms import planar_pose, separation
from dmt_loc_ros.localization.token_pose import token_pose
from dmt_loc_ros.maps.contents import ErrorModel
from dmt_loc_ros.networks.pointing import Pointing

CALIBRATION = ErrorModel(covariance_scale=1.0, gate={"support": 0.1})


def answer(
    xs, confidences, support=0.2, mode="multi-view", offset=None, yaw=0.0, similarity=0.9, calibration=CALIBRATION
):
    count = len(xs)
    offsets = np.tile(np.eye(4) if offset is None else offset, (count, 1, 1))
    pointing = Pointing(np.array(confidences), offsets, np.broadcast_to(support, count), np.full(count, 3.0))
    return token_pose(
        np.stack([planar_pose(x, 0, yaw) for x in xs]), pointing, np.full(count, similarity), calibration, mode
    )


def test_changing_the_confidences_changes_pose_and_covariance():
    even, sure = answer([0, 0.4], [0.5, 0.5]), answer([0, 0.4], [0.99, 0.01])
    assert (even.pose[0, 3], sure.pose[0, 3]) == pytest.approx((0.2, 0.004))
    assert even.covariance[0, 0] - sure.covariance[0, 0] == pytest.approx(0.4**2 * (0.25 - 0.99 * 0.01))
    assert even.covariance[1, 1] == pytest.approx(sure.covariance[1, 1])


def test_the_reference_is_the_anchor_nearest_to_where_the_others_put_the_query():
    anchors = np.stack([planar_pose(x, 0, 0) for x in (0, 1, 2, 30)])
    offsets = np.stack([planar_pose(x, 0, 0) for x in (1, 0, -1, 0)])
    pointing = Pointing(np.array([0.4, 0.1, 0.2, 0.3]), offsets, np.full(4, 0.2), np.full(4, 1.0))
    np.testing.assert_allclose(pointing.reference_shares(anchors), [0, 0.7, 0, 0.3], atol=1e-3)


def test_the_offset_is_in_the_anchors_frame():
    result = answer([5], [1.0], offset=planar_pose(1, 0, 0.1), yaw=np.pi / 2)
    assert separation(result.pose, planar_pose(5, 1, np.pi / 2 + 0.1)) == pytest.approx((0, 0), abs=1e-6)


def test_pair_wise_mode_takes_the_best_anchor_alone():
    assert answer([0, 0.4], [0.4, 0.6], mode="pair-wise").pose[0, 3] == pytest.approx(0.4)


def test_a_far_anchor_with_little_support_is_left_out():
    result = answer([0, 0.2, 9], [0.4, 0.4, 0.2], support=[0.2, 0.2, 0.03])
    assert result.reason is None and result.pose[0, 3] == pytest.approx(0.1)


def test_two_well_supported_places_are_ambiguous_however_sure_the_pointer_is():
    result = answer([0, 9], [0.999, 0.001])
    assert result.reason is Reason.AMBIGUOUS
    assert [result.pose[0, 3], *(rival.pose[0, 3] for rival in result.rivals)] == pytest.approx([0, 9])


@pytest.mark.parametrize(("support", "reason"), [(0.02, Reason.UNKNOWN_PLACE), (0.07, Reason.UNCONFIRMED), (0.1, None)])
def test_acceptance_follows_support_and_not_confidence(support, reason):
    assert answer([0], [1.0], support).reason is reason


def test_a_map_without_calibration_asks_for_much_more():
    def reason(support, similarity):
        return answer([0], [1.0], support, similarity=similarity, calibration=ErrorModel()).reason

    assert (reason(0.2, 0.99), reason(0.5, 0.9), reason(0.5, 0.99)) == (Reason.UNCONFIRMED, Reason.UNKNOWN_PLACE, None)
