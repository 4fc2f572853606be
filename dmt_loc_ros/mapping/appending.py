"""What a further run must agree on with the map that it joins."""

import numpy as np

from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.core.settings import BuildSettings
from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.localization.pipeline import Pipeline
from dmt_loc_ros.mapping.draft import DraftMap
from dmt_loc_ros.mapping.validation import elsewhere
from dmt_loc_ros.maps.contents import ErrorModel, Finding, MapInfo

_TRIALS = 20


def settings_for(info: MapInfo, settings: BuildSettings) -> BuildSettings:
    """Appending keeps the map's kind and its network, since retraining would change every token."""
    if settings.tokens_only and info.kind != "tokens-only":
        raise MapError("cannot append with --tokens-only to a map that has local features: leave the flag out")
    if settings.backbone not in (BuildSettings().backbone, info.network.get("backbone")):
        raise MapError(f"cannot append with the backbone '{settings.backbone}': a map keeps the one that built it")
    return settings.model_copy(update={"tokens_only": info.kind == "tokens-only"})


def check_origin(draft: DraftMap, pipeline: Pipeline) -> Finding | None:
    """Place some new keyframes in the old map. A new SLAM session has the same frame name, but another origin."""
    trials = np.unique(np.linspace(0, len(draft.route) - 1, _TRIALS).round().astype(int))
    old, placed, astray = np.arange(len(draft.poses)) < draft.first_new, 0, []
    for keyframe in (draft.route[index] for index in trials):
        view = pipeline.describe(keyframe.view())
        estimate = pipeline.answer([view], usable=old).estimate
        if estimate.accepted and estimate.pose is not None:
            placed += 1
            if elsewhere(estimate.pose, keyframe):
                astray.append(separation(estimate.pose, keyframe.pose)[0])
    if len(astray) < 3 or len(astray) < 0.8 * placed:
        return None
    message = (
        f"the map recognises {len(astray)} of {len(trials)} new views, but {np.median(astray):.1f} m from their given "
        "poses. Every run must have the same origin: record with the robot localized in the same occupancy grid. "
        "If this is a look-alike place, build the map from all its recordings at once"
    )
    if len(astray) > 0.8 * len(trials):
        raise MapError(f"cannot append: {message}")
    return Finding(kind="origin", message=message)


def wider(old: ErrorModel, new: ErrorModel) -> ErrorModel:
    """One error model serves all runs, so it must cover the noisiest. A run that was not validated may be that one."""
    return ErrorModel(
        held_out=old.held_out + new.held_out,
        covariance_scale=max(old.covariance_scale, new.covariance_scale),
        position_floor_m=max(old.position_floor_m, new.position_floor_m),
        rotation_floor_deg=max(old.rotation_floor_deg, new.rotation_floor_deg),
        gate=old.gate | {name: max(value, old.gate.get(name, value)) for name, value in new.gate.items()},
    )
