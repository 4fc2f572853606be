"""Opens a recording with the best poses that it has. A journal is one like any other."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.core.transforms import flattened, invert, planar_pose
from dmt_loc_ros.maps.journal import JournalSource, is_journal
from dmt_loc_ros.sources.final_poses import WithFinalPoses
from dmt_loc_ros.sources.folder import ODOMETRY_FILE
from dmt_loc_ros.sources.frame_roles import is_odom
from dmt_loc_ros.sources.opening import open_source
from dmt_loc_ros.sources.source import NoPoses, Source
from dmt_loc_ros.sources.transform_buffer import frame_name

ODOM = "odom"


def open_recording(
    path: Path,
    settings: SourceSettings | None = None,
    *,
    poses: bool = True,
    depth: bool = False,
    odometry: bool = False,
) -> Source:
    """As `open_source`. A journal gives all that it holds."""
    if is_journal(path):
        return JournalSource(path)
    return open_source(path, settings or SourceSettings(), poses=poses, depth=depth, odometry=odometry)


def open_for_mapping(
    path: Path, settings: SourceSettings, depth: bool = False, final_poses: Path | None = None
) -> Source:
    """With poses in a map, or else in odometry's frame, or else as `ImagesAlone`."""
    if final_poses:
        return WithFinalPoses(
            open_recording(path, settings, poses=False, depth=depth, odometry=True), final_poses, settings
        )
    try:
        source = open_recording(path, settings, depth=depth)
    except NoPoses:
        source = open_recording(path, settings, poses=False, depth=depth, odometry=True)
        if not (path / ODOMETRY_FILE).exists():
            return ImagesAlone(source)
    return _Posed(source, frame_name(settings.odom_frame_id))


class ImagesAlone:
    def __init__(self, source: Source) -> None:
        self.name, self.count, self.warnings, self._source = source.name, source.count, source.warnings, source

    def frames(self) -> Iterator[Frame]:
        return self._source.frames()


class _Posed:
    def __init__(self, source: Source, odom_frame: str) -> None:
        self.name, self.count, self.warnings, self._source = source.name, source.count, source.warnings, source
        self._odom_frame = odom_frame

    def frames(self) -> Iterator[Frame]:
        for frame in self._source.frames():
            if frame.map_from_camera is None:
                yield _on_odometry(frame, frame.odom_from_camera)
            elif is_odom(frame.names.map) or frame.names.map == self._odom_frame:
                yield _on_odometry(frame, frame.map_from_camera)
            else:
                yield frame


def _on_odometry(frame: Frame, pose: Pose | None) -> Frame:
    return replace(frame, map_from_camera=pose, odom_from_camera=pose, names=replace(frame.names, map=ODOM))


def map_from_start(odom_from_camera: Pose, base_from_camera: Pose | None) -> Pose:
    """`map_from_odom`, for a map whose origin is on the floor below the robot, and whose x points ahead."""
    if base_from_camera is not None:
        return invert(flattened(odom_from_camera @ invert(base_from_camera)))
    (ahead_x, x), (ahead_y, y) = odom_from_camera[:2, 2:]
    return invert(planar_pose(x, y, np.arctan2(ahead_y, ahead_x)))
