"""Microsoft's 7-Scenes (Shotton et al., 2013)."""

import re
import zipfile
import zlib
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from dmt_loc_ros.core.arrays import Depth, Pose
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.transforms import compose, invert, transform_points
from dmt_loc_ros.sources.picture_source import PictureSource, Shot
from dmt_loc_ros.sources.pictures import File, read_pixels, to_metres
from dmt_loc_ros.sources.tables import read_text
from dmt_loc_ros.sources.track import pose_from_matrix

SPLITS = ("TrainSplit.txt", "TestSplit.txt")

# The Kinect was never calibrated. These are the focal lengths in common use.
_COLOUR = Camera(width=640, height=480, fx=525.0, fy=525.0, cx=320.0, cy=240.0)
_DEPTH = _COLOUR.model_copy(update={"fx": 585.0, "fy": 585.0})
COLOUR_FROM_DEPTH = compose(
    Rotation.from_rotvec([0.008161, -0.007893, -0.002709]).as_matrix(), [-0.02556, 0.0001, 0.00203]
)
"""LIRIS's calibration of another Kinect, which DSAC* and ACE apply to this data set."""
_FRAMES_PER_S = 30.0
_SEQUENCE_S = 10_000.0
_LONGEST_POSE = 4096
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError)


def open_seven_scenes(split: Path, *, poses: bool, depth: bool) -> PictureSource:
    """Frames are stamped `10000 * sequence + frame / 30`."""
    shots, unposed = [], []
    for sequence in _sequences(split):
        files = _files(split.parent, sequence)
        for name in sorted(files):
            if not (match := re.fullmatch(r"(frame-(\d{1,9}))\.color\.png", name)):
                continue
            pose = _pose(files.get(f"{match[1]}.pose.txt")) if poses else None
            if poses and pose is None:
                unposed.append(f"seq-{sequence:02}/{match[1]}.pose.txt")
                continue
            stamp = sequence * _SEQUENCE_S + int(match[2]) / _FRAMES_PER_S
            depth_file = files.get(f"{match[1]}.depth.png") if depth else None
            shots.append(Shot(stamp, files[name], _COLOUR, pose, depth_file, name=f"seq-{sequence:02}/{name}"))
    problem = f"{len(unposed)} poses are missing or invalid, the first {unposed[0]}" if unposed else ""
    if not shots:
        raise SourceError(f"{split}: {problem or 'its sequences hold no frame-NNNNNN.color.png'}")
    warnings = [f"{split}: {problem}; their images are skipped"] if problem else []
    return PictureSource(str(split), shots, warnings, _read_depth)


def _sequences(split: Path) -> list[int]:
    matches = [re.fullmatch(r"sequence(\d{1,4})", word) for word in read_text(split).split()]
    if not matches or not all(matches):
        raise SourceError(f"{split} must list one sequence a line, as in 'sequence1'")
    return sorted({int(match[1]) for match in matches if match})


def _files(scene: Path, sequence: int) -> dict[str, File]:
    """A scene's download holds one zip per sequence. Either it or its unpacked folder will do."""
    folder = scene / f"seq-{sequence:02}"
    if folder.is_dir():
        return {file.name: file for file in folder.iterdir()}
    if not (packed := folder.with_suffix(".zip")).exists():
        raise SourceError(f"{scene} has neither {folder.name} nor {packed.name}: unpack the whole scene")
    try:
        root = zipfile.Path(packed)
        return {name.rpartition("/")[2]: root / name for name in root.root.namelist()}
    except _ZIP_ERRORS as error:
        raise SourceError(f"{packed} is damaged ({error}): download it again") from None


def _pose(file: File | None) -> Pose | None:
    """The colour camera's, from the file's 4x4 matrix, which is the depth sensor's."""
    if file is None:
        return None
    try:
        with file.open("r", encoding="utf-8-sig") as stream:
            matrix = np.array(stream.read(_LONGEST_POSE).split(), dtype=np.float64).reshape(4, 4)
    except _ZIP_ERRORS:
        return None
    return None if (pose := pose_from_matrix(matrix)) is None else pose @ invert(COLOUR_FROM_DEPTH)


def _read_depth(file: File) -> Depth:
    """As the colour camera sees it. Of two readings that fall on one pixel, the nearer stands."""
    depth = to_metres(read_pixels(file), 1000.0)
    rows, columns = np.nonzero(depth)
    rays = np.column_stack([_DEPTH.normalize(np.column_stack([columns, rows])), np.ones(len(rows))])
    points = transform_points(COLOUR_FROM_DEPTH, rays * depth[rows, columns, None])
    points = points[np.argsort(-points[:, 2])]
    pixels = np.rint(_COLOUR.project(points)).astype(int)
    seen = ((pixels >= 0) & (pixels < (_COLOUR.width, _COLOUR.height))).all(axis=1)
    registered = np.zeros((_COLOUR.height, _COLOUR.width), dtype=np.float32)
    registered[pixels[seen, 1], pixels[seen, 0]] = points[seen, 2]
    return registered
