"""What a map keeps of the views that it learns, and what those replace."""

import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.features.features import FLOOR
from dmt_loc_ros.mapping.draft import Draft
from dmt_loc_ros.mapping.edit.moved import moved_points
from dmt_loc_ros.mapping.link.revisits import Revisits
from dmt_loc_ros.mapping.link.shared_points import same_points
from dmt_loc_ros.mapping.validate.findings import WEAK_LANDMARKS
from dmt_loc_ros.tracking.visit import cell_shares

KNOWN, NOVEL = 0.3, 0.25
"""A cell is new if the map has under the first share of its landmarks. A view is, if the second lies in such cells."""
LAYERS, VIEWPOINT_M, VIEWPOINT_DEG = 2, 0.4, 20.0
"""A viewpoint keeps that many learned keyframes, the newest. This bounds a map's size by the ground that it covers."""
_COMPARED = 8


def keep_what_is_new(draft: Draft) -> None:
    old, new = draft.old, draft.kept_of(run for run in draft.runs if run.record.learned)
    if old is None or not (new or len(draft.retired)):
        return
    if viewed := [one for one in new if one in draft.images]:
        draft.retired = np.union1d(draft.retired, moved_points(Revisits(draft), old, viewed))
    for keyframe in range(len(old)):
        gone = np.isin(old.point_keys(keyframe), draft.retired)
        draft.kept[keyframe] &= not gone.any() or np.count_nonzero(~gone) >= WEAK_LANDMARKS
    revisits, draft.kept[new] = Revisits(draft), False
    for keyframe in new:
        if _is_novel(revisits, keyframe):
            draft.kept[keyframe] = True
            draft.kept[learned_at(draft, draft.poses[keyframe])[:-LAYERS]] = False
    draft.kept[[index for pair, _ in draft.look_alikes for index in (pair.keyframe, pair.other)]] = True
    draft.leave_out(np.array(new, int)[~draft.kept[new]])


def learned_at(draft: Draft, viewpoint: Pose) -> Array:
    metres, degrees = separation(draft.poses, viewpoint)
    return np.flatnonzero(draft.kept & draft.learned & (metres < VIEWPOINT_M) & (degrees < VIEWPOINT_DEG))


def _is_novel(revisits: Revisits, keyframe: int) -> bool:
    landmarks = revisits.scene.stored(keyframe)
    if np.count_nonzero(upright := landmarks.families != FLOOR) < WEAK_LANDMARKS:
        return False
    known = np.zeros(len(landmarks), dtype=bool)
    for other in revisits.overlapping(keyframe, revisits.draft.kept)[:_COMPARED]:
        known[same_points(revisits.scene, keyframe, other)[:, 0]] = True
    return bool(np.mean(cell_shares(landmarks.places[upright], known[upright])[1] < KNOWN) >= NOVEL)
