"""Time and memory of `dmt-loc build` on a rendered drive, and on one ten times as long.

    python benchmarks/build_scaling.py [--seconds 25] [FLAGS FOR BUILD]

Training takes the same time for any route, which flatters the ratio. Pass --no-train to see the part that grows.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from dmt_loc_ros.demo.recording import write_bag
from dmt_loc_ros.demo.routes import patrol
from dmt_loc_ros.maps.stored import StoredMap


def measure(seconds: float, flags: list[str], work: Path) -> dict[str, float]:
    bag = write_bag(patrol(seconds, seed=0), work / "bag", image_hz=4)
    start = time.perf_counter()
    command = [sys.executable, "-m", "dmt_loc_ros", "build", str(bag), "-o", str(work / "map"), *flags]
    _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
    if status:
        raise SystemExit("the build failed")
    return {
        "drive_s": seconds,
        "keyframes": len(StoredMap(work / "map")),
        "wall_s": round(time.perf_counter() - start, 1),
        "cpu_s": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_mb": usage.ru_maxrss // 1024,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=25.0, help="length of the short drive")
    arguments, flags = parser.parse_known_args()
    runs = []
    for seconds in (arguments.seconds, 10 * arguments.seconds):
        with tempfile.TemporaryDirectory() as work:
            runs.append(measure(seconds, flags, Path(work)))
    short, long = runs
    print(json.dumps({"short": short, "long": long, "ratio": {key: round(long[key] / short[key], 2) for key in short}}))


if __name__ == "__main__":
    main()
