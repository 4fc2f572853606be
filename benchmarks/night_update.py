"""Whether a map learns from real night images.

    python benchmarks/night_update.py DATA/scenes/walk

The update gets the even night frames, without their truth. The odd ones and the day's are only ever queried.
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import numpy as np

from dmt_loc_ros import BuildSettings, Localizer, build_map
from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.mapping.edit.updating import update_map
from dmt_loc_ros.sources.opening import open_source

RIGHT_M, WRONG_M = 5.0, 8.0


def even_frames(source: Path, folder: Path) -> Path:
    rows = [row.split() for row in (source / "rgb.txt").read_text().splitlines() if not row.startswith("#")][::2]
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("*.txt"), copy_function=shutil.copyfile)
    folder.chmod(0o755)
    (folder / "rgb.txt").write_text("".join(f"{stamp} {name}\n" for stamp, name in rows))
    return folder


def row(name: str, localizer: Localizer, source: Path, which: slice) -> str:
    frames = list(open_source(source).frames())[which]
    estimates = [localizer.localize_frame(frame) for frame in frames]
    pairs = [(one, frame) for one, frame in zip(estimates, frames, strict=True) if one.accepted]
    metres = np.array([separation(one.pose, frame.map_from_camera)[0] for one, frame in pairs])
    matches = np.median([len(one.inlier_pixels) * one.accepted for one in estimates])
    return f"| {name} | {np.sum(metres <= RIGHT_M)} of {len(frames)} | {np.sum(metres > WRONG_M)} | {matches:.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("walk", type=Path)
    parser.add_argument("--no-train", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "map"
        build_map([arguments.walk / "map"], path, BuildSettings(train=not arguments.no_train))
        localizers = {"before": Localizer(path)}
        print(update_map(path, even_frames(arguments.walk / "night", Path(folder) / "even")))
        localizers["after"] = Localizer(path)
        print("| Queries | Placed | Wrong | Median matches |\n" + "|---" * 4 + "|")
        for name, part, which in (("Odd night frames", "night", slice(1, None, 2)), ("Day", "day", slice(None))):
            for when, localizer in localizers.items():
                print(row(f"{name}, {when}", localizer, arguments.walk / part, which), flush=True)


if __name__ == "__main__":
    main()
