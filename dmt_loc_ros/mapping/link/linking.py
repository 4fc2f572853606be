"""The step that links drives. Those with poses are checked against what came before, and the rest find their place."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.mapping.draft import Draft, Drive
from dmt_loc_ros.mapping.ingest.jumps import distance_m
from dmt_loc_ros.mapping.link.loops import close_loops
from dmt_loc_ros.mapping.link.odometry import map_on_odometry
from dmt_loc_ros.mapping.link.origins import of_one_origin
from dmt_loc_ros.mapping.link.revisits import Revisits
from dmt_loc_ros.mapping.reconstruct.reconstruction import reconstruct_runs
from dmt_loc_ros.maps.contents import Keyframe

SAME_POSE_M, SAME_IMAGE = 0.01, 0.999
"""The second is the similarity of tokens. A simulator may drive one route again, at the same stamps, by night."""


def link_drives(draft: Draft) -> None:
    drives = [drive for drive in draft.drives if not drive.learned]
    _require_new(draft, drives)
    posed = [drive for drive in drives if not drive.on_odometry]
    if posed and draft.kind:
        posed = of_one_origin(draft, posed)
        for bent in close_loops(Revisits(draft, posed), posed):
            reconstruct_runs(draft, bent.runs)  # So that its landmarks fit the new poses.
    if unposed := [drive for drive in drives if drive.on_odometry]:
        map_on_odometry(draft, posed, unposed)


def same_keyframe(keyframe: Keyframe, stamps: Array, recorded: Pose, tokens: Callable[[Array], Array]) -> int | None:
    """Which of some others it is: the same image, at the same stamp and recorded pose."""
    same = np.flatnonzero(stamps == keyframe.stamp)
    same = same[distance_m(recorded[same], keyframe.given_pose) < SAME_POSE_M]
    return next(iter(same[tokens(same) @ keyframe.token > SAME_IMAGE].tolist()), None)


def _require_new(draft: Draft, drives: Sequence[Drive]) -> None:
    recorded = np.array(
        [*(draft.old.given_poses if draft.old and drives else ()), *(one.given_pose for one in draft.new.values())]
    )
    for drive in drives:
        own = (replace(draft.new[one], token=draft.tokens(one)) for one in drive.keyframes.tolist())
        if all(
            same_keyframe(one, draft.stamps[: drive.keyframes.min()], recorded, draft.tokens) is not None for one in own
        ):
            raise already_held(len(drive.keyframes), drive.name)


def already_held(keyframes: int, name: str) -> MapError:
    return MapError(
        f"the map already holds the {keyframes} keyframes of {name}, and would have them twice. Leave that "
        "out, or first take one of the two away with `dmt-loc map remove --run`"
    )
