"""nerfstudio's transforms.json."""

from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.errors import SourceError, first_problem
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.sources.collection import collection, scale_warnings
from dmt_loc_ros.sources.confined import inside
from dmt_loc_ros.sources.limits import MAX_JSON_BYTES, MAX_PHOTOS
from dmt_loc_ros.sources.picture_source import PictureSource, Shot
from dmt_loc_ros.sources.pictures import read_pixels, to_metres
from dmt_loc_ros.sources.reconstructions.colmap_cameras import from_colmap, model_called
from dmt_loc_ros.sources.tables import read_text
from dmt_loc_ros.sources.track import pose_from_matrix

FILE = "transforms.json"
_OPENGL_FROM_OPTICAL = np.diag([1.0, -1.0, -1.0, 1.0])
_DEPTH_PER_UNIT = 1000.0
_COEFFICIENTS = "k1", "k2", "k3", "k4", "p1", "p2"


class _Lens(BaseModel):
    """For all the frames, or for one."""

    model_config = ConfigDict(allow_inf_nan=False)

    camera_model: str = "OPENCV"
    w: int | None = None
    h: int | None = None
    fl_x: float | None = None
    fl_y: float | None = None
    cx: float | None = None
    cy: float | None = None
    k1: float = 0.0
    k2: float = 0.0
    k3: float = 0.0
    k4: float = 0.0
    p1: float = 0.0
    p2: float = 0.0
    distortion_params: tuple[float, float, float, float, float, float] | None = None


class _Frame(_Lens):
    file_path: str
    depth_file_path: str | None = None
    transform_matrix: list[tuple[float, float, float, float]] = []


class _Transforms(_Lens):
    frames: Annotated[list[_Frame], Field(min_length=1, max_length=MAX_PHOTOS)]


def open_nerfstudio(path: Path, settings: SourceSettings, *, poses: bool, depth: bool) -> PictureSource:
    folder, units_per_m = path.parent, settings.trajectory_units_per_m
    try:
        transforms = _Transforms.model_validate_json(read_text(inside(folder, path.name), MAX_JSON_BYTES))
    except ValidationError as error:
        raise SourceError(f"{path} is not nerfstudio's {FILE}: {first_problem(error)}") from None
    shots = []
    for frame in transforms.frames:
        try:
            camera, pose = _camera(transforms, frame), _pose(frame, units_per_m) if poses else None
        except SourceError as error:
            raise SourceError(f"{path}, at {frame.file_path!r:.80}: {error}") from None
        depth_file = inside(folder, frame.depth_file_path) if depth and frame.depth_file_path else None
        shots.append(Shot(0.0, inside(folder, frame.file_path), camera, pose, depth_file, name=frame.file_path))
    return PictureSource(
        str(path),
        collection(shots),
        scale_warnings(f"a {FILE}", settings) if poses else [],
        lambda file: to_metres(read_pixels(file), _DEPTH_PER_UNIT * units_per_m),
    )


def _camera(shared: _Lens, own: _Lens) -> Camera:
    """It has COLMAP's conventions, but its fourth radial term continues the polynomial and divides nothing."""
    fields = {name: getattr(own if name in own.model_fields_set else shared, name) for name in _Lens.model_fields}
    if missing := [name for name in ("w", "h", "fl_x", "fl_y", "cx", "cy") if fields[name] is None]:
        raise SourceError(f"it lacks {', '.join(missing)}, which nerfstudio needs too")
    k1, k2, k3, k4, p1, p2 = fields["distortion_params"] or [fields[name] for name in _COEFFICIENTS]
    if fields["camera_model"] == "OPENCV_FISHEYE":
        model, distortion = "OPENCV_FISHEYE", [k1, k2, k3, k4]
    elif fields["camera_model"] in ("OPENCV", "PINHOLE", "SIMPLE_PINHOLE", "RADIAL", "SIMPLE_RADIAL") and not k4:
        model, distortion = ("FULL_OPENCV", [k1, k2, p1, p2, k3, 0, 0, 0]) if k3 else ("OPENCV", [k1, k2, p1, p2])
    else:
        raise SourceError(
            f"this {fields['camera_model']!r:.40} camera is not supported, but OPENCV_FISHEYE is, and OPENCV without k4"
        )
    lens = [fields[name] for name in ("fl_x", "fl_y", "cx", "cy")]
    return from_colmap(model_called(model), fields["w"], fields["h"], lens + distortion)


def _pose(frame: _Frame, units_per_m: float) -> Pose:
    if (pose := pose_from_matrix(frame.transform_matrix)) is None:
        raise SourceError("transform_matrix is not a rigid transform of 3 or 4 rows")
    pose[:3, 3] /= units_per_m
    return pose @ _OPENGL_FROM_OPTICAL
