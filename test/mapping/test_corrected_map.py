"""From a rendered robot's faulty bags to its poses: what the build finds, the map keeps and the queries get."""

import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from support import recordings as r
from support.faulty import drive, mended, with_deck
from support.scenes import query, write_scene

from dmt_loc_ros import BuildSettings, Localizer, QuerySettings, RuntimeSettings, SourceSettings, build_map
from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.demo.robot import CAMERA
from dmt_loc_ros.doctor.examination import examine
from dmt_loc_ros.evaluation.site.readiness import Readiness
from dmt_loc_ros.evaluation.site.report import site_report
from dmt_loc_ros.maps.journal import JournalSource, JournalWriter
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.sources.bags.bag import Bag
from dmt_loc_ros.sources.opening import open_source

QUICK = BuildSettings(train=False)
LATE_S, FOCAL = 0.3, 1.15
GIVEN = CAMERA.model_copy(update={"fx": FOCAL * CAMERA.fx, "fy": FOCAL * CAMERA.fy})


def spoilt(bag, path):
    """With late stamps, a wrong focal length and the robot's deck in view."""
    make, source, entries = r.Messages(), Bag(bag), []
    for topic, time, message in source.messages(["/tf", "/tf_static", "/camera/image_raw/compressed"]):
        t = time - r.START
        if topic.startswith("/camera"):
            image, t = with_deck(cv2.imdecode(message.data, cv2.IMREAD_COLOR)[:, :, ::-1]), t + LATE_S
            message = make.image(t, image, frame="camera_optical")
            entries.append(r.Entry("/camera/camera_info", t, make.info(t, GIVEN, "camera_optical")))
        entries.append(r.Entry(topic.removesuffix("/compressed"), t, message))
    return r.write_mcap(path, entries)


@pytest.fixture(scope="module")
def folder(rendered, tmp_path_factory):
    folder = tmp_path_factory.mktemp("spoilt")
    spoilt(rendered.query_bag, folder / "query.mcap")
    build_map([spoilt(rendered.map_bag, folder / "map.mcap")], folder / "map", QUICK)
    return folder


def test_the_map_keeps_what_was_found(folder):
    stored = StoredMap(folder / "map")
    (run,) = stored.info.runs
    assert {"mask", "calibration", "time_offset"} <= {finding.kind for finding in run.findings}
    assert run.cameras[0].given.fx == GIVEN.fx and run.cameras[0].refined.fx == pytest.approx(CAMERA.fx, rel=0.015)
    assert run.cameras[0].time_offset_s == pytest.approx(-LATE_S, abs=0.02)
    assert 0.15 < stored.masks()[0, 0].share < 0.25 and "The mask of Run 0, camera_optical" in site_report(
        Readiness.of(stored)
    )


def test_queries_from_that_camera_get_the_same_corrections(folder, rendered):
    localizer, frames = Localizer(folder / "map"), open_source(folder / "query.mcap", poses=False).frames()
    for frame, sound in zip(frames, open_source(rendered.query_bag).frames(), strict=False):
        estimate = localizer.localize_frame(frame, base=False)
        assert estimate.accepted and separation(estimate.pose, sound.map_from_camera)[0] < 0.05
        assert estimate.stamp == frame.stamp and estimate.calibration is None
        assert estimate.stamp + estimate.time_offset_s == pytest.approx(sound.stamp, abs=0.02)


def test_a_camera_that_was_mended_since_does_not(folder):
    image, truth = query(8)
    estimate = Localizer(folder / "map").localize(image, CAMERA)
    assert estimate.accepted and separation(estimate.pose, truth)[0] < 0.05 and estimate.time_offset_s == 0
    on_time = Localizer(folder / "map", QuerySettings(correct_stamps=False)).localize(with_deck(image), GIVEN)
    assert on_time.accepted and on_time.calibration is None and on_time.time_offset_s == 0


def test_an_appended_run_too_short_to_tell_gets_them_too(folder, tmp_path):
    path = shutil.copytree(folder / "map", tmp_path / "map")
    first, second = build_map([write_scene(tmp_path / "short", [4, 6, 8], camera=GIVEN)], path, append=True).runs
    assert second.cameras[0].refined == first.cameras[0].refined
    masks = StoredMap(path).masks()
    np.testing.assert_array_equal(masks[1, 0].hidden, masks[0, 0].hidden)


def test_the_doctor_finds_the_same(folder):
    checks = examine(folder / "map.mcap", None, SourceSettings(), RuntimeSettings())
    said = {check.subject: check.message for check in checks if check.status == "warning"}
    assert "is ignored" in said["images"] and "focal length" in said["calibration"] and "ms after" in said["clocks"]


def test_a_journal_keeps_the_motion_that_shows_a_time_offset(tmp_path):
    with JournalWriter(tmp_path / "map.journal") as journal:
        for frame in drive(late_s=LATE_S):
            journal.add(frame)
    run = mended(list(JournalSource(tmp_path / "map.journal").frames()), tmp_path)
    assert run.correction.time_offset_s == pytest.approx(-LATE_S, abs=0.015)
    without_motion = [replace(frame, at_offset=None) for frame in drive(late_s=LATE_S)]
    assert mended(without_motion, tmp_path).correction.time_offset_s == 0


def test_a_map_that_rejects_its_own_views_says_so(tmp_path):
    """No two keyframes show the same."""
    scene, rng = write_scene(tmp_path / "drive", range(0, 24, 2), depth_scale=1.0), np.random.default_rng(0)
    for index in range(12):
        cv2.imwrite(str(scene / f"{index}.png"), cv2.resize(rng.integers(0, 256, (45, 60, 3), np.uint8), (480, 360)))
    (run,) = build_map([scene], tmp_path / "map", QUICK).runs
    assert any(found.kind == "self_rejection" and "of 12 of its own" in found.message for found in run.findings)
