import json
import shutil

import huggingface_hub
import numpy as np
import pytest
from support import recordings
from support.maps import files_of
from support.scenes import write_scene

from dmt_loc_ros.core.transforms import pose_from
from dmt_loc_ros.demo.robot import BASE_FROM_CAMERA


@pytest.fixture
def old_map(rendered_map, tmp_path):
    """A map that a failing command must leave as it is."""
    path = shutil.copytree(rendered_map, tmp_path / "map")
    before = files_of(path)
    yield path
    assert files_of(path) == before


def assert_fails(result, *words):
    code, text = result
    errors = [line for line in text.splitlines() if not line.endswith("...") and not line.startswith("Running on")]
    assert code == 1
    assert len(errors) == 1
    assert errors[0].startswith("error: ")
    assert all(word in errors[0] for word in words)


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_build_and_localize_a_folder(run, tmp_path):
    drive = write_scene(tmp_path / "café [bold]drive", range(4))
    code, text = run("build", drive, "-o", tmp_path / "map", "--no-train", "--no-depth", "--device", "cpu")
    assert code == 0
    assert "Running on cpu" in text
    assert "Keyframes       4" in text
    assert "café [bold]drive" in text

    (drive / "groundtruth.txt").unlink()
    (drive / "2.png").write_bytes(b"no picture")
    assert run("localize", tmp_path / "map", drive, "-o", tmp_path / "poses.jsonl")[0] == 0
    found = lines(tmp_path / "poses.jsonl")
    assert [line["reason"] for line in found] == [None, None, "bad_image", None]
    fields = "stamp accepted reason frame position orientation covariance anchors latency_ms probability explained"
    assert list(found[0]) == [*fields.split(), "time_offset_s", "calibration", "basis", "calibration_source", "image"]
    assert (len(found[0]["covariance"]), len(found[0]["anchors"]), found[2]["position"]) == (36, 4, None)
    assert_fails(
        run("localize", tmp_path / "map", drive, "-o", tmp_path / "poses.jsonl", "--frame", "base"), "no robot base"
    )
    assert lines(tmp_path / "poses.jsonl") == found


def test_a_bag_gives_the_base_unless_the_camera_is_asked_for(run, rendered, rendered_map, tmp_path):
    poses = {}
    for frame in ("auto", "camera"):
        assert run("localize", rendered_map, rendered.query_bag, "-o", tmp_path / frame, "--frame", frame)[0] == 0
        line = lines(tmp_path / frame)[0]
        poses[line["frame"]] = pose_from(line["position"], line["orientation"])
    np.testing.assert_allclose(poses["base_link"] @ BASE_FROM_CAMERA, poses["camera_optical"], atol=1e-6)


def test_a_missing_map(run, rendered, tmp_path):
    assert_fails(run("localize", tmp_path / "nowhere", rendered.query_bag, "-o", tmp_path / "out"), "nowhere")
    assert not (tmp_path / "out").exists()


def test_a_damaged_map(run, rendered, rendered_map, tmp_path):
    path = shutil.copytree(rendered_map, tmp_path / "map")
    largest = max((file for file in path.rglob("*") if file.is_file()), key=lambda file: file.stat().st_size)
    largest.write_bytes(largest.read_bytes()[:-100])
    assert_fails(run("localize", path, rendered.query_bag, "-o", tmp_path / "out"), "damaged")


def test_a_missing_topic(run, rendered, old_map):
    assert_fails(run("build", rendered.map_bag, "-o", old_map, "--image-topic", "/eye"), "/eye", "/camera/image_raw")


def test_a_missing_transform(run, old_map, tmp_path):
    entries = recordings.without(recordings.Messages().drive(), "/tf_static")
    bag = recordings.write_bag(tmp_path / "bag", entries)
    assert_fails(run("build", bag, "-o", old_map), "transform")


def test_weights_that_cannot_be_downloaded(run, rendered, old_map, tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "empty cache"))
    assert_fails(run("build", rendered.map_bag, "-o", old_map), "cannot download", "model.safetensors")


def test_a_setting_out_of_range(run, rendered, old_map):
    assert_fails(run("build", rendered.map_bag, "-o", old_map, "--keyframe-distance-m", "-1"), "keyframe_distance_m")


def test_results_never_overwrite_the_map(run, rendered, old_map):
    assert_fails(run("localize", old_map, rendered.query_bag, "-o", old_map / "manifest.json"), "overwrite")
