"""How much a site repeats itself: an unmapped view finds a wrong place as easily as a masked keyframe does."""

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.transforms import unit
from dmt_loc_ros.features.features import BLOB, FLOOR
from dmt_loc_ros.localization.correspondence import view_matchers
from dmt_loc_ros.localization.landmark_index import LandmarkIndex
from dmt_loc_ros.localization.look_alikes import LookAlikes
from dmt_loc_ros.localization.places import PlaceSolver
from dmt_loc_ros.localization.scene import Keyframes, MapLandmarks, Scene
from dmt_loc_ros.localization.search import CANDIDATES, find_places

TRIALS = 40
FOUND_EVIDENCE = 8.0
"""A wrong place with much less counts for little. With much more it counts as one, however exact a copy it is."""
SAW_SHARE, SAW_DEG = 0.15, 40.0
"""A keyframe saw another's place if it had this share of those landmarks in view, from within that angle."""
UNSEEN_KEYFRAMES = 8
"""They stand for what was never mapped, beside those that a trial can compare. A small map has few of the latter."""
DOUBLE_COSINE, DOUBLED_SHARE = 0.8, 0.2
"""Where that share of the blobs have so close a double at another point, what was never mapped mostly repeats too."""
_FEWEST_LANDMARKS = 20


def site_repeats(keyframes: Keyframes, scene: Scene, index: LandmarkIndex) -> float:
    """The share of the keyframes that find a wrong place, if all that saw their own are masked, and an allowance."""
    sample = np.unique(np.linspace(0, len(scene.poses) - 1, TRIALS).round().astype(int))
    tried = [one for one in sample.tolist() if len(scene.landmarks(one).points) >= _FEWEST_LANDMARKS]
    usable = {one: ~_saw(scene, one) for one in tried}
    found = np.mean([_trial(keyframes, scene, one, others) for one, others in usable.items()] or [0.0])
    compared = np.mean([others.sum() for others in usable.values()] or [0.0])
    doubled = np.concatenate([[], *(_doubled(scene.landmarks(one), index) for one in tried[::2])])
    unseen = UNSEEN_KEYFRAMES / (UNSEEN_KEYFRAMES + compared)
    return float(min(found + unseen * (np.tanh(doubled.mean() / DOUBLED_SHARE) if len(doubled) else 1), 1.0))


def _doubled(landmarks: MapLandmarks, index: LandmarkIndex) -> Array:
    """For every other blob, whether it has a double."""
    if not len(rows := np.flatnonzero(landmarks.families == BLOB)[::2]) or BLOB not in index:
        return np.empty(0)
    return has_double(index, BLOB, landmarks.descriptors[rows], landmarks.points[rows], landmarks.ranges[rows])


def has_double(index: LandmarkIndex, family: int, descriptors: Array, points: Array, ranges: Array) -> Array:
    """A mask of these landmarks."""
    others, similarities = index.nearest(family, descriptors, 8)
    elsewhere = np.linalg.norm(others - points[:, None], axis=2) > 0.15 + ranges[:, None] / 4
    return (elsewhere & (similarities > DOUBLE_COSINE)).any(axis=1)


def _trial(keyframes: Keyframes, scene: Scene, keyframe: int, usable: Array) -> float:
    features = scene.as_features(keyframe)
    features = features.where(features.families != FLOOR)  # A tiled floor would make every site count as a repeat.
    ranked = keyframes.nearest(keyframes.tokens([keyframe])[0], CANDIDATES + int(np.count_nonzero(~usable)))[0]
    ranked = ranked[usable[ranked]].tolist()
    solver = PlaceSolver(view_matchers([(features, np.eye(4))], scene), scene, usable)
    places = find_places(solver, ranked, LookAlikes((), scene)).places if ranked else []
    wrong = [place.fit.spread_evidence for place in places if not place.holds(scene.poses[keyframe])]
    return float(np.tanh(max([0.0, *wrong]) / FOUND_EVIDENCE))


def _saw(scene: Scene, keyframe: int) -> Array:
    """A mask of the keyframes. Walls are ignored."""
    landmarks, own = scene.landmarks(keyframe), scene.poses[keyframe]
    step = len(landmarks.points) // _FEWEST_LANDMARKS
    sights, theirs = (
        unit(landmarks.points[::step] - own[:3, 3]),
        unit(landmarks.points[::step] - scene.poses[:, None, :3, 3]),
    )
    in_view = np.einsum("kni,ki->kn", theirs, scene.poses[:, :3, 2]) >= (sights @ own[:3, 2]).min()
    return (in_view & (np.sum(theirs * sights, axis=2) > np.cos(np.radians(SAW_DEG)))).mean(axis=1) > SAW_SHARE
