"""What a further run must agree on with the map that it joins."""

from collections.abc import Sequence

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.core.settings import BuildSettings
from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.features import sift
from dmt_loc_ros.features.landmarks import Landmarks
from dmt_loc_ros.localization.geometric_pose import MIN_INLIERS, convincing
from dmt_loc_ros.localization.verification import Verifier
from dmt_loc_ros.mapping.findings import LOST_DEG, LOST_M
from dmt_loc_ros.mapping.spool import Spooled
from dmt_loc_ros.maps.contents import ErrorModel, Finding, MapInfo
from dmt_loc_ros.maps.stored import StoredMap

_TRIALS = 20
_ANCHORS = 6


def settings_for(info: MapInfo, settings: BuildSettings) -> BuildSettings:
    """Appending keeps the map's kind and its network, since retraining would change every token."""
    if settings.tokens_only and info.kind != "tokens-only":
        raise MapError("cannot append with --tokens-only to a map that has local features: leave the flag out")
    if settings.backbone not in (BuildSettings().backbone, info.network.get("backbone")):
        raise MapError(f"cannot append with the backbone '{settings.backbone}': a map keeps the one that built it")
    return settings.model_copy(update={"tokens_only": info.kind == "tokens-only"})


def check_origin(old: StoredMap, route: Sequence[Spooled], tokens: Array) -> Finding | None:
    """Place some new keyframes in the old map. A new SLAM session has the same frame name, but another origin."""
    trials = np.unique(np.linspace(0, len(route) - 1, _TRIALS).round().astype(int))
    offsets = [offset for index in trials if (offset := _offset(old, route[index], tokens[index]))]
    astray = [metres for metres, degrees in offsets if metres > LOST_M or degrees > LOST_DEG]
    if len(astray) < 3 or len(astray) < 0.8 * len(offsets):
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
    """One calibration serves all runs, so it must cover the noisiest."""
    if not (old.held_out and new.held_out):
        return new if new.held_out else old
    return ErrorModel(
        held_out=old.held_out + new.held_out,
        covariance_scale=max(old.covariance_scale, new.covariance_scale),
        position_floor_m=max(old.position_floor_m, new.position_floor_m),
        rotation_floor_deg=max(old.rotation_floor_deg, new.rotation_floor_deg),
        gate={name: max(value, old.gate.get(name, value)) for name, value in new.gate.items()},
    )


def _offset(old: StoredMap, keyframe: Spooled, token: Array) -> tuple[float, float] | None:
    """Metres and degrees between a new keyframe's pose and where the old map puts it, if it can."""
    assert keyframe.camera is not None
    features = sift.extract(keyframe.read_image(), keyframe.camera)
    if len(features) < MIN_INLIERS:
        return None
    ids = old.nearest(token, _ANCHORS)[0]
    verifier = Verifier(features, old.poses, lambda anchor: Landmarks.from_arrays(old.arrays(anchor)))
    found = verifier.confirm(ids.tolist())
    if found is None or not convincing(found):
        return None
    metres, degrees = separation(found.pose, keyframe.pose)
    return float(metres), float(degrees)
