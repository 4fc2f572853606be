"""Cambridge Landmarks (Kendall et al., 2015)."""

import re
import statistics
from pathlib import Path, PurePosixPath

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.sources.picture_source import PictureSource, Shot
from dmt_loc_ros.sources.reconstructions.nvm import NvmCamera, read_nvm
from dmt_loc_ros.sources.tables import read_text
from dmt_loc_ros.sources.track import pose_from_values

SPLITS = ("dataset_train.txt", "dataset_test.txt")

_WIDTH, _HEIGHT = 1920, 1080
_FARTHEST_M = 10_000.0
"""The published files hold a few poses far beyond this, from failures of the reconstruction."""
_FRAMES_PER_S = 2.0
_SEQUENCE_S = 10_000.0


def open_cambridge(split: Path, *, poses: bool) -> PictureSource:
    """Frames are stamped `10000 * sequence + frame / 2`."""
    warnings: list[str] = []
    rows = {cells[0]: cells[1:] for cells in map(str.split, read_text(split).splitlines()) if cells}
    rows = {name: cells for name, cells in rows.items() if name.endswith((".png", ".jpg"))}
    cameras = _cameras(split.parent / "reconstruction.nvm", warnings)
    typical = _typical(list(cameras.values()))
    folders = sorted(folder.name for folder in split.parent.iterdir() if folder.is_dir())
    shots, unposed = [], []
    for name, cells in rows.items():
        pose = _pose(cells) if poses else None
        if poses and pose is None:
            unposed.append(name)
        else:
            camera = lens.of_size(_WIDTH, _HEIGHT) if (lens := cameras.get(name[:-4], typical)) else None
            shots.append(Shot(_stamp(name, folders), split.parent / name, camera, pose, name=name, in_collection=True))
    if not shots:
        raise SourceError(f"{split} has no rows of 'image X Y Z W P Q R'")
    if unposed:
        warnings.append(f"{split}: skipped {len(unposed)} images with an invalid pose, the first {unposed[0]}")
    return PictureSource(str(split), sorted(shots, key=lambda shot: shot.stamp), warnings)


def _pose(cells: list[str]) -> Pose | None:
    """The camera's position in the world, but the rotation from world to camera, with w first."""
    try:
        x, y, z, qw, qx, qy, qz = map(float, cells)
    except ValueError:
        return None
    return pose_from_values(x, y, z, -qx, -qy, -qz, qw) if max(abs(x), abs(y), abs(z)) < _FARTHEST_M else None


def _stamp(name: str, folders: list[str]) -> float:
    """Street's folders have names in place of numbers, and count from 100 in alphabetical order."""
    path = PurePosixPath(name)
    sequence, frame = (re.findall(r"\d{1,9}", part) for part in (path.parent.name, path.stem))
    rank = folders.index(path.parent.name) if path.parent.name in folders else len(folders)
    return (int(sequence[-1]) if sequence else 100 + rank) * _SEQUENCE_S + int(
        frame[-1] if frame else 0
    ) / _FRAMES_PER_S


def _cameras(path: Path, warnings: list[str]) -> dict[str, NvmCamera]:
    """Each image's own calibration, by its name without suffix."""
    if not path.exists():
        warnings.append(f"{path} is missing, so the images have no calibration")
        return {}
    return {name[:-4]: camera for name, camera in read_nvm(path).items()}


def _typical(cameras: list[NvmCamera]) -> NvmCamera | None:
    if not cameras:
        return None
    return NvmCamera(*(statistics.median_low(getattr(one, name) for one in cameras) for name in ("focal", "radial")))
