"""What `map_builder` saves never reverts an edit."""

import os
from dataclasses import replace

import numpy as np
import pytest
from support.maps import files_of, random_frame, random_keyframes, undo, write_map

from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.core.progress import no_progress
from dmt_loc_ros.core.settings import BuildSettings, RuntimeSettings
from dmt_loc_ros.core.transforms import planar_pose
from dmt_loc_ros.mapping.edit.edits import remove_keyframes, transform_map
from dmt_loc_ros.maps.journal import JournalWriter, journal_path
from dmt_loc_ros.maps.misses import MISSES_TABLE, Misses
from dmt_loc_ros.maps.writer import MapWriter
from dmt_loc_ros.ros.map_builder.recording import Recording

FRAMES = [replace(random_frame(seed), map_from_camera=planar_pose(seed, 0, 0)) for seed in range(4)]


def recording(path, append=False):
    return Recording(path, append, BuildSettings(tokens_only=True, train=False), RuntimeSettings())


def save(path, frames):
    keyframes = [
        replace(keyframe, stamp=frame.stamp, given_pose=frame.map_from_camera, pose=frame.map_from_camera)
        for keyframe, frame in zip(random_keyframes(len(frames)), frames, strict=True)
    ]
    write_map(path, keyframes, name="map.journal")


def update(path):
    with MapWriter(path, append=True) as writer:
        writer.commit(
            writer.existing.info, None, {MISSES_TABLE: Misses(np.array([7], np.uint64), np.ones(1, np.uint8)).table}
        )


@pytest.fixture
def path(tmp_path):
    """Saved twice, with a frame that neither save has."""
    with JournalWriter(journal_path(tmp_path / "map")) as journal:
        for frame in FRAMES:
            journal.add(frame)
    save(tmp_path / "map", FRAMES[:2])
    save(tmp_path / "map", FRAMES[:3])
    return tmp_path / "map"


@pytest.mark.parametrize(
    "edit",
    [
        lambda path: remove_keyframes(path, area=(1.5, -1, 5, 1)),
        lambda path: transform_map(path, planar_pose(0, 10, 0)),
        lambda path: write_map(path, random_keyframes(1, run=1), append=True),
        update,
        undo,
    ],
    ids=["remove", "transform", "append", "update", "undo"],
)
def test_an_edit_before_or_during_a_drive_is_not_built_over(path, edit):
    running = recording(path)
    edit(path)
    edited = files_of(path)
    with pytest.raises(MapError, match=r"has been edited.*The drive is safe"):
        running.build(running.journals(), False, no_progress)
    with pytest.raises(MapError, match=r"has been edited.*Set append to true"):
        recording(path)
    assert files_of(path) == edited and not recording(path, append=True).journals()


def test_a_map_whose_edit_was_undone_or_whose_journal_was_set_aside_may_be_replaced(path):
    transform_map(path, planar_pose(0, 10, 0))
    undo(path)
    running = recording(path)
    assert running.set_aside()
    running.refuse_losses()


def test_frames_that_a_build_left_out_are_not_taken_for_unsaved_but_later_ones_are(path):
    os.utime(journal_path(path), (2, 2))
    assert recording(path).saved_keyframes(4) == 4
    os.utime(path / "manifest.json", (1, 1))
    assert recording(path).saved_keyframes(4) == 3


def test_a_drive_whose_append_was_undone_is_not_taken_for_unsaved(path):
    with recording(path, append=True).open_journal() as journal:
        journal.add(random_frame(9))
    assert recording(path, append=True).journals() == [journal.path]
    write_map(path, random_keyframes(1, run=1), append=True, name=journal.path.name)
    undo(path)
    transform_map(path, planar_pose(0, 10, 0))
    assert not recording(path, append=True).journals()
