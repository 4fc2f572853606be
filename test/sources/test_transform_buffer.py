import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.transforms import invert, planar_pose, pose_from
from dmt_loc_ros.sources.track import MissingInput, Track, pose_from_values
from dmt_loc_ros.sources.transform_buffer import TransformBuffer

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=50)


@seeded
@given(st.integers(0, 10**6))
def test_any_two_frames_of_any_tree(seed):
    random, buffer = np.random.default_rng(seed), TransformBuffer()
    root_from = [pose_from(random.normal(size=3), random.normal(size=4)) for _ in range(8)]
    for child in random.permutation(range(1, 8)):
        parent = random.integers(child)
        link, static = invert(root_from[parent]) @ root_from[child], random.random() < 0.5
        for stamp in random.permutation([1.0, 2.0]):
            buffer.add(f"/f{parent}", f"f{child}", stamp, link, static)
    a, b = random.integers(8, size=2)
    np.testing.assert_allclose(buffer.lookup(f"f{a}", f"/f{b}", 1.3), invert(root_from[a]) @ root_from[b], atol=1e-9)


@seeded
@given(st.integers(0, 10**6))
def test_plain_arithmetic_agrees_with_scipy(seed):
    values = np.random.default_rng(seed).normal(size=7)
    np.testing.assert_allclose(pose_from_values(*values), pose_from(values[:3], values[3:]), atol=1e-12)


def two_links():
    buffer = TransformBuffer()
    for stamp, x, yaw in [(1.0, 0.0, 3.0), (2.0, 4.0, -3.0)]:
        buffer.add("odom", "base", stamp, planar_pose(x, 0, yaw))
        buffer.add("map", "odom", stamp + 0.5, np.eye(4))
    buffer.add("base", "camera", 99.0, np.eye(4), static=True)
    return buffer


def test_turns_the_short_way():
    np.testing.assert_allclose(two_links().lookup("map", "camera", 1.5), planar_pose(2, 0, np.pi), atol=1e-9)


def test_latest_is_what_all_links_cover():
    buffer = two_links()
    assert buffer.latest_stamp("map", "camera") == 2.0 and buffer.latest_stamp("base", "camera") is None
    np.testing.assert_allclose(buffer.lookup("map", "camera"), planar_pose(4, 0, -3), atol=1e-9)


@pytest.mark.parametrize(
    ("source", "stamp", "message"),
    [
        ("camera", 2.1, "newest is 0.100 s earlier"),
        ("camera", 1.2, "oldest is 0.300 s later"),
        ("laser", 1.6, "no frame laser"),
    ],
)
def test_never_extrapolates(source, stamp, message):
    with pytest.raises(MissingInput, match=message):
        two_links().lookup("map", source, stamp)


def test_a_stale_link_above_both_frames_does_not_matter():
    np.testing.assert_allclose(two_links().lookup("odom", "camera", 1.0), planar_pose(0, 0, 3), atol=1e-9)


def test_a_loop_is_named():
    buffer = two_links()
    buffer.add("camera", "map", 0.0, np.eye(4), static=True)
    with pytest.raises(SourceError, match="form a loop"):
        buffer.lookup("map", "camera")


def test_history_is_bounded_and_survives_a_wild_stamp():
    track = Track(keep_s=10.0)
    for stamp in range(1000):
        track.add(float(stamp), np.eye(4))
    assert len(track.stamps) <= 12
    track.add(4e9, np.eye(4))
    track.add(1000.0, planar_pose(1, 0, 0))
    assert track.at(999.5)[0, 3] == pytest.approx(0.5)
