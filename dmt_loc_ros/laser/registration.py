"""The motion between two occupancy grids of one site."""

from dataclasses import dataclass

import cv2
import numpy as np
import scipy  # Its modules load on first use. The optimisers take 13 MB, which the node seldom needs.
from scipy.spatial import cKDTree

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.transforms import invert, planar_pose, yaw_rad
from dmt_loc_ros.laser.grid import OCCUPIED_PERCENT, OccupancyGrid

SAME_WALLS = 0.7
"""Two grids have one origin if they agree on this share of the obstacles."""
_NEAR_M, _FEWEST_NEAR = 0.15, 20
_MOST_WALLS = 2000
_COARSE_CELLS, _TURNS, _CANDIDATES = 160, 240, 12
_AS_GOOD = 0.97
"""Another motion that fits this well makes the site symmetric."""
_UNCHANGED, _REMODELLED = 0.995, 0.4
"""A grid that has kept the first share of another's obstacles has its origin. One with under the second is not of its
site. In between, it has its origin unless some motion fits better."""


@dataclass(frozen=True)
class Registration:
    new_from_old: Pose
    agreement: float


def walls_of(grid: OccupancyGrid, most: int = _MOST_WALLS) -> Array:
    """A sample (n, 2) of its obstacles, in the map's frame."""
    cells = np.argwhere(grid.cells >= OCCUPIED_PERCENT)[:, ::-1]
    cells = cells[np.random.default_rng(0).permutation(len(cells))[:most]]
    return (cells + 0.5) * grid.resolution_m @ grid.map_from_grid[:2, :2].T + grid.map_from_grid[:2, 3]


def agreement(walls: Array, grid: OccupancyGrid) -> float:
    """The share of the walls that the grid has too, of those that lie where it is known. A grid may grow or shrink."""
    points, near = _moved(invert(grid.map_from_grid), walls), _kept(walls, grid)
    cells = np.floor(points / grid.resolution_m).astype(np.intp)[:, ::-1]
    inside = ((cells >= 0) & (cells < grid.cells.shape)).all(axis=1)
    missing = np.count_nonzero(grid.cells[tuple(cells[inside & ~near].T)] >= 0)
    return float(near.sum() / (near.sum() + missing)) if near.sum() >= _FEWEST_NEAR else 0.0


def register(old: OccupancyGrid, new: OccupancyGrid) -> Registration:
    """Refuses grids that do not fit, or that fit in two ways."""
    ours, theirs = walls_of(old, 10 * _MOST_WALLS), walls_of(new, 100 * _MOST_WALLS)
    if min(len(ours), len(theirs)) < _FEWEST_NEAR:
        raise SourceError("a grid has next to no obstacles, so the two cannot be aligned")
    fits, overlaps = _fits(ours, theirs)
    best = fits[int(np.argmax(overlaps))]
    if (share := agreement(_moved(best, ours), new)) < SAME_WALLS:
        raise SourceError(f"at best, the new grid has {share:.0%} of the old one's obstacles: are they of one site?")
    for other, overlap in zip(fits, overlaps, strict=True):
        if overlap > _AS_GOOD * max(overlaps) and np.abs(_moved(other, ours) - _moved(best, ours)).max() > 1.0:
            raise SourceError(f"the grids fit in two ways. Choose by giving {as_flags(best)} or {as_flags(other)}")
    return Registration(_polished(best, ours, new), share)


def has_the_walls_of(old: OccupancyGrid, new: OccupancyGrid) -> bool:
    """Quick, and true only where `new` clearly has the same origin."""
    return len(ours := walls_of(old)) >= _FEWEST_NEAR and bool(_kept(ours, new).mean() >= _UNCHANGED)


def misfit(old: OccupancyGrid, new: OccupancyGrid) -> str:
    """Why the two do not share an origin. Empty if they do, or if one has no obstacles to tell by.

    Agreement alone would not do: a grid that is shifted along its aisles keeps more of it than one that is touched up.
    """
    ours, theirs = walls_of(old, 10 * _MOST_WALLS), walls_of(new, 100 * _MOST_WALLS)
    if min(len(ours), len(theirs)) < _FEWEST_NEAR or has_the_walls_of(old, new):
        return ""
    fits, overlaps = _fits(ours, theirs)
    shift_m = np.linalg.norm(_moved(best := fits[int(np.argmax(overlaps))], ours) - ours, axis=1).mean()
    moved = _kept(ours, new).sum() < _AS_GOOD * max(overlaps) and shift_m > _near_m(new)
    if moved and agreement(_moved(best, ours), new) >= SAME_WALLS:
        return f"its walls lie {shift_m:.1f} m from that one's"
    share = agreement(ours, new)
    return f"it has only {share:.0%} of that one's obstacles" if moved or share < _REMODELLED else ""


def as_flags(pose: Pose) -> str:
    """Those of `dmt-loc map transform`."""
    return f"--x {pose[0, 3]:.3f} --y {pose[1, 3]:.3f} --yaw-deg {np.degrees(yaw_rad(pose)):.2f}"


def _near_m(grid: OccupancyGrid) -> float:
    return max(_NEAR_M, 1.5 * grid.resolution_m)


def _kept(walls: Array, grid: OccupancyGrid) -> Array:
    """A mask of those that the grid has too."""
    return grid.clearance_m(_moved(invert(grid.map_from_grid), walls) @ [1, 1j]) <= _near_m(grid)


def _fits(ours: Array, theirs: Array) -> tuple[list[Pose], list[int]]:
    """The likeliest motions, and how many of our obstacles each lays on one of theirs. One starts from no motion."""
    tree, cell_m = cKDTree(theirs), max(np.ptp(ours, axis=0).max(), np.ptp(theirs, axis=0).max()) / _COARSE_CELLS
    starts = [np.eye(4), *_coarse(ours, theirs, cell_m)]
    fits = [_refined(pose, ours[:_MOST_WALLS], tree, 3 * cell_m) for pose in starts]
    return fits, [int(np.count_nonzero(tree.query(_moved(pose, ours))[0] < _NEAR_M)) for pose in fits]


def _coarse(ours: Array, theirs: Array, cell_m: float) -> list[Pose]:
    """For each of the best few turns, the shift with the highest correlation."""
    reach = int(np.linalg.norm(ours - ours.mean(axis=0), axis=1).max() / cell_m) + 2
    corner = theirs.min(axis=0) - 2 * reach * cell_m
    field = _raster((theirs - corner) / cell_m, np.ptp(theirs, axis=0) / cell_m + 4 * reach + 1)
    field, scores, poses = cv2.GaussianBlur(field, (0, 0), 1.0), [], []
    for yaw in np.linspace(0, 2 * np.pi, _TURNS, endpoint=False):
        turned = _moved(planar_pose(0, 0, yaw), ours)
        start = turned.mean(axis=0) - reach * cell_m
        template = _raster((turned - start) / cell_m, np.full(2, 2 * reach + 1))
        _, score, _, place = cv2.minMaxLoc(cv2.matchTemplate(field, template, cv2.TM_CCORR))
        x, y = corner + np.multiply(place, cell_m) - start
        scores.append(score / template.sum())
        poses.append(planar_pose(x, y, yaw))
    peaks = np.flatnonzero((scores >= np.roll(scores, 1)) & (scores >= np.roll(scores, -1)))
    return [poses[peak] for peak in peaks[np.argsort(-np.take(scores, peaks))][:_CANDIDATES]]


def _raster(cells: Array, size: Array) -> Array:
    image = np.zeros(size.astype(int)[::-1], np.float32)
    image[tuple(cells.astype(int).T[::-1])] = 1
    return image


def _refined(pose: Pose, ours: Array, theirs: cKDTree, reach_m: float) -> Pose:
    """Iterative closest point, with a reach that narrows."""
    for limit_m in np.geomspace(max(reach_m, _NEAR_M), _NEAR_M, 60):
        gaps, nearest = theirs.query(_moved(pose, ours))
        if np.count_nonzero(near := gaps < limit_m) < _FEWEST_NEAR:
            break
        start, end = ours[near] @ [1, 1j], theirs.data[nearest[near]] @ [1, 1j]
        yaw = float(np.angle(np.vdot(start - start.mean(), end - end.mean())))
        shift = end.mean() - np.exp(1j * yaw) * start.mean()
        pose = planar_pose(shift.real, shift.imag, yaw)
    return pose


def _polished(pose: Pose, ours: Array, grid: OccupancyGrid) -> Pose:
    """The peak of the smooth correlation. Closest points alone may settle a cell off, since walls lie on a lattice."""
    occupied = (grid.cells >= OCCUPIED_PERCENT).astype(np.float32)
    field = cv2.GaussianBlur(occupied, (0, 0), 1.5, borderType=cv2.BORDER_CONSTANT)
    centre, radius_m = planar_pose(ours[:, 0].mean(), ours[:, 1].mean(), 0), np.linalg.norm(ours.std(axis=0))

    def shifted(cells: Array) -> Pose:
        x, y, arc = cells * grid.resolution_m
        return pose @ centre @ planar_pose(x, y, arc / radius_m) @ invert(centre)

    def cost(cells: Array) -> float:
        points = _moved(invert(grid.map_from_grid) @ shifted(cells), ours) / grid.resolution_m - 0.5
        return -float(scipy.ndimage.map_coordinates(field, points.T[::-1], np.float64, order=1, mode="nearest").mean())

    return shifted(
        scipy.optimize.minimize(cost, np.zeros(3), method="Nelder-Mead", options={"initial_simplex": np.eye(4, 3)}).x
    )


def _moved(pose: Pose, points: Array) -> Array:
    return points @ pose[:2, :2].T + pose[:2, 3]
