"""A recording with corrected poses in place of its own: `dmt-loc build --poses`."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.frame import Frame, FrameNames
from dmt_loc_ros.core.moment import Moment
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.core.transforms import interpolate, invert
from dmt_loc_ros.sources.bags.bag import Bag
from dmt_loc_ros.sources.bags.bag_trajectory import read_bag_trajectory
from dmt_loc_ros.sources.bags.storage import storage_files
from dmt_loc_ros.sources.camera_frame import frame_from_optical
from dmt_loc_ros.sources.photos import PhotoSource
from dmt_loc_ros.sources.source import Source, warn_once
from dmt_loc_ros.sources.track import MissingInput, Track
from dmt_loc_ros.sources.trajectory import read_trajectory
from dmt_loc_ros.sources.transform_buffer import frame_name

_DENSE_S = 0.25
"""Between poses that are further apart, as SLAM's are, odometry gives the shape of the path."""


class WithFinalPoses:
    """The poses are those of the robot's base or, for a recording that has none, of its camera."""

    def __init__(self, source: Source, path: Path, settings: SourceSettings) -> None:
        self.name, self.count, self.warnings = source.name, source.count, source.warnings
        self._source, self._path, self._settings, self._odometry = source, path, settings, Track()
        if not path.exists():
            raise SourceError(f"{path} does not exist")
        if (first := next(source.frames(), None)) is None:
            raise SourceError(f"{source.name} has no images")
        if storage_files(path):
            body = first.names.base or first.names.camera
            self._map_frame, self._poses = read_bag_trajectory(Bag(path), body, settings)
        elif path.is_dir():
            raise SourceError(f"{path} is no rosbag: give --poses a bag, or a text file of poses in the TUM format")
        else:
            self._map_frame = frame_name(settings.global_frame_id) or FrameNames.map
            self._poses = read_trajectory(path, settings.model_copy(update={"camera_axes": "optical"}), self.warnings)
        if isinstance(source, PhotoSource):
            source.require_same_count(self._poses.stamps[-1], path)
        if np.diff(self._poses.stamps).max(initial=0.0) > _DENSE_S:
            for frame in source.frames():
                self._odometry.add(frame.stamp, Moment((frame,)).odom_from_body)

    def frames(self) -> Iterator[Frame]:
        total, skipped, problem = 0, 0, ""
        for frame in self._source.frames():
            total += 1
            try:
                posed = self._posed(frame, frame.stamp)
            except MissingInput as error:
                skipped, problem = skipped + 1, problem or f"at {frame.stamp:.3f} s, {error}"
                continue
            yield replace(posed, at_offset=partial(self._at_offset, frame))
        if skipped == total:
            raise SourceError(
                f"no image of {self.name} has a pose in {self._path} ({problem}). Stamp both from one clock, in "
                "seconds. A video starts at zero, unless --video-start-s gives the time of its first frame"
            )
        if skipped:
            warn_once(self.warnings, f"skipped {skipped} of {total} images with no pose in {self._path}: {problem}")

    def _at_offset(self, frame: Frame, offset_s: float) -> Frame | None:
        then = frame.at_offset(offset_s) if frame.at_offset else None
        with suppress(MissingInput):
            return self._posed(then or replace(frame, odom_from_camera=None), frame.stamp + offset_s)
        return None

    def _posed(self, frame: Frame, stamp: float) -> Frame:
        mount = frame_from_optical(self._settings) if frame.base_from_camera is None else frame.base_from_camera
        pose = self._body_at(stamp, Moment((frame,)).odom_from_body if frame.base_from_camera is not None else None)
        names = replace(frame.names, map=self._map_frame)
        mount = mount @ frame.calibrated_from_camera
        return replace(frame, map_from_camera=pose @ mount, position_sigma_m=None, names=names)

    def _body_at(self, stamp: float, odom_from_body: Pose | None) -> Pose:
        index = self._poses.index_before(stamp)
        around = self._poses.stamps[max(index, 0) : index + 2]
        if odom_from_body is not None and len(around) == 2 and (gap := around[1] - around[0]) > _DENSE_S:
            with suppress(MissingInput):
                before, after = (self._poses.at(at) @ invert(self._odometry.at(at)) @ odom_from_body for at in around)
                return interpolate(before, after, (stamp - around[0]) / gap)
        return self._poses.at(stamp)
