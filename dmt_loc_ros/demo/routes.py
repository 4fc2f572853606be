"""The named drives through the building."""

import numpy as np

from dmt_loc_ros.demo.drives import TICK_HZ, Drive, Route, follow, stand

_SW, _SE, _NE, _NW = (1.3, 1.3), (4.6, 1.3), (4.6, 4.1), (1.3, 4.1)
_SOUTH_AISLE, _NORTH_AISLE = (8.7, 1.3), (8.7, 4.1)
_LOUNGE = [(1.3, 7.3), (3.2, 7.3), (1.3, 7.3)]

MAPPED_ROUTE: Route = [
    *[_SW, _SOUTH_AISLE, _SE, _NE, _NW, _SW],
    *[_NW, *_LOUNGE, _NW],
    *[_NORTH_AISLE, _NE, _SE, _SW],
]
"""Every stretch of the hall, the lounge and both aisles, in both directions."""

OFFICE_ROUTE: Route = [(5.6, 6.8), (8.3, 6.8), (8.3, 7.9), (5.6, 7.9), (5.6, 6.8)]


def mapping_drive() -> Drive:
    return follow(MAPPED_ROUTE)


def patrol(duration_s: float, seed: int, route: Route = MAPPED_ROUTE, stray_m: float = 0.15) -> Drive:
    """Laps of a closed route, each missing every waypoint by up to `stray_m` in x and y."""
    lap_m = np.linalg.norm(np.diff(route, axis=0), axis=1).sum()
    waypoints = np.tile(route[:-1], (int(duration_s * 0.5 / lap_m) + 2, 1))
    waypoints += np.random.default_rng(seed).uniform(-stray_m, stray_m, waypoints.shape)
    return follow(waypoints.tolist(), seed)[: round(duration_s * TICK_HZ)]


def kidnap_drive() -> Drive:
    """Switched on in the hall, driven, carried to the lounge with the lens covered, and driven back to the hall."""
    before = stand(1.7, 1.1, np.arctan2(0.4, 3.1), 2).then(follow([(1.7, 1.1), (4.8, 1.5), (4.4, 3.6)], seed=1))
    after = follow([(3.1, 7.5), (1.5, 7.2), (1.15, 3.9), (1.4, 1.8)], seed=2)
    return before.then(after).with_lens_covered(before.duration_s - 1, before.duration_s + 1)
