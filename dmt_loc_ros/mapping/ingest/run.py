"""What one camera of one recording measured."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.correction import Correction
from dmt_loc_ros.core.frame import FrameNames
from dmt_loc_ros.core.mask import Mask
from dmt_loc_ros.mapping.ingest.cache import CachedKeyframe
from dmt_loc_ros.maps.contents import Finding, Keyframe, Run
from dmt_loc_ros.maps.corrections import camera_record
from dmt_loc_ros.sources.frame_roles import is_odom


@dataclass(frozen=True, eq=False)
class IngestedRun:
    name: str
    camera: Camera | None
    names: FrameNames
    base_from_camera: Array | None
    route: Sequence[CachedKeyframe] = ()
    notes: tuple[Finding, ...] = ()
    fixed_mount: bool = True
    correction: Correction = field(default_factory=Correction)
    drive: int = 0
    """Which of its recording's drives it belongs to. A lost start is one of its own, with a negative number."""
    collection: bool = False
    """It holds photos, and not a drive."""
    calibrations: tuple[Camera | None, ...] = ()
    """Only a collection has several, of which `camera` is the first."""
    learned: bool = False
    """Its poses are those that the map gave it in an update."""

    @property
    def on_odometry(self) -> bool:
        return is_odom(self.names.map) and not self.learned

    @property
    def record(self) -> Run:
        lenses = self.calibrations or [self.camera]
        return Run(
            name="updates" if self.learned else self.name,
            keyframes=len(self.route),
            cameras=tuple(
                camera_record(self.names.camera, one, self.base_from_camera, self.correction) for one in lenses
            ),
            base_frame=self.names.base,
            findings=self.notes,
            learned=self.learned,
            on_odometry=self.on_odometry,
        )

    @property
    def masks(self) -> dict[int, Mask]:
        return {0: self.correction.mask} if self.correction.mask else {}

    def keyframes(self) -> Iterator[Keyframe]:
        """They have no run, token or arrays yet."""
        for one in self.route:
            yield Keyframe(0, one.stamp, one.recorded_pose, one.given_pose, np.empty(0), camera=one.camera_number)

    def noting(self, *notes: Finding) -> "IngestedRun":
        return replace(self, notes=(*self.notes, *notes))

    def corrected(self, correction: Correction) -> "IngestedRun":
        """Keyframes are left out where the recording has no pose for the time of their exposure."""
        route = [one for one in self.route if one.motion.covers(correction.time_offset_s)] or self.route
        return replace(self, route=[one.corrected(correction) for one in route], correction=correction)
