"""Ingestion: one pass over a recording, which caches its keyframes and notes what is wrong with it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dmt_loc_ros.belief.disturbances import OdometryResets
from dmt_loc_ros.core.arrays import Depth, Image
from dmt_loc_ros.core.camera import Camera, same_camera
from dmt_loc_ros.core.errors import ImageError, SourceError
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.progress import Progress, reporting
from dmt_loc_ros.core.settings import BuildSettings
from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.mapping.ingest.cache import CachedKeyframe, KeyframeCache
from dmt_loc_ros.mapping.ingest.jumps import LOST_DEG, LOST_M, breaks_off, jump
from dmt_loc_ros.mapping.ingest.keyframes import KeyframeSelector
from dmt_loc_ros.mapping.ingest.novelty import Novelty
from dmt_loc_ros.mapping.ingest.recordings import ODOM
from dmt_loc_ros.mapping.ingest.run import IngestedRun
from dmt_loc_ros.maps.contents import Finding
from dmt_loc_ros.maps.corrections import SAME_MOUNT_DEG
from dmt_loc_ros.sources.bags.layout import DRIFT
from dmt_loc_ros.sources.frame_roles import is_odom
from dmt_loc_ros.sources.source import Source

UNCONVERGED_SIGMA_M = 0.6


class Ingestion:
    """Reads one source. It gives one run for each drive, camera and lens."""

    def __init__(self, source: Source, settings: BuildSettings, cache: KeyframeCache, progress: Progress) -> None:
        self._source, self._settings, self._cache, self._progress = source, settings, cache, progress
        self._unconverged: list[float] = []
        self._unreadable: list[str] = []
        self._frozen: list[float] = []

    def runs(self) -> list[IngestedRun]:
        runs = [part for run in self._runs() for part in _split_at_a_lost_start(run)]
        notes = list(self._findings())
        if not runs:
            raise SourceError("; ".join([f"{self._source.name} has no usable frame", *(n.message for n in notes)]))
        longest = max(runs, key=lambda run: (not run.on_odometry, len(run.route)))
        return [run.noting(*notes) if run is longest else run for run in runs]

    def _findings(self) -> Iterator[Finding]:
        texts = [text for text in self._source.warnings if DRIFT not in text]
        texts += [f"{len(self._unreadable)} images could not be read. The first: {one}" for one in self._unreadable[:1]]
        texts += [
            f"{len(self._frozen)} frames, the first at {stamp:.2f} s, were left out: they repeat an earlier image "
            "exactly though the robot has moved, so the camera's driver had stalled"
            for stamp in self._frozen[:1]
        ]
        yield from (Finding(kind="source", message=text) for text in texts)
        if stamps := self._unconverged:
            why = f"the localizer had not converged (its sigma was over {UNCONVERGED_SIGMA_M} m)"
            span = f"{len(stamps)} frames between {stamps[0]:.2f} s and {stamps[-1]:.2f} s"
            yield Finding(kind="unconverged", message=f"{span} were left out: {why}")

    def _runs(self) -> Iterator[IngestedRun]:
        routes: dict[IngestedRun, list[CachedKeyframe]] = {}
        lenses, turned = defaultdict[IngestedRun, dict[Camera | None, int]](dict), set()
        drive, last, resets = 0, None, defaultdict[str, OdometryResets](OdometryResets)
        for frame, image, depth in self._keyframes():
            self._require_calibration(frame)
            pose, mount = frame.map_from_camera if is_odom(frame.names.map) else None, frame.base_from_camera
            reset = pose is not None and resets[frame.names.camera].see(frame.stamp, pose)
            drive, last = drive + (last is not None and (reset or breaks_off(last, frame))), frame
            new = IngestedRun(
                self._source.name, frame.camera, frame.names, mount, drive=drive, collection=frame.in_collection
            )
            run = next((run for run in reversed(routes) if _continues(run, new)), new)
            number = lenses[run].setdefault(frame.camera if run.collection else run.camera, len(lenses[run]))
            routes.setdefault(run, []).append(replace(self._cache.add(frame, image, depth), camera_number=number))
            if (
                mount is not None
                and run.base_from_camera is not None
                and separation(run.base_from_camera, mount)[1] >= SAME_MOUNT_DEG
            ):
                turned.add(run)
        for run, route in routes.items():
            yield replace(run, route=route, calibrations=tuple(lenses[run]), fixed_mount=run not in turned)

    def _keyframes(self) -> Iterator[tuple[Frame, Image, Depth | None]]:
        selector, novelty, last = KeyframeSelector(self._settings), Novelty(self._settings), dict[str, Image]()
        for frame in reporting(
            self._source.frames(), f"Reading {self._source.name}", self._progress, self._source.count
        ):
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


def _continues(run: IngestedRun, new: IngestedRun) -> bool:
    return (run.names, run.drive) == (new.names, new.drive) and (run.collection or same_camera(run.camera, new.camera))


def _split_at_a_lost_start(run: IngestedRun) -> Iterator[IngestedRun]:
    """Before an early, large jump, the localizer had not found the robot, or SLAM had not closed its first loop.

    Either way, only odometry holds for that part.
    """
    sizes = ((index, jump(*run.route[index - 1 : index + 1])) for index in range(1, len(run.route) // 3 + 1))
    if lost := max((index for index, size in sizes if size and (size[0] > LOST_M or size[1] > LOST_DEG)), default=0):
        route = [
            replace(one, recorded_pose=pose, given_pose=pose)
            for one in run.route[:lost]
            if (pose := one.odom_from_camera) is not None
        ]
        yield replace(run, route=route, names=replace(run.names, map=ODOM), drive=-1 - run.drive)
    yield replace(run, route=run.route[lost:])
