import cv2
import numpy as np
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
        ("negate: 0", [0, -1, 100], [100, 0, -1]),
        ("negate: true", [100, -1, 0], [0, 100, 100]),
        ("mode: scale", [0, 50, 100], [100, 0, 0]),
        ("mode: raw", [-1, -1, 30], [0, -1, -1]),
    ],
)
def test_map_servers_files(tmp_path, extra, bottom_row, top_row):
    grid = read_grid(saved(tmp_path, YAML + extra))
    assert grid.cells.tolist() == [bottom_row, top_row] and grid.resolution_m == 0.05
    np.testing.assert_allclose(grid.map_from_grid, planar_pose(-1, 2, 0.5))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image: [", "not a map_server file"),
        ("", "not a map_server file"),
        (YAML.replace("resolution", "scale"), "resolution"),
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
