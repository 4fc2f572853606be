import re
import shutil
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from support.maps import files_of, random_keyframes, write_map
from support.scenes import camera_pose, query, write_scene

from dmt_loc_ros import BuildSettings, Localizer, build_map
from dmt_loc_ros.core.transforms import planar_pose, separation
from dmt_loc_ros.demo.laser_map import occupancy_grid
from dmt_loc_ros.demo.robot import CAMERA
from dmt_loc_ros.maps.contents import Finding, LookAlike
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.sources.opening import open_source

RELEASED = Path(__file__).parents[1] / "released" / "v1"
QUICK = BuildSettings(train=False, self_calibrate=False)


@pytest.fixture
def two_runs(tmp_path):
    path, pair = tmp_path / "map", LookAlike(keyframe=7, other=9, pose=(1, 0, 0, 0, 0, 0, 1))
    write_map(path, random_keyframes(6), findings=(Finding(kind="weak", message="old", keyframes=(1, 2)),))
    finding = Finding(kind="weak", message="new", keyframes=(8,))
    return write_map(path, random_keyframes(4, 1, run=1), append=True, findings=(finding,), look_alikes=(pair,))


@pytest.fixture(scope="module")
def halves(tmp_path_factory):
    """Two maps that overlap, built apart. The second's poses are 0.4 m off."""
    folder, steps = tmp_path_factory.mktemp("halves"), range(4, 22, 2)
    build_map([write_scene(folder / "east drive", range(10))], folder / "east", QUICK)
    poses = [planar_pose(0, 0.4, 0) @ camera_pose(step) for step in steps]
    build_map([write_scene(folder / "west drive", steps, poses=poses)], folder / "west", QUICK)
    return folder


def save_grid(path, cells, origin=(0.0, 0.0, 0.0)):
    cv2.imwrite(str(path.with_suffix(".pgm")), np.select([cells > 50, cells < 0], [0, 205], 254)[::-1].astype(np.uint8))
    path.write_text(f"image: {path.stem}.pgm\nresolution: {occupancy_grid().resolution_m}\norigin: {list(origin)}\n")
    return path


def test_removing_a_run_renumbers_what_names_keyframes_and_can_be_undone(run, two_runs):
    code, text = run("map", "remove", two_runs.path, "--run", 0)
    stored = StoredMap(two_runs.path)
    assert code == 0 and "Removed 6 keyframes" in text and stored.keyframe_ids.tolist() == [6, 7, 8, 9]
    assert [(one.keyframes, [f.keyframes for f in one.findings]) for one in stored.info.runs] == [(0, []), (4, [(2,)])]
    assert [(pair.keyframe, pair.other) for pair in stored.info.look_alikes] == [(1, 3)]
    assert run("map", "undo", two_runs.path)[0] == 0 and StoredMap(two_runs.path).info == two_runs.info


def test_the_history_names_each_change_and_an_undo_goes_to_any(run, two_runs):
    run("map", "transform", two_runs.path, "--x", 2)
    run("map", "remove", two_runs.path, "--run", 0)
    assert run("map", "history", two_runs.path)[0] == 0
    removed, moved, appended, _ = run.out.splitlines()
    assert "remove 6 keyframes (present)" in removed and "transform --x 2.000" in moved and "10 keyframes" in appended
    assert run("map", "undo", two_runs.path, "--to", appended[:6])[0] == 0
    np.testing.assert_array_equal(StoredMap(two_runs.path).poses, two_runs.poses)
    code, text = run("map", "undo", two_runs.path, "--to", "zz")
    assert code == 1 and "map history" in text
    assert run("map", "undo", two_runs.path)[0] == 0 and len(StoredMap(two_runs.path)) == 4


def test_removing_an_area_takes_its_corners_in_any_order(run, two_runs):
    assert run("map", "remove", two_runs.path, "--area", 0, 50, -50, -50)[0] == 0
    assert StoredMap(two_runs.path).keyframe_ids.tolist() == np.flatnonzero(two_runs.poses[:, 0, 3] > 0).tolist()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["remove"], "--run N or --area"),
        (["remove", "--run", 2], "only 0 to 1"),
        (["remove", "--run", 0, "--run", 1], "every keyframe"),
        (["remove", "--area", 50, 50, 60, 60], "no keyframes there"),
        (["transform"], "either a motion"),
        (["transform", "--yaw-deg", 360], "where it is"),
        (["transform", "--x", "nan"], "finite"),
        (["transform", "--x", 1e12], "within"),
        (["transform", "--from-grid", "old.yaml"], "--to-grid"),
    ],
)
def test_a_bad_edit_is_refused_and_changes_nothing(run, two_runs, arguments, words):
    before = files_of(two_runs.path)
    code, text = run("map", arguments[0], two_runs.path, *arguments[1:])
    assert code == 1 and words in text and files_of(two_runs.path) == before


def test_a_transform_multiplies_every_pose_from_the_left(run, two_runs):
    assert run("map", "transform", two_runs.path, "--x", -2, "--y", 3, "--yaw-deg", 90)[0] == 0
    stored, motion = StoredMap(two_runs.path), planar_pose(-2, 3, np.pi / 2)
    np.testing.assert_allclose(stored.poses, motion @ two_runs.poses, atol=1e-9)
    np.testing.assert_allclose(stored.given_poses, motion @ two_runs.given_poses, atol=1e-9)
    np.testing.assert_allclose(stored.info.look_alikes[0].pose[:3], (-2, 4, 0), atol=1e-9)


def test_the_motion_between_two_grids_is_found(run, two_runs, tmp_path):
    cells = occupancy_grid().cells
    pivot, turn = np.array(cells.shape[::-1]) / 2 - 0.5, np.radians(37)
    warp = cv2.getRotationMatrix2D(tuple(pivot), -np.degrees(turn), 1) + np.array([[0, 0, 60], [0, 0, 70]])
    redrawn = cv2.warpAffine(cells.astype(np.int16), warp, (340, 340), flags=cv2.INTER_NEAREST, borderValue=-1)
    redrawn[:, 230:] = -1
    old, new = save_grid(tmp_path / "old.yaml", cells), save_grid(tmp_path / "new.yaml", redrawn, (-3.0, 1.0, 0.0))
    code, text = run("map", "transform", two_runs.path, "--from-grid", old, "--to-grid", new)
    size = occupancy_grid().resolution_m
    centre = (pivot + 0.5) * size
    motion = planar_pose(*centre + np.array([60, 70]) * size + (-3, 1), turn) @ planar_pose(*-centre, 0)
    metres, degrees = separation(StoredMap(two_runs.path).poses, motion @ two_runs.poses)
    assert code == 0 and metres.max() < 0.06 and degrees.max() < 0.4, text
    before = files_of(two_runs.path)
    code, text = run("map", "transform", two_runs.path, "--from-grid", old, "--to-grid", new)
    assert code == 0 and "already" in text and files_of(two_runs.path) == before
    assert run("map", "transform", two_runs.path, "--to-grid", old)[0] == 0
    assert separation(StoredMap(two_runs.path).poses, two_runs.poses)[0].max() < 0.06


def test_a_map_is_tied_to_a_grid_which_then_moves_with_it(run, two_runs, tmp_path):
    grid = save_grid(tmp_path / "grid.yaml", occupancy_grid().cells)
    assert "both --from-grid and --to-grid" in run("map", "transform", two_runs.path, "--to-grid", grid)[1]
    assert run("map", "tie", two_runs.path, grid)[0] == 0 and run("map", "transform", two_runs.path, "--x", 2)[0] == 0
    np.testing.assert_allclose(StoredMap(two_runs.path).grid.map_from_grid, planar_pose(2, 0, 0))
    np.testing.assert_array_equal(StoredMap(two_runs.path).grid.cells >= 65, occupancy_grid().cells >= 65)


def test_a_map_names_the_grid_of_its_bag_and_refuses_a_map_from_another(run, rendered_map, upstairs_map, tmp_path):
    path, other = shutil.copytree(rendered_map, tmp_path / "map"), shutil.copytree(upstairs_map, tmp_path / "other")
    assert StoredMap(path).grid.difference(occupancy_grid()) == 0
    run("map", "transform", other, "--x", 3)
    code, text = run("map", "merge", path, other)
    assert code == 1 and "another occupancy grid" in text and "3.0 m" in text


def test_a_copy_is_installed_whole_or_not_at_all_and_can_be_undone(run, two_runs, tmp_path):
    new, before = write_map(tmp_path / "new", random_keyframes(3)), files_of(two_runs.path)
    with next(shutil.copytree(new.path, tmp_path / "torn").glob("*.segment")).open("r+b") as file:
        file.write(b"!")
    code, text = run("map", "install", tmp_path / "torn", two_runs.path)
    assert code == 1 and "damaged" in text and files_of(two_runs.path) == before
    assert run("map", "install", new.path, two_runs.path)[0] == 0
    assert StoredMap(two_runs.path).manifest.fingerprint == new.manifest.fingerprint
    assert run("map", "undo", two_runs.path)[0] == 0 and StoredMap(two_runs.path).info == two_runs.info
    assert run("map", "install", new.path, tmp_path)[0] == 1, "that folder is no map"


def test_grids_that_fit_in_two_ways_or_not_at_all_are_refused(run, two_runs, tmp_path):
    room = save_grid(tmp_path / "room.yaml", np.pad(np.zeros((60, 100), np.int8), 1, constant_values=100))
    building = save_grid(tmp_path / "building.yaml", occupancy_grid().cells)
    assert "two ways" in run("map", "transform", two_runs.path, "--from-grid", room, "--to-grid", room)[1]
    assert run("map", "transform", two_runs.path, "--from-grid", building, "--to-grid", room)[0] == 1


def test_a_merged_map_is_aligned_and_serves_both_parts(run, halves, tmp_path):
    path = shutil.copytree(halves / "east", tmp_path / "map")
    code, text = run("map", "merge", path, halves / "west")
    assert code == 0 and "added 9 keyframes" in text and "were moved" in text, text
    localizer = Localizer(path)
    for image, truth in (query(2), query(19)):
        estimate = localizer.localize(image, CAMERA)
        assert estimate.accepted and separation(estimate.pose, truth)[0] < 0.08
    assert StoredMap(path).info.calibration.held_out > sum(
        StoredMap(halves / one).info.calibration.held_out for one in ("east", "west")
    )
    before = files_of(path)
    code, text = run("map", "merge", path, halves / "west")
    assert code == 1 and "already holds the 9 keyframes" in text and files_of(path) == before


def test_a_map_with_another_origin_is_refused_with_the_transform_that_mends_it(run, halves, tmp_path):
    path, other = (shutil.copytree(halves / "east", tmp_path / name) for name in ("map", "other"))
    run("map", "transform", other, "--x", 5, "--yaw-deg", 40)
    code, text = run("map", "merge", path, other)
    assert code == 1 and "different origins" in text and "same map" in run("map", "merge", path, path)[1]
    run("map", "transform", other, *text.split()[-6:])
    assert separation(StoredMap(other).poses, StoredMap(path).poses)[0].max() < 0.05


def test_every_edit_works_on_a_map_of_format_1(run, tmp_path):
    path, other = (shutil.copytree(RELEASED / "default", tmp_path / name) for name in ("map", "other"))
    image, first = cv2.imread(str(RELEASED / "query.jpg"))[:, :, ::-1], StoredMap(path)
    camera = first.info.runs[0].camera
    pose = Localizer(path).localize(image, camera).pose
    assert run("map", "transform", other, "--y", 0.03)[0] == 0  # Or the map would hold its keyframes already.
    edits = [["update", RELEASED / "drive.journal"], ["merge", other], ["remove", "--run", 0], ["transform", "--x", 1]]
    for command, *arguments in edits:
        code, text = run("map", command, path, *arguments)
        assert code == 0, text
    estimate = Localizer(path).localize(image, camera)
    assert estimate.accepted and separation(estimate.pose, planar_pose(1, 0, 0) @ pose)[0] < 0.05


def test_building_over_a_map_says_so_and_can_be_undone(run, two_runs, tmp_path):
    drive = write_scene(tmp_path / "drive", range(2))
    code, text = run("build", drive, "-o", two_runs.path, "--tokens-only", "--no-train")
    assert code == 0 and "replaced a map of 10 keyframes" in text and "dmt-loc map undo" in text
    assert run("map", "undo", two_runs.path)[0] == 0 and len(StoredMap(two_runs.path)) == 10


def test_a_bag_gives_the_final_poses_of_another(run, rendered, tmp_path):
    arguments = "--tokens-only", "--no-train", "--keyframe-distance-m", 1, "--keyframe-angle-deg", 90
    assert run("build", rendered.query_bag, "-o", tmp_path / "map", "--poses", rendered.map_bag, *arguments)[0] == 0
    stored, final = StoredMap(tmp_path / "map"), {one.stamp: one for one in open_source(rendered.map_bag).frames()}
    np.testing.assert_allclose(stored.poses, [final[stamp].map_from_camera for stamp in stored.stamps], atol=1e-6)


def test_explain_shows_one_query(run, halves, tmp_path):
    drive, page = write_scene(tmp_path / "<b>", [3.5, 4.5]), tmp_path / "page.html"
    arguments = "explain", halves / "east", drive, "-o", page
    assert "choose one with --at" in run(*arguments)[1] and "none within" in run(*arguments, "--at", 9)[1]
    assert not page.exists() and run(*arguments, "--at", 2, "--map-source", halves / "east drive")[0] == 0
    text = page.read_text()
    assert "Accepted." in text and "for place 1" in text and text.count("<img") >= 4 and "<b>" not in text
    assert re.search(r"cm, [\d.]+°", text)
    (drive / "groundtruth.txt").unlink()
    assert run(*arguments, "--at", 2)[0] == 0 and not re.search(r"cm, [\d.]+°", page.read_text())


def test_an_exported_map_needs_nothing_else(run, tmp_path, monkeypatch):
    path, packed = shutil.copytree(RELEASED / "default", tmp_path / "map"), tmp_path / "robot" / "site"
    assert run("map", "remove", path, "--run", 1)[0] == 0 and run("map", "export", path, "-o", packed)[0] == 0
    assert list(packed.parent.iterdir()) == [packed] and StoredMap(packed).manifest.previous is None
    assert "exists already" in run("map", "export", packed, "-o", path)[1]

    weights = StoredMap(packed).packed_weights.stat()
    assert run("map", "undo", path)[0] == 0 and "Wrote 0." in run("map", "export", path, "-o", packed)[1]
    assert StoredMap(packed).packed_weights.stat().st_mtime_ns == weights.st_mtime_ns
    assert len(StoredMap(packed)) == len(StoredMap(path)) > StoredMap(packed).manifest.previous.keyframes
    assert run("map", "export", path, "-o", tmp_path / "update", "--no-weights")[0] == 0
    torn = StoredMap(tmp_path / "update").packed_weights
    assert not torn.exists()
    torn.write_bytes(b"half of it")
    assert "is damaged" in run("map", "install", tmp_path / "update", packed)[1]

    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "empty"))
    assert run("map", "transform", packed, "--x", 1)[0] == 0
    image, truth = query(5.5)
    assert separation(Localizer(packed).localize(image, CAMERA).pose, planar_pose(1, 0, 0) @ truth)[0] < 0.05
