"""The views of a drive that a site is checked with, each with a pose to judge it by."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.progress import Progress, reporting
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.core.transforms import invert
from dmt_loc_ros.localization.localizer import Localizer
from dmt_loc_ros.mapping.ingest.keyframes import UPDATE_SPACING, KeyframeSelector
from dmt_loc_ros.mapping.ingest.recordings import MappingSource
from dmt_loc_ros.sources.frame_roles import is_odom
from dmt_loc_ros.tracking.playback import Playback


class CheckDrive:
    """A step apart, so that a robot which stands counts once. One with only odometry is followed through the map."""

    def __init__(self, path: Path, settings: SourceSettings, localizer: Localizer, progress: Progress) -> None:
        self._source, self._frame_id = MappingSource.of(path, settings), localizer.map.info.frame_id
        self.name, self.warnings = self._source.name, self._source.warnings
        self.count: int | None = None
        self._map_from_odom: dict[float, Pose] | None = None
        first = next(self._source.frames(), None)
        if not self._source.posed:
            raise SourceError(f"{path} has neither poses nor odometry to judge by: `dmt-loc localize` needs none")
        if first and is_odom(first.names.map):
            answers = reporting(Playback(localizer, self, "auto", True).answers(), f"Following {self.name}", progress)
            self._map_from_odom = {
                moment.lead.stamp: estimate.pose @ invert(moment.odom_from_body)
                for moment, estimate in answers
                if estimate.accepted and estimate.pose is not None and moment.odom_from_body is not None
            }
            if not self._map_from_odom:
                raise SourceError(f"the map recognises no view of {path}, which has only odometry: is it of this site?")
            self.warnings.append(f"{self.name} has only odometry, so its poses are from following it through the map")

    def frames(self) -> Iterator[Frame]:
        """Where a followed drive was lost, odometry carries its last pose, or else its first."""
        known = self._map_from_odom
        map_from_odom = next(iter(known.values())) if known else None
        for frame in filter(KeyframeSelector(UPDATE_SPACING).take, self._source.frames()):
            if known and map_from_odom is not None and frame.odom_from_camera is not None:
                map_from_odom = known.get(frame.stamp, map_from_odom)
                names = replace(frame.names, map=self._frame_id)
                frame = replace(frame, map_from_camera=map_from_odom @ frame.odom_from_camera, names=names)
            yield frame
