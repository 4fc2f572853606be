from types import SimpleNamespace as Fields

import cv2
import numpy as np
import PIL.Image
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.transforms import planar_pose
from dmt_loc_ros.demo.laser_map import occupancy_grid
from dmt_loc_ros.evaluation.plan import Plan
from dmt_loc_ros.handoff import OccupancyGrid
from dmt_loc_ros.sources.grids import read_grid

YAML = "image: my floor.pgm\nresolution: 5e-2\norigin: [-1, 2.0, 0.5]\noccupied_thresh: 0.65\nfree_thresh: 0.25\n"


def saved(folder, text):
    cv2.imwrite(str(folder / "my floor.pgm"), np.array([[0, 254, 205], [254, 140, 30]], np.uint8))
    (folder / "floor.yaml").write_text(text)
    return folder / "floor.yaml"


@pytest.mark.parametrize(
    ("extra", "bottom_row", "top_row"),
    [
        ("negate: 0", [0, -1, 100], [100, 0, 0]),
        ("mode: Trinary", [0, -1, 100], [100, 0, 0]),
        ("negate: true", [100, -1, 0], [0, 100, 100]),
        ("mode: scale", [0, 50, 100], [100, 0, 0]),
        ("mode: raw", [-1, -1, 30], [0, -1, -1]),
    ],
)
def test_map_servers_files(tmp_path, extra, bottom_row, top_row):
    grid = read_grid(saved(tmp_path, YAML + extra))
    assert grid.cells.tolist() == [bottom_row, top_row] and grid.resolution_m == 0.05
    np.testing.assert_allclose(grid.map_from_grid, planar_pose(-1, 2, 0))  # AMCL ignores the yaw.


@pytest.mark.parametrize("name", ["MAP.YAML", "floor.yml", "floor"])
def test_map_server_takes_a_file_of_any_name(tmp_path, name):
    assert read_grid(saved(tmp_path, YAML).rename(tmp_path / name)).cells.shape == (2, 3)


GREYS = np.array([[0, 102, 128, 204, 205, 255]], np.uint8)
WITH_ALPHA = np.array([[[0, 255], [0, 254], [0, 0], [255, 255], [255, 0], [50, 0]]], np.uint8)


@pytest.mark.parametrize(
    ("pixels", "options", "fields", "cells"),
    [
        (GREYS, {}, "free_thresh: 0.196", [100, -1, -1, -1, -1, 0]),
        (GREYS, {}, "free_thresh: 0\noccupied_thresh: 1", [100, -1, -1, -1, -1, 0]),
        (GREYS, {}, "free_thresh: 0.2\noccupied_thresh: 0.6", [100, 100, -1, 0, 0, 0]),
        (GREYS, {"transparency": 205}, "", [100, -1, -1, 0, -1, 0]),
        (WITH_ALPHA, {}, "", [100, -1, -1, 0, -1, -1]),
        (WITH_ALPHA[..., [0, 0, 0, 1]], {}, "mode: scale", [100, -1, -1, 0, -1, -1]),
        (WITH_ALPHA, {}, "mode: raw", [0, 0, 0, -1, -1, 50]),
        (np.array([[0, 256, 257, 25_900, 65_535]], np.uint16), {}, "mode: raw", [0, 0, 1, 100, -1]),
        (np.array([[[255, 0, 0], [0, 255, 0], [0, 0, 255], [255, 255, 0]]], np.uint8), {}, "", [100, -1, 100, 0]),
    ],
)
def test_pictures_give_the_cells_that_jazzys_map_server_gives(tmp_path, pixels, options, fields, cells):
    PIL.Image.fromarray(pixels).save(tmp_path / "map.png", **options)
    (tmp_path / "map.yaml").write_text(f"image: map.png\nresolution: 0.05\norigin: [0, 0, 0]\n{fields}")
    assert read_grid(tmp_path / "map.yaml").cells.tolist() == [cells]


def test_a_message_is_placed_as_amcl_places_it():
    turned = Fields(position=Fields(x=10.0, y=20.0, z=3.0), orientation=Fields(x=0.0, y=0.0, z=0.15, w=0.989))
    message = Fields(info=Fields(width=40, height=2, resolution=0.5, origin=turned), data=[0] * 80)
    grid = OccupancyGrid.from_message(message)
    np.testing.assert_array_equal(grid.map_from_grid, planar_pose(10, 20, 0))
    assert grid.objection(planar_pose(29, 20.5, 0)) is None
    turned.position.x = np.nan
    assert OccupancyGrid.from_message(message) is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image: [", "not a map_server file"),
        ("", "not a map_server file"),
        (YAML.replace("resolution", "scale"), "resolution"),
        (YAML + "resolution: 0.1", "'resolution' is on line 2 and again on line 6"),
        (YAML.replace("5e-2", "0"), "impossible resolution"),
        (YAML.replace("my floor", "other"), "other.pgm is missing"),
    ],
)
def test_a_bad_file_gets_one_message(tmp_path, text, message):
    with pytest.raises(SourceError, match=message):
        read_grid(saved(tmp_path, text))


def test_a_bags_grid(rendered):
    grid, truth = read_grid(rendered.map_bag), occupancy_grid()
    np.testing.assert_array_equal(grid.cells, truth.cells)
    np.testing.assert_allclose(grid.map_from_grid, truth.map_from_grid, atol=1e-9)
    with pytest.raises(SourceError, match="--grid-topic from /map"):
        read_grid(rendered.map_bag, "/costmap")


def test_a_turned_grid_is_drawn_where_it_lies():
    cells = np.zeros((1500, 3000), np.int8)
    cells[:300, 2700:] = 100
    figure, plot = Plan(grid=OccupancyGrid(cells, 0.01, planar_pose(100, 200, np.pi / 2))).canvas()
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    picture = np.asarray(canvas.buffer_rgba())[::-1, :, 0]
    shades = [picture[int(y), int(x)] for x, y in plot.transData.transform([(98.5, 228.5), (98.5, 201.5), (86, 228.5)])]
    assert shades[0] < 100 and shades[1:] == [255, 255]
