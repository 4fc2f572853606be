import pytest
from support.tracking import tracker_of

from dmt_loc_ros import BuildSettings, build_map
from dmt_loc_ros.demo.drives import follow
from dmt_loc_ros.demo.recording import write_bag


@pytest.fixture(scope="module")
def loaded(rendered_map):
    return tracker_of({"": rendered_map})


@pytest.fixture(scope="session")
def aisle_maps(tmp_path_factory):
    """Of the south aisle, and of both."""
    folder = tmp_path_factory.mktemp("aisles")
    south, north = (follow([(5.6, y), (8.6, y)]) for y in (1.3, 4.1))
    drives = {"south": south, "both": south.then(north)}
    for name, drive in drives.items():
        build_map([write_bag(drive, folder / f"{name}_bag", image_hz=2)], folder / name, BuildSettings(train=False))
    return {name: folder / name for name in drives}
