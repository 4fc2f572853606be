"""Opens a recording with the best poses that it has. A journal is one like any other."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.core.transforms import flattened, invert, planar_pose
from dmt_loc_ros.laser.grid import OccupancyGrid
from dmt_loc_ros.maps.journal import JournalSource, is_journal
from dmt_loc_ros.sources.bags.bag import Bag
from dmt_loc_ros.sources.bags.bag_source import BagSource
from dmt_loc_ros.sources.bags.grids import recorded_grid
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


class MappingSource:
    """Unless it has images alone, it is `posed`: in a map, or else in the frame `ODOM`."""

    def __init__(self, source: Source, posed: bool, odom_frame: str = "") -> None:
        self.name, self.count, self.warnings, self.posed = source.name, source.count, source.warnings, posed
        self._source, self._odom_frame = source, odom_frame

    @classmethod
    def of(
        cls,
        source: str | PathLike[str] | Source,
        settings: SourceSettings | None,
        depth: bool = False,
        final_poses: str | PathLike[str] | None = None,
    ) -> "MappingSource":
        if not isinstance(source, str | PathLike):
            return cls(source, True)
        path, settings = Path(source), settings or SourceSettings()
        with suppress(NoPoses):
            if final_poses is None:
                return cls(open_recording(path, settings, depth=depth), True, frame_name(settings.odom_frame_id))
        unposed = open_recording(path, settings, poses=False, depth=depth, odometry=True)
        if final_poses is None:
            return cls(unposed, (path / ODOMETRY_FILE).exists())
        return cls(WithFinalPoses(unposed, Path(final_poses), settings), True)

    def grid(self, frame_id: str) -> OccupancyGrid | None:
        """The one that the robot had. Poses from elsewhere need not be in it."""
        if isinstance(self._source, BagSource) and isinstance(self._source.bag, Bag):
            return recorded_grid(self._source.bag, frame_id)
        return self._source.grid if isinstance(self._source, JournalSource) else None

    def frames(self) -> Iterator[Frame]:
        for frame in self._source.frames():
            pose = frame.odom_from_camera if frame.map_from_camera is None else frame.map_from_camera
            if frame.map_from_camera is None or is_odom(frame.names.map) or frame.names.map == self._odom_frame:
                frame = replace(
                    frame, map_from_camera=pose, odom_from_camera=pose, names=replace(frame.names, map=ODOM)
                )
            yield frame


def map_from_start(odom_from_camera: Pose, base_from_camera: Pose | None) -> Pose:
    """`map_from_odom`, for a map whose origin is on the floor below the robot, and whose x points ahead."""
    if base_from_camera is not None:
        return invert(flattened(odom_from_camera @ invert(base_from_camera)))
    (ahead_x, x), (ahead_y, y) = odom_from_camera[:2, 2:]
    return invert(planar_pose(x, y, np.arctan2(ahead_y, ahead_x)))
