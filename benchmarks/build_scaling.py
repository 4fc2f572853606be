"""Time, memory and size of `dmt-loc build` on a rendered route, and on its first tenth.

    python benchmarks/build_scaling.py BAGS [--metres 500] [--on-odometry] [FLAGS FOR BUILD]

The routes are rendered into the folder BAGS, where a later run finds them. Each map is then asked for views from beside
its route. With --on-odometry, the route goes nearly twice round a ring of rooms, and its bag has no poses.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from long_route import Suite
from view_sets import another_building
from without_poses import best_similarity, truths_of

from dmt_loc_ros import Localizer
from dmt_loc_ros.core.transforms import planar_pose, separation
from dmt_loc_ros.demo import robot
from dmt_loc_ros.demo.recording import write_bag
from dmt_loc_ros.maps.edits import Similarity
from dmt_loc_ros.maps.stored import StoredMap

QUERIES, STRANGERS = 60, 20


def build(bag: Path, path: Path, flags: list[str]) -> dict[str, float]:
    start = time.perf_counter()
    command = [sys.executable, "-m", "dmt_loc_ros", "build", str(bag), "-o", str(path), *flags]
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    if status:
        raise SystemExit("the build failed")
    return {
        "wall_s": round(time.perf_counter() - start, 1),
        "cpu_s": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_mb": usage.ru_maxrss // 1024,
        "keyframes": len(StoredMap(path)),
        "map_mb": round(sum(file.stat().st_size for file in path.rglob("*") if file.is_file()) / 1e6, 1),
    }


def query(suite: Suite, path: Path, to_world: Similarity) -> dict[str, float]:
    """Up to 30 cm and 15° off the route. Then strangers: views of another building in the same style."""
    start, localizer = time.perf_counter(), Localizer(path)
    open_s, rng, errors = time.perf_counter() - start, np.random.default_rng(1), []
    for tick in np.linspace(0, len(suite.drive) - 1, QUERIES).astype(int):
        base = suite.drive.map_from_base[tick] @ planar_pose(*rng.uniform(-1, 1, 3) * [0.3, 0.3, np.radians(15)])
        estimate = localizer.localize(robot.photograph(base, rng, world=suite.world_at(base))[0], robot.CAMERA)
        truth = base @ robot.BASE_FROM_CAMERA
        errors.append(separation(to_world.of(estimate.pose), truth)[0] if estimate.accepted else np.inf)
    metres = np.array(errors)
    bases = [planar_pose(4.6, 4.1, yaw) for yaw in np.linspace(0, 6, STRANGERS)]
    images = (robot.photograph(base, rng, world=another_building())[0] for base in bases)
    strangers = [localizer.localize(image, robot.CAMERA) for image in images]
    return {
        "queries": QUERIES,
        "within_25cm": int(np.sum(metres < 0.25)),
        "wrong": int(np.sum(np.isfinite(metres) & (metres > 1))),
        "median_cm": round(100 * np.median(metres), 2),
        "open_s": round(open_s, 1),
        "strangers_accepted": sum(one.accepted for one in strangers),
        "strangers_median_and_most_ms": np.quantile([one.latency_ms for one in strangers], [0.5, 1]).round().tolist(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("bags", type=Path)
    parser.add_argument("--metres", type=float, default=500.0, help="length of the whole route")
    parser.add_argument("--on-odometry", action="store_true")
    arguments, flags = parser.parse_known_args()
    for metres in (arguments.metres,) if (ring := arguments.on_odometry) else (arguments.metres / 10, arguments.metres):
        suite, bag = Suite(metres, ring), arguments.bags / f"{metres:g}m{'_ring' * ring}"
        if not bag.exists():
            write_bag(suite.drive, bag, world=suite.world_at, localized=not ring)
        with tempfile.TemporaryDirectory() as work:
            figures, to_world = build(bag, path := Path(work) / "map", flags), Similarity()
            if ring:
                to_world, rms_m = best_similarity(StoredMap(path).poses, truths_of(suite.drive)(StoredMap(path).stamps))
                figures |= {"rms_cm": round(100 * rms_m, 1), "scale": round(1 / to_world.scale, 3)}
            figures |= query(suite, path, to_world)
        print(json.dumps({"metres": metres} | figures), flush=True)


if __name__ == "__main__":
    main()
