"""What a further run must agree on with the map that it joins."""

from collections.abc import Sequence

import numpy as np

from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.core.settings import BuildSettings
from dmt_loc_ros.mapping.revisits import Revisit
from dmt_loc_ros.maps.contents import ErrorModel, Finding, MapInfo

ORIGIN_TRIALS = 20


def settings_for(info: MapInfo, settings: BuildSettings) -> BuildSettings:
    """Appending keeps the map's kind and its network, since retraining would change every token."""
    if settings.tokens_only and info.kind != "tokens-only":
        raise MapError("cannot append with --tokens-only to a map that has local features: leave the flag out")
    if settings.backbone not in (BuildSettings().backbone, info.network.get("backbone")):
        raise MapError(f"cannot append with the backbone '{settings.backbone}': a map keeps the one that built it")
    return settings.model_copy(update={"tokens_only": info.kind == "tokens-only"})


def astray(trials: Sequence[Revisit | None]) -> list[Revisit]:
    """The views that the map recognises far from their poses, if that is nearly all that it recognises.

    A new SLAM session has the same frame name as the last, but another origin.
    """
    placed = list(filter(None, trials))
    elsewhere = [one for one in placed if one.elsewhere]
    return elsewhere if len(elsewhere) >= max(3, 0.8 * len(placed)) else []


def check_origin(trials: Sequence[Revisit | None], appending: bool) -> Finding | None:
    """Within one recording it only warns, since the earlier drive could not be built without the later."""
    if not (elsewhere := astray(trials)):
        return None
    message = (
        f"the map recognises {len(elsewhere)} of {len(trials)} new views, but "
        f"{np.median([one.gap[0] for one in elsewhere]):.1f} m from their given poses. Every run must have the same "
        "origin: record with the robot localized in the same occupancy grid. If this is a look-alike place, start the "
        "drive in a mapped place that has none"
    )
    if appending and len(elsewhere) > 0.8 * len(trials):
        raise MapError(f"cannot append: {message}")
    return Finding(kind="origin", message=f"{message}. `dmt-loc map remove --run` takes a run out")


def wider(old: ErrorModel, new: ErrorModel) -> ErrorModel:
    """One error model serves all runs, so it must cover the noisiest. A run that was not validated may be that one."""
    return ErrorModel(
        held_out=old.held_out + new.held_out,
        covariance_scale=max(old.covariance_scale, new.covariance_scale),
        position_floor_m=max(old.position_floor_m, new.position_floor_m),
        rotation_floor_deg=max(old.rotation_floor_deg, new.rotation_floor_deg),
        gate=old.gate | {name: max(value, old.gate.get(name, value)) for name, value in new.gate.items()},
    )
