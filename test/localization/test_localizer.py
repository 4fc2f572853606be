from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.networks import photograph
from support.scenes import query

from dmt_loc_ros import Camera, ImageError, Localizer, QuerySettings, Reason, RuntimeSettings
from dmt_loc_ros.core.transforms import invert, mahalanobis_squared, planar_pose, pose_error, separation
from dmt_loc_ros.core.view import View
from dmt_loc_ros.demo import robot
from dmt_loc_ros.localization.covariance import CHI2_95
from dmt_loc_ros.maps.contents import FEATURE_TABLE, Keyframe, LookAlike
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.maps.writer import MapWriter
from dmt_loc_ros.networks.pointing import Pointing
from dmt_loc_ros.sources.opening import open_source


@pytest.fixture(scope="module")
def localizer(rendered_map):
    return Localizer(rendered_map)


def assert_at(estimate, truth, metres=0.05):
    assert estimate.reason is None
    off_m, off_deg = separation(estimate.pose, truth)
    assert off_m < metres
    assert off_deg < 1.5


def test_another_drive_gets_base_poses_with_an_honest_covariance(localizer, rendered):
    frames = list(open_source(rendered.query_bag).frames())
    estimates = [localizer.localize_frame(frame) for frame in frames]
    accepted = [
        (e, f.map_from_camera @ invert(f.base_from_camera))
        for e, f in zip(estimates, frames, strict=True)
        if e.accepted
    ]
    assert len(accepted) >= 0.85 * len(frames)
    errors = np.array([pose_error(estimate.pose, truth) for estimate, truth in accepted])
    assert np.median(np.linalg.norm(errors[:, :3], axis=1)) < 0.02
    assert np.abs(errors).max() < 0.2
    assert np.mean(mahalanobis_squared(errors, np.array([e.covariance for e, _ in accepted])) < CHI2_95) >= 0.85
    assert {estimate.frame for estimate in estimates} == {"base_link"}


def test_anchors_come_best_first_and_sum_to_one(localizer):
    confidences = [anchor.confidence for anchor in localizer.localize(query(6)[0], robot.CAMERA).anchors]
    assert len(confidences) == 10
    assert confidences == sorted(confidences, reverse=True)
    assert sum(confidences) == pytest.approx(1, abs=1e-5)


def test_changing_eta_changes_the_covariance(localizer, monkeypatch):
    def covariance(weights):
        def point(*inputs):
            pointing = original(*inputs)
            return replace(pointing, confidences=weights / weights.sum())

        monkeypatch.setattr(localizer.network, "point", point)
        return localizer.localize(query(6)[0], robot.CAMERA)

    original = localizer.network.point
    # Passing η on to neighbours would reorder the anchors, and so change which of them solve the pose.
    monkeypatch.setattr(Pointing, "reference_shares", lambda pointing, _: pointing.confidences)
    even, steep = covariance(0.99 ** np.arange(10)), covariance(0.01 ** np.arange(10))  # The same order.
    np.testing.assert_allclose(even.pose, steep.pose)
    assert np.linalg.norm(even.covariance - steep.covariance) > 0.02 * np.linalg.norm(even.covariance)


@pytest.mark.parametrize("kind", ["black", "white", "noise", "blobs", "mirrored"])
def test_an_image_of_nothing_in_the_map_is_rejected(localizer, kind):
    noise = np.random.default_rng(0).integers(0, 256, (360, 480, 3), dtype=np.uint8)
    images = {
        "black": np.zeros_like(noise),
        "white": np.full_like(noise, 255),
        "noise": noise,
        "blobs": cv2.resize(noise[:45, :60], (480, 360)),
        "mirrored": query(6)[0][:, ::-1],
    }
    estimate = localizer.localize(images[kind], robot.CAMERA)
    assert not estimate.accepted
    assert (estimate.reason is Reason.FEATURELESS) == (kind in ("black", "white"))


@pytest.mark.parametrize("width", [16, 32, 64, 120, 240])
def test_a_small_image_of_nothing_in_the_map_is_rejected(localizer, width):
    size = width, width * 3 // 4
    noise = np.random.default_rng(0).integers(0, 256, (*size[::-1], 3), dtype=np.uint8)
    strange = cv2.resize(photograph(8, 7.5, 0)[0], size, interpolation=cv2.INTER_AREA)
    for image in (noise, strange):
        assert localizer.localize(image, robot.CAMERA.resized(*size)).probability < 0.5


@pytest.mark.parametrize("half_side", [70, 92], ids=["11%", "20%"])
def test_one_familiar_object_in_a_strange_room_is_rejected(localizer, half_side):
    strange, box = (
        photograph(8, 4, 0)[0].copy(),
        np.s_[180 - half_side : 180 + half_side, 240 - half_side : 240 + half_side],
    )
    strange[box] = query(6)[0][box]
    estimate = localizer.localize(strange, robot.CAMERA)
    assert not estimate.accepted
    assert estimate.probability < 0.95


def test_an_estimate_says_how_sure_it_is_and_how_much_it_explains(localizer):
    image = query(12)[0]  # The keyframes around it see all of this view.
    whole = localizer.localize(image, robot.CAMERA)
    half = localizer.localize(np.hstack([image[:, :240], photograph(8, 4, 0)[0][:, 240:]]), robot.CAMERA)
    assert whole.accepted and 0.99 <= whole.probability <= 1
    assert whole.explained > 0.6 > 0.55 > half.explained
    assert whole.to_json()["explained"] == whole.explained


def test_two_views_give_the_pose_of_their_body_though_one_is_covered(localizer):
    (front, truth), (aside, other) = query(6), query(6, turn=-0.3)
    body = truth @ invert(robot.BASE_FROM_CAMERA)
    for image in (front, np.zeros_like(front)):
        views = [View(image, robot.CAMERA, robot.BASE_FROM_CAMERA), View(aside, robot.CAMERA, invert(body) @ other)]
        assert_at(localizer.localize_views(views), body)


def test_a_dark_and_noisy_view_is_placed(localizer):
    image, truth = query(6)
    dark = image * np.linspace(0.03, 0.15, 480)[:, None] + np.random.default_rng(0).normal(8, 2, image.shape)
    assert_at(localizer.localize(dark.clip(0, 255).astype(np.uint8), robot.CAMERA), truth, metres=0.1)


def test_a_third_of_the_image_may_be_hidden(localizer):
    image, truth = query(6)
    assert_at(localizer.localize(robot.occluded(image, np.random.default_rng(0)), robot.CAMERA), truth)


def test_a_query_uses_its_own_camera(localizer):
    pinhole = Camera(width=900, height=700, fx=420, fy=420, cx=450, cy=350)
    lens = Camera(
        width=640, height=400, fx=400, fy=400, cx=315, cy=205, model="equidistant", distortion=(0.03, 0, 0, 0)
    )
    base = planar_pose(3.8, 4.2, np.pi)
    pixels = np.stack(np.meshgrid(np.arange(lens.width), np.arange(lens.height)), axis=-1).reshape(-1, 2)
    lookup = pinhole.project(lens.normalize(pixels)).reshape(lens.height, lens.width, 2).astype(np.float32)
    image = cv2.remap(robot.photograph(base, np.random.default_rng(0), pinhole)[0], lookup, None, cv2.INTER_LINEAR)
    assert_at(localizer.localize(image, lens), base @ robot.BASE_FROM_CAMERA)


def test_without_a_calibration_there_is_only_a_guess(localizer):
    image, truth = query(6)
    estimate = localizer.localize(image, None)
    assert estimate.reason is Reason.NO_CALIBRATION
    assert separation(estimate.pose, truth)[0] < 2


@pytest.mark.parametrize("threads", [2, 1])
def test_pair_wise_mode_with_and_without_a_second_thread(rendered_map, threads):
    image, truth = query(6)
    localizer = Localizer(rendered_map, QuerySettings(mode="pair-wise"), RuntimeSettings(threads=threads))
    assert_at(localizer.localize(image, robot.CAMERA), truth, metres=0.1)


def test_a_pose_less_certain_than_asked_for_is_rejected(rendered_map):
    localizer = Localizer(rendered_map, QuerySettings(max_position_sigma_m=1e-4))
    assert localizer.localize(query(6)[0], robot.CAMERA).reason is Reason.IMPRECISE


@pytest.mark.parametrize(
    "image", [np.zeros((360, 480), np.uint8), np.zeros((360, 480, 3)), np.zeros((9, 9, 3), np.uint8)]
)
def test_an_image_of_the_wrong_shape_is_an_error(localizer, image):
    with pytest.raises(ImageError):
        localizer.localize(image, robot.CAMERA)


@pytest.mark.parametrize(("doubled", "reason"), [(slice(None), Reason.AMBIGUOUS), (slice(-3, None), None)])
def test_a_view_of_things_that_exist_twice_is_ambiguous_though_no_rival_shows(rendered_map, tmp_path, doubled, reason):
    stored = StoredMap(rendered_map)
    pairs = tuple(LookAlike(keyframe=i, other=i, pose=(50, 0, 0, 0, 0, 0, 1)) for i in range(len(stored))[doubled])
    with MapWriter(tmp_path / "map") as writer:
        for i, token in enumerate(stored.tokens(np.arange(len(stored)))):
            writer.add(Keyframe(0, stored.stamps[i], stored.given_poses[i], stored.poses[i], token, stored.arrays(i)))
        tables = {FEATURE_TABLE: stored.table(FEATURE_TABLE)}
        writer.commit(stored.info.model_copy(update={"look_alikes": pairs}), stored.heads(), tables)
    assert Localizer(tmp_path / "map").localize(query(6)[0], robot.CAMERA).reason is reason
