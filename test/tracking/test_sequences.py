"""Frames that use earlier ones."""

import json
from dataclasses import replace

import numpy as np
import pytest
from support.scenes import camera_pose, write_scene
from support.tracking import bare_wall, frame, is_at, moment, picture
from typer.testing import CliRunner

from dmt_loc_ros import Reason
from dmt_loc_ros.cli.app import app
from dmt_loc_ros.core.estimate import Basis
from dmt_loc_ros.core.moment import Moment
from dmt_loc_ros.core.transforms import mahalanobis_squared, planar_pose, pose_error, position_sigma_m, quaternion_xyzw
from dmt_loc_ros.demo import robot
from dmt_loc_ros.localization.covariance import CHI2_95

OFFICE, CORNER = planar_pose(6.0, 7.0, 0.3), planar_pose(1.25, 3.2, -np.pi / 2)
DARK = robot.covered(np.random.default_rng(0))


def west(metres):
    return planar_pose(4.2 - metres, 4.2, np.pi)


@pytest.fixture
def tracker(loaded):
    loaded.forget()
    return loaded


def through_a_gap(pose, left):
    """Two thirds are hidden behind another room's picture."""
    image, window = picture(OFFICE), np.s_[:, left : left + 160]
    image[window] = picture(pose)[window]
    return image


def test_a_confirmed_place_is_carried_along_a_bare_wall(tracker):
    first, image = tracker.update(moment(west(0))), bare_wall()
    carried = [tracker.update(moment(west(step), step, image)) for step in (1, 2)]
    assert all(is_at(one, west(step)) and one.basis is Basis.ODOMETRY for step, one in enumerate(carried, 1))
    sigmas = [position_sigma_m(one.covariance) for one in (first, *carried)]
    assert 4 * sigmas[0] < sigmas[1] < sigmas[2] / 1.5
    too_far = tracker.update(moment(west(12), 3, image))
    assert too_far.reason is Reason.FEATURELESS and "bare surface" in too_far.explanation


def test_it_is_not_carried_behind_a_lens_that_was_covered(tracker):
    tracker.update(moment(west(0)))
    assert "lens may be covered" in tracker.update(moment(west(0), 1, DARK)).explanation
    assert not tracker.update(moment(west(0), 2, DARK)).accepted and tracker.update(moment(west(0), 3)).accepted


def test_a_kidnap_to_an_unmapped_place_ends_that_for_good(tracker):
    assert tracker.update(moment(west(0))).accepted
    assert not tracker.update(moment(OFFICE, 1, odometry=west(0))).accepted
    assert not tracker.update(moment(OFFICE, 2, DARK, odometry=west(0))).accepted


def test_after_a_kidnap_to_a_mapped_place_the_new_one_is_carried(tracker):
    tracker.update(moment(west(0)))
    assert is_at(tracker.update(moment(CORNER, 1, odometry=west(0))), CORNER)
    step = planar_pose(0.5, 0, 0)
    assert is_at(tracker.update(moment(CORNER @ step, 2, bare_wall(), odometry=west(0) @ step)), CORNER @ step)


def test_a_view_that_is_too_weak_alone_keeps_a_confirmed_place(tracker):
    image = picture(west(0.4))
    image[:, 160:], image[260:] = picture(OFFICE)[:, 160:], picture(OFFICE)[260:]
    weak = moment(west(0.4), 1, image)
    assert not tracker.update(weak).accepted
    tracker.update(moment(west(0)))
    estimate = tracker.update(weak)
    assert is_at(estimate, west(0.4)) and estimate.basis is Basis.TRACK
    assert mahalanobis_squared(pose_error(estimate.pose, west(0.4)), estimate.covariance) < CHI2_95


def test_weak_views_of_different_things_add_up_and_those_of_one_thing_do_not(tracker):
    def log_odds(lefts):
        tracker.forget()
        for stamp, left in enumerate(lefts):
            tracker.update(moment(west(0), stamp, through_a_gap(west(0), left)))
        return tracker.belief.hypotheses[0].log_odds

    alone = {left: log_odds([left]) for left in (160, 0, 320)}
    assert log_odds([160] * 6) == pytest.approx(alone[160], abs=0.2)
    assert log_odds(list(alone)) > min(alone.values()) + 1


def test_odometry_that_begins_after_the_first_frame_is_no_motion(tracker):
    assert tracker.update(Moment((replace(frame(west(0)), odom_from_camera=None),))).accepted
    assert is_at(tracker.update(moment(west(0), 1)), west(0))


def test_time_that_runs_back_starts_afresh(tracker):
    tracker.update(moment(west(0), 10))
    assert not tracker.update(moment(west(0), 1, DARK)).accepted


def test_the_commands_use_a_folders_odometry_when_asked(rendered_map, tmp_path):
    def run(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)

    def bases(*flags):
        output = run("localize", rendered_map, folder, "-o", tmp_path / "poses.jsonl", *flags).output
        return [json.loads(line)["basis"] for line in (tmp_path / "poses.jsonl").read_text().splitlines()], output

    steps = [6, 8, 10]
    folder = write_scene(tmp_path / "drive", steps)
    (folder / "1.png").write_bytes(b"no picture")
    found, output = bases("--sequence")
    assert found == ["view", None, "view"] and "no odometry" in output

    odometry = [planar_pose(40, 3, 1.0) @ camera_pose(step) for step in steps]
    np.savetxt(
        folder / "odometry.txt", [[i, *pose[:3, 3], *quaternion_xyzw(pose)] for i, pose in enumerate(odometry, 1)]
    )
    assert bases()[0] == ["view", None, "view"] and bases("--sequence")[0] == ["view", "odometry", "view"]
    run("evaluate", rendered_map, folder, "--sequence", "--tum", tmp_path / "tum")
    assert len(np.loadtxt(tmp_path / "tum" / "accepted.tum")) == 3
