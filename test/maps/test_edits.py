"""Lasting ids, cameras, and the history."""

from dataclasses import replace

import numpy as np
import pytest
from support.maps import CAMERA, HEADS, files_of, keep_keyframes, random_keyframes, rig_map, undo, write_map

from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.core.transforms import planar_pose
from dmt_loc_ros.features.landmarks import Landmarks
from dmt_loc_ros.maps.edits import Edits, Similarity
from dmt_loc_ros.maps.misses import MISSES_TABLE, Misses
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.maps.writer import MapWriter

TABLE = {"basis": np.eye(2)}


@pytest.fixture
def folder(tmp_path):
    return write_map(tmp_path / "map", random_keyframes(5), tables={"features": TABLE}, points=40).path


def append(folder, points=50):
    return write_map(folder, random_keyframes(2, seed=1), append=True, points=points)


def test_ids_survive_a_removal_and_are_not_given_out_again(folder):
    before, after = StoredMap(folder), keep_keyframes(folder, [1, 3])
    assert after.keyframe_ids.tolist() == [1, 3]
    np.testing.assert_allclose(after.poses, before.poses[[1, 3]], atol=1e-12)
    np.testing.assert_allclose(after.given_poses, before.given_poses[[1, 3]], atol=1e-12)
    np.testing.assert_equal([after.arrays(1), after.heads(), after.table("features")], [before.arrays(3), HEADS, TABLE])
    assert after.load_graph().search(before.tokens(3), 1)[0].tolist() == [1]
    assert append(folder).keyframe_ids.tolist() == [1, 3, 5, 6]


def test_an_edit_that_would_empty_the_map_changes_nothing(folder):
    before = files_of(folder)
    with pytest.raises(MapError, match="no keyframes"):
        keep_keyframes(folder, [])
    assert files_of(folder) == before


def test_an_edit_cannot_drop_what_was_just_added(folder):
    with MapWriter(folder, append=True) as writer, pytest.raises(RuntimeError, match="before the first add"):
        writer.add(random_keyframes(1)[0])
        writer.edit(Edits(np.ones(5, bool)))


def with_points(count):
    """Each sees 400 points, of which the next sees half."""
    rows = {name: np.ones((400, 20), np.uint8) for name in Landmarks.ARRAYS} | {"points": np.ones((400, 3), np.float16)}
    keyframes = enumerate(random_keyframes(count))
    return [
        replace(one, arrays=rows | {"point_ids": np.arange(400, dtype=np.uint32) + 200 * i}) for i, one in keyframes
    ]


def edited(path, kept=slice(None), retired=(), similarity=Similarity()):  # noqa: B008
    with MapWriter(path, append=True) as writer:
        mask = np.zeros(len(writer), bool)
        mask[kept] = True
        writer.edit(Edits(mask, np.array(retired, np.uint64), similarity))
        writer.commit(writer.existing.info, None)
    return StoredMap(path)


def test_ten_small_edits_share_one_segment_and_each_can_be_brought_back(tmp_path):
    generations, step = [write_map(tmp_path, with_points(100))], planar_pose(1, 0, 0.1)
    generations += [edited(tmp_path, slice(1, None), [5000 + number], Similarity(step)) for number in range(10)]
    first, last = generations[0], generations[-1]
    assert sum(map(len, files_of(tmp_path).values())) < 1.1 * sum(first.sizes().values())
    np.testing.assert_allclose(last.poses, np.linalg.matrix_power(step, 10) @ first.poses[10:], atol=1e-9)
    assert last.nearest(first.tokens(50), 1)[0] == last.load_graph().search(first.tokens(50), 1)[0] == 40
    assert last.point_keys(15).tolist() == list(range(5010, 5400)) and len(last.arrays(14)["points"]) == 390
    for wanted in generations[::3]:
        restored = undo(tmp_path, wanted.manifest.fingerprint[:8])
        assert restored.manifest.fingerprint == wanted.manifest.fingerprint and len(restored.manifest.history) == 10
        np.testing.assert_equal([restored.poses, restored.arrays(20)], [wanted.poses, wanted.arrays(20)])


@pytest.mark.parametrize(
    "edit", [{"kept": slice(0, 5)}, {"retired": range(0, 2000, 2)}, {"similarity": Similarity(scale=2.0)}], ids=str
)
def test_keyframes_are_written_anew_where_much_is_gone_or_the_unit_changes(tmp_path, edit):
    before, after = write_map(tmp_path, with_points(10)), edited(tmp_path, **edit)
    assert not set(before.manifest.segments) & set(after.manifest.segments)
    assert not after.manifest.unused_rows and not len(after.retired) and after.keyframe_ids[-1] == len(after) - 1
    scale, points = 2 if "similarity" in edit else 1, after.arrays(3)["points"]
    assert (points == scale).all() and len(points) == (200 if "retired" in edit else 400)
    np.testing.assert_allclose(after.poses[3, :3, 3], scale * before.poses[3, :3, 3])


def test_many_segments_become_one(folder, monkeypatch):
    monkeypatch.setattr("dmt_loc_ros.maps.writer.MOST_SEGMENTS", 2)
    before, after = append(folder), edited(folder)
    assert len(after.manifest.segments) == 1
    np.testing.assert_array_equal(after.tokens(np.arange(7)), before.tokens(np.arange(7)))


def test_point_ids_are_not_given_out_again(folder):
    with pytest.raises(MapError, match="below 40 would be numbered again"):
        append(folder, points=39)
    with pytest.raises(MapError, match="points"), MapWriter(folder, append=True) as writer:
        writer.commit(writer.existing.info.model_copy(update={"points": 2**32 + 1}), None)
    assert StoredMap(folder).info.points == 40


def test_a_run_has_several_cameras(tmp_path):
    stored = rig_map(tmp_path)
    front, rear = stored.info.runs[0].cameras
    assert (front.given, stored.info.runs[0].camera.fx, rear.calibration, rear.time_offset_s) == (
        CAMERA,
        9,
        CAMERA,
        0.02,
    )
    assert stored.cameras.tolist() == [0, 1] * 4 and stored.spacing_m() == pytest.approx(0.25)
    assert keep_keyframes(tmp_path, [1, 2, 3]).cameras.tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    "change", [append, lambda path: write_map(path, random_keyframes(2)), lambda path: keep_keyframes(path, [0])]
)
def test_undo_brings_back_the_old_map_and_a_second_undo_the_new(folder, change):
    old, new = StoredMap(folder), change(folder)
    assert len(StoredMap(folder, earlier="")) == 5
    for expected in (old, new):
        restored = undo(folder)
        restored.verify()
        assert restored.manifest.own_file_names == expected.manifest.own_file_names
        assert restored.info.runs == expected.info.runs


def test_a_commit_that_changes_nothing_leaves_the_last_change_to_undo(folder):
    write_map(folder, random_keyframes(2))
    write_map(folder, random_keyframes(2))
    misses = Misses(np.array([7], np.uint64), np.ones(1, np.uint8)).table
    with MapWriter(folder, append=True) as writer:
        writer.commit(writer.existing.info, None, {MISSES_TABLE: misses})
    np.testing.assert_equal(StoredMap(folder).table(MISSES_TABLE), misses)
    assert len(undo(folder)) == 5


def test_undo_does_not_free_ids(folder):
    append(folder)
    assert undo(folder).info.points == 50
    assert append(folder).keyframe_ids.tolist() == [0, 1, 2, 3, 4, 7, 8]


def test_ten_earlier_generations_are_kept(folder):
    later = [write_map(folder, random_keyframes(2, seed)).manifest.own_file_names for seed in range(11)]
    assert files_of(folder).keys() == {"manifest.json"}.union(*later)


def test_damage_to_one_generation_spares_the_other(folder):
    new = write_map(folder, [replace(keyframe, stamp=9.0) for keyframe in random_keyframes(2)])
    with (folder / new.manifest.segments[0].name).open("r+b") as file:
        file.write(b"!")
    undo(folder).verify()
    before = files_of(folder)
    with pytest.raises(MapError, match="checksum"):
        undo(folder)
    assert files_of(folder) == before and len(StoredMap(folder)) == 5


def test_there_may_be_nothing_to_undo(folder):
    for path in (folder, folder.with_name("absent")):
        with pytest.raises(MapError, match="nothing to undo"):
            undo(path)
    assert files_of(folder.parent).keys() == {"map"}
