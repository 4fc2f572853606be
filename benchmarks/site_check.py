"""Whether `dmt-loc check` predicts real starts, and whether following its advice makes a site ready.

    python benchmarks/site_check.py advice WORK DATA SITE --env ENV    one lap, then the advised legs until ready
    python benchmarks/site_check.py starts WORK DATA SITE --env ENV    starts in its maps, to fit and to report
    python benchmarks/site_check.py fit WORK DATA                      reports each world, by weights fitted without it

WORK is that of fit_weights.py, and ENV that of gazebo_views.py. SITE is warehouse, bookstore or building.
A start is one image from a robot that stands anywhere on the free floor, with any heading, the grid and no laser.
It succeeds if it is placed within 25 cm and 10°. Each world is reported with weights that were fitted without it.
"""

import argparse
import shutil
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from hard_queries import RIGHT, WRONG
from headings import fitted, write_weights
from scipy.stats import mannwhitneyu
from view_sets import WORLDS
from without_poses import row
from world_episodes import BASE_FROM_CAMERA

from dmt_loc_ros import BuildSettings, build_map
from dmt_loc_ros.belief import view_model
from dmt_loc_ros.core.moment import Moment
from dmt_loc_ros.core.settings import QuerySettings, RuntimeSettings
from dmt_loc_ros.core.transforms import invert, planar_pose, separation, yaw_rad
from dmt_loc_ros.demo import robot
from dmt_loc_ros.demo.drives import Drive, follow
from dmt_loc_ros.demo.laser_map import occupancy_grid
from dmt_loc_ros.demo.recording import write_bag
from dmt_loc_ros.evaluation.coverage import sector_of
from dmt_loc_ros.evaluation.plan import Plan
from dmt_loc_ros.evaluation.site.advice import Leg
from dmt_loc_ros.evaluation.site.free_floor import FreeFloor
from dmt_loc_ros.evaluation.site.prediction import Prediction
from dmt_loc_ros.evaluation.site.readiness import Readiness
from dmt_loc_ros.evaluation.site.report import site_lines
from dmt_loc_ros.laser.grid import OccupancyGrid
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.sources.grids import read_grid
from dmt_loc_ros.sources.opening import open_source
from dmt_loc_ros.tracking.tracker import Tracker

BUILDING = "building"
STARTS = {"fitting": 300, "fresh": 500}
RADIUS_M, STEP_M, TURN_STEPS, MOST_ROUNDS = 0.25, 0.25, 14, 5
HALL_LAP = [(1.3, 1.3), (4.6, 1.3), (4.6, 4.1), (1.3, 4.1), (1.3, 1.3)]


class Site:
    def __init__(self, name: str, work: Path, data: Path, env: Path | None = None) -> None:
        self.name, self.work, self.folder, self._data, self._env = name, work, work / "sites" / name, data, env
        self.scene = data / "scenes" / name
        self.grid = occupancy_grid() if name == BUILDING else read_grid(self.scene / "grid.yaml")
        self.folder.mkdir(parents=True, exist_ok=True)

    def rendered(self, name: str, bases: np.ndarray) -> Path:
        """A recording of views from these rows of x, y and yaw."""
        if not (path := self.folder / name).exists() and self.name == BUILDING:
            poses = np.array([planar_pose(*base) for base in bases])
            write_bag(Drive(*[poses.repeat(10, axis=0)] * 2, np.zeros(10 * len(poses), bool)), path, image_hz=2)
        elif not path.exists():
            np.save(file := path.with_suffix(".npy"), bases)
            script = Path(__file__).with_name("gazebo_views.py")
            command = ["micromamba", "run", "-p", self._env, "python", script, self._data, self.name]
            subprocess.run([*command, self.folder.parent, "0", "--poses", file], check=True, capture_output=True)
        return path

    def one_lap(self) -> Path:
        if not (path := self.folder / "one_lap").exists():
            lap = self.scene / "map" if self.name != BUILDING else write_bag(follow(HALL_LAP), self.folder / "lap_bag")
            build_map([lap], path)
        return path


def driven(legs: list[Leg]) -> np.ndarray:
    """Each there and back, with a half turn at both ends. The ways between the legs are not recorded."""
    bases = []
    for leg in legs:
        yaw = np.arctan2(*(leg.end - leg.start)[::-1])
        for half, ends in enumerate(((leg.start, leg.end), (leg.end, leg.start))):
            line = np.linspace(*ends, int(np.linalg.norm(leg.end - leg.start) / STEP_M) + 2)
            bases += [(*point, yaw + half * np.pi) for point in line]
            bases += [(*line[-1], yaw + (half + step / TURN_STEPS) * np.pi) for step in range(1, TURN_STEPS)]
    return np.array(bases)


def advice(site: Site) -> None:
    shutil.rmtree(path := site.folder / "advised", ignore_errors=True)
    shutil.copytree(site.one_lap(), path)
    for number in range(MOST_ROUNDS + 1):
        start, found = time.perf_counter(), Readiness.of(stored := StoredMap(path), site.grid)
        lines = list(site_lines(found))
        row(site.name, number, f"{len(stored)} keyframes", f"{time.perf_counter() - start:.0f} s")
        print(*lines, sep="\n", flush=True)
        if found.ready or not found.legs or number == MOST_ROUNDS:
            return
        shutil.rmtree(site.folder / f"legs{number}", ignore_errors=True)
        build_map([site.rendered(f"legs{number}", driven(found.legs))], path, BuildSettings(), append=True)


def anywhere(grid: OccupancyGrid, count: int, rng: np.random.Generator) -> np.ndarray:
    cells = rng.permutation(np.argwhere((grid.cells == 0) & (grid.clearance_cm >= 100 * RADIUS_M)))[:count, ::-1]
    positions = (cells + rng.random(cells.shape)) * grid.resolution_m + grid.map_from_grid[:2, 3]
    return np.column_stack([positions, rng.uniform(-np.pi, np.pi, count)])


def starts(site: Site) -> None:
    view_model.WEIGHTS = site.work / "weights" / f"without_{site.name}.yaml"
    mount = robot.BASE_FROM_CAMERA if site.name == BUILDING else BASE_FROM_CAMERA
    maps = [site.one_lap(), site.folder / "advised"]
    for seed, (kind, count) in enumerate(list(STARTS.items())[: 1 + (site.name in WORLDS)]):
        source = site.rendered(kind, anywhere(site.grid, count, np.random.default_rng([seed, *site.name.encode()])))
        for path in (one for one in maps if one.exists() and not (site.folder / f"{kind}_{one.name}.npy").exists()):
            tracker = Tracker.of({"": StoredMap(path)}, {"": site.grid}, False, QuerySettings(), RuntimeSettings())
            rows = []
            for frame in open_source(source, depth=False).frames():
                base = frame.map_from_camera @ invert(mount)
                query = tracker.corrected(replace(frame, map_from_camera=None, base_from_camera=mount))
                estimate = tracker.update(Moment((query,)))
                error = np.array(separation(estimate.pose, base)) if estimate.accepted else np.full(2, np.nan)
                rows.append([*base[:2, 3], yaw_rad(base), (error < RIGHT).all(), (error > WRONG).any()])
            np.save(site.folder / f"{kind}_{path.name}.npy", rows)


def at_starts(site: Site, file: Path) -> tuple[Prediction, tuple[np.ndarray, np.ndarray], np.ndarray]:
    """The prediction for the map that they were tried in, their cells and sectors, and their outcomes."""
    rows, floor = np.load(file), FreeFloor.of(site.grid, RADIUS_M)
    prediction = Prediction.of(StoredMap(site.folder / file.stem.partition("_")[2]), floor, Plan())
    return prediction, (floor.tree.query(rows[:, :2])[1], sector_of(rows[:, 2])), rows[:, 3:] > 0


def fit(sites: list[Site], ship: bool) -> None:
    samples = {site.name: [] for site in sites}
    for site in sites:
        for prediction, where, outcomes in (at_starts(site, one) for one in sorted(site.folder.glob("fitting_*.npy"))):
            samples[site.name].append((prediction.terms[1][where], outcomes[:, 0]))
    if ship:
        write_weights("landmarks", fitted([one for own in samples.values() for one in own]))
    row("World", "Map", "Predicted", "Succeeded", "Wrong", "Area under the ROC curve")
    for site in sites:
        weights = fitted([one for name, own in samples.items() if name != site.name for one in own])
        for file in sorted(site.folder.glob("fresh_*.npy")):
            prediction, where, outcomes = at_starts(site, file)
            chances, (placed, wrong) = replace(prediction, weights=weights).standing, outcomes.T
            area = (
                mannwhitneyu(chances[where][placed], chances[where][~placed]).statistic / placed.sum() / np.sum(~placed)
            )
            shares = f"{prediction.floor.share(chances):.0%}", f"{placed.mean():.0%} of {len(placed)}"
            row(site.name, file.stem.partition("_")[2], *shares, wrong.sum(), f"{area:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["advice", "starts", "fit"])
    parser.add_argument("work", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("site", nargs="?", choices=[*WORLDS, BUILDING], default=BUILDING)
    parser.add_argument("--env", type=Path)
    parser.add_argument("--ship", action="store_true", help="with `fit`, replace the package's own weights")
    arguments = parser.parse_args()
    if arguments.part == "fit":
        fit([Site(name, arguments.work, arguments.data) for name in (*WORLDS, BUILDING)], arguments.ship)
    else:
        globals()[arguments.part](Site(arguments.site, arguments.work, arguments.data, arguments.env))


if __name__ == "__main__":
    main()
