"""The step that links drives. Those with poses are checked against what came before, and the rest find their place."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.core.progress import reporting
from dmt_loc_ros.mapping.draft import Draft, Drive
from dmt_loc_ros.mapping.ingest.jumps import distance_m
from dmt_loc_ros.mapping.link.loops import close_loops
from dmt_loc_ros.mapping.link.odometry import map_on_odometry
from dmt_loc_ros.mapping.link.origins import origin_problem
from dmt_loc_ros.mapping.link.revisits import Revisits
from dmt_loc_ros.mapping.reconstruct.reconstruction import reconstruct_runs
from dmt_loc_ros.maps.contents import Finding, Keyframe

SAME_POSE_M, SAME_IMAGE = 0.01, 0.999
"""The second is the similarity of tokens. A simulator may drive one route again, at the same stamps, by night."""


def link_drives(draft: Draft) -> None:
    """A recording whose origin changes at a restart is used up to there. One with another origin is refused."""
    drives = [drive for drive in draft.drives if not drive.learned]
    _require_new(draft, drives)
    posed = [drive for drive in drives if not drive.on_odometry]
    for number, drive in enumerate(reporting(posed[:] if draft.kind else [], "Linking", draft.workshop.progress)):
        revisits = Revisits(draft, posed)
        if (draft.old or number) and (problem := origin_problem(revisits, drive)):
            if draft.old or not all(later.resumed for later in posed[number:]):
                raise MapError(f"cannot {'add to the map' if draft.old else 'build'}: {problem}")
            lost = f"the recording is left out from its restart at {draft.stamps[drive.keyframes[0]]:.2f} s on"
            posed[number - 1].runs[-1].notes.append(Finding(kind="origin", message=f"{lost}: {problem}"))
            draft.leave_out(np.concatenate([later.keyframes for later in posed[number:]]))
            del posed[number:]
            break
        if close_loops(revisits, drive):
            reconstruct_runs(draft, drive.runs)  # So that its landmarks fit the new poses.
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
