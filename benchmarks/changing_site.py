"""A map that is updated every day, beside a frozen one, in a rendered hall that changes. It prints what each places.

python benchmarks/changing_site.py [--days 30] [--seed 0]
"""

import argparse
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from hard_queries import WRONG
from hard_site import GROUND, Day, rearranged

from dmt_loc_ros import BuildSettings, Localizer, build_map
from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.frame import Frame, FrameNames
from dmt_loc_ros.core.transforms import pose_error, separation
from dmt_loc_ros.demo import floorplan, robot
from dmt_loc_ros.demo.drives import TICK_HZ, Drive, follow
from dmt_loc_ros.demo.routes import OFFICE_ROUTE
from dmt_loc_ros.demo.surfaces import surfaces_of
from dmt_loc_ros.demo.world import World
from dmt_loc_ros.evaluation.trial import CORRECT_DEG, CORRECT_M
from dmt_loc_ros.mapping.edit.updating import update_map
from dmt_loc_ros.mapping.ingest.keyframes import UPDATE_SPACING, far_enough
from dmt_loc_ros.maps.journal import JournalWriter
from dmt_loc_ros.maps.stored import StoredMap

LAP = np.array([(1.3, 1.3), (4.6, 1.3), (4.6, 4.1), (1.3, 4.1), (1.3, 1.3), (2.5, 1.3)])
CHANGE, STRAY_M, QUERIES = 0.05, 0.2, 100
KIDNAP_DAY = 15


class Site:
    def __init__(self, rng: np.random.Generator) -> None:
        self._rng, self._rooms, self._coats = rng, floorplan.ROOMS, dict[tuple[int, int], int]()
        self.world = World(surfaces_of(self._rooms))
        self.light = Day(GROUND, [], (), np.empty(0), 1.0, np.ones(3), rng.uniform((0, 0, 2.2), (6, 5.4, 2.4), (4, 3)))

    def next_day(self) -> None:
        rng, (hall, *others) = self._rng, self._rooms
        self._rooms = rearranged(hall, follow(LAP.tolist()).map_from_base, rng, CHANGE, 0.0), *others
        surfaces = surfaces_of(self._rooms)
        for surface in surfaces:
            self._coats[surface.seed] = self._coats.get(surface.seed, 0) + (rng.random() < CHANGE)
        self.world = World(replace(s, seed=(s.seed[0] + 1000 * self._coats[s.seed], s.seed[1])) for s in surfaces)
        lamps = rng.uniform((0, 0, 2.2), (6, 5.4, 2.4), (4, 3))
        self.light = replace(self.light, brightness=rng.uniform(0.3, 1.1), tint=rng.uniform(0.85, 1.15, 3), lamps=lamps)

    def lap(self) -> Drive:
        return follow((LAP + self._rng.uniform(-STRAY_M, STRAY_M, LAP.shape)).tolist(), self._rng.integers(2**31))

    def frames(self, drive: Drive, ticks: list[int], believed: Pose) -> Iterator[Frame]:
        cameras, mount = drive.map_from_base @ robot.BASE_FROM_CAMERA, robot.BASE_FROM_CAMERA
        for tick in ticks:
            image = self.light.photograph(self.world, cameras[tick], cameras[min(tick + 1, len(drive) - 1)], self._rng)
            poses = believed[tick] @ mount, mount, drive.odom_from_base[tick] @ mount
            yield Frame(tick / TICK_HZ, image.copy, robot.CAMERA, None, *poses, None, FrameNames(base="base"))

    def record(self, drive: Drive, believed: Pose, spacing: BuildSettings, path: Path) -> Path:
        ticks = [0]
        for tick, odom in enumerate(drive.odom_from_base):
            ticks += [tick] * far_enough(drive.odom_from_base[ticks[-1]], odom, spacing)
        path.unlink(missing_ok=True)
        with JournalWriter(path) as journal:
            for frame in self.frames(drive, ticks, believed):
                journal.add(frame)
        return path


def score(path: Path, queries: list[Frame]) -> str:
    """In the mean error of the placed queries, their own scatter cancels, and a shift of the whole map does not."""
    localizer = Localizer(path)
    answers = [(localizer.localize_frame(frame, base=False), frame.map_from_camera) for frame in queries]
    poses, truths = (
        np.array([(one.pose, truth) for one, truth in answers if one.accepted]).reshape(-1, 2, 4, 4).swapaxes(0, 1)
    )
    metres, degrees = separation(poses, truths)
    placed, wrong = (metres < CORRECT_M) & (degrees < CORRECT_DEG), (metres > WRONG[0]) | (degrees > WRONG[1])
    errors = pose_error(poses[placed], truths[placed])[:, :3] if placed.any() else np.full((1, 3), np.nan)
    mean_cm, median_cm = 100 * np.linalg.norm(errors.mean(axis=0)), 100 * np.median(np.linalg.norm(errors, axis=1))
    return f"{placed.sum()} of {len(queries)} | {wrong.sum()} | {median_cm:.1f} cm | {mean_cm:.1f} cm"


def learned_errors_m(stored: StoredMap, first_id: int, drive: Drive) -> Array:
    """Of the keyframes that an update has added."""
    new = stored.keyframe_ids >= first_id
    truths = drive.map_from_base[np.rint(stored.stamps[new] * TICK_HZ).astype(int)] @ robot.BASE_FROM_CAMERA
    return separation(stored.poses[new], truths)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--days", type=int, default=30)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    site = Site(np.random.default_rng(arguments.seed))
    with tempfile.TemporaryDirectory() as folder:
        path, journal, drive = Path(folder) / "updated", Path(folder) / "journal", follow(LAP.tolist())
        build_map([site.record(drive, drive.map_from_base, BuildSettings(), journal)], path, BuildSettings(train=False))
        frozen, first_size = shutil.copytree(path, Path(folder) / "frozen"), sum(StoredMap(path).sizes().values())
        for day in range(1, arguments.days + 1):
            site.next_day()
            if day == arguments.days:
                break
            drive = site.lap()
            if day == KIDNAP_DAY:  # To the unmapped office, and back. AMCL follows odometry.
                drive = drive[: len(drive) // 2].then(follow(OFFICE_ROUTE[:3])).then(drive[len(drive) // 3 :])
            first_id = StoredMap(path).manifest.next_keyframe_id
            believed = drive.map_from_base[0] @ drive.odom_from_base
            update = update_map(path, site.record(drive, believed, UPDATE_SPACING, journal))
            stored = StoredMap(path)
            errors, size = learned_errors_m(stored, first_id, drive), sum(stored.sizes().values()) / first_size
            print(
                f"Day {day}: {update.confirmed} of {update.views} views confirmed; +{update.outcome.added} "
                f"-{update.outcome.retired} "
                f"= {len(stored)} keyframes, {size:.2f} times the first size; the new ones are off by "
                f"{100 * np.median(errors) if len(errors) else 0:.1f} cm, at worst {100 * errors.max(initial=0):.1f}",
                flush=True,
            )
        drive = site.lap()
        queries = list(
            site.frames(drive, np.linspace(0, len(drive) - 1, QUERIES, dtype=int).tolist(), drive.map_from_base)
        )
        print("| Map | Placed | Wrong | Median error | Mean error | Size |\n" + "|---" * 6 + "|")
        for one in (path, frozen):
            print(f"| {one.name} | {score(one, queries)} | {sum(StoredMap(one).sizes().values()) / 1e6:.1f} MB |")


if __name__ == "__main__":
    main()
