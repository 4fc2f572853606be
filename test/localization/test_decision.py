"""Search and decision on generated points. Most cases have a shelf that exists twice, beside walls that differ."""

from dataclasses import replace

import numpy as np
import pytest
from support.generated import PINHOLE, SIGMA_PX, decided, features_of, patch, weighed
from support.scenes import turned

from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.estimate import Reason
from dmt_loc_ros.core.transforms import planar_pose, separation
from dmt_loc_ros.localization.decision import decide
from dmt_loc_ros.localization.fit import CHANCE_EVIDENCE, Fit
from dmt_loc_ros.maps.contents import LookAlike

HERE, THERE = planar_pose(0, 0, 0), planar_pose(8, 0, 0)
SHELF, WALL, OTHER_WALL = patch(0, 0, 0.67, 300), patch(1, 0.67, 1), patch(2, 0.67, 1)
WHOLE_SHELF, UNRELATED = patch(7, 0, 1, 400), patch(3, 0, 1, 400)
FISHEYE = Camera(width=800, height=800, fx=285, fy=285, cx=399.5, cy=399.5, model="equidistant")


def verdict(seen, *keyframes, camera=PINHOLE, **options):
    """The reason, and the x of each place that stands."""
    decision, poses = decided([(features_of(seen, camera), np.eye(4))], keyframes, **options)
    return decision.reason, sorted(round(pose[0, 3]) for pose in poses)


def views_of(seen, count, start=HERE):
    """Keyframes that show the same things, each from a viewpoint of its own."""
    steps = [planar_pose(0.1 * np.cos(i), 0.1 * np.sin(i), 0.37 * i) for i in range(count)]
    return [(start @ step, seen.seen_from(step)) for step in steps]


def unrelated_views(count):
    return [(planar_pose(step, 20, 0), patch(100 + step, 0, 1)) for step in range(count)]


@pytest.mark.parametrize("order", [1, -1])
def test_the_wall_beside_the_shelf_decides_whichever_is_retrieved_first(order):
    assert verdict(SHELF + WALL, *[(HERE, SHELF + WALL), (THERE, SHELF + OTHER_WALL)][::order]) == (None, [0])


def test_the_shelf_alone_is_ambiguous():
    assert verdict(SHELF, (HERE, SHELF + WALL), (THERE, SHELF + OTHER_WALL)) == (Reason.AMBIGUOUS, [0, 8])


def test_a_look_alike_that_is_merely_mapped_less_well_remains_a_rival():
    assert verdict(SHELF + WALL, (HERE, SHELF + WALL), (THERE, SHELF[::3])) == (Reason.AMBIGUOUS, [0, 8])


def test_two_places_that_each_refute_the_other_are_both_kept():
    left, other_left, middle = patch(4, 0, 0.33), patch(5, 0, 0.33), patch(6, 0.33, 0.67)
    keyframes = (HERE, other_left + middle + WALL), (THERE, left + middle + OTHER_WALL)
    assert verdict(left + middle + WALL, *keyframes) == (Reason.AMBIGUOUS, [0, 8])


@pytest.mark.parametrize("count", [16, 40])
def test_a_look_alike_is_found_behind_many_views_of_the_first_place(count):
    first = views_of(WHOLE_SHELF, count)
    assert verdict(WHOLE_SHELF, *first) == (None, [0])
    assert verdict(WHOLE_SHELF, *first, (THERE, WHOLE_SHELF)) == (Reason.AMBIGUOUS, [0, 8])


@pytest.mark.parametrize("count", [1, 3, 8])
def test_rivals_that_give_no_pose_do_not_end_the_search(count):
    """They have the shelf's descriptors at scrambled points, so they get more votes than the real look-alike."""
    scrambled = [
        (planar_pose(step, 20, 0), type(SHELF)(patch(50 + step, 0, 1, 400).points, WHOLE_SHELF.descriptors))
        for step in range(count)
    ]
    reason, _ = verdict(WHOLE_SHELF, (HERE, WHOLE_SHELF), *scrambled, (THERE, WHOLE_SHELF[:300]))
    assert reason is Reason.AMBIGUOUS


@pytest.mark.parametrize("rival_landmarks", [0, 30, 60, 400])
def test_asking_for_more_evidence_never_accepts_more(rival_landmarks):
    views = [(features_of(WHOLE_SHELF), np.eye(4))]
    keyframes = [(HERE, WHOLE_SHELF), (THERE, WHOLE_SHELF[:rival_landmarks] + UNRELATED[:2])]
    chances = CHANCE_EVIDENCE * np.array([1, 2, 4, 8, 16, 100])
    decisions = [decided(views, keyframes, chance=chance)[0] for chance in chances]
    assert (np.diff([decision.probability for decision in decisions]) <= 0).all()
    assert [decision.reason is None for decision in decisions[::5]] == [rival_landmarks == 0, False]


def test_an_unrelated_view_is_an_unknown_place():
    assert verdict(UNRELATED, (HERE, WHOLE_SHELF)) == (Reason.UNKNOWN_PLACE, [])


def test_a_place_that_the_best_anchors_miss_is_found_further_down():
    assert verdict(WHOLE_SHELF, *unrelated_views(24), (HERE, WHOLE_SHELF)) == (None, [0])


@pytest.mark.parametrize(
    ("seen", "expected"), [(SHELF, (Reason.AMBIGUOUS, [0, 8])), (SHELF + WALL, (None, [0]))], ids=["shelf", "wall"]
)
def test_a_look_alike_that_the_build_found_is_tried_though_retrieval_missed_it(seen, expected):
    keyframes = (HERE, SHELF + WALL), (THERE, SHELF + OTHER_WALL)
    found = [LookAlike(keyframe=0, other=1, pose=(8, 0, 0, 0, 0, 0, 1))]
    assert verdict(seen, *keyframes, retrieved=1, look_alikes=found) == expected


def test_a_weak_pose_leads_to_the_keyframes_that_confirm_it():
    glimpse, beside = (HERE, WHOLE_SHELF[:8]), planar_pose(0.4, 0, 0)
    assert verdict(WHOLE_SHELF, glimpse)[0] is not None
    assert verdict(WHOLE_SHELF, glimpse, (beside, WHOLE_SHELF.seen_from(beside)), retrieved=1) == (None, [0])


def around_an_object(seed, low, high, camera=PINHOLE):
    """A room that fills the view, but for a square between these shares of its sides."""
    room = patch(seed, 0, 1, 600, camera=camera)
    places = camera.project(room.points) / (camera.width, camera.height)
    return room[((places < low) | (places > high)).any(axis=1)]


@pytest.mark.parametrize("side", [0.33, 0.45, 0.63, 0.77])
def test_a_moved_object_is_never_taken_for_its_old_place(side):
    box = 0.5 - side / 2, 0.5 + side / 2
    thing = patch(10, *box, int(600 * side**2), *box)
    old_place, new_place = (THERE, thing + around_an_object(11, *box)), (HERE, around_an_object(12, *box))
    assert verdict(thing + new_place[1], old_place)[0] is Reason.UNCONFIRMED
    assert verdict(thing + new_place[1], old_place, new_place) != (None, [8])


def test_a_small_moved_object_does_not_hide_the_place_behind_it():
    box = 0.35, 0.65
    thing, room = patch(10, *box, 60, *box), around_an_object(12, *box)
    assert verdict(thing + room, (THERE, thing + around_an_object(11, *box)), (HERE, room)) == (None, [0])


def test_stray_matches_at_the_rim_of_a_fisheye_do_not_vouch_for_an_object():
    box = 0.4, 0.6
    thing = patch(10, *box, 100, *box, camera=FISHEYE)
    corners = np.radians(70) * FISHEYE.fx * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]]) / np.sqrt(2)
    strays = type(thing)(3 * FISHEYE.bearings(corners + FISHEYE.cx), UNRELATED.descriptors[:4])
    mapped, strange = (around_an_object(seed, *box, FISHEYE) for seed in (11, 12))
    assert verdict(thing + strays + mapped, (HERE, thing + mapped), camera=FISHEYE) == (None, [0])
    assert verdict(thing + strays + strange, (HERE, thing + mapped), camera=FISHEYE)[0] is Reason.UNCONFIRMED


@pytest.mark.parametrize("degrees", [0, 45, 70, 78])
def test_a_pixel_is_the_same_number_of_sigmas_all_over_a_fisheye(degrees):
    pixel = np.array([[FISHEYE.cx + np.radians(degrees) * FISHEYE.fx, FISHEYE.cy]])
    (whitener,) = features_of(type(SHELF)(FISHEYE.bearings(pixel), SHELF.descriptors[:1]), FISHEYE).whiteners
    moves = FISHEYE.bearings(pixel + np.eye(2)) - FISHEYE.bearings(pixel)
    np.testing.assert_allclose(np.linalg.norm(moves @ whitener.T, axis=1), 1 / SIGMA_PX, rtol=0.02)


def test_a_second_view_tells_two_places_apart_and_gives_the_bodys_pose():
    front, rear = planar_pose(0.2, 0.1, 0), turned(planar_pose(-0.3, 0, 0), "y", 180)
    behind, behind_there = patch(20, 0, 1, 400), patch(21, 0, 1, 400)
    keyframes = (front, WHOLE_SHELF), (THERE @ front, WHOLE_SHELF), (rear, behind), (THERE @ rear, behind_there)
    views = [(features_of(WHOLE_SHELF), front), (features_of(behind), rear)]
    assert decided(views[:1], keyframes)[0].reason is Reason.AMBIGUOUS
    decision, (pose,) = decided(views, keyframes)
    assert decision.reason is None
    assert np.less(separation(pose, HERE), (0.01, 0.2)).all()


def test_a_moved_object_that_contradicts_both_look_alikes_does_not_level_them():
    shelf, thing, behind = patch(0, 0, 0.4, 300), patch(30, 0.4, 0.67, 200), patch(31, 0.4, 0.67)
    keyframes = (HERE, shelf + behind + WALL), (THERE, shelf + behind + OTHER_WALL), (planar_pose(0, 9, 0), thing)
    candidates, _ = weighed([(features_of(shelf + thing + WALL), np.eye(4))], keyframes)
    here, there, elsewhere = candidates
    assert set(decide(candidates, []).standing) == {0, 2}, "the object's own place is unmapped around it"
    assert decide([here, there, replace(elsewhere, laser=-20)], []).reason is None


@pytest.mark.parametrize(("left", "count", "accepted"), [(0.88, 50, False), (0.63, 500, True)])
def test_a_small_difference_tells_two_places_apart_but_not_two_floors(left, count, accepted):
    rest, ours, theirs = patch(0, 0, left - 0.01, 900), patch(1, left, 1, count), patch(2, left, 1, count)
    theirs = type(ours)(ours.points, theirs.descriptors)
    candidates, _ = weighed([(features_of(rest + ours), np.eye(4))], [(HERE, rest + ours), (THERE, rest + theirs)])
    assert decide(candidates, []).reason is None
    on_floors = [replace(one, floor=floor) for one, floor in zip(candidates, "ab", strict=True)]
    assert (decide(on_floors, []).reason is None) == accepted


def test_the_doubt_of_a_moved_object_does_not_choose_between_look_alikes():
    thing = patch(10, 0.3, 0.7, 200, 0.3, 0.7)
    keyframes = (HERE, thing + around_an_object(11, 0.3, 0.7)), (THERE, thing + around_an_object(12, 0.3, 0.7))
    (here, there), _ = weighed([(features_of(thing + around_an_object(13, 0.3, 0.7)), np.eye(4))], keyframes)
    assert decide([here, replace(there, otherwise_against_objects=40)], []).reason is Reason.AMBIGUOUS


@pytest.mark.parametrize(("agreeing", "accepted"), [(100, False), (500, True)])
def test_a_faint_match_does_not_say_which_floor_it_is(agreeing, accepted):
    room, other = patch(7, 0, 1, 800), patch(8, 0, 1, 800)
    seen = room[:agreeing] + type(room)(room.points, other.descriptors)[agreeing:]
    (place,), _ = weighed([(features_of(seen), np.eye(4))], [(HERE, room)])
    assert decide([place], []).reason is None
    assert (decide([replace(place, floor="ground")], []).reason is None) == accepted


def test_a_wall_with_few_landmarks_does_not_say_which_floor_it_is():
    wall = patch(7, 0, 1, 35)
    (place,), _ = weighed([(features_of(wall), np.eye(4))], [(HERE, wall)])
    assert decide([place], []).reason is None
    assert decide([replace(place, floor="ground")], []).reason is Reason.UNCONFIRMED


def test_only_sure_matches_tell_look_alikes_apart():
    keyframes = (HERE, SHELF + WALL), (THERE, SHELF + OTHER_WALL)
    (here, there), _ = weighed([(features_of(SHELF + WALL), np.eye(4))], keyframes)
    assert decide([here, there], []).reason is None
    unsure = Fit(replace(here.fit.tally, resembled=there.fit.tally.resembled))
    assert decide([replace(here, fit=unsure), there], []).reason is Reason.AMBIGUOUS


def test_a_rigs_cameras_may_disagree_a_little_without_refuting_their_place():
    rear, behind = turned(np.eye(4), "y", 180), patch(20, 0, 1, 400)
    views = [(features_of(WHOLE_SHELF), np.eye(4)), (features_of(behind), rear)]
    skewed = [(HERE, WHOLE_SHELF), (turned(rear, "y", 2.5), behind)]
    assert decided(views, [*skewed, (THERE, WHOLE_SHELF), (THERE @ rear, behind)])[0].reason is Reason.AMBIGUOUS


def test_what_an_update_learned_in_another_light_does_not_count_against_a_view():
    middle, whole = patch(20, 0.2, 0.8, 300, 0.2, 0.8), patch(21, 0, 1, 900)
    by_night, beside = replace(whole, descriptors=patch(22, 0, 1, 900).descriptors), planar_pose(0.25, 0, 0)
    keyframes = (HERE, middle), (beside, by_night.seen_from(beside))
    assert verdict(middle + whole, *keyframes)[0] is Reason.UNCONFIRMED
    assert verdict(middle + whole, *keyframes, learned=[1]) == (None, [0])
