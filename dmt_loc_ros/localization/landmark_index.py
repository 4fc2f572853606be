"""Every point of a map, found by its descriptor, whichever keyframe saw it: an inverted file over k-means cells."""

from dataclasses import dataclass

import cv2
import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.transforms import unit
from dmt_loc_ros.features.features import Features
from dmt_loc_ros.localization.scene import MapLandmarks, Scene

MOST_KEYFRAMES = 4000
"""Of a larger map, that many are taken at even steps. This bounds the memory, and the time to open it."""
NEIGHBOURS, PROBES = 3, 6
_MERGED_KEYFRAMES = 32
"""A point's observations among that many keyframes in a row are averaged."""
_SCALE = 127
_SAMPLES_PER_CELL = 40


@dataclass(frozen=True)
class Votes:
    """One row for each pair of a feature and a point that resembles it."""

    features: Array
    keyframes: Array
    """One that saw the point."""
    landmarks: MapLandmarks
    leads: Array
    """How much more similar the point is than the feature's first neighbour that does not vote."""


class LandmarkIndex:
    def __init__(self, scene: Scene) -> None:
        self._poses, keyframes = scene.poses, np.arange(len(scene.poses))[:: -(-len(scene.poses) // MOST_KEYFRAMES)]
        chunks = np.split(keyframes, range(_MERGED_KEYFRAMES, len(keyframes), _MERGED_KEYFRAMES))
        parts = zip(*(_points(scene, chunk) for chunk in chunks), strict=True)
        self._keyframes, self._sights, self._range_sigmas, self._families, codes = map(np.concatenate, parts)
        self._files = {
            family: _InvertedFile(codes, np.flatnonzero(self._families == family))
            for family in np.unique(self._families).tolist()
        }

    def __contains__(self, family: int) -> bool:
        return family in self._files

    def nearest(self, family: int, descriptors: Array, count: int) -> tuple[Array, Array]:
        """The points (n, count, 3) of that family that are most like each, and their similarities."""
        ids, similarities = self._files[family].nearest(descriptors, count)
        return self._poses[self._keyframes[ids], :3, 3] + self._sights[ids], similarities

    def votes(self, features: Features, usable: Array) -> Votes:
        """For points of the `usable` keyframes."""
        points, similarities = np.zeros((len(features), NEIGHBOURS + 1), int), np.zeros((len(features), NEIGHBOURS + 1))
        for family, file in self._files.items():
            if len(own := np.flatnonzero(features.families == family)):
                points[own], similarities[own] = file.nearest(features.descriptors[own], NEIGHBOURS + 1)
        leads = similarities - similarities[:, -1:].clip(0)
        rows, ranks = np.nonzero(leads > 0)
        kept = usable[self._keyframes[points[rows, ranks]]]
        rows, ranks = rows[kept], ranks[kept]
        ids = points[rows, ranks]
        keyframes, sights = self._keyframes[ids], self._sights[ids].astype(float)
        geometry = self._poses[keyframes, :3, 3], sights, self._range_sigmas[ids]
        return Votes(rows, keyframes, MapLandmarks.seen(*geometry, self._families[ids], ids[:0]), leads[rows, ranks])


class _InvertedFile:
    def __init__(self, codes: Array, ids: Array) -> None:
        count = max(round(np.sqrt(len(ids)) / 2), 1)
        step = max(len(ids) // (_SAMPLES_PER_CELL * count), 1)
        sample = codes[ids[::step], None].astype(np.float32)  # One channel for each component.
        labels = (np.arange(len(sample)) % count).astype(np.int32)[:, None]
        criteria = cv2.TERM_CRITERIA_MAX_ITER, 8, 0.0
        self._centres = unit(cv2.kmeans(sample, count, labels, criteria, 1, cv2.KMEANS_USE_INITIAL_LABELS)[2])
        blocks = np.split(ids, range(4096, len(ids), 4096))
        cells = np.concatenate([(codes[block].astype(np.float32) @ self._centres.T).argmax(axis=1) for block in blocks])
        self._ids = [ids[cells == cell] for cell in range(count)]
        self._codes = [codes[own] for own in self._ids]

    def nearest(self, descriptors: Array, count: int) -> tuple[Array, Array]:
        """The ids and the similarities (n, count), the best first. A similarity of -1 marks a gap."""
        probes = np.argsort(-descriptors @ self._centres.T, axis=1)[:, :PROBES]
        ids, similarities = np.zeros((*probes.shape, count), int), np.full((*probes.shape, count), -1, np.float32)
        order, scaled = np.argsort(probes, axis=None), descriptors / np.float32(_SCALE)
        bounds = np.searchsorted(probes.flat[order], np.arange(len(self._ids) + 1)).tolist()
        for own, codes, start, end in zip(self._ids, self._codes, bounds, bounds[1:], strict=False):
            if start < end and len(own):
                rows, slots = np.divmod(order[start:end], probes.shape[1])
                alike, each = scaled[rows] @ codes.astype(np.float32).T, np.arange(len(rows))
                for rank in range(min(count, len(own))):
                    best = alike.argmax(axis=1)
                    ids[rows, slots, rank], similarities[rows, slots, rank] = own[best], alike[each, best]
                    alike[each, best] = -1
        ids, similarities = ids.reshape(len(probes), -1), similarities.reshape(len(probes), -1)
        order = np.argsort(-similarities, axis=1)[:, :count]
        return np.take_along_axis(ids, order, 1), np.take_along_axis(similarities, order, 1)


def _points(scene: Scene, keyframes: Array) -> tuple[Array, ...]:
    """For each point: its middle keyframe, that one's sight and range sigma, its family and its mean descriptor."""
    stored = [scene.stored(keyframe) for keyframe in keyframes.tolist()]
    owners = np.repeat(keyframes, list(map(len, stored)))
    sights = np.concatenate([one.points @ scene.poses[k, :3, :3].T for k, one in zip(keyframes, stored, strict=True)])
    ids, sigmas, families, descriptors = (
        np.concatenate([getattr(one, name) for one in stored])
        for name in ("point_ids", "range_sigmas", "families", "descriptors")
    )
    order = np.argsort(ids, kind="stable")
    _, starts, counts = np.unique(ids[order], return_index=True, return_counts=True)
    middle = order[starts + counts // 2]
    codes = np.round(_SCALE * unit(np.add.reduceat(descriptors[order], starts))).astype(np.int8)
    geometry = sights[middle].astype(np.float32), sigmas[middle].astype(np.float32)
    return owners[middle].astype(np.int32), *geometry, families[middle], codes
