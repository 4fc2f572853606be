"""Folders in the TUM RGB-D layout, with a ROS camera.yaml."""

import bisect
from dataclasses import replace
from os.path import isfile, relpath
from pathlib import Path

from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.frame import FrameNames
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.sources.calibration import camera_in
from dmt_loc_ros.sources.camera_frame import optical_name
from dmt_loc_ros.sources.depth_pairing import PAIRING_S
from dmt_loc_ros.sources.picture_source import PictureSource, Shot, along
from dmt_loc_ros.sources.pictures import read_pixels, to_metres
from dmt_loc_ros.sources.source import NoPoses
from dmt_loc_ros.sources.tables import read_table
from dmt_loc_ros.sources.track import MissingInput
from dmt_loc_ros.sources.trajectory import pose_columns, read_trajectory
from dmt_loc_ros.sources.transform_buffer import frame_name

ODOMETRY_FILE = "odometry.txt"


def open_folder(folder: Path, settings: SourceSettings, *, poses: bool, depth: bool, odometry: bool) -> PictureSource:
    warnings: list[str] = []
    camera = camera_in(folder, settings, confined=False)  # Its lists may name any path too.
    files = _read_files(folder / "rgb.txt", warnings)
    shots = [Shot(stamp, image, camera, name=relpath(image, folder)) for stamp, image in files]
    if poses:
        shots = _with_poses(shots, folder / "groundtruth.txt", settings, warnings)
    if odometry and (folder / ODOMETRY_FILE).exists():
        shots = _with_odometry(shots, folder / ODOMETRY_FILE, settings, warnings)
    if depth and (folder / "depth.txt").exists():
        shots = _with_depth(shots, folder / "depth.txt", warnings)
    names = FrameNames(camera=optical_name(frame_name(settings.camera_frame_id) or FrameNames.camera, settings))
    return PictureSource(
        str(folder), shots, warnings, lambda file: to_metres(read_pixels(file), settings.depth_units_per_m), names
    )


def _read_files(path: Path, warnings: list[str]) -> list[tuple[float, Path]]:
    rows = read_table(path, ("timestamp", "filename"), lambda cells: cells[0].replace("\\", "/"), warnings)
    files = [(stamp, path.parent / name) for stamp, name in dict.fromkeys(rows)]
    if missing := [file for _, file in files if not isfile(file)]:  # noqa: PTH113 (Path raises on overlong names)
        warnings.append(f"{path}: {len(missing)} of {len(files)} files are missing, the first {missing[0]}")
    return files


def _with_poses(shots: list[Shot], path: Path, settings: SourceSettings, warnings: list[str]) -> list[Shot]:
    if not path.exists():
        raise NoPoses(f"{path} is missing: it must give the camera's poses, as '{' '.join(pose_columns(settings))}'")
    return along(read_trajectory(path, settings, warnings), shots, path, warnings)


def _with_odometry(shots: list[Shot], path: Path, settings: SourceSettings, warnings: list[str]) -> list[Shot]:
    track, lacking = read_trajectory(path, settings, warnings), []
    for shot in shots:
        try:
            track.at(shot.stamp)
        except MissingInput as error:
            lacking.append(f"at {shot.stamp:.6f} s, {error}")
    if lacking:
        warnings.append(f"{len(lacking)} of {len(shots)} images have no odometry in {path}: {lacking[0]}")
    return [replace(shot, odometry=track) for shot in shots]


def _with_depth(shots: list[Shot], path: Path, warnings: list[str]) -> list[Shot]:
    try:
        files = _read_files(path, warnings)
    except SourceError as error:
        warnings.append(f"depth is not used: {error}")
        return shots
    paired = []
    for shot in shots:
        index = bisect.bisect_left(files, shot.stamp, key=lambda row: row[0])
        gap, file = min((abs(stamp - shot.stamp), file) for stamp, file in files[max(index - 1, 0) : index + 1])
        paired.append(replace(shot, depth=file) if gap <= PAIRING_S and isfile(file) else shot)  # noqa: PTH113
    if not any(shot.depth for shot in paired):
        warnings.append(f"depth is not used: no file in {path} was taken within {PAIRING_S * 1000:.0f} ms of an image")
    return paired
