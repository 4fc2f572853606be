"""Writes frames as TUM folders, so that a benchmark can cut a scene or spoil its set-up."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import PIL.Image
import yaml

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.transforms import planar_pose, quaternion_xyzw
from dmt_loc_ros.sources.opening import open_source


def frames_of(*folders: Path) -> list[Frame]:
    """In the order of time."""
    frames = (frame for folder in folders for frame in open_source(folder, depth=False).frames())
    return sorted(frames, key=lambda frame: frame.stamp)


def write_folder(folder: Path, frames: Sequence[Frame]) -> Path:
    (folder / "rgb").mkdir(parents=True, exist_ok=True)
    for number, frame in enumerate(frames):
        PIL.Image.fromarray(frame.read_image()).save(folder / "rgb" / f"{number}.png", compress_level=1)
    (folder / "rgb.txt").write_text("".join(f"{one.stamp:.6f} rgb/{number}.png\n" for number, one in enumerate(frames)))
    camera = frames[0].camera
    fields = {"image_width": camera.width, "image_height": camera.height, "distortion_model": camera.model}
    fields["camera_matrix"] = {"data": camera.matrix.ravel().tolist()}
    fields["distortion_coefficients"] = {"data": list(camera.distortion)}
    (folder / "camera.yaml").write_text(yaml.safe_dump(fields))
    write_poses(folder / "groundtruth.txt", [one.stamp for one in frames], poses_of(frames))
    return folder


def poses_of(frames: Sequence[Frame]) -> Pose:
    return np.array([frame.map_from_camera for frame in frames])


def write_poses(file: Path, stamps: Sequence[float], poses: Pose) -> None:
    np.savetxt(file, np.column_stack([stamps, poses[:, :3, 3], quaternion_xyzw(poses)]), "%.7f")


def write_part_mapped(out: Path, frames: Sequence[Frame], mapped: int) -> None:
    """The first few become `map`, and the rest `query`. Its odometry has another origin, and is 2% too long."""
    write_folder(out / "map", frames[:mapped])
    write_folder(out / "query", rest := frames[mapped:])
    odometry = planar_pose(3.0, -2.0, 1.0) @ poses_of(rest)
    odometry[:, :2, 3] *= 1.02
    write_poses(out / "query" / "odometry.txt", [one.stamp for one in rest], odometry)
