"""Earlier versions of the format differ only in their manifest, which is converted each time it is read."""

from typing import Any

from dmt_loc_ros.maps.files import Damage

_FIRST_SHARED_POINT = 2**31
"""Above every point id of version 1, which numbered each run's points from 0."""


def migrate(manifest: dict[str, Any], version: int) -> dict[str, Any]:
    if version < 2:
        manifest = _from_version_1(manifest)
    if version < 3:
        manifest = _from_version_2(manifest)
    return manifest


def _from_version_2(manifest: dict[str, Any]) -> dict[str, Any]:
    generations = [manifest, previous] if isinstance(previous := manifest.get("previous"), dict) else [manifest]
    current, *history = ({key: value for key, value in one.items() if key != "previous"} for one in generations)
    return current | {"history": history}


def _from_version_1(manifest: dict[str, Any]) -> dict[str, Any]:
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
