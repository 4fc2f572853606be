"""The look-alikes that a build found, as one more source of places."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import scipy
from scipy.spatial import cKDTree

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.transforms import invert, pose_from, transform_points
from dmt_loc_ros.localization.fit import Fit
from dmt_loc_ros.localization.places import Place, PlaceSolver
from dmt_loc_ros.localization.scene import Scene
from dmt_loc_ros.localization.tally import in_cells
from dmt_loc_ros.maps.contents import LookAlike

_ONE_AREA_M = 1.5
"""Look-alike keyframes this close together belong to one area."""
_NEAREST = 64
_AMONG_M = 1.0
_REACH_M = 0.4
"""A point this close to a landmark of a look-alike keyframe exists twice."""
_MIN_SHARE = 0.9


class LookAlikes:
    """The areas of a map that exist twice: their landmarks, and where the other one is.

    Search alone may miss the other one, since it may have been mapped only at other headings or from further away.
    """

    def __init__(self, look_alikes: Sequence[LookAlike], scene: Scene) -> None:
        here, there = np.array([(one.keyframe, one.other) for one in look_alikes], dtype=np.intp).reshape(-1, 2).T
        mapped = here != there  # Otherwise the other place has been removed from the map.
        self._keyframes = np.concatenate([here, there[mapped]])
        self._removed = np.pad(~mapped, (0, mapped.sum()))
        self._cameras = cKDTree(scene.poses[self._keyframes, :3, 3])
        if look_alikes:
            fits = np.array([one.pose for one in look_alikes])
            there_from_here = pose_from(fits[:, :3], fits[:, 3:]) @ invert(scene.poses[here])
            self._other_from_map = np.concatenate([there_from_here, invert(there_from_here)[mapped]])
            links = self._cameras.sparse_distance_matrix(self._cameras, _ONE_AREA_M, output_type="coo_matrix")
            links.data[:] = 1
            self._areas = scipy.sparse.csgraph.connected_components(links, directed=False)[1]
            self._extent = functools.lru_cache(16)(functools.partial(_extent, scene, self._keyframes, self._areas))

    def rivals(self, place: Place, solver: PlaceSolver) -> Iterator[Place]:
        """Where else the query may be, if it sees mostly things that exist twice.

        Those things fit there as they do here, whatever was mapped of them. Only the rest of the view can differ.
        """
        tried = [place]
        for area, twice in self._seen_areas(place):
            own = self._areas == area
            for other_from_map, removed in zip(self._other_from_map[own], self._removed[own], strict=True):
                pose = other_from_map @ place.pose
                if not any(known.holds(pose) for known in tried):
                    there = None if removed else solver.examine(pose)
                    tried.append(_carried(place, twice, other_from_map, solver, there, self._surround(place)))
                    yield tried[-1]

    def _surround(self, place: Place) -> bool:
        """Whether the query stands among things that exist twice, and sees mostly those."""
        return any(self._extent(area).query(place.pose[:3, 3])[0] <= _AMONG_M for area, _ in self._seen_areas(place))

    def _seen_areas(self, place: Place) -> Iterator[tuple[int, Array]]:
        """Each with the part of the support that lies in it."""
        if count := min(_NEAREST, len(self._keyframes)):
            for area in np.unique(self._areas[self._cameras.query(place.pose[:3, 3], count)[1]]).tolist():
                twice = np.isfinite(self._extent(area).query(place.support.points, distance_upper_bound=_REACH_M)[0])
                if twice.sum() > _MIN_SHARE * len(twice):
                    yield area, twice


def _carried(
    place: Place, twice: Array, other_from_map: Pose, solver: PlaceSolver, there: Place | None, always: bool
) -> Place:
    """The place at the look-alike. Where nothing was mapped `there`, things that exist twice count as at `place`.

    They `always` do for a query among them: what contradicts them is an accident of mapping. A removed place has no
    keyframes, whatever those near it seem to show.
    """
    support = place.support.where(twice)
    slides = support.slides @ other_from_map[:3, :3].T
    support = replace(support, points=transform_points(other_from_map, support.points), slides=slides)
    pose = other_from_map @ place.pose
    here = place.fit.tally
    own = (
        there.fit.tally
        if there
        else replace(here, tested=0 * here.tested, expected=0 * here.expected, agreed=0 * here.agreed)
    )
    cells = in_cells(solver.counted(support.upright.features)).sum(axis=0) > 0
    fit = Fit(own.overlaid(here, cells if always else cells & ~in_cells(own.tested).any(axis=0)))
    if there and own.tested.any():
        return Place(pose, there.anchors, support, fit, there.floor)
    return Place(pose, [], support, fit, original=place)


def _extent(scene: Scene, keyframes: Array, areas: Array, area: int) -> cKDTree:
    members = np.unique(keyframes[areas == area]).tolist()
    return cKDTree(np.concatenate([scene.landmarks(keyframe).points for keyframe in members]))
