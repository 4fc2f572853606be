"""A relocalizer's log, and what `dmt-loc log` makes of it."""

from dataclasses import replace

import numpy as np
import pytest
from support.tracking import picture
from typer.testing import CliRunner

from dmt_loc_ros import Localizer, Reason, SourceError
from dmt_loc_ros.cli.app import app
from dmt_loc_ros.core.estimate import Estimate
from dmt_loc_ros.core.transforms import planar_pose, separation
from dmt_loc_ros.core.view import View
from dmt_loc_ros.demo.robot import CAMERA
from dmt_loc_ros.localization.kept_features import packed_features, read_features
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.tracking import event_log
from dmt_loc_ros.tracking.event_log import EventLog, read_events

NASTY = "<script>[/bold]$\\frac{$\x1b[2J\n"
UNKNOWN = Estimate(1.0, Reason.UNKNOWN_PLACE)


def log_in(folder, robot="robot7"):
    log = EventLog(robot, lambda: log.where)
    log.folder, log.map_id, log.where = folder, "5c1f09ab", ("", None, np.eye(4))
    return log


def told(*arguments):
    return CliRunner().invoke(app, ["log", *map(str, arguments)], catch_exceptions=False).stdout


def test_a_start_that_never_localized_is_placed_where_the_robot_last_was(tmp_path):
    log = log_in(tmp_path / "site.record")
    log.add("start")
    log.add("map", "site", pose=(4.0, 2.0, 0.0), odom=None)
    log.failure(UNKNOWN, lambda: None)
    log.state("searching", UNKNOWN.explanation, False)
    story = told(tmp_path / "site")
    assert "DID NOT LOCALIZE" in story and "nothing in the map looks like" in story and "5c1f09ab" in story
    assert "(4.0, 2.0), facing 0°, if it was not moved" in story and "0 of 1" in story


def test_a_spell_without_a_pose_counts_once_and_is_traced_back_by_odometry(tmp_path):
    (log := log_in(tmp_path)).state("localized", "found", True)
    log.state("lost", "the view has changed", False)
    log.state("lost", "waiting for another frame", False)
    log.where = "", planar_pose(5, 1, np.pi / 2), planar_pose(2, 0, 0)
    log.state("localized", "found", True)
    story = told(tmp_path)
    assert "Later: lost (1)." in story and "It was at (5.0, -1.0), facing 90°" in story


def test_the_log_and_its_features_are_bounded_and_outlive_a_torn_line(tmp_path, monkeypatch):
    monkeypatch.setattr(event_log, "MOST_BYTES", 5000)
    log = log_in(tmp_path)
    for number in range(200):
        log.state("localized", "found", True)
        log.state("lost", f"after {number} m", False)
        log.failure(UNKNOWN, lambda: b"features")
    assert len(list(tmp_path.glob("*.features"))) == event_log.MOST_FEATURES
    assert sum(file.stat().st_size for file in tmp_path.glob("*.jsonl")) < 11_000
    with (tmp_path / "robot7.log.jsonl").open("ab") as file:
        file.write(b'\n{"time":"20\0\0')
    log.add("stop")
    assert [event.kind for event in read_events(tmp_path)][-2:] == ["failure", "stop"]


def test_a_robot_that_stays_lost_repeats_nothing(tmp_path):
    log = log_in(tmp_path)
    for number in range(50):
        log.state("searching", f"the last fix is {number}.5 s old", False)
        log.failure(UNKNOWN, lambda: None)
    assert [event.kind for event in read_events(tmp_path)] == ["state", "failure"]


def test_a_log_that_cannot_be_written_only_warns(tmp_path):
    (tmp_path / "file").touch()
    (log := log_in(tmp_path / "file")).failure(UNKNOWN, lambda: b"features")
    assert "keep_record" in log.warning


def test_users_text_stays_text_and_robots_of_one_name_stay_apart(tmp_path):
    folders = tmp_path / "a$^$.record", tmp_path / "b.record"
    for folder in folders:
        (log := log_in(folder)).where = NASTY, planar_pose(1, 2, 0), None
        log.state("lost", NASTY, False)
    story, page = told(*folders, folders[0], "--report", tmp_path / "page.html"), (tmp_path / "page.html").read_text()
    assert "\x1b[2J" not in story and "[/bold]" in story and "2 lost" in story
    assert "<script" not in page and "&lt;script&gt;" in page and "a$^$.record" in page


def test_a_folder_without_a_log_is_refused(tmp_path):
    with pytest.raises(SourceError, match="holds no log"):
        told(tmp_path)


def test_kept_features_give_the_answer_that_the_image_gave(rendered_map, upstairs_map, tmp_path):
    localizer, file = Localizer(rendered_map), tmp_path / "query.features"
    views = localizer.describe([View(picture(planar_pose(3.6, 4.2, np.pi)), CAMERA)])
    file.write_bytes(packed := packed_features(views, 7.0, localizer.map))
    stamp, kept = read_features(file, localizer.map)
    first, again = (localizer.answer(one, stamp).estimate for one in (views, kept))
    assert again.accepted and stamp == 7.0 and separation(first.pose, again.pose)[0] < 0.02
    with pytest.raises(SourceError, match="another build"):
        read_features(file, StoredMap(upstairs_map))
    file.write_bytes(packed[:-1])
    with pytest.raises(SourceError, match="damaged"):
        read_features(file, localizer.map)
    dark = localizer.describe([replace(views[0].view, image=0 * views[0].view.image)])
    assert packed_features(dark, 7.0, localizer.map) is None
