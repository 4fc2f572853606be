import numpy as np
import pytest
from support.maps import files_of
from support.scenes import camera_pose, jittered, query, turned, write_scene

from dmt_loc_ros import BuildSettings, Localizer, MapError, Reason, SourceError, build_map
from dmt_loc_ros.core.transforms import invert, mahalanobis_squared, planar_pose, pose_error, separation
from dmt_loc_ros.demo.robot import CAMERA
from dmt_loc_ros.localization.covariance import CHI2_95
from dmt_loc_ros.mapping.reconstruct import reconstruction
from dmt_loc_ros.maps.stored import StoredMap

QUICK = BuildSettings(train=False)


def assert_finds(path, step, metres=0.05, world=None, **beside):
    image, truth = query(step, **beside)
    truth = truth if world is None else world @ truth
    estimate = Localizer(path).localize(image, CAMERA)
    assert estimate.reason is None
    assert separation(estimate.pose, truth)[0] < metres
    assert mahalanobis_squared(pose_error(estimate.pose, truth), estimate.covariance) < 2 * CHI2_95


@pytest.mark.parametrize("count", [2, 5])
def test_a_tiny_map_works(tmp_path, count):
    info = build_map(
        [write_scene(tmp_path / "drive", range(0, 3 * count, 3))], tmp_path / "map", BuildSettings(train_steps=8)
    )
    assert info.calibration.held_out == 0
    assert_finds(tmp_path / "map", 2, metres=0.1)


def test_one_keyframe_needs_depth_and_says_so(tmp_path):
    with pytest.raises(MapError, match=r"from the 1 keyframe\. That takes two or more"):
        build_map([write_scene(tmp_path / "plain", [0])], tmp_path / "map")
    build_map([write_scene(tmp_path / "deep", [0], depth_scale=1.0)], tmp_path / "map")
    assert_finds(tmp_path / "map", 1, metres=0.1)


def test_noisy_poses_in_utm_coordinates_over_several_stretches(tmp_path, monkeypatch):
    monkeypatch.setattr(reconstruction, "STRETCH", 14)
    monkeypatch.setattr(reconstruction, "OVERLAP", 6)
    world = planar_pose(500_000.0, 5_400_000.0, 1.0)
    poses = jittered([world @ camera_pose(step) for step in range(22)])
    info = build_map([write_scene(tmp_path / "drive", range(22), poses=poses)], tmp_path / "map", QUICK)
    assert info.calibration.position_floor_m > 0.02
    assert_finds(tmp_path / "map", 11, metres=0.12, world=world)


def test_appending_keeps_the_old_keyframes_and_adds_a_run(tmp_path):
    path = tmp_path / "map"
    build_map([write_scene(tmp_path / "first", range(5))], path, QUICK)
    before = StoredMap(path)
    info = build_map([write_scene(tmp_path / "second", range(16, 21))], path, append=True)
    after = StoredMap(path)
    assert [run.keyframes for run in info.runs] == [5, 5]
    assert info.tokenizer_sha256 == before.info.tokenizer_sha256
    np.testing.assert_array_equal(after.tokens(np.arange(5)), before.tokens(np.arange(5)))
    assert after.runs.tolist() == [0] * 5 + [1] * 5
    assert_finds(path, 18)


def test_a_run_with_no_held_out_views_cannot_tighten_the_error_model(tmp_path):
    path = tmp_path / "map"
    small = build_map([write_scene(tmp_path / "small", range(3))], path, QUICK).calibration
    assert small.held_out == 0
    noisy = write_scene(tmp_path / "noisy", range(4, 14), poses=jittered([camera_pose(step) for step in range(4, 14)]))
    wide = build_map([noisy], path, append=True).calibration
    assert wide.held_out > 0
    after = build_map([write_scene(tmp_path / "again", range(18, 21))], path, append=True).calibration
    for name in ("covariance_scale", "position_floor_m", "rotation_floor_deg"):
        assert getattr(small, name) <= getattr(wide, name) <= getattr(after, name)
    assert after.gate["repeat_share"] >= wide.gate["repeat_share"]


def test_a_build_discovers_a_look_alike_and_a_query_there_is_ambiguous(tmp_path):
    to_copy = planar_pose(0, 30, 0.5)
    steps = np.arange(0.5, 8)
    poses = [*map(camera_pose, range(8)), *(to_copy @ camera_pose(step) for step in steps)]
    info = build_map([write_scene(tmp_path / "both", [*range(8), *steps], poses=poses)], tmp_path / "map", QUICK)
    assert "look_alike" in [finding.kind for run in info.runs for finding in run.findings]
    assert len(info.look_alikes) >= 8
    given, poses = np.array(poses), StoredMap(tmp_path / "map").poses
    assert np.abs(poses - given).max() < 0.05, "no adjustment reaches across the jump"
    for found in info.look_alikes:
        assert (found.keyframe < 8) != (found.other < 8)
        there = (to_copy if found.keyframe < 8 else invert(to_copy)) @ poses[found.keyframe]
        assert np.linalg.norm(there[:3, 3] - found.pose[:3]) < 0.1
    assert Localizer(tmp_path / "map").localize(query(4)[0], CAMERA).reason is Reason.AMBIGUOUS


def test_a_place_that_is_mapped_twice_is_no_look_alike(tmp_path):
    drives = [write_scene(tmp_path / "first", range(8)), write_scene(tmp_path / "second", np.arange(0.5, 8))]
    assert not build_map(drives, tmp_path / "map", QUICK).look_alikes


def test_a_run_in_another_map_frame_is_not_appended(tmp_path):
    path = tmp_path / "map"
    build_map([write_scene(tmp_path / "first", range(8))], path, QUICK)
    before = files_of(path)
    elsewhere = [planar_pose(3, 1, 0.5) @ camera_pose(step) for step in range(8)]
    with pytest.raises(MapError, match="same origin"):
        build_map([write_scene(tmp_path / "second", range(8), poses=elsewhere)], path, append=True)
    assert files_of(path) == before


def test_a_camera_frame_that_is_not_optical_is_refused(tmp_path):
    poses = [turned(camera_pose(step), "yx", [90, 90]) for step in range(12)]
    with pytest.raises(SourceError, match="optical"):
        build_map([write_scene(tmp_path / "drive", range(12), poses=poses)], tmp_path / "map", QUICK)


def test_no_calibration_points_to_tokens_only(tmp_path):
    drive = write_scene(tmp_path / "drive", range(3), camera=None)
    with pytest.raises(SourceError, match="--tokens-only"):
        build_map([drive], tmp_path / "map", QUICK)
    assert build_map([drive], tmp_path / "map", BuildSettings(tokens_only=True, train=False)).kind == "tokens-only"


def test_a_default_map_stays_under_30_kb_a_keyframe(rendered_map):
    stored = StoredMap(rendered_map)
    assert stored.sizes()["keyframes"] / len(stored) <= 30_000
