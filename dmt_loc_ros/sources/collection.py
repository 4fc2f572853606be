"""Photos that no clock orders, as structure from motion takes them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import PurePosixPath

import numpy as np
from scipy.spatial import KDTree

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.sources.limits import MAX_PHOTOS
from dmt_loc_ros.sources.picture_source import Shot
from dmt_loc_ros.sources.tables import in_seconds

SHORTER = 0.5
"""The order of the names gives way to a tour of under this share of its length."""
TURN_IN_STEPS = 8.0
"""For the tour, a turn by one radian counts as this many of the usual distances between photos."""
_NEIGHBOURS = 16


def by_name(name: str) -> str:
    """A key under which img9 comes before img10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)


def stamped(names: Iterable[str]) -> list[tuple[float, str]]:
    """In order. Names that are all different numbers are stamps, and any others count from zero."""
    names = sorted(names, key=by_name)
    if len(names) > MAX_PHOTOS:
        raise SourceError(f"there are {len(names):,} images, and the limit is {MAX_PHOTOS:,}")
    return sorted(zip(named_stamps(names) or map(float, range(len(names))), names, strict=True))


def named_stamps(names: Sequence[str]) -> list[float] | None:
    """None unless the names are all different numbers."""
    stems = [PurePosixPath(name).stem for name in names]
    if names and all(re.fullmatch(r"[0-9]{1,19}(\.[0-9]{1,9})?", stem) for stem in stems):
        stamps = in_seconds(list(map(Decimal, stems)))
        if len(set(stamps)) == len(names):
            return stamps
    return None


def collection(shots: Sequence[Shot]) -> list[Shot]:
    """The shots with stamps from their names, and in an order in which each is near the one before."""
    named = {shot.name: shot for shot in shots}
    if len(named) < len(shots):
        raise SourceError("an image is listed twice")
    ordered = [replace(named[name], stamp=stamp, in_collection=True) for stamp, name in stamped(named)]
    if len(ordered) < 3 or any(shot.map_from_camera is None for shot in ordered):
        return ordered
    if (order := route_order(np.array([shot.map_from_camera for shot in ordered]))) == sorted(order):
        return ordered
    return [replace(ordered[index], stamp=float(number)) for number, index in enumerate(order)]


def route_order(poses: Pose) -> list[int]:
    """Their own, unless a tour of them is far shorter."""
    tour = _tour(places := _places(poses))
    return tour if _length(places[tour]) < SHORTER * _length(places) else list(range(len(poses)))


def scale_warnings(what: str, settings: SourceSettings) -> list[str]:
    warning = (
        f"{what} has no unit of its own, and is taken to be in metres. Unless it was aligned to measured positions, "
        "every distance and covariance is off by its scale, which --trajectory-units-per-m corrects"
    )
    return [warning] if settings.trajectory_units_per_m == 1 else []


def _places(poses: Pose) -> Array:
    """Points that are close where photos are taken from near each other and in one direction."""
    positions = poses[:, :3, 3]
    distinct = np.unique(positions, axis=0)
    step = np.median(KDTree(distinct).query(distinct, 2)[0][:, 1]) if len(distinct) > 1 else 1.0
    return np.hstack([positions, TURN_IN_STEPS * step * poses[:, :3, 2]])


def _tour(places: Array) -> list[int]:
    """Each step goes to the nearest place that is left."""
    neighbours = KDTree(places).query(places, min(_NEIGHBOURS, len(places)))[1]
    tour, left = [0], np.arange(len(places)) > 0
    for _ in range(len(places) - 1):
        near = neighbours[tour[-1]]
        if not len(near := near[left[near]]):
            near = np.flatnonzero(left)
        tour.append(int(near[np.linalg.norm(places[near] - places[tour[-1]], axis=1).argmin()]))
        left[tour[-1]] = False
    return tour


def _length(places: Array) -> float:
    return float(np.linalg.norm(np.diff(places, axis=0), axis=1).sum())
