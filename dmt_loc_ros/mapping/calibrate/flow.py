"""How well some account of the camera's poses explains the motion in its images, pair by pair. Quick, and coarse."""

import copy
from collections.abc import Sequence

import numpy as np
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.transforms import invert, turn_by
from dmt_loc_ros.features.features import Features
from dmt_loc_ros.geometry.epipolar import ray_misses
from dmt_loc_ros.mapping.reconstruct.tracks import Pairs

FEWEST_PAIRS = 5
CLEAR_WIN = 0.4
"""Another account replaces the given one if it leaves under this share of the misfit."""
_MOST_PAIRS = 60
_MATCHES_PER_PAIR = 25


class Flow:
    def __init__(self, features: Sequence[Features], pairs: Pairs) -> None:
        """It takes at least `FEWEST_PAIRS` to tell anything."""
        near = sorted(pairs, key=lambda pair: (pair[1] - pair[0] > 3, pair))[: max(len(pairs) // 2, _MOST_PAIRS)]
        views = near[:: len(near) // _MOST_PAIRS + 1]
        matches = [pairs[pair][:: len(pairs[pair]) // _MATCHES_PER_PAIR + 1] for pair in views]
        self._views, self._pair = np.array(views).T, np.repeat(np.arange(len(views)), list(map(len, matches)))
        self._before, self._after = (
            Features.join([features[pair[side]].where(own[:, side]) for pair, own in zip(views, matches, strict=True)])
            for side in (0, 1)
        )

    def through(self, camera: Camera) -> "Flow":
        """The same matches, with the bearings that another calibration gives them."""
        flow = copy.copy(self)
        flow._before, flow._after = self._before.through(camera), self._after.through(camera)
        return flow

    def misfit(self, poses: Pose) -> float:
        """In radians."""
        return float(np.quantile(self._fit(poses)[0], 0.7))

    def near_range_m(self, poses: Pose) -> float:
        """The distance within which a quarter of the scene lies."""
        return 1 / max(float(np.quantile(self._fit(poses)[1], 0.75)), 1e-9)

    def share_below(self, poses: Pose, height_m: float) -> float:
        """Of the scene, by the poses' z axis."""
        first = poses[self._views[0]][self._pair]
        rise = np.einsum("nj,nj->n", first[:, 2, :3], self._before.bearings)
        return float(np.mean(rise < (height_m - first[:, 2, 3]) * self._fit(poses)[1]))

    def best_turn(self, poses: Pose) -> Array:
        """The rotation vector of the camera's axes that explains the images best."""
        # A slight pull towards no turn settles what the motion leaves open, such as roll on a straight route.
        pull, starts = self.misfit(poses), Rotation.create_group("O").as_rotvec()
        start = min(starts, key=lambda turn: self.misfit(poses @ turn_by(turn)) + 0.02 * pull * np.linalg.norm(turn))

        def errors(further: Array) -> Array:
            return np.append(self._fit(poses @ turn_by(start) @ turn_by(further))[0], pull * further)

        further = least_squares(errors, np.zeros(3), loss="soft_l1", f_scale=0.005, max_nfev=20).x
        return (Rotation.from_rotvec(start) * Rotation.from_rotvec(further)).as_rotvec()

    def clear_turn_deg(self, poses: Pose) -> float:
        """The size of `best_turn`, if it explains the images far better than the poses as they are; else zero."""
        turn = self.best_turn(poses)
        wins = self.misfit(poses @ turn_by(turn)) < CLEAR_WIN * self.misfit(poses)
        return float(np.degrees(np.linalg.norm(turn))) if wins else 0.0

    def _fit(self, poses: Pose) -> tuple[Array, Array]:
        motions = (invert(poses[self._views[1]]) @ poses[self._views[0]])[self._pair]
        return ray_misses((self._before.bearings, self._after.bearings), motions)
