"""Rigid transforms as 4x4 float64 matrices, and the errors and covariances between them."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from dmt_loc_ros.core.arrays import Array, Covariance, Pose


def compose(rotation: ArrayLike, position: ArrayLike) -> Pose:
    """Poses (..., 4, 4) from rotation matrices (..., 3, 3) and positions (..., 3)."""
    position = np.asarray(position, dtype=np.float64)
    pose = np.zeros((*position.shape[:-1], 4, 4))
    pose[..., :3, :3] = rotation
    pose[..., :3, 3] = position
    pose[..., 3, 3] = 1.0
    return pose


def pose_from(position: ArrayLike, quaternion_xyzw: ArrayLike) -> Pose:
    """One pose or a batch. The quaternion is normalised."""
    return compose(Rotation.from_quat(np.array(quaternion_xyzw, dtype=np.float64)).as_matrix(), position)


def planar_pose(x: float, y: float, yaw_rad: float) -> Pose:
    cos, sin = np.cos(yaw_rad), np.sin(yaw_rad)
    return np.array([[cos, -sin, 0, x], [sin, cos, 0, y], [0, 0, 1, 0], [0, 0, 0, 1]], dtype=np.float64)


def flattened(pose: Pose) -> Pose:
    """With only its x, y and yaw."""
    return planar_pose(pose[0, 3], pose[1, 3], yaw_rad(pose))


def turn_by(rotation_vector: Array) -> Pose:
    return compose(Rotation.from_rotvec(rotation_vector).as_matrix(), np.zeros(3))


def quaternion_xyzw(pose: Pose) -> Array:
    """The orientation of one pose or a batch, with w >= 0."""
    quaternion = Rotation.from_matrix(np.array(pose[..., :3, :3])).as_quat()
    return np.where(quaternion[..., 3:] < 0, -quaternion, quaternion)


def yaw_rad(pose: Pose) -> float:
    """The heading of the pose's x axis about the map's z axis."""
    return float(np.arctan2(pose[1, 0], pose[0, 0]))


def invert(pose: Pose) -> Pose:
    """The inverse of one pose or a batch."""
    rotation = np.swapaxes(pose[..., :3, :3], -1, -2)
    return compose(rotation, -np.einsum("...ij,...j->...i", rotation, pose[..., :3, 3]))


def transform_points(a_from_b: Pose, points_in_b: Array) -> Array:
    return points_in_b @ a_from_b[:3, :3].T + a_from_b[:3, 3]


def pose_error(pose: Pose, reference: Pose) -> Array:
    """The (..., 6) offset of `pose` from `reference`, in the axes and order of a ROS covariance."""
    turn = pose[..., :3, :3] @ np.swapaxes(reference[..., :3, :3], -1, -2)
    rotation_vector = Rotation.from_matrix(turn.reshape(-1, 3, 3)).as_rotvec().reshape(*turn.shape[:-2], 3)
    return np.concatenate([pose[..., :3, 3] - reference[..., :3, 3], rotation_vector], axis=-1)


def perturb(reference: Pose, offset: Array) -> Pose:
    """The inverse of `pose_error`: the pose that lies at `offset` from `reference`."""
    turn = Rotation.from_rotvec(np.array(offset[..., 3:])).as_matrix()
    return compose(turn @ reference[..., :3, :3], reference[..., :3, 3] + offset[..., :3])


def separation(a: Pose, b: Pose) -> tuple[Array, Array]:
    """Metres and degrees between poses. Batches broadcast."""
    squares = np.square(a[..., :3, :] - b[..., :3, :])
    squares = squares[..., 0, :] + squares[..., 1, :] + squares[..., 2, :]
    chord = np.sqrt((squares[..., 0] + squares[..., 1] + squares[..., 2]) / 8)
    return np.sqrt(squares[..., 3]), np.degrees(2 * np.arcsin(np.minimum(chord, 1.0)))


def interpolate(start: Pose, end: Pose, fraction: float) -> Pose:
    """Linear in position and spherical in rotation, as tf2 does it."""
    return perturb(start, fraction * pose_error(end, start))


def skew(vectors: Array) -> Array:
    """Cross-product matrices (..., 3, 3): `skew(a) @ b` is `cross(a, b)`."""
    matrices = np.zeros((*vectors.shape, 3))
    matrices[..., 2, 1], matrices[..., 0, 2], matrices[..., 1, 0] = np.moveaxis(vectors, -1, 0)
    return matrices - np.swapaxes(matrices, -1, -2)


def unit(vectors: Array) -> Array:
    """Each row at length one. Rows of zeros stay as they are."""
    return vectors / np.maximum(np.sqrt(np.einsum("...i,...i->...", vectors, vectors)), 1e-12)[..., None]


def looking_along(bearings: Array) -> Array:
    """Rotations (n, 3, 3) that turn the z axis onto each unit bearing, by the shortest way."""
    cross = skew(np.cross([0.0, 0.0, 1.0], bearings))
    return np.eye(3) + cross + cross @ cross / (1 + bearings[:, 2, None, None])


def position_sigma_m(covariance: Covariance) -> float:
    return float(np.sqrt(np.trace(covariance[:3, :3])))


def mahalanobis_squared(errors: Array, covariances: Covariance) -> Array:
    return np.einsum("...i,...i->...", errors, np.linalg.solve(covariances, errors[..., None])[..., 0])


def transport_covariance(covariance: Covariance, map_from_a: Pose, map_from_b: Pose) -> Covariance:
    """The covariance of frame b, rigidly attached to frame a: a's rotation error swings the lever arm."""
    jacobian = np.eye(6)
    jacobian[:3, 3:] = -skew(map_from_b[:3, 3] - map_from_a[:3, 3])
    return jacobian @ covariance @ jacobian.T
