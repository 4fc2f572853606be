import json
import re
from dataclasses import replace

import numpy as np
import pytest
from support.maps import random_keyframes, rig_map, write_map
from typer.testing import CliRunner

from dmt_loc_ros.cli.app import app
from dmt_loc_ros.core.errors import MapError, SettingsError
from dmt_loc_ros.core.transforms import compose
from dmt_loc_ros.evaluation.map_report import findings_figure
from dmt_loc_ros.evaluation.plan import Plan
from dmt_loc_ros.maps.contents import Finding

NASTY = "<script>[/bold]{{7*7}}\x1b[2J"


def info(*arguments):
    return CliRunner().invoke(app, ["info", *map(str, arguments)], catch_exceptions=False).stdout


@pytest.fixture
def stored(tmp_path):
    findings = (
        Finding(kind="weak_stretch", message=NASTY, keyframes=(1, 2, 3)),
        Finding(kind="look_alike", message="two aisles", keyframes=(0, 11)),
        Finding(kind="source", message="a late /tf_static"),
    )
    return write_map(
        tmp_path / "map", random_keyframes(12), name=NASTY, findings=findings, trained_stages=("MxIT", "SSG")
    )


def test_info_lists_stages_findings_and_size(stored):
    text, summary = info(stored.path), json.loads(info(stored.path, "--json", "--verify"))
    on_disk = sum(file.stat().st_size for file in stored.path.iterdir() if file.suffix != ".heads")
    assert (summary["keyframes"], summary["bytes_per_keyframe"]) == (12, round(on_disk / 12))
    assert summary["trained_stages"] == ["MxIT", "SSG"] and summary["runs"][0]["name"] == NASTY
    for expected in ("MxIT, SSG", "two aisles", f"{summary['bytes_per_keyframe']} bytes per keyframe", "[/bold]"):
        assert expected in text
    assert "\x1b[2J" not in text


def test_info_lists_a_rig_and_the_map_that_it_replaced(stored):
    text, summary = info(rig_map(stored.path).path), json.loads(info(stored.path, "--json"))
    assert all(word in text for word in ("front", "rear", "(refined)", "12 keyframes"))
    assert (summary["format_version"], summary["previous"]) == (3, {"keyframes": 12, "runs": [NASTY]})
    [run] = summary["runs"]
    camera = run["cameras"][0]
    assert (camera["frame"], camera["refined"]["fx"], run["length_m"]) == ("front", 9, pytest.approx(0.75))


def test_verify_finds_damage_that_opening_does_not(stored):
    with next(stored.path.glob("*.segment")).open("r+b") as file:
        file.write(b"!")
    assert "Keyframes" in info(stored.path)
    with pytest.raises(MapError, match="damaged"):
        info(stored.path, "--verify")


def test_the_report_is_self_contained_and_escapes_text(stored, tmp_path):
    info(stored.path, "--report", tmp_path / "new" / "map.html")
    page = (tmp_path / "new" / "map.html").read_text(encoding="utf-8")
    assert "<script" not in page and "&lt;script&gt;[/bold]{{7*7}}" in page
    assert re.findall(r'(?:src|href)="(.{14})', page) == ["data:image/png"] * 3


def test_the_report_does_not_replace_another_kind_of_file(stored):
    with pytest.raises(SettingsError, match="would overwrite"):
        info(stored.path, "--report", stored.path / "manifest.json")


def test_findings_are_marked_at_their_keyframes(stored):
    [plot] = findings_figure(stored, Plan()).axes
    marks = {line.get_label(): line.get_xydata() for line in plot.lines}
    assert marks.keys() == {"Keyframes", "Weak stretch", "Look-alike places"}
    np.testing.assert_array_equal(marks["Weak stretch"], stored.poses[1:4, :2, 3])
    assert [text.get_text() for text in plot.texts] == ["1", "2", "2"]


@pytest.mark.parametrize(("rotation", "axes"), [(np.eye(3), (0, 2)), ([[0, 0, 1], [-1, 0, 0], [0, -1, 0]], (0, 1))])
def test_a_data_set_is_seen_from_its_own_above(tmp_path, rotation, axes):
    keyframe = replace(random_keyframes(1)[0], pose=compose(rotation, [0, 0, 0]))
    assert Plan.of(write_map(tmp_path, [keyframe])).axes == axes
