"""Whether a scene gives the same accuracy from every format that a map can be built from.

    python benchmarks/source_formats.py SCENE...

A SCENE holds the TUM folders `map` and `query`. Maps are built without training or depth.
"""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from dmt_loc_ros import BuildSettings, Localizer, build_map
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.evaluation.evaluation import evaluate_map
from dmt_loc_ros.sources.opening import open_source

sys.path.append(str(Path(__file__).parents[1] / "test"))
from support import formats


def with_a_lens_each(folder: Path, frames: list[Frame]) -> Path:
    """As COLMAP leaves photos: no two focal lengths are equal, and the names say nothing of the order."""
    lenses = (frame.camera.model_copy(update={"fx": frame.camera.fx + 1e-3 * i}) for i, frame in enumerate(frames))
    photos = [replace(frame, camera=lens) for frame, lens in zip(frames, lenses, strict=True)]
    return formats.write_colmap(folder, sorted(photos, key=lambda frame: hash(frame.camera.fx) % 97))


WRITERS = formats.WRITERS | {
    "colmap_shuffled": with_a_lens_each,
    "video_h264": lambda folder, frames: formats.write_video(folder, frames, encoder="libx264"),
}


def row(source: Path, queries: Path, output: Path) -> str:
    build_map([source], output, BuildSettings(train=False, depth=False))
    localizer = Localizer(output)
    result = evaluate_map(localizer, open_source(queries))
    placed = sum(trial.estimate.accepted and trial.badness < 1 for trial in result.trials)
    error, wrong = result.figures["errors"]["best_guess"], sum(trial.wrong for trial in result.trials)
    median = f"{100 * error['median_m']:.2f} cm, {error['median_deg']:.2f}°"
    return f"{len(localizer.map)} | {placed} of {len(result.trials)} | {wrong} | {median}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenes", type=Path, nargs="+")
    parser.add_argument("--formats", nargs="+", choices=["tum", *WRITERS], default=["tum", *WRITERS])
    arguments = parser.parse_args()
    print("| Scene | Format | Keyframes | Placed | Wrong | Median error |\n" + "|---" * 6 + "|")
    for scene in arguments.scenes:
        frames = list(open_source(scene / "map", depth=False).frames())
        for name in (name for name in arguments.formats if name != "kitti" or frames[0].camera.is_pinhole):
            with tempfile.TemporaryDirectory() as scratch:
                source = scene / "map" if name == "tum" else WRITERS[name](Path(scratch) / "source", frames)
                print(f"| {scene.name} | {name} | {row(source, scene / 'query', Path(scratch) / 'map')} |", flush=True)


if __name__ == "__main__":
    main()
