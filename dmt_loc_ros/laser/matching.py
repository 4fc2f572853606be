"""How well a scan fits the occupancy grid at a pose, and where else it does."""

import itertools
from dataclasses import dataclass

import cv2
import numpy as np

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.transforms import invert, planar_pose, yaw_rad
from dmt_loc_ros.laser.grid import OccupancyGrid
from dmt_loc_ros.laser.scan import SECTORS, Scan

HIT_M = 0.15
HIT, SHORT, BEHIND, THROUGH = 0.7, -0.4, -0.5, -1.8
"""The evidence of one sector, in nats. It may end on an obstacle, or short of any, as on a person. It may end on one
behind another, as when furniture has gone. Or it passes through an obstacle and ends on none."""
CLEAR_FIT, MISFIT = 10.0, -3.0
"""A scan with more evidence has the shape of the place. One with less was not taken there."""

_REFINEMENTS = ((0.125, 3.0), (0.05, 1.2), (0.025, 0.5))
"""Each takes up to two steps of that many metres and degrees."""
_OFFSETS = np.array(list(itertools.product(range(-2, 3), repeat=3)))
_SHIFTS = 0.05 * np.array(list(itertools.product(range(-6, 7), repeat=2))) @ [1, 1j]
_NAT_M, _CLEARLY_BETTER = 0.2, 2.0
"""A shift of that many metres has to gain a nat. A shifted pose replaces the refined one if it gains that many more."""
_COARSE_M, _HEADINGS, _COARSE_BEAMS = 0.2, 88, 48
_PEAK_SHARE, _MOST_PEAKS = 0.7, 400


@dataclass(frozen=True)
class ScanFit:
    pose: Pose
    """Of the base, where the scan fits best near the pose that was tried."""
    evidence: float
    """The log likelihood ratio of the scan there, against a wrong place."""


def fit_scan(grid: OccupancyGrid, scan: Scan, pose: Pose) -> ScanFit:
    """The pose may move by 0.4 m and 9°, since a visual map and a grid never agree exactly."""
    in_grid = invert(grid.map_from_grid) @ pose
    given, yaw = complex(*in_grid[:2, 3]), yaw_rad(in_grid)
    position, sample = given, scan.points[::2, :2] @ [1, 1j]
    for metres, degrees in _REFINEMENTS:
        positions, yaws = position + metres * _OFFSETS[:, :2] @ [1, 1j], yaw + np.radians(degrees) * _OFFSETS[:, 2]
        gaps = grid.clearance_m(positions[:, None] + np.exp(1j * yaws)[:, None] * sample)
        closeness = np.exp(-0.5 * (gaps / (metres + 0.05)) ** 2).sum(axis=1)
        best = np.argmax(closeness - 0.05 * np.abs(_OFFSETS).sum(axis=1))  # Along a corridor, stay.
        position, yaw = positions[best], yaws[best]

    # Beside furniture that has moved a little, those steps may align the furniture and miss the walls.
    hits = grid.clearance_m(given + _SHIFTS[:, None] + np.exp(1j * yaw) * sample) <= _hit_m(grid)
    gains = (HIT - SHORT) * SECTORS * hits.sum(axis=1) / max(len(sample), 1) - np.abs(_SHIFTS / _NAT_M) ** 2
    other = given + _SHIFTS[np.argmax(gains)]
    evidence, others = (_evidence(grid, scan, one, yaw) for one in (position, other))
    position = other if others > evidence + _CLEARLY_BETTER else position
    return ScanFit(grid.map_from_grid @ planar_pose(position.real, position.imag, yaw), max(evidence, others))


def likely_poses(grid: OccupancyGrid, scan: Scan) -> list[Pose]:
    """Everywhere in the grid that the scan fits roughly, the best first."""
    step = max(round(_COARSE_M / grid.resolution_m), 1)
    cell_m, field = step * grid.resolution_m, grid.clearance_cm[step // 2 :: step, step // 2 :: step]
    points = scan.points[:: len(scan.points) // _COARSE_BEAMS + 1, :2] @ [1, 1j] / cell_m
    if not (len(points) and field.size):
        return []
    reach, (height, width) = int(np.abs(points).max()) + 1, field.shape
    votes = np.pad(np.clip(4 - field.astype(np.int16) // 10, 0, 3).astype(np.uint8), reach)
    stride, votes = votes.shape[1], np.append(votes, np.zeros(2 * reach, np.uint8))  # Flat rows add quicker.
    standing = (grid.cells[step // 2 :: step, step // 2 :: step] >= 0) & (field > 0)

    peaks = []
    for quarter in np.split(2 * np.pi * np.arange(_HEADINGS) / _HEADINGS, 4):  # One spot may fit at several headings.
        most, yaws = np.zeros(field.shape, np.uint8), np.zeros(field.shape, np.float32)
        for yaw in quarter:
            flat = np.zeros(height * stride, np.uint8)
            ends = np.round(points * np.exp(1j * yaw)) + reach * (1 + 1j)
            for first in (ends.imag * stride + ends.real).astype(np.intp).tolist():
                flat += votes[first : first + len(flat)]
            total = flat.reshape(height, stride)[:, :width]
            yaws[total > most], most = yaw, np.maximum(most, total)
        most *= standing
        rows, columns = np.nonzero((most == cv2.dilate(most, np.ones((5, 5), np.uint8))) & (most > 0))
        peaks.append(np.column_stack([most[rows, columns], columns, rows, yaws[rows, columns]]))
    ranked = np.concatenate(peaks)
    ranked = ranked[np.argsort(-ranked[:, 0], kind="stable")][:_MOST_PEAKS]
    centre_m = (step // 2 + 0.5) * grid.resolution_m
    return [
        grid.map_from_grid @ planar_pose(column * cell_m + centre_m, row * cell_m + centre_m, yaw)
        for count, column, row, yaw in ranked
        if count >= _PEAK_SHARE * ranked[0, 0]
    ]


def _hit_m(grid: OccupancyGrid) -> float:
    return max(HIT_M, 1.5 * grid.resolution_m)


def _evidence(grid: OccupancyGrid, scan: Scan, position: complex, yaw: float) -> float:
    origin, ends = (position + np.exp(1j * yaw) * (points[..., :2] @ [1, 1j]) for points in (scan.origin, scan.points))
    hit_m, ranges = _hit_m(grid), np.abs(ends - origin)
    along = np.arange(hit_m, ranges.max(initial=0.0), 0.7 * grid.resolution_m)
    beam, step = np.nonzero(along < ranges[:, None] - 2 * hit_m)
    blocked = grid.clearance_m(origin + ((ends - origin) / ranges)[beam] * along[step]) == 0
    crossed = np.bincount(beam[blocked], minlength=len(ranges)) > 0
    beams = np.array([[SHORT, HIT], [THROUGH, BEHIND]])[1 * crossed, 1 * (grid.clearance_m(ends) <= hit_m)]
    return float(np.sum(beams / np.bincount(scan.sectors, minlength=SECTORS)[scan.sectors]))
