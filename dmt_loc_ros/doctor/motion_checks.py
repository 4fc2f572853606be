"""What the motion in the images says of the camera's set-up. It is the check that a build makes."""

import itertools
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from dmt_loc_ros.core.correction import Correction
from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.progress import no_progress
from dmt_loc_ros.core.settings import BuildSettings
from dmt_loc_ros.doctor.check import Check
from dmt_loc_ros.doctor.sample import Sample
from dmt_loc_ros.mapping.calibrate.camera_setup import mend_camera
from dmt_loc_ros.mapping.calibrate.conventions import SetupFault
from dmt_loc_ros.mapping.ingest.cache import KeyframeCache
from dmt_loc_ros.mapping.ingest.ingestion import Ingestion
from dmt_loc_ros.mapping.ingest.keyframes import LEAST_TRAVEL_M, KeyframeSelector

FEWEST_KEYFRAMES, MOST_KEYFRAMES = 10, 300
_AXES = "optical axes"
_SUBJECTS = {"mask": "images", "calibration": "calibration", "time_offset": "clocks", "mount": _AXES}
_SETTINGS = BuildSettings(depth=False, keyframe_distance_m=LEAST_TRAVEL_M)


def check_motion(sample: Sample) -> Iterator[Check]:
    """Motion decides where there is enough of it. Otherwise the mount alone may look wrong."""
    drive, frame = _Drive(sample), sample.frames[0]
    if sum(1 for _ in itertools.islice(drive.frames(), FEWEST_KEYFRAMES)) == FEWEST_KEYFRAMES:
        yield from _check_drive(drive)
    elif frame.base_from_camera is not None and frame.base_from_camera[2, 2] > 0.7:
        yield Check(
            "warning",
            _AXES,
            f"by TF, {frame.names.camera} looks at the ceiling. If it does not, its frame is not an optical one (z "
            "forward, x right, y down): add --camera-axes body, or name the optical frame with --camera-frame-id",
        )
    else:
        yield Check("skipped", _AXES, "to check them against motion, drive a metre or two, with a calibration")


class _Drive:
    """The first keyframes of a source. Over a few metres, odometry serves as well as a map."""

    def __init__(self, sample: Sample) -> None:
        self._sample, self.name = sample, sample.source.name
        self.count: int | None = None
        self.warnings: list[str] = []

    def frames(self) -> Iterator[Frame]:
        frames = (frame for frame in self._sample.source.frames() if frame.camera)
        if not self._sample.has_poses:
            frames = (replace(frame, map_from_camera=frame.odom_from_camera) for frame in frames)
        return itertools.islice(filter(KeyframeSelector(_SETTINGS).take, frames), MOST_KEYFRAMES)


def _check_drive(drive: _Drive) -> Iterator[Check]:
    with tempfile.TemporaryDirectory() as cache:
        try:
            runs = Ingestion(drive, _SETTINGS, KeyframeCache(Path(cache)), no_progress).runs()
            run = max(runs, key=lambda run: len(run.route))
        except SourceError as error:
            yield Check("skipped", _AXES, str(error))
            return
        try:
            run, judged = mend_camera(run, Correction(), None, _SETTINGS)
        except SetupFault as error:
            yield Check("error", error.subject, str(error))
            return
    found = {note.kind: note.message for note in run.notes if note.kind in _SUBJECTS}
    yield from (Check("warning", _SUBJECTS[kind], message) for kind, message in found.items())
    if not judged:
        yield Check("skipped", _AXES, "the images overlap too little to check them against motion")
    elif "mount" not in found:
        yield Check("ok", _AXES, "the motion in the images does not contradict the poses")
