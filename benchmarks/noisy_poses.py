"""Whether noise on a map's poses makes a build invent a correction. docs/benchmarks.md has the protocol.

    python benchmarks/noisy_poses.py SHARED [--scenes kitchen street vicon] [--first 0] [--seeds 30]

SHARED holds data/scenes and tools. Each map is built without training or depth.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from conditions import Conditions
from hard_queries import COLUMNS, answer, row

from dmt_loc_ros import BuildSettings, Localizer, build_map

CORRECTIONS = {"calibration", "time_offset", "mount"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--scenes", nargs="+", default=["kitchen", "street", "vicon"])
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--seeds", type=int, default=30)
    arguments = parser.parse_args()
    scenes, tools = arguments.shared / "data" / "scenes", arguments.shared / "tools"
    clean = {one.scene: one for one in Conditions(scenes, tools / "degrade.py").clean() if one.name == "query"}
    print("|", " | ".join(["Seed", "Corrections", *COLUMNS]), "|\n" + "|---" * (len(COLUMNS) + 2) + "|")
    for scene in arguments.scenes:
        queries = list(clean[scene].queries())
        for seed in range(arguments.first, arguments.first + arguments.seeds):
            with tempfile.TemporaryDirectory() as folder:
                noisy, built = Path(folder) / "noisy", Path(folder) / "built"
                subprocess.run(
                    [sys.executable, tools / "jitter_poses.py", scenes / scene, noisy, str(seed)], check=True
                )
                info = build_map([noisy / "map"], built, BuildSettings(train=False, depth=False))
                localizer = Localizer(built)
                cells = row(clean[scene], queries, [answer(localizer, query) for query in queries])
            made = [found.kind for run in info.runs for found in run.findings if found.kind in CORRECTIONS]
            print("|", " | ".join([str(seed), ", ".join(made) or "none", *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
