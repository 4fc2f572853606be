"""How a camera moved around the stamp of one image."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.transforms import invert, perturb, pose_error

OFFSETS_S = np.arange(-20, 11) / 20
"""From the stamp. Most drivers stamp an image after its exposure. Part of the journal's format."""
_AT_STAMP = int(np.flatnonzero(OFFSETS_S == 0)[0])


@dataclass(frozen=True, eq=False)
class Motion:
    steps: Array
    """For each of `OFFSETS_S`, the camera's pose then in its own frame at the stamp, as a `pose_error`, or NaN."""

    @classmethod
    def around(cls, frame: Frame) -> "Motion":
        steps = np.full((len(OFFSETS_S), 6), np.nan, np.float32)
        steps[_AT_STAMP] = 0
        kind = "map_from_camera" if frame.odom_from_camera is None else "odom_from_camera"
        if frame.at_offset is not None and getattr(frame, kind) is not None:
            poses = [getattr(frame.at_offset(offset), kind, None) for offset in OFFSETS_S.tolist()]
            if known := [index for index, pose in enumerate(poses) if pose is not None]:
                steps[known] = pose_error(invert(getattr(frame, kind)) @ np.array([poses[i] for i in known]), np.eye(4))
        return cls(steps)

    @property
    def well_formed(self) -> bool:
        if self.steps.shape != (len(OFFSETS_S), 6) or self.steps.dtype != np.float32:
            return False
        known = np.isfinite(self.steps[:, 0])
        return bool(known[_AT_STAMP] and (np.abs(self.steps[known]) < 1e12).all())

    def covers(self, offset_s: float) -> bool:
        return bool(np.isfinite(np.interp(offset_s, OFFSETS_S, self.steps[:, 0], np.nan, np.nan)))

    def step(self, offset_s: float) -> Array:
        """Beyond what is known, the camera stands still."""
        place = float(np.clip((offset_s - OFFSETS_S[0]) / (OFFSETS_S[1] - OFFSETS_S[0]), 0, len(OFFSETS_S) - 1))
        before = min(int(place), len(OFFSETS_S) - 2)
        return self._filled[before] + (place - before) * (self._filled[before + 1] - self._filled[before])

    def at(self, offset_s: float) -> Pose:
        return perturb(np.eye(4), self.step(offset_s))

    def attached(self, frame: Frame) -> Frame:
        """The frame, answering from this record and no longer from its source."""

        def at_offset(offset_s: float) -> Frame | None:
            return frame.moved(self.at(offset_s)) if self.covers(offset_s) else None

        return replace(frame, at_offset=at_offset)

    @cached_property
    def _filled(self) -> Array:
        known = np.isfinite(self.steps[:, 0])
        return np.column_stack([np.interp(OFFSETS_S, OFFSETS_S[known], column) for column in self.steps[known].T])
