"""What becomes of recordings whose camera is badly set up. docs/benchmarks.md has the protocol.

    python benchmarks/faulty_setups.py SHARED [--scenes kitchen street vicon] [--only REGEX]

SHARED holds data/scenes and tools. Each case is built without training or depth.
"""

import argparse
import re
import tempfile
from pathlib import Path

import numpy as np
from hard_queries import WRONG
from setup_cases import Cases

from dmt_loc_ros import BuildSettings, DmtLocError, Localizer, build_map
from dmt_loc_ros.core.transforms import pose_from, separation
from dmt_loc_ros.sources.opening import open_source


def outcome(case: Path) -> list[str]:
    """A rejected query counts as an infinite error."""
    try:
        info = build_map([case / "map"], case / "built", BuildSettings(train=False, depth=False))
        localizer = Localizer(case / "built")
        estimates = [localizer.localize_frame(frame) for frame in open_source(case / "query", poses=False).frames()]
    except DmtLocError as error:
        return ["refused", "", "", str(error).replace(str(case), "")]
    truth = {round(row[0], 3): pose_from(row[1:4], row[4:]) for row in np.loadtxt(case / "truth" / "groundtruth.txt")}
    errors = [separation(e.pose, truth[round(e.stamp, 3)]) for e in estimates if e.accepted]
    metres = [error[0] for error in errors] + [np.inf] * (len(truth) - len(errors))
    wrong = sum(bool((np.array(error) > WRONG).any()) for error in errors)
    findings = "; ".join(f"{found.kind}: {found.message.split('. ')[0]}" for run in info.runs for found in run.findings)
    return [f"{len(errors)} of {len(truth)}", str(wrong), f"{100 * np.median(metres):.1f} cm", findings]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--scenes", nargs="+", default=["kitchen", "street", "vicon"])
    parser.add_argument("--only", default="", help="a pattern that the case's name must contain")
    arguments = parser.parse_args()
    cases = Cases(arguments.shared)
    print("| Scene | Case | Accepted | Wrong | Median error | Said |\n" + "|---" * 6 + "|")
    for scene in arguments.scenes:
        for name in filter(re.compile(arguments.only).search, cases.changes):
            with tempfile.TemporaryDirectory() as folder:
                cases.write(scene, name, Path(folder) / "case")
                print("|", " | ".join([scene, name, *outcome(Path(folder) / "case")]), "|", flush=True)


if __name__ == "__main__":
    main()
