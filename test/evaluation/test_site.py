"""`dmt-loc check`, on a map of one corner of the rendered building."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from dmt_loc_ros.cli.app import app
from dmt_loc_ros.core.transforms import planar_pose
from dmt_loc_ros.demo.drives import follow
from dmt_loc_ros.demo.floorplan import AISLES, HALL, LOUNGE, OFFICE, is_free
from dmt_loc_ros.demo.laser_map import occupancy_grid
from dmt_loc_ros.demo.recording import write_bag
from dmt_loc_ros.demo.samples import short_query_drive
from dmt_loc_ros.evaluation.settings import CheckSettings
from dmt_loc_ros.evaluation.site.readiness import Readiness
from dmt_loc_ros.mapping.edit.edits import tie_map
from dmt_loc_ros.maps.stored import StoredMap

WEST, EAST = 4, 0


def check(*arguments):
    return CliRunner().invoke(app, ["check", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture(scope="module")
def site(rendered_map):
    return Readiness.of(StoredMap(rendered_map))


@pytest.fixture(scope="module")
def corner_map(rendered_map, tmp_path_factory):
    """Its grid has no more floor than it has mapped."""
    path, grid = shutil.copytree(rendered_map, tmp_path_factory.mktemp("corner") / "map"), occupancy_grid((HALL,))
    y, x = np.indices(grid.cells.shape) * grid.resolution_m + grid.map_from_grid[1::-1, 3, None, None]
    mapped = ((abs(y - 4.1) < 0.6) & (x > 0.7) & (x < 4.6)) | ((abs(x - 1.3) < 0.6) & (y > 1) & (y < 4.6))
    tie_map(path, replace(grid, cells=np.where(mapped | (grid.cells > 0), grid.cells, -1).astype(np.int8)))
    return path


def test_the_unmapped_rooms_and_the_twin_aisles_are_named(site):
    assert not site.ready and site.verdict.startswith("NOT READY")
    for room in (LOUNGE, OFFICE):
        assert any(room.area.contains(*area.middle) for area, _ in site.gaps), room.name
    twins = [twin for _, twin in site.gaps if twin is not None]
    assert any(AISLES[1].area.contains(*here) and AISLES[0].area.contains(*there) for here, there in twins), twins


def test_the_mapped_heading_is_likelier_and_a_wall_hides_what_is_behind_it(site):
    on_route, behind_the_wall = site.floor.tree.query([(3.5, 4.1), (3.5, 6.3)])[1]
    chances = site.prediction.standing
    assert chances[on_route, WEST] > max(0.6, chances[on_route, EAST] + 0.2) and chances[behind_the_wall].max() < 0.2


def test_the_advised_legs_can_be_driven_and_reach_every_room(site):
    points = np.concatenate([np.linspace(leg.start, leg.end) for leg in site.legs])
    assert all(is_free(x, y, 0.1) for x, y in points)
    assert all(any(room.area.contains(*point) for point in points) for room in (LOUNGE, OFFICE, *AISLES))


def test_the_verdict_is_the_first_line_and_the_exit_status(rendered_map, corner_map, tmp_path):
    failed = check(rendered_map, "--report", tmp_path / "site.html")
    assert failed.exit_code == 1 and failed.stdout.startswith("NOT READY") and "Where to drive next" in failed.stdout
    page = (tmp_path / "site.html").read_text()
    assert page.index("NOT READY") < page.index("<img") < page.index("Where to drive next") < page.index("Keyframes")
    passed = check(corner_map, "--min-share", 0.1)
    assert passed.exit_code == 0 and passed.stdout.startswith("READY"), passed.stdout


def test_a_grid_with_another_origin_fails_the_site(corner_map):
    grid = occupancy_grid((HALL,))
    moved = replace(grid, map_from_grid=planar_pose(0, 0.8, 0) @ grid.map_from_grid)
    (problem,) = Readiness.of(
        StoredMap(corner_map), moved, CheckSettings(min_share=0.1), grid_file="new grid.yaml"
    ).problems
    assert "0.8 m" in problem and "--to-grid 'new grid.yaml'" in problem


@pytest.mark.parametrize("localized", [True, False], ids=["with poses", "on odometry"])
def test_a_drive_bears_the_prediction_out(corner_map, tmp_path, localized):
    bag = write_bag(short_query_drive(), tmp_path / "bag", image_hz=1, localized=localized)
    result = check(corner_map, bag, "--min-share", 0.1, "--json")
    drive = json.loads(result.stdout)["drive"]
    assert result.exit_code == 0 and drive["views"] > 8 and min(drive["placed"], drive["predicted"]) > 0.5, (
        result.stdout
    )


def test_a_wrong_pose_on_the_drive_fails_the_site_and_has_a_place(corner_map, tmp_path):
    drive = follow([(4.2, 4.2), (3.0, 4.1)])
    bag = write_bag(drive, tmp_path / "bag", image_hz=1, believed=planar_pose(0, -2.8, 0) @ drive.map_from_base)
    result = check(corner_map, bag, "--min-share", 0.1)
    assert result.exit_code == 1 and re.search(
        r"At \([34]\.\d, 1\.[34]\), .* wrong pose, off by 2\.[78]", result.stdout
    )
