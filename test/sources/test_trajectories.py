"""Trajectories as other tools write them."""

import itertools

import numpy as np
import pytest
from support import recordings as r
from support.recordings import IMAGE_TIMES, assert_is_the_drive, pose_row, warned

from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.core.transforms import compose, invert
from dmt_loc_ros.sources.opening import open_source


@pytest.fixture
def opened(tmp_path):
    def open_rows(rows, **settings):
        (folder / "groundtruth.txt").write_text("\n".join(rows))
        return open_source(folder, SourceSettings(**settings))

    folder = r.write_folder(tmp_path / "drive")
    return open_rows


def w_first(row):
    cells = row.split()
    return " ".join([*cells[:4], cells[7], *cells[4:7]])


@pytest.mark.parametrize(
    ("axes", "direction", "order", "units"),
    list(itertools.product(["optical", "body"], ["camera-to-world", "world-to-camera"], ["xyzw", "wxyz"], [1, 1000])),
)
def test_each_convention(opened, axes, direction, order, units):
    rows = []
    for t in np.arange(0.4, 5, 0.07):
        pose = r.map_from_camera(t) @ compose(r.LINK_FROM_OPTICAL[:3, :3].T if axes == "body" else np.eye(3), [0, 0, 0])
        pose = invert(pose) if direction == "world-to-camera" else pose
        row = pose_row(t, compose(pose[:3, :3], pose[:3, 3] * units))
        rows.append(w_first(row) if order == "wxyz" else row)
    source = opened(
        rows, camera_axes=axes, trajectory_direction=direction, quaternion_order=order, trajectory_units_per_m=units
    )
    frame = assert_is_the_drive(source, tolerance=1e-4)[0]
    assert source.warnings == [] and frame.names.camera == ("camera_optical" if axes == "body" else "camera")


def test_a_header_overrules_the_quaternions_order(opened):
    source = opened(["# timestamp tx ty tz qx qy qz qw", *map(pose_row, IMAGE_TIMES)], quaternion_order="wxyz")
    assert_is_the_drive(source)
    assert warned(source, "header puts qw last and overrules --quaternion-order")


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("#timestamp x y z qx qy qz qw id", lambda t: f"{pose_row(t)} 7"),  # RTAB-Map.
        ("# id, time, x, y, z, qw, qx, qy, qz", lambda t: f"7 {w_first(pose_row(t))}".replace(" ", ", ")),
        ("# Format: timestamp x y z qx qy qz qw id", lambda t: f"{pose_row(t)} 7"),
        ("# Format: timestamp x y z qw qx qy qz", lambda t: w_first(pose_row(t))),
        ("# each row has timestamp tx ty tz qx qy qz qw", pose_row),
        ("# timestamp tx ty tz qx qy qz qw in metres", pose_row),
    ],
)
def test_commented_headers_and_sentences(opened, header, row):
    source = opened([header, *map(row, IMAGE_TIMES)])
    assert_is_the_drive(source)
    assert source.warnings == []


def test_a_further_column_needs_a_header(opened):
    with pytest.raises(SourceError, match="it has 9 columns; if that is right, name them in a header"):
        opened([f"{pose_row(t)} 7" for t in IMAGE_TIMES])


def test_a_bag_says_that_it_has_no_trajectory(tmp_path):
    bag = r.write_mcap(tmp_path / "a.mcap", r.Messages().drive())
    source = open_source(bag, SourceSettings(trajectory_units_per_m=1000))
    assert_is_the_drive(source)
    assert warned(source, "--trajectory-units-per-m is for a folder's trajectory")
