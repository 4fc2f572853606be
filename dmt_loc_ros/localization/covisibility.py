"""Which keyframes to compare a query with, by where they stand and what they see."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.transforms import separation, unit
from dmt_loc_ros.features.features import FLOOR
from dmt_loc_ros.localization.correspondence import ViewMatcher
from dmt_loc_ros.localization.recognisability import FAINT
from dmt_loc_ros.localization.scene import Scene
from dmt_loc_ros.localization.tally import bin_of

VIEWPOINT_M, VIEWPOINT_DEG = 0.7, 20.0
_NEAREST, _NEAR_ENOUGH_TO_SEE = 256, 96
DEG_PER_M = 30.0
_CANDIDATES = 12
_GRID = 4, 6


def clusters(
    poses: Pose, ranked: Sequence[int], metres: float = VIEWPOINT_M, degrees: float = VIEWPOINT_DEG
) -> Iterator[list[int]]:
    """The ranked keyframes in groups of about one viewpoint. Each group keeps their order, and so do the groups."""
    left = np.array(ranked, dtype=np.intp)
    while len(left):
        apart = separation(poses[left], poses[left[0]])
        near = (apart[0] <= metres) & (apart[1] <= degrees)
        yield left[near].tolist()
        left = left[~near]


def around(poses: Pose, camera: Pose, usable: Array) -> list[int]:
    """Different keyframes, of the `usable` ones, that may see a part of what a camera there does. The nearest first."""
    near = _nearest(poses, camera, usable, _NEAREST)
    metres, degrees = separation(poses[near], camera)
    ranked = near[np.argsort(metres + degrees / DEG_PER_M)]
    return [group[0] for group in islice(clusters(poses, ranked.tolist(), 0.2, 10.0), _CANDIDATES)]


def covering(view: ViewMatcher, scene: Scene, pose: Pose, chosen: Sequence[int], usable: Array, most: int) -> list[int]:
    """Covisibility expansion: `chosen`, and then the `usable` keyframes that best fill the rest of the view.

    They may face any way. What counts is where their landmarks lie in the view, and how recognisable they are.
    """
    near = _nearest(scene.poses, pose @ view.body_from_camera, usable, _NEAR_ENOUGH_TO_SEE)
    keyframes = np.concatenate([np.array(chosen, dtype=np.intp), np.setdiff1d(near, chosen)])
    counts = in_view(view, scene, pose, keyframes)
    chosen, filled = list(chosen), counts[: len(chosen)].sum(axis=0)
    counts[: len(chosen)] = 0
    while len(chosen) < most and counts.any():
        best = int(np.argmax(np.log1p(filled + counts).sum(axis=1)))
        chosen.append(int(keyframes[best]))
        filled, counts[best] = filled + counts[best], 0
    return chosen


def in_view(view: ViewMatcher, scene: Scene, pose: Pose, keyframes: Array) -> Array:
    """About how many landmarks of each should match in each cell of the view. The floor has cells of its own."""
    camera, (sights, families, stands_for) = pose @ view.body_from_camera, scene.samples(keyframes)
    ours = sights + (scene.poses[keyframes, None, :3, 3] - camera[:3, 3]).astype(np.float32)
    places, inside = view.in_image(unit(ours @ camera[:3, :3].astype(np.float32)))
    chances, on_floor = view.chances(families[inside], ours[inside], sights[inside]), families[inside] == FLOOR
    shape = len(keyframes), 2, *_GRID
    cells = np.ravel_multi_index((np.nonzero(inside)[0], on_floor, *bin_of(places[inside], _GRID)), shape)
    counts = np.bincount(cells, chances * (chances > FAINT) * stands_for[inside], np.prod(shape))
    return counts.reshape(len(keyframes), np.prod(shape[1:])).astype(np.float32)


def _nearest(poses: Pose, camera: Pose, usable: Array, count: int) -> Array:
    offsets = poses[:, :3, 3] - camera[:3, 3]
    distances = np.where(usable, np.einsum("ij,ij->i", offsets, offsets), np.inf)
    near = np.argpartition(distances, min(count, len(poses)) - 1)[:count]
    return near[usable[near]]
