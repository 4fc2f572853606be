"""COLMAP's camera models. Its pixel centres lie on halves, and ours on integers."""

from collections.abc import Sequence
from dataclasses import dataclass

from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.errors import MapError, SourceError
from dmt_loc_ros.sources.calibration import camera_matrix, checked_camera


@dataclass(frozen=True)
class Model:
    name: str
    focals: int
    coefficients: int
    """They follow the principal point, in OpenCV's order."""
    ours: str

    @property
    def parameters(self) -> int:
        return self.focals + 2 + self.coefficients


MODELS = {
    0: Model("SIMPLE_PINHOLE", 1, 0, "plumb_bob"),
    1: Model("PINHOLE", 2, 0, "plumb_bob"),
    2: Model("SIMPLE_RADIAL", 1, 1, "plumb_bob"),
    3: Model("RADIAL", 1, 2, "plumb_bob"),
    4: Model("OPENCV", 2, 4, "plumb_bob"),
    5: Model("OPENCV_FISHEYE", 2, 4, "equidistant"),
    6: Model("FULL_OPENCV", 2, 8, "rational_polynomial"),
    8: Model("SIMPLE_RADIAL_FISHEYE", 1, 1, "equidistant"),
    9: Model("RADIAL_FISHEYE", 1, 2, "equidistant"),
    14: Model("SIMPLE_FISHEYE", 1, 0, "equidistant"),
    15: Model("FISHEYE", 2, 0, "equidistant"),
}
"""By their numbers in a binary model."""


def model_called(key: str | int) -> Model:
    if found := next((model for number, model in MODELS.items() if key in (number, model.name)), None):
        return found
    raise SourceError(
        f"the camera model {key!r:.40} is not supported: run `colmap image_undistorter`, and use its output"
    )


def from_colmap(model: Model, width: int, height: int, parameters: Sequence[float]) -> Camera:
    if len(parameters) != model.parameters:
        raise SourceError(f"a {model.name} camera has {model.parameters} parameters, not {len(parameters)}")
    fx, fy = parameters[0], parameters[model.focals - 1]
    cx, cy, *distortion = parameters[model.focals :]
    return checked_camera(width, height, model.ours, camera_matrix(fx, fy, cx - 0.5, cy - 0.5), distortion)


def to_colmap(camera: Camera) -> tuple[Model, list[float]]:
    for model in (MODELS[5],) if camera.model == "equidistant" else (MODELS[1], MODELS[4], MODELS[6]):
        if not any(camera.distortion[model.coefficients :]):
            distortion = [*camera.distortion, *[0.0] * model.coefficients][: model.coefficients]
            return model, [camera.fx, camera.fy, camera.cx + 0.5, camera.cy + 0.5, *distortion]
    raise MapError(
        "a camera of the map has thin-prism distortion or a tilted sensor, for which COLMAP has no equal model"
    )
