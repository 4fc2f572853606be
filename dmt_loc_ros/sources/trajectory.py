"""A trajectory in TUM's text format, in the convention that the settings give."""

import math
from itertools import groupby
from pathlib import Path

import numpy as np

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.core.transforms import invert
from dmt_loc_ros.sources.camera_frame import frame_from_optical
from dmt_loc_ros.sources.tables import column_names, number, read_table
from dmt_loc_ros.sources.track import Track, pose_from_values

_ROUNDING_S = 2e-4
"""TUM's own pose files round their stamps to four decimals."""


def pose_columns(settings: SourceSettings) -> tuple[str, ...]:
    return ("timestamp", "tx", "ty", "tz", *(f"q{axis}" for axis in settings.quaternion_order))


def read_trajectory(path: Path, settings: SourceSettings, warnings: list[str]) -> Track:
    """The optical frame in the world. An invalid pose, or two that differ at one time, leave a hole, never bridged."""
    columns = pose_columns(settings)
    rows = read_table(path, columns, lambda cells: [number(cell) for cell in cells], warnings)
    track = Track(same_time_s=_ROUNDING_S)
    for stamp, group in groupby(rows, key=lambda row: row[0]):
        first, *others = (_pose(values, settings) for _, values in group)
        agree = first is not None and all(o is not None and np.allclose(o, first, rtol=0, atol=1e-4) for o in others)
        track.add(stamp, first if agree else None)
    if all(pose is None for pose in track.poses):
        raise SourceError(f"{path} holds no valid pose: after its stamp, each row needs seven plain, finite numbers")
    if holes := [stamp for stamp, pose in zip(track.stamps, track.poses, strict=True) if pose is None]:
        warnings.append(
            f"{path}: ignored {len(holes)} poses with no number, a zero quaternion or a rival at the same time, "
            f"the first at {holes[0]:.6f} s"
        )
    if stretched := sum(0.02 < abs(math.hypot(*values[3:]) - 1) < math.inf and any(values[3:]) for _, values in rows):
        warnings.append(f"{path}: normalised {stretched} quaternions; check that the columns are {' '.join(columns)}")
    if settings.quaternion_order == "wxyz" and (names := column_names(path, columns)).index("qw") > names.index("qx"):
        warnings.append(f"{path}: its header puts qw last and overrules --quaternion-order; if it is wrong, delete it")
    return track


def _pose(values: list[float], settings: SourceSettings) -> Pose | None:
    x, y, z = (value / settings.trajectory_units_per_m for value in values[:3])
    quaternion = dict(zip(settings.quaternion_order, values[3:], strict=True))
    pose = pose_from_values(x, y, z, *(quaternion[axis] for axis in "xyzw"))
    if pose is None:
        return None
    return (invert(pose) if settings.trajectory_direction == "world-to-camera" else pose) @ frame_from_optical(settings)
