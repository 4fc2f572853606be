"""Does training make a default map worse? Build one untrained and one for each seed, and evaluate them all.

python benchmarks/training_effect.py MAP_SOURCE QUERY_SOURCE [--seeds 0 1 2]
"""

import argparse
import tempfile
from pathlib import Path

from dmt_loc_ros.core.settings import BuildSettings, RuntimeSettings
from dmt_loc_ros.evaluation.evaluation import evaluate_map
from dmt_loc_ros.localization.localizer import Localizer
from dmt_loc_ros.mapping.builder import build_map
from dmt_loc_ros.mapping.ingest.recordings import open_recording


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("map_source", type=Path)
    parser.add_argument("query_source", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    runtime = RuntimeSettings(device=arguments.device)
    builds = {"untrained": BuildSettings(depth=False, train=False)}
    builds |= {f"seed {seed}": BuildSettings(depth=False, seed=seed) for seed in arguments.seeds}

    print("| Map | Stages kept | Median of accepted | Within 25 cm, 10° | Wrong |\n|---|---|---|---|---|")
    for label, settings in builds.items():
        with tempfile.TemporaryDirectory() as folder:
            info = build_map([arguments.map_source], Path(folder) / "map", settings, runtime=runtime)
            localizer = Localizer(Path(folder) / "map", runtime=runtime)
            figures = evaluate_map(localizer, open_recording(arguments.query_source)).figures
        errors, within = figures["errors"]["accepted"], figures["precision_recall"]["recall"]
        median = f"{100 * errors['median_m']:.1f} cm, {errors['median_deg']:.2f}°" if figures["accepted"] else "none"
        print(
            f"| {label} | {' '.join(info.trained_stages)} | {median} | {within:.0%} | {figures['wrong']} |", flush=True
        )


if __name__ == "__main__":
    main()
