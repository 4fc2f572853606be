"""The doctor on recordings, each with one known fault."""

import json
import shutil

import numpy as np
import pytest
from support import recordings as r
from typer.testing import CliRunner

from dmt_loc_ros.cli.app import app
from dmt_loc_ros.core.settings import RuntimeSettings, SourceSettings
from dmt_loc_ros.core.transforms import compose, planar_pose
from dmt_loc_ros.doctor.examination import examine
from dmt_loc_ros.sources.bags.bag import Bag
from dmt_loc_ros.sources.messages import pose_of

make = r.Messages()


def report(source, map_path=None, **runtime):
    """The worst check of each subject, as 'status: message'."""
    checks = examine(source, map_path, SourceSettings(), RuntimeSettings(**runtime))
    ranked = sorted(checks, key=lambda check: ["ok", "skipped", "warning", "error"].index(check.status))
    return {check.subject: f"{check.status}: {check.message}" for check in ranked}


def has(lines, subject, status, words=""):
    assert lines[subject].startswith(status) and words in lines[subject], lines[subject]


def rewritten(bag, path, child, change):
    """The bag, with the transform above one frame changed."""
    source, entries = Bag(bag), []
    for topic, time, message in source.messages([topic for topic in source.topics if topic not in ("/scan", "/map")]):
        for link in getattr(message, "transforms", []):
            if link.child_frame_id == child:
                link.transform = make.transform(0, "", "", change(pose_of(link))).transform
        entries.append(r.Entry(topic, time - r.START, message))
    return r.write_mcap(path, entries)


def test_a_good_bag_and_its_map(rendered, rendered_map):
    lines = report(rendered.map_bag, rendered_map, device="cpu")
    subjects = {
        "device",
        "map",
        "topics",
        "TF",
        "clocks",
        "poses",
        "images",
        "calibration",
        "optical axes",
        "model",
        "fit",
        "speed",
    }
    assert lines.keys() == subjects and all(line.startswith("ok") for line in lines.values()), lines
    has(lines, "TF", "ok", "map -> odom -> base_link -> camera_link -> camera_optical")


def test_a_missing_optical_rotation_shows_in_the_motion(rendered, tmp_path):
    bag = rewritten(
        rendered.map_bag, tmp_path / "a.mcap", "camera_optical", lambda pose: compose(np.eye(3), pose[:3, 3])
    )
    has(report(bag), "optical axes", "error", "z forward")


def test_a_map_that_no_longer_matches_the_robots(rendered, rendered_map, tmp_path):
    bag = rewritten(rendered.query_bag, tmp_path / "a.mcap", "odom", lambda pose: planar_pose(3, 0, 0) @ pose)
    has(report(bag, rendered_map), "fit", "warning", "from the robot's own poses: if the robot is not lost")


def test_another_place_other_weights_and_a_damaged_map(rendered_map, tmp_path):
    has(report(r.write_folder(tmp_path / "noise"), rendered_map), "fit", "warning", "0 of 5 sampled images")
    has(report(None, rendered_map, weights=str(tmp_path)), "model", "error", "does not exist")
    largest = max(shutil.copytree(rendered_map, tmp_path / "map").rglob("*"), key=lambda file: file.stat().st_size)
    largest.write_bytes(largest.read_bytes()[:-1])
    has(report(None, tmp_path / "map"), "map", "error")


def shifted(entries):
    for _, header in r.headers(entries, r.IMAGE, r.DEPTH):
        header.stamp.sec -= 1000
    return entries


def with_camera(**changes):
    return [*r.without(make.drive(), r.INFO), r.Entry(r.INFO, 0.0, make.info(0.0, r.CAMERA.model_copy(update=changes)))]


def with_images(topic, message):
    return r.without(make.drive(), topic) + [r.Entry(topic, t, message(t)) for t in r.IMAGE_TIMES]


UPRIGHT = r.Entry("/tf_static", 0.0, make.tf(0.0, ("base_link", "optical", np.eye(4))))


@pytest.mark.parametrize(
    ("entries", "subject", "status", "words"),
    [
        (r.without(make.drive(), r.IMAGE), "source", "error", "no camera images"),
        (r.without(make.drive(), r.INFO), "calibration", "warning", "camera_calibration"),
        (r.without(make.drive(), "/tf"), "poses", "error", "--global-frame-id or --pose-topic"),
        (r.without(make.drive(), "/tf"), "TF", "warning", "publish odom -> base_link"),
        (r.without(make.drive(), "/tf", "/tf_static"), "TF", "warning", "no robot base"),
        (r.without(make.drive(), child="odom"), "source", "warning", "drifts"),
        (shifted(make.drive()), "clocks", "warning", "use_sim_time"),
        (with_camera(fx=1.0, fy=1.0), "calibration", "warning", "field of view of 173°"),
        (with_camera(cx=0.0), "calibration", "error", "principal point"),
        (with_camera(distortion=(-0.9, 0, 0, 0, 0)), "calibration", "warning", "folds over"),
        (with_images(r.IMAGE, lambda t: make.image(t, 0 * r.picture(0))), "images", "error", "uncover the lens"),
        (with_images(r.IMAGE, lambda t: make.image(t, r.picture(0), "nv24")), "images", "error", "nv24"),
        (with_images(r.DEPTH, lambda t: make.depth(t, 2)), "images", "warning", "check its unit"),
        ([*r.without(make.drive([1.0]), "/tf_static"), UPRIGHT], "optical axes", "warning", "looks at the ceiling"),
        (make.drive([1.0]), "optical axes", "skipped", "drive a metre or two"),
    ],
)
def test_one_fault(tmp_path, entries, subject, status, words):
    has(report(r.write_mcap(tmp_path / "a.mcap", entries)), subject, status, words)


def test_one_fault_does_not_hide_the_next(tmp_path):
    lines = report(r.write_mcap(tmp_path / "a.mcap", r.without(make.drive(), "/tf_static", r.INFO)), device="cuda:99")
    has(lines, "TF", "error", "no transform from base_link to optical")
    has(lines, "calibration", "warning")
    has(lines, "device", "error", "cuda:99")


def test_command_line(tmp_path):
    folder = r.write_folder(tmp_path / "[bold]drive")
    result = CliRunner().invoke(app, ["doctor", str(folder), "--json"])
    assert result.exit_code == 0
    assert {"status": "ok", "subject": "poses", "message": "10 images have a pose in map"} in json.loads(result.stdout)
    (folder / "groundtruth.txt").unlink()
    result = CliRunner().invoke(app, ["doctor", str(folder)])
    assert result.exit_code == 1 and "[bold]drive/groundtruth.txt is missing" in result.stdout
