"""The whole command, on rendered drives with the real backbone."""

import itertools
import json
import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from typer.testing import CliRunner

from dmt_loc_ros.cli.app import app
from dmt_loc_ros.core.errors import ImageError, SettingsError, SourceError
from dmt_loc_ros.core.transforms import invert, planar_pose
from dmt_loc_ros.evaluation.evaluation import evaluate_map
from dmt_loc_ros.evaluation.score_report import drive_sections
from dmt_loc_ros.evaluation.site.readiness import Readiness
from dmt_loc_ros.evaluation.site.report import site_report
from dmt_loc_ros.localization.localizer import Localizer
from dmt_loc_ros.mapping.ingest.recordings import open_recording


def report(result, localizer, source, map_sources=()):
    site = Readiness.of(localizer.map, trials=result.trials, warnings=result.figures["warnings"])
    return site_report(site, drive_sections(result, localizer, source, site.plan, map_sources))


@pytest.fixture(scope="module")
def localizer(rendered_map):
    return Localizer(rendered_map)


def source_of(*frames):
    return SimpleNamespace(name="<b>frames</b>", count=len(frames), warnings=[], frames=lambda: iter(frames))


def first_frames(bag, count):
    return list(itertools.islice(open_recording(bag).frames(), count))


def test_figures_page_and_trajectories(rendered, rendered_map, tmp_path):
    outputs = ["--json", "--report", tmp_path / "r.html", "--map-source", rendered.map_bag, "--tum", tmp_path / "tum"]
    result = CliRunner().invoke(app, list(map(str, ["evaluate", rendered_map, rendered.query_bag, *outputs])))
    assert result.exit_code == 0, result.exception
    figures = json.loads(result.stdout[result.stdout.index("{") : result.stdout.rindex("}") + 1])
    assert (figures["frame"], figures["wrong"], figures["reach_m"]) == ("base_link", 0, 1.0)
    errors = figures["errors"]
    assert errors["all"]["median_m"] < 0.1 < errors["nearest_token"]["median_m"] < 1
    assert figures["recall"]["nearest_token"]["10"] > 0.9

    truth, guesses = (np.loadtxt(tmp_path / "tum" / f"{name}.tum") for name in ("truth", "best_guess"))
    assert np.abs(truth[:, 3]).max() < 1e-6, "the base is on the floor"
    distances = np.linalg.norm(truth[:, 1:4] - guesses[:, 1:4], axis=1)
    assert np.median(distances) == pytest.approx(errors["best_guess"]["median_m"], abs=1e-6)

    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert re.findall(r'src="(.{14})', page)[:3] == ["data:image/png"] * 3
    assert all(link.startswith(("data:image/", "#at-")) for link in re.findall(r'(?:src|href)="(.{14})', page))


def test_the_page_lays_open_each_distinct_failure_once(rendered, localizer):
    frames = first_frames(rendered.query_bag, 4)[1:]
    moved = [replace(frame, map_from_camera=planar_pose(30, 0, 0) @ frame.map_from_camera) for frame in frames[:2]]
    source = source_of(*moved, frames[2])
    result = evaluate_map(localizer, source)
    page = report(result, localizer, source, [open_recording(rendered.map_bag)])
    [link] = re.findall(r'href="#(.*?)"', page)
    assert re.findall(r'<h3 id="(.*?)"', page) == [link] and ">WRONG</td><td>2</td>" in page
    assert "for place 1" in page and page.count("data:image/jpe") >= 4


def test_a_false_truth_changes_the_score_and_not_the_estimate(rendered, localizer):
    frame = first_frames(rendered.query_bag, 2)[1]
    moved = replace(frame, map_from_camera=planar_pose(30, 0, 0) @ frame.map_from_camera)
    result = evaluate_map(localizer, source_of(frame, moved), frame="camera")
    right, wrong = result.trials
    np.testing.assert_allclose(right.estimate.pose, wrong.estimate.pose, atol=0.02)
    np.testing.assert_array_equal(right.truth, frame.map_from_camera)
    assert (result.figures["wrong"], result.figures["recall"]["frames_in_reach"]) == (1, 1)


def test_the_maps_own_frames_are_called_out_and_an_unreadable_one_is_counted(rendered, localizer):
    def unreadable():
        raise ImageError("<cut short>")

    [frame] = first_frames(rendered.map_bag, 1)
    source = source_of(frame, replace(frame, read_image=unreadable))
    result = evaluate_map(localizer, source)
    assert result.figures["rejected"]["bad_image"] == 1
    assert "own keyframes" in result.figures["warnings"][0]
    own = result.trials[0]
    nearest = own.by_similarity[0]
    assert 0 in own.by_similarity and nearest in own.in_reach
    np.testing.assert_allclose(own.nearest_token, localizer.map.poses[nearest] @ invert(frame.base_from_camera))
    page = report(result, localizer, source)
    assert "&lt;cut short&gt;" in page and "<b>" not in page


def test_what_cannot_be_scored_says_why(rendered, localizer):
    [frame] = first_frames(rendered.query_bag, 1)
    with pytest.raises(SettingsError, match="no robot base"):
        evaluate_map(localizer, source_of(replace(frame, base_from_camera=None)), frame="base")
    with pytest.raises(SourceError, match="no image with a true pose"):
        evaluate_map(localizer, source_of())
