"""The cameras of Kalibr's camchain.yaml."""

import re
from typing import Any

from pydantic import BaseModel, ValidationError

from dmt_loc_ros.core.errors import SourceError, first_problem
from dmt_loc_ros.sources.transports import without_transport

_COEFFICIENTS = {"radtan": 4, "equidistant": 4, "none": 0}


class ChainCamera(BaseModel):
    """Its pixel centres and the order of its coefficients are OpenCV's."""

    camera_model: str
    intrinsics: list[float]
    """fx, fy, cx and cy, for a pinhole."""
    distortion_model: str
    distortion_coeffs: list[float]
    resolution: tuple[int, int]
    rostopic: str = ""

    def records(self, topic: str) -> bool:
        """Whether it was calibrated on that topic, through any transport."""
        return bool(topic) and without_transport(self.rostopic).strip("/") == without_transport(topic).strip("/")


def is_camchain(fields: dict[str, Any]) -> bool:
    return any(map(_names_a_camera, fields))


def chosen_camera(fields: dict[str, Any], topic: str) -> ChainCamera:
    """The only one, or that which has this topic or this name. Raises SourceError unless we have its model."""
    cameras = {name: _parsed(name, own) for name, own in fields.items() if _names_a_camera(name)}
    chosen = [name for name, one in cameras.items() if len(cameras) == 1 or name == topic or one.records(topic)]
    if len(chosen) != 1:
        listed = ", ".join(f"{name} ({one.rostopic or 'no topic'})" for name, one in cameras.items())
        remedy = f"none is for {topic} alone: correct its rostopic" if topic else "choose one with --image-topic"
        raise SourceError(f"it holds the cameras {listed:.400}; {remedy}")
    camera = cameras[name := chosen[0]]
    if camera.camera_model != "pinhole" or camera.distortion_model not in _COEFFICIENTS:
        model = f"{camera.camera_model}-{camera.distortion_model}"
        raise SourceError(
            f"{name} has the model {model!r:.60}, which is not supported: calibrate with pinhole-radtan or pinhole-equi"
        )
    count = _COEFFICIENTS[camera.distortion_model]
    if (len(camera.intrinsics), len(camera.distortion_coeffs)) != (4, count):
        raise SourceError(f"{name} needs 4 intrinsics and {count} distortion_coeffs; write decimals with a point")
    return camera


def _names_a_camera(key: str) -> bool:
    return bool(re.fullmatch(r"cam[0-9]+", key))


def _parsed(name: str, fields: Any) -> ChainCamera:
    try:
        return ChainCamera.model_validate(fields)
    except ValidationError as error:
        raise SourceError(f"{name} is not a camera as Kalibr writes it: {first_problem(error)}") from None
