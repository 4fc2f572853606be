"""The rendered world is the yardstick of other tests, so it is checked against geometry of its own."""

import cv2
import numpy as np
import pytest

from dmt_loc_ros.core.transforms import invert, planar_pose, separation, transform_points
from dmt_loc_ros.demo import floorplan, robot, routes
from dmt_loc_ros.demo.laser_map import occupancy_grid
from dmt_loc_ros.demo.renderer import render
from dmt_loc_ros.demo.robot import BASE_FROM_CAMERA, CAMERA


def view(x, y, yaw):
    pose = planar_pose(x, y, yaw) @ BASE_FROM_CAMERA
    return pose, *render(pose, CAMERA)


def back_project(pose, depth, pixels):
    columns, rows = pixels.astype(int).T
    rays = np.column_stack([CAMERA.normalize(pixels), np.ones(len(pixels))])
    return transform_points(pose, rays * depth[rows, columns, None])


def test_depth_puts_pixels_on_the_floor_and_the_wall():
    pose, _, depth = view(2.2, 7.2, np.pi)
    floor, wall = back_project(pose, depth, np.array([[240.0, 355.0], [100.0, 100.0]]))
    assert floor[2] == pytest.approx(0, abs=1e-4)
    assert wall[0] == pytest.approx(floorplan.LOUNGE.area.west, abs=1e-4)


@pytest.mark.parametrize("start", [(1.3, 1.3, 0.2), (7.0, 4.1, 0.0), (2.0, 7.0, 2.0)])
def test_corners_move_as_the_poses_say_to_a_fraction_of_a_pixel(start):
    pose, image, depth = view(*start)
    other_pose, other_image, _ = view(*np.add(start, (0.04, 0.03, 0.02)))
    grey, other_grey = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in (image, other_image))
    corners = cv2.goodFeaturesToTrack(grey, 300, 0.02, 8)
    tracked = cv2.calcOpticalFlowPyrLK(grey, other_grey, corners, None, winSize=(11, 11))[0]
    points = transform_points(invert(other_pose), back_project(pose, depth, corners[:, 0])) @ CAMERA.matrix.T
    misses = tracked[:, 0] - points[:, :2] / points[:, 2:]
    assert len(corners) > 200
    assert np.median(np.linalg.norm(misses, axis=1)) < 0.2


def test_views_are_closed_and_have_features():
    features = []
    for pose in routes.mapping_drive().map_from_base[::200]:
        image, depth = render(pose @ BASE_FROM_CAMERA, CAMERA)
        assert depth.min() > 0.1
        features.append(len(cv2.SIFT_create().detect(image)))
    assert min(features) > 50
    assert np.median(features) > 500


@pytest.mark.parametrize(("x", "yaw", "alike"), [(6.2, 0.0, True), (8.0, 1.5, True), (6.5, np.pi, False)])
def test_the_aisles_differ_only_in_the_view_out(x, yaw, alike):
    south, north = (view(x, room.area.south + 0.8, yaw)[1] for room in floorplan.AISLES)
    assert (cv2.absdiff(south, north).mean() < 0.05) == alike


def test_scans_end_on_the_occupancy_grids_obstacles():
    grid = occupancy_grid()
    for pose in routes.mapping_drive().map_from_base[::300]:
        ends = robot.laser_scan(pose) * np.exp(1j * robot.LASER_ANGLES_RAD)
        in_laser = np.column_stack([ends.real, ends.imag, 0 * ends.real])
        in_grid = transform_points(invert(grid.map_from_grid) @ pose @ robot.BASE_FROM_LASER, in_laser)
        columns, rows = (in_grid[:, :2] / grid.resolution_m).astype(int).T
        assert np.all(grid.cells[rows, columns] == 100)
        assert grid.objection(pose) is None


@pytest.mark.parametrize("drive", [routes.mapping_drive, routes.kidnap_drive, lambda: routes.patrol(300, seed=1)])
def test_drives_hit_nothing_and_stay_out_of_the_unmapped_room(drive):
    for x, y in drive().map_from_base[::5, :2, 3]:
        assert floorplan.is_free(x, y)
        assert floorplan.region(x, y) != "unmapped"


def test_the_robot_does_not_slide_and_its_odometry_drifts():
    drive = routes.mapping_drive()
    steps = invert(drive.map_from_base[:-1]) @ drive.map_from_base[1:]
    assert np.abs(steps[:, 1, 3]).max() < 1e-3
    drift = separation(drive.map_from_base[0] @ drive.odom_from_base, drive.map_from_base)[0]
    assert drift[40] < 0.05
    assert 0.2 < drift.max() < 3


def test_odometry_does_not_notice_a_kidnap():
    drive = routes.kidnap_drive()
    assert len(drive.kidnaps_s) == 1
    assert separation(drive.odom_from_base[:-1], drive.odom_from_base[1:])[0].max() < 0.03
