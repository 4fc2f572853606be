"""A map from a video with no poses and no calibration, and its alignment."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from support.formats import write_video
from support.maps import files_of
from support.networks import photograph
from support.scenes import query, write_scene

from dmt_loc_ros import BuildSettings, Localizer, MapError, SourceError, build_map
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.transforms import invert, planar_pose, separation
from dmt_loc_ros.demo.robot import CAMERA
from dmt_loc_ros.mapping.edit.aligning import align_map, fit_similarity
from dmt_loc_ros.mapping.ingest import colmap_poses
from dmt_loc_ros.maps.edits import Similarity
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.ros.relocalizer.settings import SiteSettings
from dmt_loc_ros.ros.relocalizer.site import Site

QUICK = BuildSettings(train=False)


def film(folder, bases):
    shots = [photograph(*base) for base in bases]
    video = write_video(folder, [Frame(0.0, shot[0].copy, CAMERA, map_from_camera=shot[2]) for shot in shots])
    for name in ("walk.txt", "camera.yaml"):
        (folder / name).unlink()
    return video


@pytest.fixture(scope="module")
def filmed(tmp_path_factory):
    """Sideways across the hall, looking west, and then forward."""
    pytest.importorskip("pycolmap")
    folder, stages = tmp_path_factory.mktemp("video"), set()
    bases = [(4.6, 3.0 + step / 10, np.pi - 0.4 + step / 20) for step in range(14)]
    bases += [(4.6 - step / 6, 4.4, np.pi + 0.3 - step / 30) for step in range(12)]
    build_map([film(folder / "phone", bases)], folder / "map", QUICK, progress=lambda stage, *_: stages.add(stage))
    assert {"Finding features", "Matching views", "Finding the poses"} <= stages
    return folder / "map"


def test_it_is_upright_and_no_robot_may_use_it_yet(filmed, tmp_path):
    stored, true_up = StoredMap(filmed), query(0)[1][2, :3]
    assert not stored.info.metric and stored.info.runs[0].camera.fx == pytest.approx(CAMERA.fx, rel=0.05)
    assert np.degrees(np.arccos((stored.poses[:, 2, :3] @ true_up).clip(max=1))).max() < 5
    with pytest.raises(MapError, match=r"no scale yet.*map align"):
        Site(str(filmed), SiteSettings(), "", "relocalizer")
    with pytest.raises(MapError, match="no scale yet"):
        build_map([write_scene(tmp_path / "drive", range(3))], filmed, QUICK, append=True)


@pytest.mark.parametrize("poses", ["groundtruth.txt", "odometry.txt"])
def test_a_short_drive_gives_it_a_scale_and_a_frame(filmed, tmp_path, poses):
    path, drive = shutil.copytree(filmed, tmp_path / "map"), write_scene(tmp_path / "drive", range(0, 18, 2))
    (drive / "groundtruth.txt").rename(drive / poses)
    align_map(path, drive)
    (image, truth), start = query(7), query(0, 0, 0)[1]
    if poses == "odometry.txt":
        truth = invert(planar_pose(*start[:2, 3], np.pi)) @ truth
    estimate = Localizer(path).localize(image, CAMERA)
    assert StoredMap(path).info.metric and estimate.accepted and separation(estimate.pose, truth)[0] < 0.06


def test_a_drive_elsewhere_aligns_nothing(filmed, tmp_path):
    path = shutil.copytree(filmed, tmp_path / "map")
    with pytest.raises(MapError, match="recognises only"):
        align_map(path, write_scene(tmp_path / "drive", range(2)))
    assert files_of(path) == files_of(filmed)


@pytest.mark.parametrize("turn", [0.0, 0.12], ids=["still", "turning on the spot"])
def test_a_video_without_parallax_is_refused_with_advice(tmp_path, turn):
    pytest.importorskip("pycolmap")
    lever = query(0, 0, 0)[1][:2, 3] - (4.8, 4.1)
    bases = [
        (3 + abs(lever[0]) * -np.cos(yaw), 4 + abs(lever[0]) * -np.sin(yaw), yaw) for yaw in 2.5 + turn * np.arange(10)
    ]
    with pytest.raises(SourceError, match=r"cannot be reconstructed.*Walk slowly"):
        build_map([film(tmp_path / "phone", bases)], tmp_path / "map", QUICK)
    assert not (tmp_path / "map").exists()


def test_without_pycolmap_the_message_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setattr(colmap_poses, "find_spec", lambda name: None)
    with pytest.raises(SourceError, match="pip install pycolmap"):
        build_map([film(tmp_path / "phone", [(4, 4, 3)])], tmp_path / "map", QUICK)


def test_a_straight_drive_with_a_few_wrong_fixes_gives_the_similarity_and_a_short_one_none():
    ours, truth = np.array([planar_pose(step / 10, 0, 0) for step in range(20)]), Similarity(planar_pose(3, 4, 2), 2.5)
    theirs = truth.of(ours)
    ours[[3, 11, 12], 1, 3] += 1
    found = fit_similarity(ours, theirs)
    assert found.fixes == 17 and found.similarity.scale == pytest.approx(2.5)
    np.testing.assert_allclose(found.similarity.new_from_old, truth.new_from_old, atol=1e-6)
    with pytest.raises(MapError, match="too short"):
        fit_similarity(ours, replace(truth, scale=0.1).of(ours))
