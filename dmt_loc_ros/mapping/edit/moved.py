"""The points of an object that has moved. Left in the map, they make its old place a look-alike of its new one."""

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.features.features import FLOOR
from dmt_loc_ros.localization.covisibility import VIEWPOINT_DEG, VIEWPOINT_M
from dmt_loc_ros.mapping.link.revisits import Revisits
from dmt_loc_ros.mapping.link.shared_points import coincide
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.tracking.visit import cell_shares

MOVED_M = 0.25
"""More than the pose of a confirmed view may be off."""
FEWEST_MATCHES = 20
CLEAR_LEAD = 3.0
"""A cell has moved if it has that many times more landmarks that are seen elsewhere than in their place."""
_COMPARED = 6


def moved_points(revisits: Revisits, old: StoredMap, views: list[int]) -> Array:
    """Their keys. Only keyframes at whose viewpoint the robot has just been are judged, so a twin elsewhere stays."""
    poses, keys = revisits.draft.poses, [np.empty(0, np.uint64)]
    new = np.isin(np.arange(len(poses)), views)
    for keyframe in range(len(old)):
        metres, degrees = separation(poses[new], poses[keyframe])
        if np.any((metres < VIEWPOINT_M / 2) & (degrees < VIEWPOINT_DEG / 2)):
            own = old.keys_of(revisits.draft.arrays(keyframe)["point_ids"], old.runs[keyframe])
            keys.append(own[_moved(revisits, keyframe, revisits.nearby(keyframe, new))])
    return np.unique(np.concatenate(keys))


def _moved(revisits: Revisits, keyframe: int, views: list[int]) -> Array:
    """A mask of its landmarks."""
    scene = revisits.scene
    ours = scene.landmarks(keyframe)
    in_place, elsewhere = np.zeros((2, len(ours.points)), dtype=bool)
    for theirs in map(scene.landmarks, views[:_COMPARED]):
        found = scene.kind.match(ours, theirs)
        near = coincide(ours, theirs, found.pairs, MOVED_M)
        in_place[found.pairs[near, 0]] = True
        elsewhere[found.pairs[~near & found.sure[found.clear], 0]] = True
    if np.count_nonzero(elsewhere := elsewhere & ~in_place & (ours.families != FLOOR)) < FEWEST_MATCHES:
        return np.zeros_like(elsewhere)
    places = scene.stored(keyframe).places
    return cell_shares(places, elsewhere)[1] > CLEAR_LEAD * cell_shares(places, in_place)[1]
