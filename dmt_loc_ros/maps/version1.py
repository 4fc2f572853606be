"""Version 1 differs from version 2 only in its manifest, which is converted each time it is read."""

from typing import Any

from dmt_loc_ros.maps.files import Damage

_FIRST_SHARED_POINT = 2**31
"""Above every point id of version 1, which numbered each run's points from 0."""


def migrate(manifest: dict[str, Any]) -> dict[str, Any]:
    try:
        info = dict(manifest["info"])
        info["look_alikes"] = info.pop("twins")
        info["runs"] = [_run(dict(run)) for run in info["runs"]]
        info.update(features="sift", points=_FIRST_SHARED_POINT, first_shared_point=_FIRST_SHARED_POINT)
        keyframes = sum(segment["keyframes"] for segment in manifest["segments"])
    except (KeyError, TypeError, ValueError, OverflowError):
        raise Damage("manifest.json does not have the fields of version 1") from None
    return manifest | {"info": info, "next_keyframe_id": keyframes}


def _run(run: dict[str, Any]) -> dict[str, Any]:
    names = {"frame": "camera_frame", "given": "camera", "base_from_camera": "base_from_camera"}
    run["cameras"] = [{new: run.pop(old) for new, old in names.items()}]
    return run
