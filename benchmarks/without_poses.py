"""Maps from odometry alone, and from images alone.

    python benchmarks/without_poses.py worlds WORK DATA      each Gazebo world's loop, against its map with true poses
    python benchmarks/without_poses.py laps WORK FOLDER...     laps of gazebo_views.py, with 1 to 3 times their drift
    python benchmarks/without_poses.py twins WORK              the demo's building, with as much
    python benchmarks/without_poses.py photos WORK DATA      the kitchen and the facade

The maps stay in WORK. A loop is false if its two keyframes are really over 25 cm or 10° from where it has them, at the
map's scale.
"""

import argparse
import shutil
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
from hard_queries import RIGHT, WRONG
from scipy import ndimage

from dmt_loc_ros import BuildSettings, Localizer, build_map
from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.transforms import invert, perturb, pose_error, quaternion_xyzw, separation, transform_points
from dmt_loc_ros.demo import robot
from dmt_loc_ros.demo.drives import TICK_HZ, follow
from dmt_loc_ros.demo.laser_map import occupancy_grid
from dmt_loc_ros.demo.recording import START_S, write_bag
from dmt_loc_ros.demo.routes import MAPPED_ROUTE
from dmt_loc_ros.laser.grid import OccupancyGrid
from dmt_loc_ros.mapping.edit.aligning import align_map, least_squares
from dmt_loc_ros.mapping.export.floor_plan import floor_plan
from dmt_loc_ros.mapping.link import odometry
from dmt_loc_ros.maps.edits import Similarity
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.sources.grids import read_grid
from dmt_loc_ros.sources.opening import open_source

QUICK = BuildSettings(train=False, depth=False)
HEADINGS = [f"turn{degrees:03d}" for degrees in range(0, 181, 45)]
COLUMNS = "Drive", "Drift", "Views that closed a loop", "False", "RMS error", "Stated", "Scale", "Left out"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def best_similarity(poses: Pose, truths: Pose) -> tuple[Similarity, float]:
    """With the RMS error that it leaves."""
    similarity = least_squares(poses, truths, least_squares(poses, truths, 1.0).scale)
    return similarity, float(np.sqrt(np.mean(separation(similarity.of(poses), truths)[0] ** 2)))


def truths_at(folder: Path, stamps: np.ndarray) -> Pose:
    poses = {frame.stamp: frame.map_from_camera for frame in open_source(folder).frames()}
    return np.array([poses[stamp] for stamp in stamps.tolist()])


def drifting(truths: Pose, believed: Pose, times: float) -> Pose:
    """With that many times the error of each step."""
    true, measured = (invert(poses[:-1]) @ poses[1:] for poses in (truths, believed))
    poses = [believed[0]]
    for step in perturb(true, times * pose_error(measured, true)):
        poses.append(poses[-1] @ step)
    return np.array(poses)


def images_of(folder: Path, copy: Path, *further: str) -> Path:
    copy.mkdir(parents=True, exist_ok=True)
    for name in ("rgb.txt", "rgb", *further):
        (copy / name).unlink(missing_ok=True)
        (copy / name).symlink_to((folder / name).resolve())
    return copy


def on_odometry(folder: Path, copy: Path, times: float = 1.0) -> Path:
    frames = list(open_source(folder, odometry=True).frames())
    poses = drifting(*np.array([(one.map_from_camera, one.odom_from_camera) for one in frames]).swapaxes(0, 1), times)
    table = np.column_stack([[one.stamp for one in frames], poses[:, :3, 3], quaternion_xyzw(poses)])
    np.savetxt(images_of(folder, copy, "camera.yaml") / "odometry.txt", table, "%.7f")
    return copy


def built(name: str, source: Path, path: Path, truths, settings: BuildSettings = QUICK) -> tuple[Similarity, list]:
    """`truths` gives the camera's true poses at some stamps. Returns the similarity to those, and a row of COLUMNS."""
    loops, recognitions, closed = [], odometry.recognitions, odometry.closed

    def note(draft, found):
        loops.extend((draft.stamps[[one.anchor, one.keyframe]], one.in_anchor) for one in found)

    def placing(revisits, *arguments):
        note(revisits.draft, found := list(recognitions(revisits, *arguments)))
        return found

    def closing(draft, *arguments):
        graph, found = closed(draft, *arguments)
        note(draft, found)
        return graph, found

    shutil.rmtree(path, ignore_errors=True)
    with mock.patch.multiple(odometry, recognitions=placing, closed=closing):
        info = build_map([source], path, settings)
    stored = StoredMap(path)
    true = truths(stored.stamps)
    similarity, rms_m = best_similarity(stored.poses, true)
    drift_m = separation(true[0] @ invert(stored.given_poses[0]) @ stored.given_poses, true)[0].max()
    to_scale = Similarity(scale=similarity.scale).of
    errors = (separation(invert(truths(stamps)[0]) @ truths(stamps)[1], to_scale(motion)) for stamps, motion in loops)
    false, scale = sum(bool((np.array(error) > RIGHT).any()) for error in errors), 1 / similarity.scale - 1
    left_out = [one.message.split()[1] for run in info.runs for one in run.findings if one.kind == "unplaced"]
    return similarity, [
        name,
        f"{drift_m:.1f} m",
        len(loops),
        false,
        f"{100 * rms_m:.1f} cm",
        f"{100 * np.sqrt(np.trace(stored.bend[:2, :2])):.1f} cm",
        f"{scale:+.1%}",
        *left_out,
    ]


def answers(path: Path, folder: Path, *, calibrated: bool = True) -> Pose:
    """For each query, the pose that it was given, or NaN, and its true one."""
    localizer, pairs = Localizer(path), []
    for frame in open_source(folder, depth=False).frames():
        estimate = localizer.localize_frame(frame if calibrated else localizer.calibrated(replace(frame, camera=None)))
        pairs.append((estimate.pose if estimate.accepted else np.full((4, 4), np.nan), frame.map_from_camera))
    return np.array(pairs)


def counted(pairs: Pose, similarity: Similarity | None) -> str:
    """Without a similarity, after the one that fits these queries best. The RMS error is of all that are not wrong."""
    poses, truths = pairs[np.isfinite(pairs[:, 0, 0, 0])].swapaxes(0, 1)
    errors = np.transpose(separation((similarity or best_similarity(poses, truths)[0]).of(poses), truths))
    right, wrong = (errors < RIGHT).all(axis=1), (errors > WRONG).any(axis=1)
    rms_cm = 100 * np.sqrt(np.mean(errors[~wrong, 0] ** 2))
    return f"{right.sum()} of {len(pairs)} placed, {wrong.sum()} wrong, {rms_cm:.1f} cm RMS"


def free_cells(path: Path, similarity: Similarity, truth: OccupancyGrid) -> str:
    """A cell that is truly unknown lies within or behind an obstacle, and counts as one."""
    grid = floor_plan(StoredMap(path), robot_radius_m=0.2)
    rows, columns = np.nonzero(grid.cells == 0)
    points = transform_points(grid.map_from_grid, grid.resolution_m * (np.c_[columns, rows, 0 * rows] + 0.5))
    points = transform_points(invert(truth.map_from_grid) @ similarity.new_from_old, similarity.scale * points)
    cells = ndimage.map_coordinates(truth.cells, (points[:, 1::-1] // truth.resolution_m).T, order=0, cval=-1)
    return (
        f"{len(cells) * grid.resolution_m**2:.0f} m² free, of {np.sum(truth.cells == 0) * truth.resolution_m**2:.0f}; "
        f"{np.mean(cells != 0):.2%} of that is obstacles"
    )


def worlds(work: Path, data: Path) -> None:
    for world in ("warehouse", "bookstore"):
        scene, path = data / "scenes" / world, work / world
        source = on_odometry(scene / "map", work / f"{world}_drive")
        similarity, cells = built(
            world, source, path, lambda at, own=scene: truths_at(own / "map", at), BuildSettings()
        )
        row(*cells, free_cells(path, similarity, read_grid(scene / "grid.yaml")))
        build_map([scene / "map"], posed := work / f"{world}_with_poses")
        for own, motion in ((path, similarity), (posed, Similarity())):
            row(own.name, counted(np.concatenate([answers(own, scene / name) for name in HEADINGS]), motion))


def laps(work: Path, *folders: Path) -> None:
    for number, folder in enumerate(folders):
        source, name = on_odometry(folder, work / "lap", 1 + number % 3), f"{folder.parent.name}/{folder.name}"
        row(*built(name, source, work / "lap_map", lambda stamps, own=folder: truths_at(own, stamps))[1])


def truths_of(drive):
    return lambda stamps: (
        drive.map_from_base[np.round((stamps - START_S) * TICK_HZ).astype(int)] @ robot.BASE_FROM_CAMERA
    )


def twins(work: Path) -> None:
    for times in (1, 2, 3):
        drive, bag = follow(MAPPED_ROUTE[:: -1 if times == 2 else 1], seed=times), work / f"demo_bag_{times}"
        if not bag.exists():
            odom_from_base = drifting(drive.map_from_base, drive.odom_from_base, times)
            write_bag(replace(drive, odom_from_base=odom_from_base), bag, localized=False)
        similarity, cells = built("demo", bag, work / "demo", truths_of(drive), BuildSettings(train=False))
        row(*cells, free_cells(work / "demo", similarity, occupancy_grid()))


def photos(work: Path, data: Path, scenes: Sequence[str] = ("facade", "kitchen")) -> None:
    for name in scenes:
        scene, path, start = data / "scenes" / name, work / name, time.perf_counter()
        build_map([images_of(scene / "map", work / f"{name}_images")], path)
        stored, seconds = StoredMap(path), time.perf_counter() - start
        row(name, f"{len(stored)} keyframes in {seconds:.0f} s", f"focal length {stored.info.runs[0].camera.fx:.0f}")
        done = align_map(path, scene / "map")
        row(
            f"aligned to {done.fixes} views with a scale of {done.similarity.scale:.2f}",
            f"{100 * done.residual_m:.1f} cm",
        )
        for calibrated in (True, False):
            pairs = answers(path, scene / "query", calibrated=calibrated)
            row(
                f"queries {'with' if calibrated else 'without'} their calibration",
                counted(pairs, Similarity()),
                counted(pairs, None),
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["worlds", "laps", "twins", "photos"])
    parser.add_argument("work", type=Path)
    parser.add_argument("inputs", type=Path, nargs="*")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    if arguments.part != "photos":
        row(*COLUMNS)
    globals()[arguments.part](arguments.work, *arguments.inputs)


if __name__ == "__main__":
    main()
