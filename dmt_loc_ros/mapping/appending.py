"""What a further run must agree on with the map that it joins."""

from collections.abc import Mapping

import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.core.settings import BuildSettings
from dmt_loc_ros.core.transforms import flattened, invert, separation
from dmt_loc_ros.laser.registration import as_flags
from dmt_loc_ros.mapping.draft import DraftMap
from dmt_loc_ros.mapping.drive import distance_m
from dmt_loc_ros.mapping.findings import LOST_M
from dmt_loc_ros.mapping.revisits import REACH_DEG, REACH_M, Revisit
from dmt_loc_ros.maps.contents import ErrorModel, MapInfo

FEWEST_VIEWS, NEARLY_ALL = 3, 0.8
SAME_POSE_M, SAME_IMAGE = 0.01, 0.999
"""The second is the similarity of tokens. A simulator may drive one route again, at the same stamps, by night."""


def settings_for(info: MapInfo, settings: BuildSettings) -> BuildSettings:
    """Appending keeps the map's kind and its network, since retraining would change every token."""
    if settings.tokens_only and info.kind != "tokens-only":
        raise MapError("cannot append with --tokens-only to a map that has local features: leave the flag out")
    if settings.backbone not in (BuildSettings().backbone, info.network.get("backbone")):
        raise MapError(f"cannot append with the backbone '{settings.backbone}': a map keeps the one that built it")
    return settings.model_copy(update={"tokens_only": info.kind == "tokens-only"})


def require_new(name: str, draft: DraftMap, keyframes: Array) -> None:
    """Refuses keyframes that earlier ones hold already: the same images, at the same stamps and recorded poses."""
    old_poses = draft.old.given_poses if draft.old else ()
    recorded = np.array([*old_poses, *(keyframe.recorded_pose for keyframe in draft.route)])

    def held(keyframe: int) -> bool:
        same = np.flatnonzero(draft.stamps[: keyframes.min()] == draft.stamps[keyframe])
        same = same[distance_m(recorded[same], recorded[keyframe]) < SAME_POSE_M]
        return bool((draft.tokens(same) @ draft.tokens(keyframe) > SAME_IMAGE).any())

    if all(map(held, keyframes.tolist())):
        raise MapError(
            f"the map already holds the {len(keyframes)} keyframes of {name}, and would have them twice. Leave that "
            "out, or first take one of the two away with `dmt-loc map remove --run`"
        )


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


def wider(old: ErrorModel, new: ErrorModel) -> ErrorModel:
    """One error model serves all runs, so it must cover the noisiest. A run that was not validated may be that one."""
    return ErrorModel(
        held_out=old.held_out + new.held_out,
        covariance_scale=max(old.covariance_scale, new.covariance_scale),
        position_floor_m=max(old.position_floor_m, new.position_floor_m),
        rotation_floor_deg=max(old.rotation_floor_deg, new.rotation_floor_deg),
        gate=old.gate | {name: max(value, old.gate.get(name, value)) for name, value in new.gate.items()},
    )
