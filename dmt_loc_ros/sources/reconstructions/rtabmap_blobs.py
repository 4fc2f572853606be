"""The binary fields of an RTAB-Map database, as written since its version 0.18."""

import struct
import zlib
from dataclasses import dataclass

import numpy as np

from dmt_loc_ros.core.arrays import Depth, Pose
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.errors import ImageError, SourceError
from dmt_loc_ros.sources.calibration import checked_camera, fitted
from dmt_loc_ros.sources.limits import MAX_PHOTOS
from dmt_loc_ros.sources.pictures import read_packed_floats, read_pixels, to_metres
from dmt_loc_ros.sources.reconstructions.rvl import decode_rvl
from dmt_loc_ros.sources.rig import MOST_CAMERAS
from dmt_loc_ros.sources.track import pose_from_matrix

_MONO, _STEREO, _RVL = struct.Struct("<11i"), struct.Struct("<10i"), struct.Struct("<8sII")
_MATRIX_TRAILER_BYTES = 12
_FISHEYE_COEFFICIENTS = 6


@dataclass(frozen=True)
class Model:
    """One camera of a node. Of a stereo pair, the left."""

    size: tuple[int, int]
    """Zero where it was never set."""
    k: list[float]
    d: list[float]
    p: list[float]
    base_from_camera: Pose
    stereo: bool

    def camera(self, size: tuple[int, int], raw: bool) -> Camera:
        """Like RTAB-Map, it takes the images for rectified if there is a projection matrix."""
        fisheye = len(self.d) == _FISHEYE_COEFFICIENTS
        model, d = ("equidistant", self.d[:2] + self.d[4:]) if fisheye else ("plumb_bob", self.d)
        own = self.size if all(self.size) else size
        return fitted(checked_camera(*own, model, self.k or [0.0] * 9, d, self.p, any(self.p) and not raw), size)


def read_poses(ids: bytes, poses: bytes) -> dict[int, Pose | None]:
    try:
        keys, values = np.frombuffer(_unzipped(ids), "<i4"), np.frombuffer(_unzipped(poses), "<f4").reshape(-1, 12)
        with np.errstate(invalid="ignore"):
            return dict(zip(keys.tolist(), map(pose_from_matrix, values), strict=True))
    except (zlib.error, ValueError):
        raise SourceError("its optimised poses are damaged") from None


def read_models(blob: bytes) -> list[Model]:
    models: list[Model] = []
    try:
        while blob and len(models) <= MOST_CAMERAS:
            *_, kind, r, t, e, f, left, right = _STEREO.unpack_from(blob)
            start = _STEREO.size + 8 * (r + t + e + f) if kind == 1 else 0
            model, end = _model(blob[start:], stereo=kind == 1)
            models.append(model)
            blob = blob[max(start + left + right, end) if kind == 1 else end :]
    except struct.error:
        raise SourceError("the calibration is damaged") from None
    if len(models) > MOST_CAMERAS:
        raise SourceError(f"it has over {MOST_CAMERAS} cameras")
    return models


def read_depth(blob: bytes) -> Depth:
    if blob.startswith(b"DEPTHRVL"):
        if len(blob) < _RVL.size:
            raise ImageError("the RVL depth image is cut short")
        return to_metres(decode_rvl(blob[_RVL.size :], *_RVL.unpack_from(blob)[1:]), 1000.0)
    if (metres := read_packed_floats(blob)) is None:
        return to_metres(read_pixels(blob), 1000.0)
    with np.errstate(invalid="ignore"):
        return np.where(np.isfinite(metres) & (metres > 0), metres, np.float32(0))


def _unzipped(blob: bytes) -> bytes:
    return zlib.decompressobj().decompress(blob[:-_MATRIX_TRAILER_BYTES], 48 * MAX_PHOTOS)


def _model(blob: bytes, stereo: bool) -> tuple[Model, int]:
    *_, kind, width, height, k, d, r, p, mount = _MONO.unpack_from(blob)
    if kind != 0 or k not in (0, 9) or not 0 <= d <= 14 or r not in (0, 9) or p not in (0, 12) or mount != 12:
        raise struct.error
    layout = struct.Struct(f"<{k + d + r + p}d12f")
    values = list(layout.unpack_from(blob, _MONO.size))
    if (base_from_camera := pose_from_matrix(values[-12:])) is None:
        raise struct.error
    matrices = values[:k], values[k : k + d], values[k + d + r : -12]
    return Model((width, height), *matrices, base_from_camera, stereo), _MONO.size + layout.size
