import numpy as np
from support.networks import photograph, place, route

from dmt_loc_ros.core.transforms import invert
from dmt_loc_ros.demo.robot import CAMERA
from dmt_loc_ros.training.appearance import change_appearance
from dmt_loc_ros.training.ranges import depth_ranges, landmark_ranges
from dmt_loc_ros.training.stretches import held_out, sample_route
from dmt_loc_ros.training.synthesis import pixel_bearings, warp_view


def test_a_warped_view_looks_like_the_view_rendered_from_there():
    (source, depth, here), (target, _, there) = photograph(*place(10)), photograph(*place(12, aside=0.15, turn=-0.1))
    ranges = depth_ranges(depth, CAMERA, 120, 90)[0].reshape(90, 120)

    def difference(image):
        return np.abs(image.astype(float) - target)[60:-60, 100:-100].mean()

    warped = difference(warp_view(source, CAMERA, ranges, invert(here) @ there))
    assert warped < difference(source) / 3
    assert warped < difference(warp_view(source, CAMERA, 1e3 * ranges, invert(here) @ there)) / 2


def test_depth_and_landmarks_give_the_same_ranges():
    depth = np.full((CAMERA.height, CAMERA.width), 2.0, dtype=np.float32)
    depth[:, : CAMERA.width // 2] = 0
    ranges, weights = depth_ranges(depth, CAMERA, 16, 12)
    rays = pixel_bearings(CAMERA, 16, 12)[weights > 0]
    from_points, counted = landmark_ranges(2 * rays / rays[:, 2:], CAMERA, 16, 12)
    assert weights.sum() == 96 and ((counted > 0) == (weights > 0)).all()
    np.testing.assert_allclose(from_points[weights > 0], ranges[weights > 0], rtol=1e-4)


def test_appearance_follows_the_seed_and_leaves_the_source_alone():
    image = photograph(*place(0))[0][::4, ::4]
    before = image.copy()
    first, again, *others = (change_appearance(image, np.random.default_rng(seed)) for seed in [0, *range(12)])
    assert (first == again).all() and (image == before).all()
    assert np.ptp([other.mean() for other in others]) > 30


def test_a_long_route_is_sampled_in_stretches_from_end_to_end():
    views = route(1) * 5000 + route(2)[1:]
    sampled = sample_route(views, 160)
    assert len(sampled) == 160 and sampled[-1] is views[-1]
    assert held_out(sampled).mean() == 0.25 and list(held_out(sampled)[7:17]) == [False, *8 * [True], False]


def test_a_fisheye_that_sees_behind_itself_is_warped_without_nan():
    camera = CAMERA.model_copy(update={"fx": 140.0, "fy": 140.0, "model": "equidistant", "distortion": (0.01, 0, 0, 0)})
    image, depth, _ = photograph(*place(0))
    ranges, weights = depth_ranges(depth, camera, 16, 12)
    assert np.isfinite(ranges).all() and weights[0] == 0 and weights[6 * 16 + 8] > 0.9
    still = warp_view(image, camera, ranges.reshape(12, 16), np.eye(4))
    assert np.abs(still.astype(float) - image)[80:-80, 140:-140].mean() < 3
