"""Maps from odometry alone, in the rendered building. Its two aisles are alike, and 2.8 m apart."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from support.maps import files_of
from support.scenes import camera_pose, write_scene
from support.tracking import tracker_of

from dmt_loc_ros import BuildSettings, Localizer, MapError, build_map
from dmt_loc_ros.core.fix import fixes_of
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.moment import Moment
from dmt_loc_ros.core.transforms import invert, planar_pose, separation, transform_points
from dmt_loc_ros.demo import robot
from dmt_loc_ros.demo.drives import TICK_HZ, follow
from dmt_loc_ros.demo.laser_map import occupancy_grid
from dmt_loc_ros.demo.recording import START_S, write_bag
from dmt_loc_ros.geometry.pose_graph import Edges
from dmt_loc_ros.handoff.easing import EasedPose
from dmt_loc_ros.mapping.export.floor_plan import floor_plan
from dmt_loc_ros.mapping.export.formats import export_grid
from dmt_loc_ros.mapping.link import route_graph
from dmt_loc_ros.mapping.link.revisits import Revisit
from dmt_loc_ros.mapping.link.route_graph import BLIND_STEP, RouteGraph
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.sources.grids import read_grid

QUICK = BuildSettings(train=False, self_calibrate=False)
ROUND = follow([(1.3, 1.3), (8.5, 1.3), (4.6, 1.3), (4.6, 4.1), (1.3, 4.1), (1.3, 1.3), (3.5, 1.3)], seed=1)
"""Into the south aisle and out again, round the hall, and along its first metres again."""
BUILDING_FROM_MAP = ROUND.map_from_base[0]


def errors_m(stored, drive, run=0):
    """The wheels are 1.5% too large, and so is the map."""
    own = stored.runs == run
    truths = drive.map_from_base[np.round((stored.stamps[own] - START_S) * TICK_HZ).astype(int)]
    positions = transform_points(BUILDING_FROM_MAP, stored.poses[own, :3, 3] / [1.015, 1.015, 1])
    return np.linalg.norm(positions - (truths @ robot.BASE_FROM_CAMERA)[:, :3, 3], axis=1)


def kinds(info):
    return [finding.kind for run in info.runs for finding in run.findings]


@pytest.fixture(scope="module")
def round_map(tmp_path_factory):
    """Odometry starts elsewhere, and turns 2.5° too far in each metre."""
    folder, steps = tmp_path_factory.mktemp("odometry"), invert(ROUND.odom_from_base[:-1]) @ ROUND.odom_from_base[1:]
    odometry = [planar_pose(30, -7, 2)]
    for step in steps:
        odometry.append(odometry[-1] @ step @ planar_pose(0, 0, np.radians(2.5) * step[0, 3]))
    drive = replace(ROUND, odom_from_base=np.array(odometry))
    assert separation(BUILDING_FROM_MAP @ invert(odometry[0]) @ odometry[-1], ROUND.map_from_base[-1])[0] > 1
    build_map([write_bag(drive, folder / "bag", image_hz=2, localized=False)], folder / "map", QUICK)
    return folder / "map"


def test_the_loop_is_closed_and_the_origin_is_the_start(round_map):
    stored, base = StoredMap(round_map), planar_pose(3.6, 4.2, np.pi)
    assert stored.info.frame_id == "map" and errors_m(stored, ROUND).max() < 0.15
    assert "Places were seen again" in stored.info.runs[0].findings[0].message
    estimate = Localizer(round_map).localize(robot.photograph(base, np.random.default_rng(0))[0], robot.CAMERA)
    assert estimate.accepted and separation(BUILDING_FROM_MAP @ estimate.pose, base @ robot.BASE_FROM_CAMERA)[0] < 0.2


def test_the_covariance_covers_how_far_the_map_is_bent(round_map):
    stored, base = StoredMap(round_map), planar_pose(3.6, 4.2, np.pi)
    estimate = Localizer(round_map).localize(robot.photograph(base, np.random.default_rng(0))[0], robot.CAMERA)
    (fix,) = fixes_of(estimate, np.eye(4))
    assert 0.01 < stored.info.runs[0].bend[0] < 0.15 and estimate.covariance[0, 0] > stored.bend[0, 0]
    np.testing.assert_allclose(EasedPose(fix).covariance(0)[:2, :2], estimate.covariance[:2, :2])
    assert fix.covariance[0, 0] == pytest.approx(estimate.covariance[0, 0] - stored.bend[0, 0])


def test_a_closed_loop_is_bent_less_than_an_open_one():
    turns = np.linspace(0, 2 * np.pi, 100)
    poses = np.array([planar_pose(0, 0, turn) @ planar_pose(0, -6, 0) for turn in turns])
    graph = RouteGraph(poses, np.repeat(turns[:, None] > 0, 6, axis=1), Edges.along(own := np.arange(100), poses))
    closed = graph.with_loop(Revisit(99, 0, poses[0], np.eye(4), 1e-6 * np.eye(6), (0, 0), True))
    assert closed.bend(own, True)[0] < 0.85 * graph.bend(own, True)[0] < 0.7 * graph.bend(own, False)[0]


def test_an_appended_drive_finds_its_place_though_it_starts_in_an_unmapped_twin(round_map, tmp_path):
    path, drive = shutil.copytree(round_map, tmp_path / "map"), follow([(8.5, 4.1), (1.3, 4.1), (1.3, 2)], seed=2)
    build_map([write_bag(drive, tmp_path / "bag", image_hz=2, localized=False)], path, QUICK, append=True)
    before, after = StoredMap(round_map), StoredMap(path)
    np.testing.assert_array_equal(after.poses[: len(before)], before.poses)
    assert errors_m(after, drive, run=1).max() < 0.25


def test_a_drive_that_the_map_does_not_recognise_is_refused(round_map, tmp_path):
    path, office = shutil.copytree(round_map, tmp_path / "map"), follow([(5.6, 6.8), (8.3, 6.8)])
    with pytest.raises(MapError, match="was not recognised"):
        build_map([write_bag(office, tmp_path / "bag", image_hz=2, localized=False)], path, QUICK, append=True)
    assert files_of(path) == files_of(round_map)


def test_a_drive_with_poses_must_show_that_it_has_the_origin_of_such_a_map(round_map, tmp_path):
    path, office = shutil.copytree(round_map, tmp_path / "map"), follow([(5.6, 6.8), (7.3, 6.8)])
    with pytest.raises(MapError, match="origin of its own"):
        build_map([write_bag(office, tmp_path / "bag", image_hz=2)], path, QUICK, append=True)


def test_a_grid_without_obstacles_does_not_keep_the_robot_from_being_placed(round_map):
    grid, base = floor_plan(StoredMap(round_map), 0.2), planar_pose(3.6, 4.2, np.pi)
    tracker = tracker_of({"": round_map}, {"": replace(grid, cells=np.where(grid.cells == 0, 0, -1).astype(np.int8))})
    image = robot.photograph(base, np.random.default_rng(0))[0]
    frame = Frame(0.0, image.copy, robot.CAMERA, None, None, robot.BASE_FROM_CAMERA, robot.BASE_FROM_CAMERA)
    assert tracker.update(Moment((frame,))).accepted


def test_the_grid_of_the_scans_is_the_buildings(round_map, tmp_path):
    grid, truth = read_grid(export_grid(round_map, tmp_path / "my grid.yaml", 0.2)[0]), occupancy_grid()

    def clearances_m(state):
        rows, columns = np.nonzero(grid.cells == state)
        points = transform_points(grid.map_from_grid, grid.resolution_m * (np.c_[columns, rows, rows * 0] + 0.5))
        return truth.clearance_m(
            transform_points(invert(truth.map_from_grid) @ BUILDING_FROM_MAP, points / 1.015) @ [1, 1j, 0]
        )

    assert len(clearances_m(0)) > 10_000 and np.mean(clearances_m(0) == 0) < 0.02 and (grid.cells < 0).any()
    assert len(clearances_m(100)) > 500 and np.mean(clearances_m(100) < 0.15) > 0.9


def test_a_folder_with_only_odometry_is_mapped_and_shows_only_sure_floor(tmp_path):
    folder = write_scene(
        tmp_path / "drive", range(20), poses=[planar_pose(5, 5, 1) @ camera_pose(one) for one in range(20)]
    )
    (folder / "groundtruth.txt").rename(folder / "odometry.txt")
    info = build_map([folder], tmp_path / "map", QUICK)
    poses, truths = StoredMap(tmp_path / "map").poses, np.array([camera_pose(step) for step in range(20)])
    assert kinds(info) == ["odometry"] and np.abs(poses[0, :2, 3]).max() < 1e-6 and poses[0, 0, 2] > 0.9
    assert separation(invert(poses[0]) @ poses, invert(truths[0]) @ truths)[0].max() < 0.03
    written, grid = export_grid(tmp_path / "map", tmp_path / "grid", 0.2)
    assert set(np.unique(read_grid(written).cells)) == {-1, 0}
    columns, rows = ((poses[:, :2, 3] - grid.map_from_grid[:2, 3]) // grid.resolution_m).astype(int).T
    assert not grid.cells[rows, columns].any()


def test_what_follows_a_kidnap_is_not_joined_where_the_wheels_say(tmp_path):
    drive = follow([(4.6, 4.1), (1.3, 4.1)]).then(follow([(5.6, 6.8), (7.6, 6.8)]))
    info = build_map([write_bag(drive, tmp_path / "bag", image_hz=2, localized=False)], tmp_path / "map", QUICK)
    assert "unplaced" in kinds(info) and StoredMap(tmp_path / "map").stamps.max() < START_S + drive.kidnaps_s[0]


def test_an_unmapped_twin_within_the_routes_drift_closes_no_loop(tmp_path, monkeypatch):
    """The way from one aisle to the other stands for a long route. Only the way out shows which aisle it was."""
    drive, steps = (
        follow([(1.3, 1.3), (8.5, 1.3), (4.6, 1.3), (4.6, 4.1), (8.5, 4.1), (1.3, 4.1)], seed=1),
        route_graph._steps,
    )

    def with_a_vague_step(draft, own, poses, *kinds):
        edges = steps(draft, own, poses, *kinds)
        edges.covariances[np.argmax(poses[edges.before, 1, 3] > poses[0, 1, 3] + 1.4), 1, 1] += 2.0**2
        return edges

    monkeypatch.setattr(route_graph, "_steps", with_a_vague_step)
    build_map([write_bag(drive, tmp_path / "bag", image_hz=2, localized=False)], tmp_path / "map", QUICK)
    assert errors_m(StoredMap(tmp_path / "map"), drive).max() < 0.5


@pytest.mark.parametrize(("lap_m", "possible"), [(20, False), (500, True)])
def test_a_look_alike_3_m_away_is_ruled_out_by_a_short_route_and_made_unlikely_by_a_long_one(lap_m, possible):
    turns = np.linspace(0, 2 * np.pi, 200)
    poses = np.array([planar_pose(0, 0, turn) @ planar_pose(0, -lap_m / 2 / np.pi, 0) for turn in turns])
    graph = RouteGraph(poses, np.repeat(turns[:, None] > 0, 6, axis=1), Edges.along(np.arange(200), poses))
    steps = planar_pose(0, 0, 0), planar_pose(3, 0, 0)
    here, twin = (Revisit(199, 0, poses[0] @ step, step, 1e-4 * np.eye(6), (step[0, 3], 0), True) for step in steps)
    assert graph.admits(twin) == possible and graph.evidence_for(twin) < -2
    assert (graph.evidence_for(here) > 0) != possible


def test_a_turn_that_only_the_wheels_have_measured_bends_a_route_most():
    poses = np.array([planar_pose(min(n, 30) / 2, max(n - 30, 0) / 2, np.pi / 2 * (n > 30)) for n in range(60)])
    edges = Edges.along(keyframes := np.arange(60), poses)
    edges.covariances[30] *= BLIND_STEP**2
    seen = RouteGraph(poses, np.repeat(keyframes[:, None] > 0, 6, axis=1), edges)
    blind = RouteGraph(poses, seen.free, edges, frozenset([(30, 31)]))
    assert blind.bend(keyframes, own_frame=True)[0] > 2 * seen.bend(keyframes, own_frame=True)[0]
