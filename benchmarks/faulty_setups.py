"""What becomes of a recording whose camera is badly set up, or whose poses are noisy.

    python benchmarks/faulty_setups.py DATA [--scenes street vicon] [--only REGEX]

Each case is built without training or depth. Its queries have the same fault, apart from the noise.
"""

import argparse
import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from folders import frames_of, poses_of, write_folder, write_poses
from hard_queries import RIGHT, WRONG
from scipy.interpolate import PchipInterpolator
from scipy.spatial.transform import Rotation, RotationSpline

from dmt_loc_ros import BuildSettings, DmtLocError, Localizer, build_map
from dmt_loc_ros.core.arrays import Image
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.transforms import compose, perturb, separation, turn_by

QUERIES = 12
POSE_SIGMAS = np.repeat([0.03, np.radians(1)], 3)
CORRECTIONS = {"mask", "calibration", "time_offset", "mount"}
Fault = Callable[[Frame], Frame]


def in_the_image(change: Callable[[Image], Image]) -> Fault:
    return lambda frame: replace(frame, read_image=lambda: np.ascontiguousarray(change(frame.read_image())))


def focal_length(factor: float, frame: Frame) -> Frame:
    focal = {"fx": factor * frame.camera.fx, "fy": factor * frame.camera.fy}
    return replace(frame, camera=frame.camera.model_copy(update=focal))


def with_a_bumper(image: Image) -> Image:
    rows, blotches = len(image) // 4, np.random.default_rng(0).integers(256, size=(12, 64, 3), dtype=np.uint8)
    return np.vstack([image[:-rows], cv2.resize(blotches, (image.shape[1], rows), interpolation=cv2.INTER_NEAREST)])


def with_dots(image: Image) -> Image:
    dots = np.zeros(image.shape[:2], np.float32)
    dots[tuple(np.random.default_rng(0).integers(0, dots.shape, (1500, 2)).T)] = 900
    return (image + cv2.GaussianBlur(dots, (0, 0), 1.2)[..., None]).clip(0, 255).astype(np.uint8)


FAULTS: dict[str, Fault] = {
    "none": lambda frame: frame,
    "the robot fills a quarter": in_the_image(with_a_bumper),
    "1,500 projected dots": in_the_image(with_dots),
    "focal length halved": partial(focal_length, 0.5),
    "focal length 8% long": partial(focal_length, 1.08),
    "timestamps 120 ms late": lambda frame: replace(frame, stamp=frame.stamp + 0.12),
    "mount 5° off": lambda frame: frame,
    "mirrored": in_the_image(np.fliplr),
    **{f"noisy poses {seed}": lambda frame: frame for seed in range(3)},
}
MOUNT_ERROR = turn_by(np.radians([3.0, 4.0, 0.0]))


def written(folder: Path, frames: Sequence[Frame], case: str) -> Path:
    """A robot gives poses several times a second, so splines fill in between those of the images."""
    stamps, poses = np.array([frame.stamp for frame in frames]), poses_of(frames)
    write_folder(folder, list(map(FAULTS[case], frames)))
    if case.startswith("noisy"):
        poses = perturb(poses, np.random.default_rng(int(case.split()[-1])).normal(0, POSE_SIGMAS, (len(poses), 6)))
    else:
        times = np.union1d(stamps.round(2), np.arange(stamps[0], stamps[-1], 0.1).round(2))
        turns = RotationSpline(stamps, Rotation.from_matrix(poses[:, :3, :3]))(times).as_matrix()
        stamps, poses = times, compose(turns, PchipInterpolator(stamps, poses[:, :3, 3])(times))
    write_poses(folder / "groundtruth.txt", stamps, poses @ MOUNT_ERROR if case.startswith("mount") else poses)
    return folder


def outcome(scene: Path, case: str, work: Path) -> list[str]:
    """A rejected query counts as an infinite error."""
    queries = frames_of(scene / "query")
    queries = [queries[index] for index in np.linspace(0, len(queries) - 1, QUERIES).astype(int)]
    try:
        source = written(work / "source", frames_of(scene / "map"), case)
        info = build_map([source], work / "map", BuildSettings(train=False, depth=False))
    except DmtLocError as error:
        return ["refused", "", "", str(error).replace(str(work), "")]
    localizer, errors = Localizer(work / "map"), np.full((len(queries), 2), np.inf)
    for error, query in zip(errors, queries, strict=True):
        faulty = FAULTS[case](query)
        if (estimate := localizer.localize(faulty.read_image(), faulty.camera)).accepted:
            error[:] = separation(estimate.pose, query.map_from_camera)
    placed, wrong = (errors < RIGHT).all(axis=1), np.isfinite(errors[:, 0]) & (errors > WRONG).any(axis=1)
    made = sorted({one.kind for run in info.runs for one in run.findings} & CORRECTIONS)
    median = f"{100 * np.median(errors[:, 0]):.1f} cm"
    return [f"{placed.sum()} of {len(queries)}", str(wrong.sum()), median, ", ".join(made)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--scenes", nargs="+", default=["street", "vicon"])
    parser.add_argument("--only", default="", help="a pattern that the case's name must contain")
    arguments = parser.parse_args()
    print("| Scene | Case | Placed | Wrong | Median error | Corrected |\n" + "|---" * 6 + "|")
    for scene in arguments.scenes:
        for case in filter(re.compile(arguments.only).search, FAULTS):
            with tempfile.TemporaryDirectory() as work:
                cells = outcome(arguments.data / "scenes" / scene, case, Path(work))
            print("|", " | ".join([scene, case, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
