from dataclasses import replace

import numpy as np
from support.scenes import record

from dmt_loc_ros import BuildSettings, build_map
from dmt_loc_ros.core.transforms import planar_pose
from dmt_loc_ros.demo.floorplan import HALL, Rectangle
from dmt_loc_ros.demo.surfaces import surfaces_of
from dmt_loc_ros.demo.world import World
from dmt_loc_ros.mapping.draft import Draft
from dmt_loc_ros.mapping.edit.merging import add_runs_of
from dmt_loc_ros.mapping.edit.moved import moved_points
from dmt_loc_ros.mapping.link.revisits import Revisits
from dmt_loc_ros.mapping.workshop import Workshop
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.maps.writer import MapWriter

ROUTE = [planar_pose(2.3, 2.9 + 0.15 * step, np.pi) for step in range(4)]
"""Facing the bookcase on the hall's west wall, which runs from y = 1.9 to 3.3."""


def mapped(path, world, shift_m=0.0):
    believed = [planar_pose(0, shift_m, 0) @ pose for pose in ROUTE]
    drive = record(path.with_suffix(".drive"), ROUTE, world, believed=believed)
    build_map([drive], path, BuildSettings(train=False, self_calibrate=False))
    return StoredMap(path)


def moved(old, later):
    """The old map's landmarks, and which of them have moved."""
    with MapWriter(old.path, append=True) as writer:
        add_runs_of(later, draft := Draft(Workshop(writer)), {})
    revisits = Revisits(draft)
    keys = np.concatenate([old.point_keys(index) for index in range(len(old))])
    points = np.concatenate([revisits.scene.landmarks(index).points for index in range(len(old))])
    return points, np.isin(keys, moved_points(revisits, old, list(draft.new)))


def test_a_moved_bookcase_is_retired_but_not_for_its_twin_or_a_slightly_wrong_pose(tmp_path):
    table, books, *rest = HALL.furniture
    shifted = replace(HALL, furniture=(table, replace(books, footprint=Rectangle(0.0, 2.6, 0.35, 4.0)), *rest))
    as_built = World(surfaces_of([HALL]))
    old = mapped(tmp_path / "old", as_built)

    points, gone = moved(old, mapped(tmp_path / "later", World(surfaces_of([shifted]))))
    on_bookcase = (np.abs(points[:, 0] - 0.35) < 0.1) & (np.abs(points[:, 1] - 2.6) < 0.7) & (points[:, 2] > 0.05)
    assert gone[on_bookcase].mean() > 0.7 and gone[points[:, 1] > 4.2].mean() < 0.2
    for name, shift_m in (("twin", 1.2), ("off", 0.12)):
        assert not moved(old, mapped(tmp_path / name, as_built, shift_m))[1].any()
