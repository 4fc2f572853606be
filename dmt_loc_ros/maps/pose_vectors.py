"""Poses as a map stores them."""

import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.transforms import quaternion_xyzw
from dmt_loc_ros.maps import limits


def pose_vector(pose: Pose) -> Array:
    """x y z qx qy qz qw, of one pose or a batch. NaN unless each is a rigid transform."""
    rotation = pose[..., :3, :3]
    rigid = np.isfinite(pose).all() and np.abs(rotation @ rotation.swapaxes(-1, -2) - np.eye(3)).max() < 1e-3
    if not rigid or (np.linalg.det(rotation) < 0).any():
        return np.full((*pose.shape[:-2], 7), np.nan)
    return np.concatenate([pose[..., :3, 3], quaternion_xyzw(pose)], axis=-1)


def are_poses(vectors: Array) -> bool:
    """Whether (n, 7) vectors hold positions in range and unit quaternions. NaN fails each comparison."""
    with np.errstate(all="ignore"):
        unit = np.abs(np.linalg.norm(vectors[:, 3:], axis=1) - 1) < 1e-6
        return bool(unit.all() and (np.abs(vectors[:, :3]) <= limits.MAX_COORDINATE_M).all())
