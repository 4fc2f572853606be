"""Poses that disagree with each other or with the map."""

import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from support.maps import files_of, undo
from support.networks import photograph, place
from support.scenes import camera_pose, query, write_scene

from dmt_loc_ros import BuildSettings, Localizer, MapError, Reason, RuntimeSettings, SourceError, build_map
from dmt_loc_ros.core.frame import Frame, FrameNames
from dmt_loc_ros.core.transforms import invert, planar_pose, quaternion_xyzw, separation
from dmt_loc_ros.demo.robot import BASE_FROM_CAMERA, CAMERA
from dmt_loc_ros.doctor.map_checks import check_fit
from dmt_loc_ros.doctor.sample import Sample
from dmt_loc_ros.mapping.edit.edits import remove_keyframes
from dmt_loc_ros.mapping.export.formats import export_for_robot
from dmt_loc_ros.maps.journal import JournalSource, JournalWriter
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.maps.writer import MapWriter
from dmt_loc_ros.sources.opening import open_source

QUICK = BuildSettings(train=False, self_calibrate=False)
SAME = np.eye(4)


def frame(step, stamp, in_map=SAME, in_odom=SAME):
    """With errors to the left of its true poses."""
    image, truth = partial(lambda step: photograph(*place(step))[0], step), camera_pose(step)
    names = FrameNames("map", "optical", "base")
    return Frame(float(stamp), image, CAMERA, None, in_map @ truth, BASE_FROM_CAMERA, in_odom @ truth, None, names)


def journal(path, *sessions):
    for frames in sessions:
        with JournalWriter(path) as writer:
            for one in frames:
                writer.add(one)
    return path


def kinds(info):
    return [finding.kind for run in info.runs for finding in run.findings]


def errors_m(path, steps):
    return separation(StoredMap(path).poses, np.array([camera_pose(step) for step in steps]))[0]


@pytest.fixture(scope="module")
def first_map(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    build_map([write_scene(folder / "drive", range(10))], folder / "map", QUICK)
    return folder / "map"


@pytest.fixture
def path(first_map, tmp_path):
    return shutil.copytree(first_map, tmp_path / "map")


@pytest.fixture
def shifted(tmp_path):
    poses = [planar_pose(0.5, 0.5, 0) @ camera_pose(step) for step in range(10)]
    return write_scene(tmp_path / "shifted", range(10), poses=poses)


def test_a_run_that_is_70_cm_off_is_aligned_and_shares_the_maps_points(path, shifted):
    info = build_map([shifted], path, QUICK, append=True)
    assert kinds(info) == ["revisit"] and "0.7" in info.runs[1].findings[0].message
    assert errors_m(path, [*range(10), *range(10)]).max() < 0.03
    stored = StoredMap(path)
    assert np.isin(stored.point_keys(15), stored.point_keys(5)).mean() > 0.5
    image, truth = query(5)
    estimate = Localizer(path).localize(image, CAMERA)
    assert estimate.accepted and separation(estimate.pose, truth)[0] < 0.05


def test_such_a_run_is_refused_if_it_goes_too_far_to_be_aligned(path, tmp_path, monkeypatch):
    monkeypatch.setattr("dmt_loc_ros.mapping.draft.DRIFT", 1.0)
    steps, before = [*range(6), *range(6, 34, 2)], files_of(path)
    drive = write_scene(tmp_path / "far", steps, poses=[planar_pose(0, 0.3, 0) @ camera_pose(step) for step in steps])
    with pytest.raises(MapError, match="off wherever it meets the map"):
        build_map([drive], path, QUICK, append=True)
    assert files_of(path) == before


def test_the_doctor_warns_of_such_a_run(first_map, shifted):
    source = open_source(shifted)
    frames = list(source.frames())[2::3]
    checks = check_fit(StoredMap(first_map), RuntimeSettings(), [Sample(source, frames)])
    (fit,) = (check for check in checks if check.subject == "fit")
    assert fit.status == "warning" and "0.7" in fit.message


def test_an_appended_look_alike_is_found_if_the_run_also_passes_a_mapped_place(path, tmp_path):
    steps = [*np.arange(0.5, 6), *np.arange(3.5, 10)]
    poses = [planar_pose(0, 30 * (index >= 6), 0) @ camera_pose(step) for index, step in enumerate(steps)]
    info = build_map([write_scene(tmp_path / "copy", steps, poses=poses)], path, QUICK, append=True)
    assert any(pair.keyframe >= 16 and pair.other < 10 for pair in info.look_alikes)


@pytest.fixture(scope="module")
def with_copy(first_map, tmp_path_factory):
    """Its second run starts in the map, and spends most of its time in a copy of that, 30 m away."""
    folder, steps = tmp_path_factory.mktemp("copy"), [*np.arange(0.5, 4), *np.arange(0.25, 9, 0.5)]
    poses = [planar_pose(0, 30 * (index >= 4), 0) @ camera_pose(step) for index, step in enumerate(steps)]
    steps, poses = [*steps, *range(40, 46)], [*poses, *map(camera_pose, range(40, 46))]
    path, dense = shutil.copytree(first_map, folder / "map"), QUICK.model_copy(update={"keyframe_distance_m": 0.05})
    build_map([write_scene(folder / "drive", steps, poses=poses)], path, dense, append=True)
    return path


def test_a_few_views_in_their_place_vouch_for_the_origin_of_a_run_among_look_alikes(with_copy):
    assert "look_alike" in kinds(StoredMap(with_copy).info) and "origin" not in kinds(StoredMap(with_copy).info)


@pytest.mark.parametrize("noted", [True, False], ids=["noted by the build", "overlooked"])
def test_a_removed_place_stays_a_look_alike_unless_it_was_misplaced(with_copy, tmp_path, noted):
    path, image, copy = shutil.copytree(with_copy, tmp_path / "map"), query(4)[0], (-50, 20, 50, 50)
    if not noted:
        with MapWriter(path, append=True) as writer:
            writer.commit(writer.existing.info.model_copy(update={"look_alikes": ()}), None)
    remove_keyframes(path, area=copy)
    estimate = Localizer(path).localize(image, CAMERA)
    assert estimate.reason is Reason.AMBIGUOUS
    assert sorted(round(one.pose[1, 3]) for one in (estimate, *estimate.rivals)) == [4, 34]
    undo(path)
    remove_keyframes(path, area=copy, misplaced=True)
    assert Localizer(path).localize(image, CAMERA).accepted


def test_a_run_with_another_origin_is_refused_though_most_of_it_is_new_ground(path, tmp_path):
    steps, before = [*range(4, 10), *range(40, 46)], files_of(path)
    drive = write_scene(tmp_path / "far", steps, poses=[planar_pose(30, 0, 0) @ camera_pose(step) for step in steps])
    with pytest.raises(MapError, match=r"different origins.* --x -(30\.0|29\.9)"):
        build_map([drive], path, QUICK, append=True)
    assert files_of(path) == before


def test_a_recording_is_not_added_twice_but_its_route_in_other_light_is(tmp_path):
    path, settings = tmp_path / "map", BuildSettings(tokens_only=True, train=False)
    day = [frame(step, step) for step in range(3)]
    night = [replace(one, read_image=lambda one=one: one.read_image() // 8) for one in day]
    build_map([journal(tmp_path / "day", day)], path, settings)
    with pytest.raises(MapError, match="already holds the 3 keyframes of renamed"):
        build_map([journal(tmp_path / "renamed", day)], path, settings, append=True)
    assert len(build_map([journal(tmp_path / "night", night)], path, settings, append=True).runs) == 2


def test_a_revisit_that_disagrees_by_half_a_metre_gives_one_place(tmp_path):
    steps = [*range(16), *range(14, 0, -1), *np.arange(0.5, 8)]  # Out, back in reverse, and out again.
    drift = [planar_pose(0, 0.5 * np.clip((index - 14) / 6, 0, 1), 0) for index in range(len(steps))]
    drive = [frame(step, index, drift[index], drift[index]) for index, step in enumerate(steps)]
    info = build_map([journal(tmp_path / "journal", drive)], tmp_path / "map", QUICK)
    assert "revisit" in kinds(info) and not info.look_alikes
    image, truth = query(4)
    estimate = Localizer(tmp_path / "map").localize(image, CAMERA)
    assert estimate.accepted and separation(estimate.pose, truth)[0] < 0.08


def drifting(count=16, closure=12):
    """SLAM follows odometry, which drifts by 0.3 m and 3°, until it closes a loop."""
    drift = [planar_pose(0.3 * share, 0, 0.05 * share) for share in np.minimum(np.arange(count) / closure, 1)]
    return [frame(step, step, drift[step] if step < closure else SAME, drift[step]) for step in range(count)]


def test_a_loop_closure_of_slam_is_followed(tmp_path):
    info = build_map([journal(tmp_path / "journal", drifting())], tmp_path / "map", QUICK)
    assert kinds(info) == ["loop_closure"] and errors_m(tmp_path / "map", range(16)).max() < 0.06


def test_the_route_before_an_early_large_correction_is_kept_and_put_right(tmp_path):
    drive = [frame(step, step, planar_pose(2, 1, 0.7) if step < 7 else SAME) for step in range(24)]
    info = build_map([journal(tmp_path / "journal", drive)], tmp_path / "map", QUICK)
    assert kinds(info) == ["odometry"] and errors_m(tmp_path / "map", range(24)).max() < 0.05


def test_the_poses_before_a_kidnap_stay(tmp_path):
    steps, carried = [*range(8), *range(14, 20)], camera_pose(8) @ invert(camera_pose(14))
    drive = [frame(step, step, in_odom=carried if step > 8 else SAME) for step in steps]
    info = build_map([journal(tmp_path / "journal", drive)], tmp_path / "map", QUICK)
    assert "loop_closure" not in kinds(info) and errors_m(tmp_path / "map", steps).max() < 0.02


def test_final_poses_replace_the_recordings_own(tmp_path):
    bases = {step: camera_pose(step) @ invert(BASE_FROM_CAMERA) for step in (0, 3, 6, 9)}
    np.savetxt(tmp_path / "final.txt", [[at, *pose[:3, 3], *quaternion_xyzw(pose)] for at, pose in bases.items()])
    source = journal(tmp_path / "journal", [frame(step, step, planar_pose(5, 5, 1)) for step in range(11)])
    info = build_map([source], tmp_path / "map", QUICK, poses=tmp_path / "final.txt")
    assert errors_m(tmp_path / "map", range(10)).max() < 0.01, "odometry gives the path between them"
    assert "skipped 1 of 11 images" in info.runs[0].findings[0].message
    (tmp_path / "late.txt").write_text("100 0 0 0 0 0 0 1\n")
    with pytest.raises(SourceError, match="one clock"):
        build_map([source], tmp_path / "map", QUICK, poses=tmp_path / "late.txt")


@pytest.mark.parametrize("marked", [True, False], ids=["this release", "release 1"])
def test_a_power_cut_loses_no_keyframes(tmp_path, marked):
    zeroed = BASE_FROM_CAMERA @ invert(camera_pose(3))
    before, after = [frame(step, step) for step in range(3)], [frame(s, 100 + s, in_odom=zeroed) for s in range(3, 12)]
    source = journal(tmp_path / "journal", *([before, after] if marked else [before + after]))
    info = build_map([source], tmp_path / "map", QUICK)
    assert [run.keyframes for run in info.runs] == [3, 9] and not kinds(info)


def test_a_journal_whose_origin_changes_is_used_up_to_there(tmp_path):
    first = [frame(step, step) for step in range(8)]
    second = [
        replace(one, stamp=one.stamp + 100, map_from_camera=planar_pose(4, 2, 1) @ one.map_from_camera) for one in first
    ]
    source = journal(tmp_path / "journal", first, second)
    assert [one.session for one in JournalSource(source).frames()] == [0] * 8 + [1] * 8
    info = build_map([source], tmp_path / "map", QUICK)
    assert "origin" in kinds(info) and StoredMap(tmp_path / "map").stamps.tolist() == list(range(8))


def test_two_recordings_with_different_origins_are_refused(tmp_path):
    moved = [planar_pose(30, 0, 0) @ camera_pose(step) for step in range(2, 8)]
    sources = [write_scene(tmp_path / "a", range(6)), write_scene(tmp_path / "b", range(2, 8), poses=moved)]
    with pytest.raises(MapError, match=r"cannot build: .* different origins"):
        build_map(sources, tmp_path / "map", QUICK)


def test_an_export_holds_nothing_of_a_keyframe_that_was_removed(rendered_map, tmp_path):
    site, old = shutil.copytree(rendered_map, tmp_path / "site"), StoredMap(rendered_map)
    position, secret = old.poses[5, :2, 3], old.arrays(5)["descriptors"].tobytes()

    def exported(name):
        export_for_robot(site, tmp_path / name, weights=None)
        return b"".join(file.read_bytes() for file in (tmp_path / name).glob("*.segment"))

    assert secret in exported("before")
    assert remove_keyframes(site, area=(*(position - 0.01), *(position + 0.01))) < len(old) / 10
    assert secret not in exported("after")
