"""Gives a point one id, however many visits have seen it."""

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.transforms import unit
from dmt_loc_ros.localization.scene import MapLandmarks, Scene
from dmt_loc_ros.mapping.draft import Draft
from dmt_loc_ros.mapping.link.revisits import Revisits

NEIGHBOURS = 2
ACROSS_M, ACROSS_RAD, ALONG_SIGMAS = 0.05, np.radians(1.5), 3.0
"""How far apart two visits may put one point: the noise of their poses, and that of its range."""


def same_points(scene: Scene, keyframe: int, other: int) -> Array:
    """Index pairs (n, 2) of the landmarks of two keyframes that look alike and lie in one place."""
    ours, theirs = scene.landmarks(keyframe), scene.landmarks(other)
    pairs = scene.kind.match(ours, theirs).pairs
    return pairs[coincide(ours, theirs, pairs, ACROSS_M)]


def coincide(ours: MapLandmarks, theirs: MapLandmarks, pairs: Array, metres: float) -> Array:
    """For each index pair, whether its two lie in one place, if the poses may be off by that much."""
    a, b = pairs.T
    gaps = theirs.points[b] - ours.points[a]
    sights, tolerance = unit(ours.slides[a]), metres + ACROSS_RAD * ours.ranges[a]
    along = np.einsum("ij,ij->i", gaps, sights)
    doubt = ALONG_SIGMAS * np.linalg.norm(np.hstack([ours.slides[a], theirs.slides[b]]), axis=1)
    across = np.linalg.norm(gaps - along[:, None] * sights, axis=1)
    return (np.abs(along) < tolerance + doubt) & (across < tolerance)


def share_points(draft: Draft) -> None:
    """Renumbers the new keyframes' points. Each takes the lowest id that any visit has given it."""
    if not (draft.kind and (new := draft.kept_of(draft.runs))):
        return
    revisits, links = Revisits(draft, draft.drives), [np.empty((0, 2), dtype=np.uint32)]
    for keyframe in new:
        for other in revisits.nearby(keyframe, revisits.earlier(keyframe))[:NEIGHBOURS]:
            ours, theirs = same_points(revisits.scene, keyframe, other).T
            pairs = np.column_stack(
                [draft.arrays(keyframe)["point_ids"][ours], draft.arrays(other)["point_ids"][theirs]]
            )
            links.append(pairs[pairs[:, 1] >= draft.info.first_shared_point])
    ids, ends = np.unique(np.concatenate(links).ravel(), return_inverse=True)
    if not len(ids):
        return
    graph = coo_matrix((np.ones(len(ends) // 2, dtype=bool), (ends[::2], ends[1::2])), shape=(len(ids), len(ids)))
    groups = connected_components(graph, directed=False)[1]
    lowest = ids[np.unique(groups, return_index=True)[1]][groups]
    for keyframe in new:
        own = draft.arrays(keyframe)["point_ids"]
        places = np.minimum(np.searchsorted(ids, own), len(ids) - 1)
        if (linked := ids[places] == own).any():
            draft.store(keyframe, {"point_ids": np.where(linked, lowest[places], own)})
