"""The layout of the EuRoC MAV data sets (Burri et al., 2016)."""

import re
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.core.transforms import invert
from dmt_loc_ros.sources.calibration import camera_matrix, checked_camera
from dmt_loc_ros.sources.confined import inside
from dmt_loc_ros.sources.picture_source import PictureSource, Shot, along
from dmt_loc_ros.sources.tables import read_table
from dmt_loc_ros.sources.track import Track, pose_from_matrix
from dmt_loc_ros.sources.trajectory import read_trajectory
from dmt_loc_ros.sources.yaml_file import read_yaml

_TRUTH = "state_groundtruth_estimate0"
_MODELS = {"radial-tangential": "plumb_bob"}


class _Matrix(BaseModel):
    data: list[float]


class _Sensor(BaseModel):
    T_BS: _Matrix

    def mount(self, path: Path) -> Pose:
        if (body_from_sensor := pose_from_matrix(self.T_BS.data)) is None:
            raise SourceError(f"{path}: T_BS is not a rigid transform")
        return body_from_sensor


class _Camera(_Sensor):
    resolution: tuple[int, int]
    camera_model: Literal["pinhole"] = "pinhole"
    intrinsics: tuple[float, float, float, float]
    distortion_model: str
    distortion_coefficients: list[float]


def find_camera(path: Path) -> Path | None:
    """The folder of one camera: that given, or else the first of the sequence."""
    if re.fullmatch(r"cam\d+", path.resolve().name) and (path / "data.csv").exists():
        return path
    return next((inside(path, name) for name in ("cam0", "mav0/cam0") if (path / name / "data.csv").exists()), None)


def open_euroc(folder: Path, *, poses: bool) -> PictureSource:
    warnings: list[str] = []
    sensor = read_yaml(calibration := inside(folder, "sensor.yaml"), _Camera, "the sensor.yaml of a EuRoC camera")
    model = _MODELS.get(sensor.distortion_model, sensor.distortion_model)
    try:
        camera = checked_camera(
            *sensor.resolution, model, camera_matrix(*sensor.intrinsics), sensor.distortion_coefficients
        )
    except SourceError as error:
        raise SourceError(f"{calibration}: {error}") from None
    rows = read_table(inside(folder, "data.csv"), ("timestamp", "filename"), lambda cells: cells[0], warnings)
    images = inside(folder, "data")
    shots = [Shot(stamp, inside(images, name), camera, name=name) for stamp, name in dict.fromkeys(rows)]
    if poses:
        truth = inside(folder.resolve().parent, _TRUTH)
        shots = along(_trajectory(truth, sensor.mount(calibration), warnings), shots, truth / "data.csv", warnings)
    return PictureSource(str(folder), shots, warnings)


def _trajectory(truth: Path, body_from_camera: Pose, warnings: list[str]) -> Track:
    if not (table := inside(truth, "data.csv")).exists():
        raise SourceError(
            f"{table} is missing: it must give the poses, or else give `dmt-loc build` the camera's --poses"
        )
    if (path := inside(truth, "sensor.yaml")).exists():
        body_from_camera = invert(read_yaml(path, _Sensor, "a EuRoC sensor.yaml").mount(path)) @ body_from_camera
    track = read_trajectory(table, SourceSettings(quaternion_order="wxyz"), warnings)
    track.poses = [None if pose is None else pose @ body_from_camera for pose in track.poses]
    return track
