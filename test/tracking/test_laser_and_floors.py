"""What the laser, the priors and further floors add to the belief."""

from dataclasses import replace

import numpy as np
import pytest
from support.tracking import DOCK, UPSTAIRS_ROOMS, bare_wall, is_at, moment, picture, scan, tracker_of, upstairs

from dmt_loc_ros import Reason
from dmt_loc_ros.core.estimate import Basis
from dmt_loc_ros.core.transforms import planar_pose
from dmt_loc_ros.demo import floorplan, robot
from dmt_loc_ros.demo.laser_map import occupancy_grid
from dmt_loc_ros.demo.surfaces import surfaces_of
from dmt_loc_ros.demo.world import World
from dmt_loc_ros.laser.matching import CLEAR_FIT
from dmt_loc_ros.laser.scan import Scan
from dmt_loc_ros.tracking.priors import Prior
from dmt_loc_ros.tracking.scan_evidence import WEIGHT, Match, ScanEvidence, scan_evidence

HALL, OFFICE = planar_pose(3.6, 4.2, np.pi), planar_pose(6.0, 7.0, 0.3)
SOUTH, NORTH = planar_pose(6.4, 1.3, 0.0), planar_pose(6.4, 4.1, 0.0)
"""Just inside each aisle, where the laser still sees the hall."""


@pytest.fixture(scope="module")
def hall(rendered_map):
    return tracker_of({"": rendered_map}, {"": occupancy_grid()}, sequence=False)


@pytest.fixture(scope="module")
def aisles(aisle_maps):
    """Trackers with a map of the south aisle, and of both."""
    return [tracker_of({"": path}, {"": occupancy_grid()}, sequence=False) for path in aisle_maps.values()]


def test_a_view_that_the_scan_contradicts_is_rejected(hall):
    assert is_at(hall.update(moment(HALL), scan(HALL)), HALL)
    estimate = hall.update(moment(HALL), scan(OFFICE))
    assert not estimate.accepted and "scan does not fit" in estimate.explanation


def test_the_scan_chooses_between_two_mapped_aisles(aisles):
    assert aisles[1].update(moment(NORTH)).reason is Reason.AMBIGUOUS
    for pose in (SOUTH, NORTH):
        assert is_at(aisles[1].update(moment(pose), scan(pose)), pose)


def test_the_grid_shows_a_look_alike_that_the_camera_never_mapped(aisles):
    assert aisles[0].update(moment(NORTH)).reason is aisles[0].update(moment(SOUTH)).reason is Reason.AMBIGUOUS
    assert not aisles[0].update(moment(NORTH), scan(NORTH)).accepted
    assert is_at(aisles[0].update(moment(SOUTH), scan(SOUTH)), SOUTH)

    deep = planar_pose(1.6, 0, 0) @ SOUTH
    ahead = scan(deep)
    ahead = type(ahead)(ahead.origin, *(part[ahead.points[:, 0] > -1.5] for part in (ahead.points, ahead.sectors)))
    estimate = aisles[0].update(moment(deep), ahead)
    assert estimate.reason is Reason.AMBIGUOUS and "never mapped" in estimate.explanation
    assert estimate.rivals[0].pose[1, 3] == pytest.approx(4.1, abs=0.1)


def test_an_aisle_that_is_mapped_on_one_floor_alone_may_be_that_of_the_other(aisle_maps):
    floors = {"ground": aisle_maps["both"], "upstairs": aisle_maps["south"]}
    estimate = tracker_of(floors, dict.fromkeys(floors, occupancy_grid())).update(moment(NORTH), scan(NORTH))
    assert estimate.reason is Reason.AMBIGUOUS and "on upstairs has the same shape" in estimate.explanation


def test_the_scan_tells_floors_apart_by_their_furniture_and_takes_nothing_from_their_plan(hall):
    ground, upstairs = (replace(hall.floors[""], name=name) for name in ("ground", "upstairs"))
    matches = [Match(ground, HALL, CLEAR_FIT + 1), Match(upstairs, HALL, CLEAR_FIT - 2), Match(ground, OFFICE, 2.0)]
    better, worse, elsewhere = (scan_evidence(match, matches, 8.0) for match in matches)
    assert (better, worse) == pytest.approx((8.0, 8.0 - 3 * WEIGHT)) and elsewhere < 0


def test_an_unmapped_place_that_fits_a_poor_scan_better_is_a_rival(hall):
    def rival_of_the_hall(truth):
        ranges = np.where(np.arange(360) % 80 < 20, robot.laser_scan(truth), np.inf)
        patchy, floor = Scan.from_ranges(robot.BASE_FROM_LASER, robot.LASER_ANGLES_RAD, ranges), hall.floors[""]
        return ScanEvidence([floor], patchy, [robot.BASE_FROM_CAMERA]).unmapped_look_alike(floor, HALL)

    assert rival_of_the_hall(HALL) is None
    rival = rival_of_the_hall(OFFICE)
    assert rival.holds(rival.floor, OFFICE) and rival.evidence < CLEAR_FIT


def test_the_scan_confirms_a_dock_but_only_if_the_robot_is_on_it(hall):
    dock = [Prior("", DOCK @ planar_pose(0.15, 0.1, 0.1))]
    assert not hall.update(moment(DOCK), scan(DOCK)).accepted and not hall.update(moment(DOCK), None, dock).accepted
    estimate = hall.update(moment(DOCK), scan(DOCK), dock)
    assert is_at(estimate, DOCK) and estimate.basis is Basis.LASER
    assert not hall.update(moment(OFFICE, image=bare_wall()), scan(OFFICE), dock).accepted


def test_the_scan_shows_that_a_view_with_a_hidden_rim_is_no_moved_object(hall):
    image = picture(OFFICE)
    image[60:-60, 80:-80] = picture(HALL)[60:-60, 80:-80]
    assert hall.update(moment(HALL, image=image)).reason is Reason.UNCONFIRMED
    assert is_at(hall.update(moment(HALL, image=image), scan(HALL)), HALL)
    assert not hall.update(moment(OFFICE, image=image), scan(OFFICE)).accepted


def test_a_pose_that_needs_the_scan_keeps_its_help(rendered_map):
    tracker, image = tracker_of({"": rendered_map}, {"": occupancy_grid()}), picture(OFFICE)
    image[60:-60, 80:-80] = picture(HALL)[60:-60, 80:-80]
    assert not tracker.update(moment(HALL, image=image)).accepted
    assert all(is_at(tracker.update(moment(HALL, stamp, image), scan(HALL)), HALL) for stamp in range(1, 5))


def test_a_fix_is_repeated_among_the_places_that_the_scan_leaves(rendered_map, monkeypatch):
    tracker, searches = tracker_of({"": rendered_map}, {"": occupancy_grid()}), {}
    answer = tracker.localizer.answer

    def noted(views, stamp, *poses, search, quick):
        searches[stamp] = search
        return answer(views, stamp, *poses, search=search, quick=quick)

    monkeypatch.setattr(tracker.localizer, "answer", noted)
    for stamp in range(3):
        estimate = tracker.update(moment(HALL, stamp), scan(HALL))
        assert is_at(estimate, HALL) and estimate.basis is Basis.VIEW
    assert searches == {0: True, 1: False, 2: True}

    tracker.forget()
    tracker.update(moment(HALL, 3), scan(HALL))
    carried_to = planar_pose(2.0, 1.3, 0.0)
    assert is_at(tracker.update(moment(carried_to, 4, odometry=HALL), scan(carried_to)), carried_to)
    assert searches[3] and searches[4]


def test_the_first_frame_after_a_kidnap_examines_where_the_scan_fits(rendered_map, monkeypatch):
    tracker, carried_to = tracker_of({"": rendered_map}, {"": occupancy_grid()}), planar_pose(1.25, 3.2, -1.67)
    for stamp in range(2):
        tracker.update(moment(HALL, stamp), scan(HALL))
    answer = tracker.localizer.answer
    monkeypatch.setattr(
        tracker.localizer, "answer", lambda *given, search, quick: answer(*given, search=False, quick=quick)
    )
    estimate = tracker.update(moment(carried_to, 2, odometry=HALL), scan(carried_to))
    assert is_at(estimate, carried_to) and estimate.basis is Basis.VIEW


def test_a_prior_does_not_choose_between_look_alikes(aisles):
    assert aisles[1].update(moment(NORTH), None, [Prior("", SOUTH)]).reason is Reason.AMBIGUOUS


def test_the_scan_does_not_overrule_a_view_that_contradicts_the_prior(hall):
    assert not hall.update(moment(HALL, image=picture(OFFICE)), scan(HALL), [Prior("", HALL)]).accepted


def test_the_floor_is_found_and_the_backbone_shared(rendered_map, upstairs_map):
    grids = {"ground": occupancy_grid(), "upstairs": occupancy_grid(UPSTAIRS_ROOMS)}
    tracker = tracker_of({"ground": rendered_map, "upstairs": upstairs_map}, grids)
    assert len({id(floor.localizer.network.backbone) for floor in tracker.floors.values()}) == 1
    for stamp, (floor, world) in enumerate([("upstairs", upstairs()), ("ground", None), ("upstairs", upstairs())]):
        seen = moment(HALL, stamp, picture(HALL, world))
        after_a_lift = tracker.update(seen)
        assert after_a_lift.floor == floor, "whether or not one frame is enough to accept it"
        tracker.forget()
        estimate = tracker.update(seen, None, [Prior("ground", HALL)])
        assert is_at(estimate, HALL) and estimate.floor == floor

    same_plan = tracker_of({"ground": rendered_map, "upstairs": upstairs_map}, dict.fromkeys(grids, occupancy_grid()))
    assert not same_plan.update(moment(DOCK, image=bare_wall()), scan(DOCK), [Prior("ground", DOCK)]).accepted


def test_the_scan_alone_follows_no_lift_since_that_may_lead_to_an_unmapped_floor(rendered_map, upstairs_map):
    rooms = replace(floorplan.HALL, furniture=floorplan.HALL.furniture[3:]), *floorplan.ROOMS[1:]
    grids = {"ground": occupancy_grid(), "upstairs": occupancy_grid(rooms)}
    tracker = tracker_of({"ground": rendered_map, "upstairs": upstairs_map}, grids, sequence=False)
    spot = planar_pose(1.7, 2.7, 0.0)
    blind, its_scan = moment(spot, image=bare_wall()), scan(spot, World(surfaces_of(rooms)))
    stayed = tracker.update(blind, its_scan, [Prior("upstairs", spot)])
    assert is_at(stayed, spot) and (stayed.floor, stayed.basis) == ("upstairs", Basis.LASER)
    assert not tracker.update(blind, its_scan, [Prior("ground", spot)]).accepted
