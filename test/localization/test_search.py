"""The search, on generated points. Most cases have a shelf that exists twice, beside walls that differ."""

from dataclasses import replace

import numpy as np
import pytest
from support.generated import PINHOLE, SIGMA_PX, features_of, patch, searched
from support.scenes import turned

from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.transforms import planar_pose, separation
from dmt_loc_ros.localization.terms import among
from dmt_loc_ros.maps.contents import LookAlike

HERE, THERE = planar_pose(0, 0, 0), planar_pose(8, 0, 0)
SHELF, WALL, OTHER_WALL = patch(0, 0, 0.67, 300), patch(1, 0.67, 1), patch(2, 0.67, 1)
WHOLE_SHELF, UNRELATED = patch(7, 0, 1, 400), patch(3, 0, 1, 400)
FISHEYE = Camera(width=800, height=800, fx=285, fy=285, cx=399.5, cy=399.5, model="equidistant")


def fits(seen, *keyframes, camera=PINHOLE, **options):
    """Those that are conclusive, by the x of their place."""
    places = searched([(features_of(seen, camera), np.eye(4))], keyframes, **options).places
    return {round(place.pose[0, 3]): place.fit for place in places if place.fit.conclusive}


def views_of(seen, count, start=HERE):
    """Keyframes that show the same things, each from a viewpoint of its own."""
    steps = [planar_pose(0.1 * np.cos(i), 0.1 * np.sin(i), 0.37 * i) for i in range(count)]
    return [(start @ step, seen.seen_from(step)) for step in steps]


def unrelated_views(count):
    return [(planar_pose(step, 20, 0), patch(100 + step, 0, 1)) for step in range(count)]


@pytest.mark.parametrize("order", [1, -1])
def test_both_shelves_are_found_and_the_wall_speaks_for_one_whichever_is_retrieved_first(order):
    found = fits(SHELF + WALL, *[(HERE, SHELF + WALL), (THERE, SHELF + OTHER_WALL)][::order])
    (here, there), shared = among([found[0], found[8]], ["ground", "upper"])
    assert there > 2 and here == 0
    assert 0.2 < shared[0, 1] < 0.8


def test_a_look_alike_that_is_mapped_less_well_is_found():
    assert fits(SHELF + WALL, (HERE, SHELF + WALL), (THERE, SHELF[::3])).keys() == {0, 8}


@pytest.mark.parametrize("count", [16, 40])
def test_a_look_alike_is_found_behind_many_views_of_the_first_place(count):
    first = views_of(WHOLE_SHELF, count)
    assert fits(WHOLE_SHELF, *first).keys() == {0}
    assert fits(WHOLE_SHELF, *first, (THERE, WHOLE_SHELF)).keys() == {0, 8}


@pytest.mark.parametrize("count", [1, 3, 8])
def test_rivals_that_give_no_pose_do_not_end_the_search_unnoticed(count):
    """They have the shelf's descriptors at scrambled points, so they get more votes than the real look-alike."""
    scrambled = [
        (planar_pose(step, 20, 0), type(SHELF)(patch(50 + step, 0, 1, 400).points, WHOLE_SHELF.descriptors))
        for step in range(count)
    ]
    keyframes = (HERE, WHOLE_SHELF), *scrambled, (THERE, WHOLE_SHELF[:300])
    assert 8 in fits(WHOLE_SHELF, *keyframes) or searched([(features_of(WHOLE_SHELF), np.eye(4))], keyframes).unexamined


def test_an_unrelated_view_finds_nothing():
    assert not fits(UNRELATED, (HERE, WHOLE_SHELF))


def test_a_place_that_the_best_anchors_miss_is_found_further_down():
    assert fits(WHOLE_SHELF, *unrelated_views(24), (HERE, WHOLE_SHELF)).keys() == {0}


def test_a_look_alike_that_the_build_found_is_tried_though_retrieval_missed_it():
    keyframes = (HERE, SHELF + WALL), (THERE, SHELF + OTHER_WALL)
    known = [LookAlike(keyframe=0, other=1, pose=(8, 0, 0, 0, 0, 0, 1))]
    assert fits(SHELF, *keyframes, retrieved=1).keys() == {0}
    assert fits(SHELF, *keyframes, retrieved=1, look_alikes=known).keys() == {0, 8}


def test_a_weak_pose_leads_to_the_keyframes_that_confirm_it():
    glimpse, beside = (HERE, WHOLE_SHELF[:8]), planar_pose(0.4, 0, 0)
    assert not fits(WHOLE_SHELF, glimpse)
    assert fits(WHOLE_SHELF, glimpse, (beside, WHOLE_SHELF.seen_from(beside)), retrieved=1).keys() == {0}


def around_an_object(seed, low, high, camera=PINHOLE):
    """A room that fills the view, but for a square between these shares of its sides."""
    room = patch(seed, 0, 1, 600, camera=camera)
    places = camera.project(room.points) / (camera.width, camera.height)
    return room[((places < low) | (places > high)).any(axis=1)]


@pytest.mark.parametrize("side", [0.45, 0.63, 0.77])
def test_a_moved_object_has_nothing_around_it_and_the_place_behind_it_is_found(side):
    box = 0.5 - side / 2, 0.5 + side / 2
    thing = patch(10, *box, int(600 * side**2), *box)
    old_place, new_place = (THERE, thing + around_an_object(11, *box)), (HERE, around_an_object(12, *box))
    found = fits(thing + new_place[1], old_place, new_place)
    assert found[0].reaches_the_rim and not found[8].reaches_the_rim


def test_stray_matches_at_the_rim_of_a_fisheye_do_not_vouch_for_an_object():
    box = 0.35, 0.65
    thing = patch(10, *box, 200, *box, camera=FISHEYE)
    corners = np.radians(70) * FISHEYE.fx * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]]) / np.sqrt(2)
    strays = type(thing)(3 * FISHEYE.bearings(corners + FISHEYE.cx), UNRELATED.descriptors[:4])
    mapped, strange = (around_an_object(seed, *box, FISHEYE) for seed in (11, 12))
    assert fits(thing + strays + mapped, (HERE, thing + mapped), camera=FISHEYE)[0].reaches_the_rim
    assert not fits(thing + strays + strange, (HERE, thing + mapped), camera=FISHEYE)[0].reaches_the_rim


@pytest.mark.parametrize("degrees", [0, 45, 70, 78])
def test_a_pixel_is_the_same_number_of_sigmas_all_over_a_fisheye(degrees):
    pixel = np.array([[FISHEYE.cx + np.radians(degrees) * FISHEYE.fx, FISHEYE.cy]])
    (whitener,) = features_of(type(SHELF)(FISHEYE.bearings(pixel), SHELF.descriptors[:1]), FISHEYE).whiteners
    moves = FISHEYE.bearings(pixel + np.eye(2)) - FISHEYE.bearings(pixel)
    np.testing.assert_allclose(np.linalg.norm(moves @ whitener.T, axis=1), 1 / SIGMA_PX, rtol=0.02)


def test_a_second_view_speaks_against_a_look_alike_and_gives_the_bodys_pose():
    front, rear = planar_pose(0.2, 0.1, 0), turned(planar_pose(-0.3, 0, 0), "y", 180)
    behind, behind_there = patch(20, 0, 1, 400), patch(21, 0, 1, 400)
    keyframes = (front, WHOLE_SHELF), (THERE @ front, WHOLE_SHELF), (rear, behind), (THERE @ rear, behind_there)
    places = searched([(features_of(WHOLE_SHELF), front), (features_of(behind), rear)], keyframes).places
    here, there = sorted(places, key=lambda place: place.pose[0, 3])
    assert here.fit.open.tolist() == [True, True] and there.fit.open.tolist() == [True, False]
    assert np.less(separation(here.pose, HERE), (0.01, 0.2)).all()


def test_a_rigs_cameras_may_disagree_a_little_without_refuting_their_place():
    rear, behind = turned(np.eye(4), "y", 180), patch(20, 0, 1, 400)
    views = [(features_of(WHOLE_SHELF), np.eye(4)), (features_of(behind), rear)]
    (place,) = searched(views, [(HERE, WHOLE_SHELF), (turned(rear, "y", 2.5), behind)]).places
    assert place.fit.open.all() and (place.fit.cells > 0).mean() > 0.8


def test_what_an_update_learned_in_another_light_does_not_count_against_a_view():
    middle, whole = patch(20, 0.2, 0.8, 300, 0.2, 0.8), patch(21, 0, 1, 900)
    by_night, beside = replace(whole, descriptors=patch(22, 0, 1, 900).descriptors), planar_pose(0.25, 0, 0)
    keyframes = (HERE, middle), (beside, by_night.seen_from(beside))
    assert fits(middle + whole, *keyframes)[0].cells.min() < 0
    assert fits(middle + whole, *keyframes, learned=[1])[0].cells.min() == 0
