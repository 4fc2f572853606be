"""Whether a camera turned on its mount during a drive, as a change point in a linear hand-eye calibration.

A jump of the given poses also turns the camera against them, but only in one step. After a slip, every later step
disagrees too. So the two are compared, and the steps that tell them apart are the evidence. Where the poses are a
robot's, a sudden tilt is evidence as well: localizers jump and wheels slip about the vertical alone.
"""

from dataclasses import dataclass

import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.transforms import invert, pose_error, skew

_NUISANCE_SIGMAS = np.array([*[1.0] * 3, *[0.05] * 3, 1.0])
"""Of the mount's turn and shift, and of the images' scale, which hold for the whole drive."""
_OUTLIER_SIGMAS = 3.0
_TILT_SIGMAS = 6.0
"""The most that a sudden tilt counts for, since a ramp gives one too. The steps on the ramp then outweigh it."""
_FEWEST_LINKS = 5
"""On each side of a slip."""


@dataclass(frozen=True)
class Slip:
    after: int
    """The last keyframe with the first mount."""
    turn_deg: float
    sigmas: float


def likeliest_slip(seen: Pose, given: Pose, links: Array, finest_noise: Array, z_is_up: bool) -> Slip | None:
    """`seen` are the poses by the images. `links` are the keyframes that the next one follows without a break."""
    if len(links) <= 2 * _FEWEST_LINKS:
        return None
    motions, seen_motions = (invert(poses[links]) @ poses[links + 1] for poses in (given, seen))
    errors = pose_error(invert(motions) @ seen_motions, np.eye(4))
    back, moves = motions[:, :3, :3].transpose(0, 2, 1), motions[:, :3, 3]
    by_earlier = np.concatenate([back @ skew(moves), -back], axis=1)
    by_later = np.broadcast_to(np.eye(6, 3, -3), by_earlier.shape)
    shared = np.zeros((len(links), 6, 7))
    shared[:, :, :3], shared[:, :3, 3:6] = by_earlier + by_later, np.eye(3) - back
    shared[:, :3, 6] = np.einsum("nij,nj->ni", back, moves)

    slips = []
    for after in range(links[_FEWEST_LINKS], links[-_FEWEST_LINKS]):
        by_slip = (links > after)[:, None, None] * by_earlier + (links >= after)[:, None, None] * by_later
        both = np.concatenate([shared, by_slip], axis=2)
        sigmas, weights = np.append(_NUISANCE_SIGMAS, [1.0] * 3), np.ones((len(links), 6))
        for _ in range(4):
            values = _fit(both, errors, weights, sigmas)[0]
            sizes = np.linalg.norm((errors - both @ values).reshape(-1, 2, 3), axis=2)
            noise = np.maximum(np.median(sizes, axis=0) / np.sqrt(2), finest_noise)
            weights = (1 / np.hypot(noise, sizes / _OUTLIER_SIGMAS)).repeat(3, axis=1)
        values, with_slip = _fit(both, errors, weights, sigmas)
        with_jump = _fit(shared, errors, weights * (links != after)[:, None], _NUISANCE_SIGMAS)[1]
        if z_is_up and after in links:
            tilt = np.linalg.norm((given[after + 1, :3, :3] @ values[-3:])[:2])
            with_jump += min(float(tilt / noise[1]), _TILT_SIGMAS) ** 2
        turn_deg = float(np.degrees(np.linalg.norm(values[-3:])))
        slips.append(Slip(after, turn_deg, float(np.sqrt(max(with_jump - with_slip, 0)))))
    return max(slips, key=lambda slip: slip.sigmas)


def _fit(jacobian: Array, errors: Array, weights: Array, sigmas: Array) -> tuple[Array, float]:
    """The values that explain the errors best, and the cost that they leave."""
    rows = np.vstack([(jacobian * weights[:, :, None]).reshape(errors.size, -1), np.diag(1 / sigmas)])
    wanted = np.append(errors * weights, np.zeros(len(sigmas)))
    values = np.linalg.lstsq(rows, wanted, rcond=None)[0]
    return values, float(np.sum((rows @ values - wanted) ** 2))
