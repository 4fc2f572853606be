import os
import resource
from dataclasses import replace

import numpy as np
import pytest
from support.maps import random_frame

from dmt_loc_ros.core.errors import ImageError, MapError, SourceError
from dmt_loc_ros.maps.journal import JournalSource, JournalWriter, is_journal, journal_path
from dmt_loc_ros.maps.stored import StoredMap


def record(path, *seeds):
    with JournalWriter(path) as writer:
        for seed in seeds:
            writer.add(random_frame(seed))
    return path.stat().st_size


def seeds_in(path):
    return [round(frame.stamp - 1.7e9) for frame in JournalSource(path).frames()]


@pytest.fixture
def path(tmp_path):
    return journal_path(tmp_path / "my map")


def test_a_frame_comes_back_as_it_went_in(path):
    full, token = random_frame(1), np.array([0.5, -0.25])
    bare = replace(full, camera=None, read_depth=None, base_from_camera=None, odom_from_camera=None)
    with JournalWriter(path) as writer:
        writer.add(full, token)
        writer.add(bare)
    source = JournalSource(path)
    (frame, read_token), (bare_frame, no_token) = source.entries()
    assert is_journal(path) and (source.count, source.warnings) == (2, [])
    assert (frame.stamp, frame.camera, frame.names, frame.position_sigma_m) == (
        full.stamp,
        full.camera,
        full.names,
        0.05,
    )
    np.testing.assert_array_equal(frame.read_image(), full.read_image())
    np.testing.assert_allclose(frame.read_depth(), full.read_depth(), atol=5.1e-4)
    for pose in ("map_from_camera", "base_from_camera", "odom_from_camera"):
        np.testing.assert_allclose(getattr(frame, pose), getattr(full, pose), atol=1e-12)
    np.testing.assert_array_equal(read_token, token)
    assert bare_frame.camera is bare_frame.read_depth is bare_frame.base_from_camera is no_token is None


def test_depth_out_of_range_becomes_unknown(path):
    depth = np.array([[np.nan, np.inf, -1, 70, 65]], np.float32)
    with JournalWriter(path) as writer:
        writer.add(replace(random_frame(0), read_depth=lambda: depth))
    assert next(JournalSource(path).frames()).read_depth().tolist() == [[0, 0, 0, 0, 65]]


def test_a_cut_anywhere_loses_only_the_last_keyframe(path):
    first, second = record(path, 0), record(path, 1)
    whole = path.read_bytes()
    for size in [*range(0, 40, 3), *range(first, first + 20), *range(first + 20, second, 97), second - 1]:
        path.write_bytes(whole[:size])
        if size > first:
            assert "unfinished keyframe" in JournalSource(path).warnings[0]
        record(path, 2)
        assert seeds_in(path) == [0] * (size >= first) + [2]
        assert JournalSource(path).warnings == []


def test_any_damaged_byte_loses_only_its_keyframe(path):
    start, end, _ = record(path, 0), record(path, 1), record(path, 2)
    whole = path.read_bytes()
    with path.open("r+b", buffering=0) as file:
        for offset in range(start, end):
            os.pwrite(file.fileno(), bytes([whole[offset] ^ 1]), offset)
            source = JournalSource(path)
            assert source.count == 2 and "damaged in 1 place" in source.warnings[0]
            os.pwrite(file.fileno(), whole[offset : offset + 1], offset)
        os.pwrite(file.fileno(), bytes(64), start)
    record(path, 3)
    assert seeds_in(path) == [0, 2, 3]


def test_recording_goes_on_after_a_full_disk(path):
    size, limit = record(path, 0), resource.getrlimit(resource.RLIMIT_FSIZE)
    with JournalWriter(path) as writer:
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (size + 100, limit[1]))
            with pytest.raises(MapError, match="free space"):
                writer.add(random_frame(1))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limit)
        writer.add(random_frame(2))
        assert len(writer) == 2
    assert seeds_in(path) == [0, 2] and JournalSource(path).warnings == []


def test_one_writer_at_a_time_but_readers_are_welcome(path):
    with JournalWriter(path) as writer:
        writer.add(random_frame(0))
        with pytest.raises(MapError, match="Another process"):
            JournalWriter(path)
        source = JournalSource(path)
        writer.add(random_frame(1))
    path.unlink()
    assert [frame.read_image().shape for frame in source.frames()] == [(6, 8, 3)]


@pytest.mark.parametrize(
    ("text", "message"), [("my diary", "not a dmt-loc journal"), ("dmt-loc-journal 2\n", "version 2")]
)
def test_another_file_is_neither_read_nor_changed(path, text, message):
    path.write_text(text)
    with pytest.raises(MapError, match=message):
        JournalWriter(path)
    with pytest.raises(SourceError, match=message):
        JournalSource(path)
    assert path.read_text() == text


@pytest.mark.parametrize("pose", [None, np.full((4, 4), np.nan)])
def test_a_frame_without_a_pose_is_refused(path, pose):
    with JournalWriter(path) as writer, pytest.raises(ImageError, match="map_from_camera"):
        writer.add(replace(random_frame(0), map_from_camera=pose))
    with pytest.raises(SourceError, match="no keyframes"):
        JournalSource(path)


def test_opening_an_unfinished_map_names_the_command_that_finishes_it(path):
    record(path, 0)
    for attempt in (path, path.with_suffix("")):
        with pytest.raises(MapError, match=r"dmt-loc build '.*/my map\.journal' -o '.*/my map'"):
            StoredMap(attempt)
