"""The real tracker joined to the real hand-off, on rendered images."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.tracking import Robot, bare_wall, picture, scan, tracker_of, upstairs

from dmt_loc_ros.core.glance import Glance
from dmt_loc_ros.core.transforms import planar_pose, separation
from dmt_loc_ros.demo import floorplan
from dmt_loc_ros.demo import robot as rendered_robot
from dmt_loc_ros.demo.laser_map import occupancy_grid
from dmt_loc_ros.demo.surfaces import surfaces_of
from dmt_loc_ros.demo.world import World
from dmt_loc_ros.handoff import State

HALL, CORNER, OFFICE = planar_pose(4.2, 4.2, np.pi), planar_pose(1.25, 3.2, -np.pi / 2), planar_pose(6.0, 7.0, 0.3)
NORTH_AISLE = planar_pose(6.4, 4.1, 0.0)
DARK = rendered_robot.covered(np.random.default_rng(0))


def seeded_at(robot, *poses):
    return len(robot.seeds) == len(poses) and all(
        separation(seed.pose, pose)[0] < 0.1 for seed, pose in zip(robot.seeds, poses, strict=True)
    )


def test_a_start_and_a_kidnap_are_each_seeded_once(loaded):
    robot = Robot(loaded, HALL, reseed_after_kidnap=True).run(4)
    robot.truth = CORNER
    assert seeded_at(robot.run(9), HALL, CORNER) and robot.states[-1] is State.LOCALIZED


def test_without_a_laser_the_grid_shows_the_aisle_that_was_never_mapped(aisle_maps):
    robot = Robot(tracker_of({"": aisle_maps["south"]}, {"": occupancy_grid()}), NORTH_AISLE)
    assert not robot.run(4).run(6, 0.2).seeds and "same shape" in robot.handoff.detail


def test_the_grid_does_not_hold_back_a_place_whose_shape_is_its_own(rendered_map):
    assert seeded_at(Robot(tracker_of({"": rendered_map}, {"": occupancy_grid()}), HALL).run(3), HALL)


def test_a_bookcase_that_has_moved_and_fills_the_view_seeds_nothing(loaded):
    table, books, *rest = floorplan.HALL.furniture
    moved = replace(books, footprint=replace(books.footprint, south=3.1, north=4.5))
    world = World(surfaces_of([replace(floorplan.HALL, furniture=(table, moved, *rest)), *floorplan.ROOMS[1:]]))
    robot = Robot(loaded, planar_pose(1.3, 3.8, np.pi)).run(4, camera=lambda truth: picture(truth, world))
    assert separation(robot.estimates[-1].pose, robot.truth)[0] > 1 and not robot.seeds


def test_nothing_is_seeded_until_the_grid_and_the_laser_have_been_heard(aisle_maps):
    robot = Robot(tracker_of({"": aisle_maps["south"]}), NORTH_AISLE)
    robot.handoff.await_laser("'scan'")
    assert robot.run(3).estimates[-1].accepted, "the camera alone takes it for the south aisle"
    assert not robot.seeds and "waits for 'scan'" in robot.handoff.detail
    robot.tracker.use_grid(occupancy_grid())
    robot.handoff.await_laser("")
    assert not robot.run(4, laser=scan).seeds


def test_a_rejected_frame_does_not_repeat_a_fix(loaded):
    def one_object(truth):
        image, window = picture(OFFICE), np.s_[110:250, 150:330]
        image[window] = picture(HALL)[window]
        return image

    robot = Robot(loaded, OFFICE).run(camera=lambda truth: picture(HALL)).run(6, camera=one_object)
    assert robot.estimates[0].accepted and not robot.seeds


def test_one_viewpoint_does_not_overrule_an_amcl_that_has_converged(aisle_maps):
    robot = Robot(tracker_of({"": aisle_maps["south"]}), NORTH_AISLE)
    robot.set_amcl(NORTH_AISLE)
    assert not robot.run(8).seeds and "cannot overrule" in robot.handoff.detail
    robot.handoff.relocalize(robot.now)
    assert robot.run(2).seeds, "a request goes by the camera, whatever AMCL believes"


def test_an_amcl_that_the_scan_contradicts_is_overruled(rendered_map):
    robot = Robot(tracker_of({"": rendered_map}, {"": occupancy_grid()}), HALL)
    robot.set_amcl(OFFICE)
    assert seeded_at(robot.run(3, laser=scan), HALL)


def test_a_right_click_on_another_floor_is_confirmed(rendered_map, upstairs_map):
    robot = Robot(tracker_of({"ground": rendered_map, "upstairs": upstairs_map}), CORNER).run(3)
    assert robot.handoff.floor == "ground"
    robot.truth = HALL
    robot.handoff.on_operator_pose(robot.now, HALL)
    robot.set_amcl(HALL)
    robot.run(3, camera=lambda truth: picture(truth, upstairs()))
    assert (robot.states[-1], robot.handoff.found_floor, len(robot.seeds)) == (State.LOCALIZED, "upstairs", 1)


@pytest.mark.parametrize("image", [picture(OFFICE), DARK, bare_wall()], ids=["strange", "dark", "bare"])
def test_a_robot_that_is_carried_off_before_its_seed_is_not_seeded_where_it_was(loaded, image):
    robot = Robot(loaded, HALL)
    robot.listener = False
    robot.run(3).truth, robot.listener = OFFICE, True
    assert not robot.run(6, camera=lambda truth: image).seeds


def test_no_number_of_delays_sends_a_seed_after_the_view_has_changed(loaded):
    robot = Robot(loaded, HALL)
    robot.listener = False
    for _ in range(6):
        robot.run(2).handoff.on_glance(robot.now + 0.1, {"front": Glance.at(picture(OFFICE))}, None)
        assert robot.handoff.poll(robot.now + 0.1, listener=True) is None


def test_an_odometry_reset_is_not_motion(loaded):
    robot = Robot(loaded, HALL).run(3, 0.1)
    robot.wheels = robot.wheels @ planar_pose(3, 0, 0)
    assert not any(estimate.accepted for estimate in robot.run(3, camera=lambda truth: DARK).estimates[3:])


@pytest.mark.parametrize("distance_m", [np.inf, 1.2], ids=["on the robot", "on a wall"])
@pytest.mark.parametrize("side", [0.5, 0.6, 0.8, 1.0])
def test_a_picture_does_not_seed_a_robot_that_has_moved(loaded, distance_m, side):
    def poster(truth):
        zoom = cv2.getRotationMatrix2D((240, 180), 0, float(1 / (1 - separation(truth, OFFICE)[0] / distance_m)))
        off_centre = np.abs(np.indices((360, 480)).T / (180, 240) - 1).max(axis=2).T
        shown, inside = (cv2.warpAffine(one, zoom, (480, 360)) for one in (picture(HALL), 1.0 * (off_centre <= side)))
        return np.where(inside[..., None], shown, picture(truth))

    robot = Robot(loaded, OFFICE)
    robot.listener = False
    robot.run(camera=poster).run(5, 0.1, poster).listener = True
    assert robot.estimates[0].accepted or side < 1
    assert not robot.run(6, camera=poster).seeds
