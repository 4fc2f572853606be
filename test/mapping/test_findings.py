from dataclasses import replace
from functools import partial

import numpy as np

from dmt_loc_ros.core.errors import ImageError
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.progress import no_progress
from dmt_loc_ros.core.settings import BuildSettings
from dmt_loc_ros.core.transforms import planar_pose
from dmt_loc_ros.mapping.ingest.cache import CachedKeyframe, KeyframeCache
from dmt_loc_ros.mapping.ingest.ingestion import Ingestion
from dmt_loc_ros.mapping.ingest.keyframes import KeyframeSelector
from dmt_loc_ros.mapping.validate import findings

STRAIGHT = [planar_pose(0.15 * step, 0, 0) for step in range(30)]


def jumps(poses, odometry=None, first=0):
    odometry = odometry or [None] * len(poses)
    route = [
        CachedKeyframe(None, float(i), pose, pose, odometry[i], None, (1, 1), None) for i, pose in enumerate(poses)
    ]
    return findings.pose_jumps(route, np.array(poses), first)


def turns(poses):
    return findings.turns_on_the_spot(np.arange(len(poses)), np.array(poses), np.zeros(len(poses), bool), 0)


def weak(landmarks):
    return findings.weak_stretches(np.arange(len(landmarks)), np.array(landmarks), 0)


def shifted(start, metres):
    return STRAIGHT[:start] + [planar_pose(0, metres, 0) @ pose for pose in STRAIGHT[start:]]


def ingested(frames, folder, number=0):
    class Source:
        name, count, warnings = "drive", None, []

        def frames(self):
            return iter(frames)

    return Ingestion(Source(), BuildSettings(tokens_only=True), KeyframeCache(folder), no_progress).runs()[number]


def frames(poses):
    images = [partial(np.full, (8, 8, 3), i, np.uint8) for i in range(len(poses))]
    return [Frame(float(i), images[i], None, None, p, None, STRAIGHT[i]) for i, p in enumerate(poses)]


def test_a_plain_route_has_no_findings():
    assert [jumps(STRAIGHT, STRAIGHT), turns(STRAIGHT), weak([200] * 30)] == [[], [], []]


def test_a_jump_is_found_with_odometry_and_without():
    for odometry in (STRAIGHT, None):
        (jump,) = jumps(shifted(20, 0.8), odometry, 100)
        assert jump.keyframes == (119, 120)
        assert "at 20.00 s" in jump.message


def test_a_turn_on_the_spot_is_found():
    turn = [planar_pose(4.35, 0, angle) for angle in np.radians(np.arange(6, 96, 6))]
    (finding,) = turns(STRAIGHT + turn)
    assert "90°" in finding.message
    assert finding.keyframes == tuple(range(29, 45))


def test_a_weak_stretch_is_found():
    (finding,) = weak([200] * 10 + [5] * 4 + [200] * 16)
    assert finding.keyframes == (10, 11, 12, 13)


def test_frames_of_an_unsure_localizer_are_left_out(tmp_path):
    drive = [replace(frame, position_sigma_m=2.0 if frame.stamp < 4 else 0.1) for frame in frames(STRAIGHT)]
    run = ingested(drive, tmp_path)
    assert run.route[0].stamp == 4
    assert [note.kind for note in run.notes] == ["unconverged"]


def test_the_start_before_a_large_jump_keeps_only_its_odometry(tmp_path):
    start, rest = (ingested(frames(shifted(6, 3.0)), tmp_path, number) for number in (0, 1))
    assert (start.on_odometry, len(start.route), rest.on_odometry, rest.route[0].stamp) == (True, 6, False, 6)


def test_an_unreadable_image_is_skipped_and_reported(tmp_path):
    def unreadable():
        raise ImageError("3.png is cut off")

    drive = frames(STRAIGHT[:6])
    drive[3] = replace(drive[3], read_image=unreadable)
    run = ingested(drive, tmp_path)
    assert [keyframe.stamp for keyframe in run.route] == [0, 1, 2, 4, 5]
    assert "3.png is cut off" in run.notes[0].message


def test_the_repeated_image_of_a_stalled_driver_is_left_out(tmp_path):
    drive = frames(STRAIGHT[:8])
    drive[3:6] = [replace(frame, read_image=drive[2].read_image) for frame in drive[3:6]]
    run = ingested(drive, tmp_path)
    assert [keyframe.stamp for keyframe in run.route] == [0, 1, 2, 6, 7]
    assert "3 frames, the first at 3.00 s" in run.notes[0].message and "stalled" in run.notes[0].message


def test_keyframes_follow_travel_and_turns():
    poses = [planar_pose(*pose) for pose in [(0, 0, 0), (0.05, 0, 0), (0.11, 0, 0), (0.11, 0, 0.05), (0.11, 0, 0.1)]]
    assert list(map(KeyframeSelector(BuildSettings()).take, frames(poses))) == [True, False, True, False, True]
