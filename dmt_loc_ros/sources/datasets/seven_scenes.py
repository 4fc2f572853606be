"""Microsoft's 7-Scenes (Shotton et al., 2013)."""

import re
import zipfile
import zlib
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from dmt_loc_ros.core.arrays import Depth, Pose
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.transforms import compose
from dmt_loc_ros.sources.limits import MAX_COORDINATE_M
from dmt_loc_ros.sources.picture_source import PictureSource, Shot
from dmt_loc_ros.sources.pictures import File, read_pixels, to_metres
from dmt_loc_ros.sources.tables import read_text

SPLITS = ("TrainSplit.txt", "TestSplit.txt")

# The Kinect was never calibrated. These are the focal lengths in common use.
_COLOUR = Camera(width=640, height=480, fx=525.0, fy=525.0, cx=320.0, cy=240.0)
_DEPTH_FOCAL = 585.0
_FRAMES_PER_S = 30.0
_SEQUENCE_S = 10_000.0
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
            shots.append(Shot(stamp, files[name], _COLOUR, pose, files.get(f"{match[1]}.depth.png") if depth else None))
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
    """A 4x4 camera-to-world matrix, whose rotation has drifted slightly from orthonormal."""
    try:
        matrix = np.array(file.read_text(encoding="utf-8-sig").split() if file else [], dtype=np.float64).reshape(4, 4)
    except _ZIP_ERRORS:
        return None
    if not (np.abs(matrix) < MAX_COORDINATE_M).all() or np.linalg.det(matrix[:3, :3]) <= 0:
        return None
    pose = compose(Rotation.from_matrix(matrix[:3, :3]).as_matrix(), matrix[:3, 3])
    return pose if np.abs(pose - matrix).max() < 0.02 else None


def _read_depth(file: File) -> Depth:
    """Resampled into the colour camera's wider view. The 2.5 cm between the two lenses is neglected."""
    depth = to_metres(read_pixels(file), 1000.0)
    height, width = depth.shape
    zoom = cv2.getRotationMatrix2D((width / 2, height / 2), 0.0, _COLOUR.fx / _DEPTH_FOCAL)
    return cv2.warpAffine(depth, zoom, (width, height), flags=cv2.INTER_NEAREST)
