"""The stretches of a recording whose pose the map itself confirms. The recording's own poses play no part."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.camera import same_camera
from dmt_loc_ros.core.errors import ImageError, SourceError
from dmt_loc_ros.core.estimate import Basis, Estimate
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.moment import Moment, camera_from_camera, moments
from dmt_loc_ros.core.progress import Progress, reporting
from dmt_loc_ros.core.transforms import invert, position_sigma_m
from dmt_loc_ros.localization.localizer import Localizer
from dmt_loc_ros.mapping.ingest.cache import CachedKeyframe, KeyframeCache
from dmt_loc_ros.mapping.ingest.keyframes import UPDATE_SPACING, far_enough
from dmt_loc_ros.mapping.ingest.run import IngestedRun
from dmt_loc_ros.mapping.ingest.stretches import Stretch, Stretches
from dmt_loc_ros.sources.source import Source
from dmt_loc_ros.tracking.floor import Floor
from dmt_loc_ros.tracking.tracker import Tracker
from dmt_loc_ros.tracking.visit import Visit

STRIDE_M, STRIDE_SPACINGS = 1.0, 5.0
"""Without odometry, a fix follows from the one before if it is within the metres, or that many of the map's steps."""


@dataclass(frozen=True)
class _Step:
    keyframes: list[CachedKeyframe]
    """One for each camera. Their poses are relative to the body until the stretch ends."""
    cameras: list[IngestedRun]
    """For each, a run without keyframes."""
    odom: Pose | None
    fix: Pose | None
    read_visit: Callable[[], dict[str, Array]]


class ConfirmedStretches:
    def __init__(self, localizer: Localizer, source: Source, cache: KeyframeCache, progress: Progress) -> None:
        self._localizer, self._source, self._cache, self._progress = localizer, source, cache, progress
        self._tracker = Tracker([Floor("", localizer)], sequence=True, survey_period=1)
        self._stride_m = max(STRIDE_M, STRIDE_SPACINGS * localizer.map.spacing_m())
        self._cameras: dict[str, IngestedRun] = {}
        self.visit, self.views, self.confirmed = Visit(), 0, 0

    def runs(self) -> Iterator[IngestedRun]:
        """One for each camera of each stretch. `visit` and the counts are complete once these are."""
        steps = list(self._steps())
        stretches = Stretches([step.odom for step in steps], [step.fix for step in steps], self._stride_m)
        for stretch in stretches.trusted():
            for step in stretch.fixed:
                self.visit.add(Visit(**steps[step].read_visit()))
            self.confirmed += len(stretch.steps)
            yield from _runs_of(steps, stretch, stretches.poses(stretch))

    def _steps(self) -> Iterator[_Step]:
        """A step apart, going by odometry or else by the fixes."""
        last: Pose | None = None
        for moment in moments(self._corrected(self._source)):
            odom = moment.odom_from_body
            if odom is not None and not far_enough(last, odom, UPDATE_SPACING):
                continue
            if not all(map(_readable, moment.frames)):
                continue
            estimate = self._tracker.update(moment)
            fix = estimate.pose if self._is_fix(estimate) else None
            if odom is None and fix is not None and not far_enough(last, fix, UPDATE_SPACING):
                continue
            self.views += 1
            if (here := fix if odom is None else odom) is not None:
                last, cameras = here, [self._cameras[frame.names.camera] for frame in moment.frames]
                visit = Visit()
                if self._tracker.sighting:
                    visit.see(self._tracker.sighting, self._localizer.map)
                yield _Step(list(self._cached(moment)), cameras, odom, fix, self._cache.put(visit.arrays()))

    def _corrected(self, source: Source) -> Iterator[Frame]:
        for frame in reporting(source.frames(), f"Localizing {source.name}", self._progress, source.count):
            if frame.camera is None:
                raise SourceError(f"{source.name} has no calibration: add a CameraInfo topic or a camera.yaml")
            if (known := self._cameras.get(frame.names.camera)) is None or not same_camera(known.camera, frame.camera):
                run = IngestedRun(source.name, frame.camera, frame.names, frame.base_from_camera, learned=True)
                self._cameras[frame.names.camera] = replace(run, correction=self._localizer.correction_of(frame))
            yield replace(self._tracker.corrected(frame), map_from_camera=None, read_image=cache(frame.read_image))

    def _is_fix(self, estimate: Estimate) -> bool:
        sure = estimate.accepted and estimate.basis is Basis.VIEW
        precise = (
            estimate.covariance is not None
            and position_sigma_m(estimate.covariance - estimate.bend) < self._stride_m / 4
        )
        return sure and precise and estimate.calibration is None

    def _cached(self, moment: Moment) -> Iterator[CachedKeyframe]:
        for frame in moment.frames:
            lead_from_camera = camera_from_camera(moment.lead, frame)
            assert lead_from_camera is not None
            on_body = replace(frame, map_from_camera=invert(moment.camera_from_body) @ lead_from_camera)
            yield self._cache.add(on_body, frame.read_image(), None)


def _runs_of(steps: list[_Step], stretch: Stretch, poses: Pose) -> list[IngestedRun]:
    routes = defaultdict(list)
    for step, pose in zip(stretch.steps, poses, strict=True):
        for camera, one in zip(steps[step].cameras, steps[step].keyframes, strict=True):
            in_map, interpolated = pose @ one.recorded_pose, step not in stretch.fixed
            routes[camera].append(replace(one, recorded_pose=in_map, given_pose=in_map, interpolated=interpolated))
    return [replace(camera, route=route) for camera, route in routes.items()]


def _readable(frame: Frame) -> bool:
    try:
        frame.read_image()
    except ImageError:
        return False
    return True
