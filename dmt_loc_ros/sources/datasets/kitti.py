"""The layout of KITTI's odometry benchmark (Geiger et al., 2012)."""

import math
from pathlib import Path

import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.transforms import compose
from dmt_loc_ros.sources.calibration import checked_camera
from dmt_loc_ros.sources.collection import by_name
from dmt_loc_ros.sources.confined import inside
from dmt_loc_ros.sources.limits import MAX_COORDINATE_M
from dmt_loc_ros.sources.photos import photos_at
from dmt_loc_ros.sources.picture_source import PictureSource, Shot, along
from dmt_loc_ros.sources.pictures import picture_size
from dmt_loc_ros.sources.tables import number, read_text
from dmt_loc_ros.sources.track import Track, pose_from_matrix

_CAMERAS = "image_0", "image_2", "image_1", "image_3"
"""The left ones first."""


def find_camera(path: Path) -> Path | None:
    """The folder of one camera's images: that given, or else the first of the sequence."""
    if (real := path.resolve()).name in _CAMERAS and (real.parent / "calib.txt").exists():
        return path
    found = (name for name in _CAMERAS if (path / name).is_dir() and (path / "calib.txt").exists())
    return next((inside(path, name) for name in found), None)


def open_kitti(folder: Path, *, poses: bool) -> PictureSource:
    sequence, warnings = folder.resolve().parent, list[str]()
    files = [inside(folder, name) for name in sorted((file.name for file in photos_at(folder)), key=by_name)]
    times = inside(sequence, "times.txt")
    stamps = [row[0] for row in _rows(times, 1)]
    if not files or len(files) != len(stamps):
        raise SourceError(f"{folder} has {len(files)} images, but {times} has {len(stamps)} times")
    projection = _projection(calibration := inside(sequence, "calib.txt"), f"P{folder.resolve().name[-1]}")
    size = picture_size(files[0])
    try:
        camera = checked_camera(*size, "plumb_bob", projection[:, :3].ravel().tolist())
    except SourceError as error:
        raise SourceError(f"{calibration}: {error}") from None
    shots = [Shot(stamp, file, camera, name=file.name) for stamp, file in zip(stamps, files, strict=True)]
    if poses:
        first_from_camera = compose(np.eye(3), -np.linalg.solve(camera.matrix, projection[:, 3]))
        shots = along(_trajectory(path := _pose_file(sequence), stamps, first_from_camera), shots, path, warnings)
    return PictureSource(str(folder), sorted(shots, key=lambda shot: shot.stamp), warnings)


def _pose_file(sequence: Path) -> Path:
    """As distributed, or in the sequence's own folder, where SemanticKITTI has it."""
    root, name = sequence.parent.parent, f"poses/{sequence.name}.txt"
    if sequence.parent.name == "sequences" and (root / name).exists():
        return inside(root, name)
    if (sequence / "poses.txt").exists():
        return inside(sequence, "poses.txt")
    raise SourceError(f"{sequence} has no poses: they must be in {root / name} or in {sequence / 'poses.txt'}")


def _trajectory(path: Path, stamps: list[float], first_from_camera: Pose) -> Track:
    """The file has those of the first camera."""
    track, rows = Track(), _rows(path, 12)
    if len(rows) != len(stamps):
        raise SourceError(f"{path} has {len(rows)} poses for {len(stamps)} images")
    for stamp, pose in zip(stamps, map(pose_from_matrix, rows), strict=True):
        track.add(stamp, None if pose is None else pose @ first_from_camera)
    return track


def _projection(path: Path, name: str) -> Array:
    for label, _, values in (line.partition(":") for line in read_text(path).splitlines()):
        matrix = np.array(list(map(number, values.split())))
        if label.strip() == name and len(matrix) == 12 and (np.abs(matrix) < MAX_COORDINATE_M).all():
            return matrix.reshape(3, 4)
    raise SourceError(f"{path} has no line of '{name}:' and the 12 numbers of a projection matrix")


def _rows(path: Path, columns: int) -> list[list[float]]:
    """Rows pair up by their order, so none may be skipped."""
    rows = []
    for line_number, line in enumerate(read_text(path).splitlines(), 1):
        if cells := line.partition("#")[0].split():
            rows.append(list(map(number, cells)))
            if len(cells) != columns or not all(map(math.isfinite, rows[-1])):
                raise SourceError(f"{path}: line {line_number} is not {columns} number{'s' * (columns > 1)}")
    return rows
