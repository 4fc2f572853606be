"""Ingestion: one pass over a recording, which caches its keyframes and notes what is wrong with it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from dmt_loc_ros.core.arrays import Array, Depth, Image
from dmt_loc_ros.core.camera import Camera, same_camera
from dmt_loc_ros.core.correction import Correction
from dmt_loc_ros.core.errors import ImageError, SourceError
from dmt_loc_ros.core.frame import Frame, FrameNames
from dmt_loc_ros.core.progress import Progress
from dmt_loc_ros.core.settings import BuildSettings
from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.mapping import findings
from dmt_loc_ros.mapping.cache import CachedKeyframe, KeyframeCache
from dmt_loc_ros.mapping.jumps import breaks_off
from dmt_loc_ros.mapping.keyframes import KeyframeSelector
from dmt_loc_ros.mapping.novelty import Novelty
from dmt_loc_ros.maps.contents import Finding, Run, RunCamera
from dmt_loc_ros.maps.corrections import SAME_MOUNT_DEG, camera_record
from dmt_loc_ros.sources.source import Source

UNCONVERGED_SIGMA_M = 0.6


@dataclass
class IngestedRun:
    """A run before it has a place in a map."""

    name: str
    camera: Camera | None
    names: FrameNames
    base_from_camera: Array | None
    route: list[CachedKeyframe] = field(default_factory=list)
    notes: list[Finding] = field(default_factory=list)
    fixed_mount: bool = True
    correction: Correction = field(default_factory=Correction)
    drive: int = 0
    """Which of its recording's drives it belongs to."""
    collection: bool = False
    """It holds photos, and not a drive."""
    calibrations: dict[Camera | None, int] = field(default_factory=dict)
    """Each with its number. Only a collection has several, of which `camera` is the first."""

    @property
    def camera_record(self) -> RunCamera:
        return self._record_of(self.camera)

    def continues_with(self, frame: Frame, drive: int) -> bool:
        one_camera = self.collection or same_camera(self.camera, frame.camera)
        return one_camera and (self.names, self.drive) == (frame.names, drive)

    def add(self, keyframe: CachedKeyframe, frame: Frame) -> None:
        camera = frame.camera if self.collection else self.camera
        keyframe.camera_number = self.calibrations.setdefault(camera, len(self.calibrations))
        self.route.append(keyframe)
        if self.base_from_camera is not None and frame.base_from_camera is not None:
            self.fixed_mount &= bool(separation(self.base_from_camera, frame.base_from_camera)[1] < SAME_MOUNT_DEG)

    def correct(self, correction: Correction) -> None:
        """Keyframes are left out where the recording has no pose for the time of their exposure."""
        self.correction = correction
        self.route = [k for k in self.route if k.motion.covers(correction.time_offset_s)] or self.route
        for keyframe in self.route:
            keyframe.correct(correction)

    def record(self, first_id: int, tokens_only: bool) -> Run:
        found = self.notes + ([] if self.collection else findings.pose_jumps(self.route, first_id))
        if not tokens_only and not self.collection:
            found += findings.turns_on_the_spot(self.route, first_id) + findings.weak_stretches(self.route, first_id)
        return Run(
            name=self.name,
            keyframes=len(self.route),
            cameras=tuple(map(self._record_of, self.calibrations or [self.camera])),
            base_frame=self.names.base,
            used_depth=any(keyframe.has_depth for keyframe in self.route),
            findings=tuple(found),
        )

    def _record_of(self, camera: Camera | None) -> RunCamera:
        return camera_record(self.names.camera, camera, self.base_from_camera, self.correction)


class Ingestion:
    """Reads one source. It gives one run for each drive, camera and lens."""

    def __init__(self, source: Source, settings: BuildSettings, cache: KeyframeCache, progress: Progress) -> None:
        self._source, self._settings, self._cache, self._progress = source, settings, cache, progress
        self._unconverged: list[float] = []
        self._unreadable: list[str] = []
        self._frozen: list[float] = []

    def runs(self) -> list[IngestedRun]:
        runs: list[IngestedRun] = []
        drive, last = 0, None
        for frame, image, depth in self._keyframes():
            drive, last = drive + (last is not None and breaks_off(last, frame)), frame
            self._require_calibration(frame)
            if (run := next((run for run in reversed(runs) if run.continues_with(frame, drive)), None)) is None:
                mount, name = frame.base_from_camera, self._source.name
                run = IngestedRun(name, frame.camera, frame.names, mount, drive=drive, collection=frame.in_collection)
                runs.append(run)
            run.add(self._cache.add(frame, image, depth), frame)
        for run in runs:
            _drop_lost_start(run)
        notes = [Finding(kind="source", message=warning) for warning in self._source.warnings]
        if self._unreadable:
            message = f"{len(self._unreadable)} images could not be read. The first: {self._unreadable[0]}"
            notes.append(Finding(kind="source", message=message))
        if self._frozen:
            message = (
                f"{len(self._frozen)} frames, the first at {self._frozen[0]:.2f} s, were left out: they repeat an "
                "earlier image exactly though the robot has moved, so the camera's driver had stalled"
            )
            notes.append(Finding(kind="source", message=message))
        if self._unconverged:
            message = (
                f"{len(self._unconverged)} frames between {self._unconverged[0]:.2f} s and {self._unconverged[-1]:.2f} "
                f"s were left out: the localizer had not converged (its sigma was over {UNCONVERGED_SIGMA_M} m)"
            )
            notes.append(Finding(kind="unconverged", message=message))
        if not runs:
            raise SourceError("; ".join([f"{self._source.name} has no usable frame", *(n.message for n in notes)]))
        runs[0].notes += notes
        return runs

    def _keyframes(self) -> Iterator[tuple[Frame, Image, Depth | None]]:
        selector, novelty, last = KeyframeSelector(self._settings), Novelty(self._settings), dict[str, Image]()
        for done, frame in enumerate(self._source.frames(), 1):
            self._progress(f"Reading {self._source.name}", done, self._source.count)
            if (frame.position_sigma_m or 0.0) > UNCONVERGED_SIGMA_M:
                self._unconverged.append(frame.stamp)
            elif selector.wants(frame):
                try:
                    image = frame.read_image()
                    depth = frame.read_depth() if frame.read_depth and self._settings.depth else None
                except ImageError as error:
                    self._unreadable.append(str(error))
                    continue
                if np.array_equal(image, last.get(frame.names.camera, ())):
                    self._frozen.append(frame.stamp)
                else:
                    selector.take(frame)
                    last[frame.names.camera] = image
                    if novelty.take(frame, image):
                        yield frame, image, depth

    def _require_calibration(self, frame: Frame) -> None:
        if frame.camera is None and not self._settings.tokens_only:
            raise SourceError(
                f"{self._source.name} has no camera calibration. Add a CameraInfo topic or a camera.yaml, "
                "give --calibration, or build with --tokens-only, which needs none"
            )


def _drop_lost_start(run: IngestedRun) -> None:
    if lost := findings.lost_at_start(run.route):
        message = (
            f"the first {lost} keyframes were left out: the pose jumps far at {run.route[lost].stamp:.2f} s, "
            "so the localizer had not converged before then"
        )
        run.notes.append(Finding(kind="unconverged", message=message))
        del run.route[:lost]
