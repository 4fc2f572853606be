"""Cameras from CameraInfo messages and from calibration files."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.sources.confined import inside
from dmt_loc_ros.sources.kalibr import chosen_camera, is_camchain
from dmt_loc_ros.sources.limits import MAX_CALIBRATED_SIDE
from dmt_loc_ros.sources.pictures import same_shape
from dmt_loc_ros.sources.source import warn_once
from dmt_loc_ros.sources.yaml_file import load_yaml

_MODELS = {
    "plumb_bob": "plumb_bob",
    "radtan": "plumb_bob",
    "rational_polynomial": "rational_polynomial",
    "equidistant": "equidistant",
    "fisheye": "equidistant",
}
_ROS_KEYS = {
    "image_width",
    "image_height",
    "camera_name",
    "camera_matrix",
    "distortion_model",
    "rectification_matrix",
    "projection_matrix",
}
_PORTRAIT = 3
"""The anticlockwise quarter turns from the sensor of a phone's rear camera to its image, with the phone upright."""
_RECALIBRATE = "calibrate the camera, for example with camera_calibration"
UNCALIBRATED = f"the camera matrix is all zero, which means uncalibrated: {_RECALIBRATE}"


def is_rectified(topic: str, info: Any = None) -> bool:
    """Whether a topic's name says that its images are undistorted, as in `image_rect_color`.

    RealSense's driver calls each stream of a depth module `image_rect_raw`, even the D405's distorted colour.
    image_proc never uses that name. So there, distortion beside a P that merely repeats K means a raw image.
    """
    if info is not None and "image_rect_raw" in topic.split("/"):
        k, d, p = (info_field(info, name) for name in "kdp")
        return not (any(d) and k == [*p[0:3], *p[4:7], *p[8:11]])
    return bool({"rect", "rectified", "undistorted"} & set(re.split(r"[/_]", topic.lower())))


def info_field(info: Any, name: str) -> list[float]:
    """D, K, R or P, which ROS 1 spells in capitals."""
    return [float(value) for value in getattr(info, name if hasattr(info, name) else name.upper())]


def camera_from_info(info: Any, rectified: bool) -> Camera:
    """The camera of the images that come with a CameraInfo: after its region of interest and its binning."""
    matrices = info_field(info, "k"), info_field(info, "d"), info_field(info, "p")
    camera = checked_camera(int(info.width), int(info.height), info.distortion_model, *matrices, rectified)
    roi = info.roi
    if roi.width and roi.height and (roi.width, roi.height) != (camera.width, camera.height):
        if roi.x_offset + roi.width > camera.width or roi.y_offset + roi.height > camera.height:
            raise SourceError("its region of interest lies outside the calibrated image: correct the driver's ROI")
        if rectified and roi.do_rectify and any(info_field(info, "d")):
            raise SourceError("it does not say where a region of interest lies once rectified: use the raw topic")
        centre = {"cx": camera.cx - roi.x_offset, "cy": camera.cy - roi.y_offset}
        camera = camera.model_copy(update={"width": int(roi.width), "height": int(roi.height)} | centre)
    return _binned(camera, max(int(info.binning_x), 1), max(int(info.binning_y), 1))


def is_calibrated(info: Any) -> bool:
    """The driver of an uncalibrated camera sends focal lengths of zero."""
    return any(info_field(info, "k")[:1] + info_field(info, "p")[:1])


def camera_in(folder: Path, settings: SourceSettings, *, confined: bool = True) -> Camera | None:
    """The one that the settings name, or else the folder's camera.yaml, if it has one."""
    path = Path(settings.calibration).expanduser() if settings.calibration else folder / "camera.yaml"
    if confined and not settings.calibration:
        inside(folder, path.name, "name it with --calibration")
    if not settings.calibration and not os.path.lexists(path):
        return None
    return camera_from_file(path, settings.rectification == "rectified", settings.image_topic)


def camera_from_file(path: Path, rectified: bool = False, topic: str = "") -> Camera:
    """A camera.yaml as camera_calibration writes it, or Kalibr's camchain, of whose cameras `topic` chooses one."""
    fields = load_yaml(path, "a ROS calibration file")
    try:
        if not isinstance(fields, dict):
            raise TypeError("it has no fields")
        return _from_camchain(fields, rectified, topic) if is_camchain(fields) else _from_ros(fields, rectified)
    except KeyError as error:
        raise SourceError(f"{path} lacks {error}: use the format that camera_calibration or Kalibr writes") from None
    except (TypeError, ValueError, RecursionError) as error:
        raise SourceError(f"{path} is not a ROS calibration file: {' '.join(str(error).split())}") from None
    except SourceError as error:
        raise SourceError(f"{path}: {error}") from None


def _from_ros(fields: dict[str, Any], rectified: bool) -> Camera:
    size = _whole(fields["image_width"]), _whole(fields["image_height"])
    k, model = _numbers(fields, "camera_matrix"), fields.get("distortion_model", "")
    p = _numbers(fields, "projection_matrix") if "projection_matrix" in fields else []
    if not isinstance(model, str):
        raise TypeError("distortion_model must be a name")
    if "distortion_coefficients" not in fields and (unknown := [name for name in fields if name not in _ROS_KEYS]):
        raise SourceError(
            f"it lacks 'distortion_coefficients', and {', '.join(map(repr, unknown)):.200} may be the distortion: "
            "list it under that key, or add 'distortion_coefficients: []' if there is none"
        )
    d = _numbers(fields, "distortion_coefficients") if model or "distortion_coefficients" in fields else []
    return checked_camera(*size, model, k, d, p, rectified)


def _from_camchain(fields: dict[str, Any], rectified: bool, topic: str) -> Camera:
    one = chosen_camera(fields, topic)
    if rectified and any(one.distortion_coeffs) and not one.records(topic):
        raise SourceError("a camchain does not say what its camera is once rectified: use the raw images")
    return checked_camera(*one.resolution, one.distortion_model, camera_matrix(*one.intrinsics), one.distortion_coeffs)


def camera_matrix(fx: float, fy: float, cx: float, cy: float) -> list[float]:
    return [fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0]


def fitted(camera: Camera, size: tuple[int, int]) -> Camera:
    """The camera for an image of this (width, height), which may have been scaled but not cropped."""
    if size == (camera.width, camera.height):
        return camera
    if not _fits(camera, size):
        raise SourceError(
            f"the calibration is for {camera.width}x{camera.height} but the image is {size[0]}x{size[1]}, "
            f"which is {_misfit(camera, *size)}"
        )
    return camera.resized(*size)


def turned_upright(camera: Camera, size: tuple[int, int], tagged: int, warnings: list[str]) -> tuple[Camera, int]:
    """The camera of a photo or a video as a viewer shows it, and by how many quarter turns it was turned for that.

    `size` is that of the stored pixels, which the file's tag turns anticlockwise `tagged` times.
    """
    shown = (size[1], size[0]) if tagged % 2 else size
    if _fits(camera, size):
        return camera.turned(tagged), tagged
    if shown[0] < shown[1] and _fits(camera.turned(_PORTRAIT), shown) and not _fits(camera, shown):
        note = "the images are portrait and the calibration is landscape: it was turned as for a phone held upright"
        warn_once(warnings, note)
        return camera.turned(_PORTRAIT), _PORTRAIT
    return camera, 0


def _fits(camera: Camera, size: tuple[int, int]) -> bool:
    return same_shape(size, (camera.width, camera.height))


def _misfit(camera: Camera, width: int, height: int) -> str:
    if _fits(camera, (height, width)):
        return "turned on its side: calibrate the camera with its images turned the same way"
    for layout, eye in (("side by side", (width // 2, height)), ("one above the other", (width, height // 2))):
        if eye == (camera.width, camera.height):
            return f"two such images {layout}, as a stereo camera sends them: split it, and use the left one"
    return "another shape: calibrate at the resolution in use"


def scaling_note(camera: Camera, size: tuple[int, int]) -> str:
    return (
        f"the calibration is for {camera.width}x{camera.height} but images are {size[0]}x{size[1]}: "
        "it was scaled to fit, which is wrong if the images are cropped"
    )


def checked_camera(
    width: int,
    height: int,
    model: str,
    k: Sequence[float],
    d: Sequence[float] = (),
    p: Sequence[float] = (),
    rectified: bool = False,
) -> Camera:
    """From the fields of a CameraInfo."""
    if max(width, height) > MAX_CALIBRATED_SIDE:
        raise SourceError(f"its image size is past the limit of {MAX_CALIBRATED_SIDE:,} pixels a side")
    if len(k) != 9 or len(p) not in (0, 12):
        raise SourceError("the camera matrix needs 9 numbers, and the projection matrix 12")
    if any(p) and (rectified or not any(k)):
        k, d, model = [*p[0:3], *p[4:7], *p[8:11]], [], "plumb_bob"
    elif rectified:
        d, model = [], "plumb_bob"
    if not any(k):
        raise SourceError(UNCALIBRATED)
    if k[3] or k[6] or k[7] or k[8] not in (0, 1) or abs(k[1]) > 0.01 * abs(k[0]):
        raise SourceError("the camera matrix is not [fx, 0, cx, 0, fy, cy, 0, 0, 1]: write it row by row")
    values: dict[str, Any] = {"width": width, "height": height, "fx": k[0], "fy": k[4], "cx": k[2], "cy": k[5]}
    try:
        return Camera(**values, model=_model(model, d), distortion=tuple(d) if any(d) else ())
    except ValidationError as error:
        problem = error.errors()[0]
        raise SourceError(f"{' '.join([*map(str, problem['loc']), problem['msg']])}: {_RECALIBRATE}") from None


def _model(name: str, coefficients: Sequence[float]) -> Any:
    name = name.strip().lower()
    if name in _MODELS:
        return _MODELS[name]
    if name in ("", "none", "pinhole") and not any(coefficients):
        return "plumb_bob"
    if not name and len(coefficients) in (5, 8, 12, 14):  # Four could be either kind of lens.
        return "plumb_bob" if len(coefficients) == 5 else "rational_polynomial"
    raise SourceError(
        f"the distortion model '{name}' is not supported: "
        "use plumb_bob, rational_polynomial or equidistant, or a rectified topic"
    )


def _binned(camera: Camera, across: int, down: int) -> Camera:
    if across == down == 1:
        return camera
    width, height = camera.width // across, camera.height // down
    if not width or not height:
        raise SourceError(f"a binning of {across}x{down} leaves no pixels: correct the driver's binning")
    return camera.model_copy(update={"width": width * across, "height": height * down}).resized(width, height)


def _whole(text: str) -> int:
    if not float(text).is_integer():
        raise ValueError(f"{text} is not a whole number")
    return int(float(text))


def _numbers(fields: Any, name: str) -> list[float]:
    matrix = fields[name]
    values = matrix["data"] if isinstance(matrix, dict) else matrix
    if not isinstance(values, list):
        raise TypeError(f"{name} must be a list of numbers")
    rows, columns = (matrix.get("rows"), matrix.get("cols")) if isinstance(matrix, dict) else (None, None)
    if rows and columns and len(values) != _whole(rows) * _whole(columns):
        raise ValueError(f"{name} has {len(values)} numbers, not {rows}x{columns}; write decimals with a point")
    return [float(value) for value in values]
