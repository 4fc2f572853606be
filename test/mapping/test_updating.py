import shutil
from dataclasses import replace

import numpy as np
import pytest
from support.maps import files_of, undo
from support.scenes import record

from dmt_loc_ros import BuildSettings, Localizer, MapError, build_map
from dmt_loc_ros.core.transforms import invert, planar_pose, separation
from dmt_loc_ros.demo import robot
from dmt_loc_ros.demo.world import World, building
from dmt_loc_ros.evaluation.staleness import Staleness
from dmt_loc_ros.mapping.edit.edits import remove_keyframes, transform_map
from dmt_loc_ros.mapping.edit.merging import merge_maps
from dmt_loc_ros.mapping.edit.updating import update_map
from dmt_loc_ros.maps.misses import GONE, Misses
from dmt_loc_ros.maps.stored import StoredMap

ROUTE = [planar_pose(4.4 - 0.22 * step, 4.1, np.pi - 0.25) for step in range(8)]
"""West through the hall, looking at its west and north walls."""


@pytest.fixture(scope="module")
def repainted():
    """The hall's north side and the books are new."""

    def is_new(one):
        north = min(one.corner[1], (one.corner + one.across)[1]) > 5
        return bool(one.down[2]) and (north or one.style == "books")

    return World(replace(one, seed=(one.seed[0] + 300 * is_new(one), one.seed[1])) for one in building().surfaces)


@pytest.fixture
def path(tmp_path):
    build_map([record(tmp_path / "first", ROUTE)], tmp_path / "map", BuildSettings(train=False, self_calibrate=False))
    return tmp_path / "map"


def test_a_map_learns_a_new_wall_once_and_then_forgets_the_old_one(path, tmp_path, repainted):
    base = planar_pose(3.7, 4.2, np.pi - 0.35)
    image = robot.photograph(base, np.random.default_rng(0), world=repainted)[0]
    before = Localizer(path).localize(image, robot.CAMERA)
    wrong_amcl = [planar_pose(2, 0, 1) @ pose for pose in ROUTE]
    drive = record(tmp_path / "later", ROUTE, repainted, believed=wrong_amcl)

    first = update_map(path, drive)
    assert first.confirmed == len(ROUTE) and 0 < first.outcome.added < len(ROUTE) and not first.outcome.retired_points
    assert Staleness.of(StoredMap(path)).missed[0] > 0.15
    after = Localizer(path).localize(image, robot.CAMERA)
    assert after.accepted and after.explained > 1.2 * before.explained
    assert separation(after.pose, base @ robot.BASE_FROM_CAMERA)[0] < 0.03

    later = [update_map(path, drive) for _ in range(GONE - 1)]
    assert sum(one.outcome.added for one in later) <= 1 and later[-1].outcome.retired_points > 100
    stored = StoredMap(path)
    assert [run.learned for run in stored.info.runs] == [False, True]
    assert [run.keyframes for run in stored.info.runs] == np.bincount(stored.runs).tolist()


def test_an_updated_copy_merges_back_as_that_copy(path, tmp_path, repainted):
    copy, drive = shutil.copytree(path, tmp_path / "copy"), record(tmp_path / "later", ROUTE, repainted)
    for _ in range(GONE):
        update_map(copy, drive)
    outcome = merge_maps(path, copy)
    merged, updated = StoredMap(path), StoredMap(copy)
    assert outcome.added == updated.learned.sum() > 0 and outcome.retired_points > 100
    assert [run.keyframes for run in merged.info.runs] == [run.keyframes for run in updated.info.runs]
    for index in range(len(merged)):
        ours, theirs = ({row.tobytes() for row in one.arrays(index)["descriptors"]} for one in (merged, updated))
        assert len(ours ^ theirs) < 0.02 * len(theirs)
    with pytest.raises(MapError, match="already holds"):
        merge_maps(path, copy)


def test_an_older_copy_does_not_bring_back_what_the_map_has_dropped(path, tmp_path):
    copy = shutil.copytree(path, tmp_path / "copy")
    remove_keyframes(path, area=(4, 0, 5, 5))
    with pytest.raises(MapError, match="already holds"):
        merge_maps(path, copy)


def test_nothing_is_learned_where_nothing_changed_or_after_a_kidnap(path, tmp_path):
    office = [planar_pose(5.6 + 0.22 * step, 6.8, 0.3) for step in range(6)]
    odometry = [*ROUTE[:6], *(ROUTE[6] @ invert(office[0]) @ pose for pose in office)]
    update = update_map(path, record(tmp_path / "carried", [*ROUTE[:6], *office], None, odometry, odometry))
    assert (update.views, update.confirmed, update.outcome.added, update.outcome.retired) == (12, 6, 0, 0)
    files = files_of(path)
    assert not update_map(path, record(tmp_path / "lost", office)).confirmed and files_of(path) == files


def test_an_update_that_changes_nothing_leaves_the_last_edit_to_undo(path, tmp_path):
    built = StoredMap(path)
    transform_map(path, planar_pose(10, 0, 0))
    with pytest.raises(MapError, match="has changed since"):
        update_map(path, tmp_path / "first", fingerprint=built.manifest.fingerprint)
    update = update_map(path, tmp_path / "first")
    assert update.confirmed == len(ROUTE) and not update.outcome.changed
    np.testing.assert_array_equal(undo(path).poses, built.poses)


def test_a_tokens_only_map_is_not_updated(tmp_path):
    drive = record(tmp_path / "first", ROUTE[:2])
    build_map([drive], tmp_path / "map", BuildSettings(tokens_only=True, train=False))
    with pytest.raises(MapError, match="--append"):
        update_map(tmp_path / "map", drive)


def test_a_point_that_is_found_again_starts_from_no_misses():
    def points(*ids):
        return np.array(ids, np.uint64)

    misses = Misses().after(points(1), points(1, 2, 3)).after(points(2), points(3, 4)).after(points(), points())
    assert Misses.from_table(misses.table).of(points(1, 2, 3, 4, 5)).tolist() == [0, 0, 2, 1, 0]
