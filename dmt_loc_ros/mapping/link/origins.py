"""Tells a drive whose poses have another origin from one that passes through look-alikes."""

from collections.abc import Mapping

import numpy as np

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.transforms import flattened, invert, separation
from dmt_loc_ros.laser.registration import as_flags
from dmt_loc_ros.mapping.draft import Drive
from dmt_loc_ros.mapping.ingest.jumps import LOST_M, distance_m
from dmt_loc_ros.mapping.link.revisits import REACH_DEG, REACH_M, Revisit, Revisits

FEWEST_VIEWS, NEARLY_ALL = 3, 0.8


def origin_problem(revisits: Revisits, drive: Drive) -> str | None:
    """Against the map, and the drives before it."""
    draft, trials = revisits.draft, revisits.anywhere(drive.keyframes, revisits.before(drive))
    sides = draft.info.runs, [run.record for run in drive.runs]
    if not any(trials.values()) and any(own and all(run.on_odometry or run.learned for run in own) for own in sides):
        return (
            f"the map recognises no view of {drive.name}, and one of the two was mapped on odometry, from an "
            "origin of its own. Append a recording that starts along a mapped route"
        )
    return other_origin(drive.name, draft.poses, trials)


def other_origin(name: str, poses: Pose, trials: Mapping[int, Revisit | None]) -> str | None:
    """The reason to think that the keyframes tried have another origin than those before them, if there is one.

    A new SLAM session has the same frame name as the last, but another origin. Nearly all of its views that the map
    recognises then lie far from their poses. So may those of a drive among look-alikes, but other views speak against
    the motion between the supposed origins: it takes them out of their right place or, where the likeness is that of
    one object, to a mapped viewpoint that they do not show.
    """
    placed = list(filter(None, trials.values()))
    astray = [one for one in placed if one.elsewhere]
    if len(astray) < max(FEWEST_VIEWS, NEARLY_ALL * len(placed)):
        return None
    motions = np.array([one.pose @ invert(poses[one.keyframe]) for one in astray])
    typical = motions[np.argmin([distance_m(motions, motion).sum() for motion in motions])]
    in_place = (one for one in placed if not one.elsewhere)
    against = sum(bool(separation(typical @ poses[one.keyframe], one.pose)[0] > LOST_M) for one in in_place)
    if not any(one.whole_view for one in astray):
        gaps = (separation(poses[: min(trials)], typical @ poses[index]) for index, one in trials.items() if not one)
        against += sum(bool(np.any((metres < REACH_M) & (degrees < REACH_DEG))) for metres, degrees in gaps)
    if against >= FEWEST_VIEWS and len(astray) <= NEARLY_ALL * len(trials):
        return None
    return (
        f"the map recognises {len(astray)} views of {name}, but {np.median([one.gap[0] for one in astray]):.1f} m from "
        "their given poses, so the two seem to have different origins. If it is a look-alike place, start the drive in "
        "a mapped place that has none. Otherwise give it the same origin: record with the robot localized in the map's "
        f"grid, or merge it as a map of its own after `dmt-loc map transform` with {as_flags(flattened(typical))}"
    )
