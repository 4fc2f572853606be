"""Header stamps that are zero, out of order or on another clock."""

import numpy as np
import pytest
from support import recordings as r
from support.recordings import DEPTH, IMAGE, INFO, START, Entry, assert_is_the_drive, headers, warned

from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.sources.opening import open_source

make = r.Messages()


@pytest.fixture
def opened(tmp_path):
    def open_entries(entries, poses=True, depth=True, **settings):
        path = r.write_mcap(tmp_path / "a.mcap", entries)
        return open_source(path, SourceSettings(**settings), poses=poses, depth=depth)

    return open_entries


def restamped(change, *topics):
    entries = make.drive()
    for _, header in headers(entries, *topics):
        header.stamp = make.time(change(header.stamp.sec + header.stamp.nanosec / 1e9))
    return entries


@pytest.mark.parametrize("topics", [(IMAGE, INFO), ("/tf",), ()])
def test_zero_stamps_take_the_receive_time(opened, topics):
    source = opened(restamped(lambda stamp: 0, *topics), depth=False)
    assert_is_the_drive(source, tolerance=0.04, depth=False)
    assert warned(source, "stamps are zero")


def test_simulated_time_from_zero_under_a_wall_clock_recorder(opened):
    source = opened(restamped(lambda stamp: stamp - START))
    assert_is_the_drive(source, start=0.0)
    assert source.warnings == []


def test_zero_stamps_beside_simulated_time(opened):
    entries = restamped(lambda stamp: stamp - START + 50)
    for _, header in headers(entries, IMAGE):
        header.stamp = make.time(0)
    assert_is_the_drive(opened(entries, depth=False), tolerance=0.04, depth=False, start=50.0)


def test_out_of_order(opened):
    entries, random = make.drive(), np.random.default_rng(0)
    for entry in entries:
        entry.received += random.uniform(0, 1.0)
    assert_is_the_drive(opened(entries))


def test_repeated_stamps(opened):
    entries = make.drive()
    source = opened(entries + [entry for entry in entries if entry.topic in (IMAGE, "/tf")])
    assert_is_the_drive(source)
    assert warned(source, "skipped 10 images whose stamps repeat")


@pytest.mark.parametrize("shift", [-START + 100, 3600.0])
def test_camera_on_another_clock(opened, shift):
    entries = restamped(lambda stamp: stamp + shift, IMAGE, INFO, DEPTH)
    with pytest.raises(SourceError, match=r"different clocks: set use_sim_time.*--stamps receive"):
        list(opened(entries).frames())
    assert_is_the_drive(opened(entries, depth=False, stamps="receive"), tolerance=0.04, depth=False)
    query = opened(entries, poses=False)
    assert len(list(query.frames())) == 10 and warned(query, "different clocks")


def test_clocks_a_little_apart(opened):
    source = opened(restamped(lambda stamp: stamp + 0.73, IMAGE))
    list(source.frames())
    assert warned(source, "0.7 s ahead of the poses")


def test_amcl_dating_its_transform_ahead_is_no_fault(opened):
    ahead = [Entry("/tf", t, make.tf(t + 1, ("map", "odom", r.MAP_FROM_ODOM))) for t in np.arange(-1, 5, 0.2)]
    source = opened(r.without(make.drive(), child="odom") + ahead)
    assert_is_the_drive(source)
    assert source.warnings == []


def test_time_that_jumps_back(opened):
    """The second run has the same stamps in another place, so mixing the two would show."""
    second, elsewhere = make.drive(), np.eye(4)
    second = r.without(second, child="odom") + [
        Entry("/tf", t + 0.004, make.tf(t, ("map", "odom", elsewhere))) for t in np.arange(0, 5, 0.1)
    ]
    source = opened(make.drive() + [Entry(entry.topic, entry.received + 5, entry.message) for entry in second])
    expected = [origin @ r.odom_from_base(t) for origin in (r.MAP_FROM_ODOM, elsewhere) for t in r.IMAGE_TIMES]
    poses = [frame.map_from_camera for frame in source.frames()]
    np.testing.assert_allclose(poses, np.array(expected) @ r.BASE_FROM_CAMERA, atol=1e-5)
    assert warned(source, "jump back")


def test_a_long_dropout_is_not_bridged(opened):
    source = opened([entry for entry in make.drive() if entry.topic != "/tf" or not 1.05 < entry.received < 3.0])
    assert_is_the_drive(source, [0, 1, 7, 8, 9])
    assert warned(source, "skipped 5 of 10 images.*gap of 2.0 s")


def test_invalid_transforms_are_ignored(opened):
    entries = make.drive()
    moving = [entry.message.transforms[0].transform for entry in entries if entry.topic == "/tf"]
    moving[10].translation.x = float("nan")
    moving[20].rotation.z = moving[20].rotation.w = 0.0
    source = opened(entries)
    assert_is_the_drive(source)
    assert warned(source, "NaN or a zero quaternion")
