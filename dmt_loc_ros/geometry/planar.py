"""The pose of a robot on a flat floor: two matches fix its three unknowns. Points in the plane are complex numbers."""

from dataclasses import dataclass

import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.fix import SAME_PLACE_DEG, SAME_PLACE_M
from dmt_loc_ros.core.transforms import flattened, invert, planar_pose, transform_points
from dmt_loc_ros.geometry.pnp import MAX_ZOOM, Matches

LEVEL_M, LEVEL_DEG, LEVEL_SHARE, FEWEST_POSES = 0.1, 4.0, 0.7, 8
"""A camera rides on a ground robot if that share of its poses keep their height and tilt this well."""
ROCKING_RAD, AZIMUTH_RAD = 0.025, 0.015
"""By how much a rough pose may miss a match. A robot pitches as it drives, so it is more in elevation."""
_LEAST_SLOPE = 0.05
"""Nearer to the horizon, a point's height does not give its range."""
_BIN_M, _BIN_RAD = 0.3, 0.1
_DAMPING = 50.0
"""One over the variance, in metres and radians, of a rough pose."""
_PAIRS, _SCORED = 4000, 16


def mount_of(poses: Pose) -> Pose | None:
    """`ground_from_camera`, if these poses of a camera lie in a level plane. The ground is the map's z = 0."""
    if len(poses) < FEWEST_POSES:
        return None
    up = np.median(poses[:, 2, :3], axis=0)
    typical = poses[np.argmax(poses[:, 2, :3] @ up)]
    mount = invert(flattened(typical)) @ typical
    mount[2, 3] = np.median(poses[:, 2, 3])
    return mount if np.mean(is_level(poses, mount)) >= LEVEL_SHARE else None


def on_the_level(motion: Pose, at: Pose) -> Pose:
    """Without its tilt. It takes the position of the pose `at` to the same place."""
    level = flattened(motion)
    level[:3, 3] += ((motion - level) @ at)[:3, 3]
    return level


def is_level(poses: Pose, mount: Pose) -> Array:
    """Whether each pose has the height and the tilt of that mount."""
    upright = poses[..., 2, :3] @ mount[2, :3] > np.cos(np.radians(LEVEL_DEG))
    return upright & (np.abs(poses[..., 2, 3] - mount[2, 3]) < LEVEL_M)


@dataclass(frozen=True)
class PlanarMatches:
    """Matches as seen from above, in single precision and around a point of their own."""

    mount: Pose
    """`ground_from_body`."""
    centre: complex
    origins: Array
    directions: Array
    """Of unit length."""
    slopes: Array
    """The tangent of each bearing's elevation."""
    points: Array
    heights: Array
    """Of each point above its camera."""
    reaches: Array
    """The ranges (2, n) between which each could have matched."""

    @classmethod
    def of(cls, matches: Matches, mount: Pose) -> "PlanarMatches":
        origins, bearings = transform_points(mount, matches.origins), matches.bearings @ mount[:3, :3].T
        ahead, points = _complex(bearings), _complex(matches.points)
        level, centre = np.maximum(np.abs(ahead), 1e-6), complex(points[0])
        slopes, heights = np.array([bearings[:, 2] / level, matches.points[:, 2] - origins[:, 2]], np.float32)
        origins, directions, points = np.array([_complex(origins), ahead / level, points - centre], np.complex64)
        reaches = np.outer([1 / MAX_ZOOM, MAX_ZOOM], matches.ranges)
        return cls(mount, centre, origins, directions, slopes, points, heights, reaches)

    @property
    def possible(self) -> Array:
        """A mask of the matches whose point has their elevation from some range."""
        low, high = self.heights / self.reaches
        return (self.slopes > np.minimum(low, high) - ROCKING_RAD) & (self.slopes < np.maximum(low, high) + ROCKING_RAD)

    def solve(self, first: Array, second: Array) -> tuple[Array, Array]:
        """The turns and the shifts from those pairs of matches that agree with each other.

        The steeper match's elevation gives its range. The other one's range follows from the distance between the two
        points, and its elevation checks the result.
        """
        swap = np.abs(self.slopes[second]) > np.abs(self.slopes[first])
        first, second = np.where(swap, second, first), np.where(swap, first, second)
        steep = (np.abs(self.slopes) > _LEAST_SLOPE) & (self.slopes * self.heights > 0)
        ranges = self.heights / np.where(steep, self.slopes, 1)
        first, second = first[steep[first]], second[steep[first]]
        local, apart = (self.origins + ranges * self.directions)[first], self.points[second] - self.points[first]
        along = (local - self.origins[second]) * self.directions.conj()[second]
        room = apart.real**2 + apart.imag**2 - along.imag**2
        near_or_far = np.where(np.where(steep, ranges, np.inf)[second] > along.real, 1, -1).astype(np.float32)
        other = along.real + near_or_far * np.sqrt(np.abs(room))
        fits = np.abs(self.heights[second] - other * self.slopes[second]) < ROCKING_RAD * other
        keep = np.flatnonzero(fits & (room > 0) & (np.abs(apart) > 4 * AZIMUTH_RAD * other))
        first, second, local = first[keep], second[keep], local[keep]
        turns = apart[keep] / (self.origins[second] + other[keep] * self.directions[second] - local)
        return turns, self.points[first] - turns * local

    def inliers(self, turns: Array, shifts: Array) -> tuple[Array, Array, Array]:
        """For each inlier of each pose: the indices of both, and its misfit as a share of what is allowed."""
        poses, rows, along = self._inliers(turns, shifts)
        return poses, rows, np.hypot(*self._misfits(rows, along))

    def refined(self, turns: Array, shifts: Array) -> tuple[Array, Array]:
        """After a step of Gauss-Newton for each pose, on its inliers."""
        poses, rows, along = self._inliers(turns, shifts)
        ranges, back = along.real, self.directions[rows].conj()
        changes = np.stack([-back, -1j * back, -1j * (along + self.origins[rows] * back)])
        by_step = changes.imag / (ranges * AZIMUTH_RAD), -changes.real * self.slopes[rows] / (ranges * ROCKING_RAD)
        misfits = self._misfits(rows, along)
        system = np.array([[*own, misfit] for own, misfit in zip(by_step, misfits, strict=True)])
        products = np.einsum("kin,kjn->ijn", system, system) / (0.2 + misfits[0] ** 2 + misfits[1] ** 2)
        sums = np.array([np.bincount(poses, one, len(turns)) for row in products[:3] for one in row])
        sums = sums.T.reshape(-1, 3, 4)
        x, y, yaw = -np.linalg.solve(sums[:, :, :3] + _DAMPING * np.eye(3), sums[:, :, 3:])[:, :, 0].T
        return (turns * np.exp(1j * yaw)).astype(np.complex64), (shifts + turns * (x + 1j * y)).astype(np.complex64)

    def positions(self, shifts: Array) -> Array:
        """Of the body, roughly."""
        flat = shifts + self.centre
        return np.column_stack([flat.real, flat.imag, np.full(len(shifts), self.mount[2, 3])])

    def _inliers(self, turns: Array, shifts: Array) -> tuple[Array, Array, Array]:
        """With each point along its bearing and across it. That is linear in the pose, so a product tests them all."""
        back = self.directions.conj()
        of_poses = np.column_stack([turns.conj(), -turns.conj() * shifts, -np.ones_like(turns)])
        of_matches = np.stack([self.points * back, back, self.origins * back])
        wide = np.hstack([of_poses.real, of_poses.imag])
        ranges, aside = (wide @ np.vstack([one.real, -one.imag]) for one in (of_matches, -1j * of_matches))
        flat = np.flatnonzero(np.abs(aside) < AZIMUTH_RAD * ranges)
        (poses, rows), along = np.divmod(flat, len(back)), ranges.flat[flat] + 1j * aside.flat[flat]
        fits = (np.abs(self._misfits(rows, along)[1]) < 1) & (along.real > self.reaches[0, rows])
        return poses[fits], rows[fits], along[fits]

    def _misfits(self, rows: Array, along: Array) -> tuple[Array, Array]:
        """In azimuth and in elevation."""
        across, upwards = along.imag / along.real, self.heights[rows] / along.real - self.slopes[rows]
        return across / AZIMUTH_RAD, upwards / ROCKING_RAD

    def pose(self, turn: complex, shift: complex) -> Pose:
        position = complex(shift) + self.centre
        return planar_pose(position.real, position.imag, float(np.angle(turn))) @ self.mount


def planar_ransac(matches: Matches, mount: Pose, near: Pose | None = None) -> Pose | None:
    """The body's pose, given `ground_from_body`, at the same place as any `near`. It is rough, and may be wrong."""
    if len(matches) < 2:
        return None
    planar = PlanarMatches.of(matches, mount)
    if not len(possible := np.flatnonzero(planar.possible)):
        return None
    turns, shifts = planar.solve(*np.random.default_rng(0).choice(possible, (2, _PAIRS)))
    if near is not None:
        ground = near @ invert(mount)
        here = np.abs(shifts + planar.centre - complex(*ground[:2, 3])) < SAME_PLACE_M
        here &= (turns * complex(*ground[:2, 0]).conjugate()).real > np.cos(np.radians(SAME_PLACE_DEG))
        turns, shifts = turns[here], shifts[here]
    turns, shifts = fullest_bins(turns, shifts, _SCORED)
    if not len(turns):
        return None
    best = np.bincount(planar.inliers(turns, shifts)[0], minlength=1).argmax()
    return planar.pose(turns[best], shifts[best])


def fullest_bins(turns: Array, shifts: Array, count: int) -> tuple[Array, Array]:
    """Hough voting: the median pose of each of the bins that hold most, the fullest first."""
    cells = np.floor([shifts.real / _BIN_M, shifts.imag / _BIN_M, np.angle(turns) / _BIN_RAD]).astype(np.int64)
    keys = (cells[0] << 36) + (cells[1] << 8) + cells[2]
    order = np.argsort(keys, kind="stable")
    _, starts, sizes = np.unique(keys[order], return_index=True, return_counts=True)
    fullest = np.argsort(-sizes, kind="stable")[:count]
    members = order[starts[fullest, None] + (sizes[fullest, None] * np.linspace(0.05, 0.95, 7)).astype(int)]
    poses = turns[members], shifts[members]
    spread = sum(np.abs(one[:, :, None] - one[:, None]).sum(axis=2) * w for one, w in zip(poses, (3, 1), strict=True))
    chosen = members[np.arange(len(members)), np.argmin(spread, axis=1)]
    return turns[chosen], shifts[chosen]


def _complex(vectors: Array) -> Array:
    return vectors[:, 0] + 1j * vectors[:, 1]
