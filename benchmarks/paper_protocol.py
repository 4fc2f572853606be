"""The paper's Tables 2 and 6, on 7-Scenes or Cambridge Landmarks as they are distributed.

    python benchmarks/paper_protocol.py FOLDER_OF_SCENES [--leave-one-out] [--preset paper]

Each scene's training split becomes a tokens-only map, and its test split is localized pair-wise and multi-view. With
--leave-one-out the heads are trained on the other scenes and left as they are. Errors are the medians over all queries.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from protocol_options import add_network_flags, network_settings

from dmt_loc_ros.core.settings import BuildSettings, QuerySettings, RuntimeSettings, SourceSettings
from dmt_loc_ros.evaluation.evaluation import evaluate_map
from dmt_loc_ros.localization.localizer import Localizer
from dmt_loc_ros.mapping.builder import build_map
from dmt_loc_ros.mapping.ingest.recordings import open_recording
from dmt_loc_ros.mapping.pretraining import train_heads

SPLITS = {"TrainSplit.txt": "TestSplit.txt", "dataset_train.txt": "dataset_test.txt"}


def medians(train: Path, others: list[Path], settings: BuildSettings, runtime: RuntimeSettings) -> list[float]:
    """Metres and degrees: pair-wise, multi-view, and the nearest token."""
    with tempfile.TemporaryDirectory() as folder:
        heads, stored = Path(folder) / "heads.safetensors", Path(folder) / "map"
        if others:
            train_heads([[other] for other in others], heads, settings, SourceSettings(), runtime)
            settings = settings.model_copy(update={"heads": str(heads), "train": False})
        build_map([train], stored, settings, runtime=runtime)
        queries = open_recording(train.with_name(SPLITS[train.name]))
        pair_wise, multi_view = (
            evaluate_map(Localizer(stored, QuerySettings(mode=mode), runtime), queries).figures["errors"]
            for mode in ("pair-wise", "multi-view")
        )
    columns = pair_wise["best_guess"], multi_view["best_guess"], multi_view["nearest_token"]
    return [column[name] for column in columns for name in ("median_m", "median_deg")]


def row(label: str, values: list[float]) -> str:
    return (
        f"| {label} | " + " | ".join(f"{100 * m:.1f} cm, {deg:.2f}°" for m, deg in np.reshape(values, (-1, 2))) + " |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--leave-one-out", action="store_true")
    add_network_flags(parser)
    arguments = parser.parse_args()
    scenes = sorted(path for name in SPLITS for path in arguments.folder.glob(f"*/{name}"))
    if len(scenes) < 1 + arguments.leave_one_out:
        parser.error(f"{arguments.folder} has too few scene folders with a {' or '.join(SPLITS)}")
    settings, runtime = network_settings(arguments)

    print("| Scene | Pair-wise | Multi-view | Nearest token |\n|---|---|---|---|")
    results = []
    for scene in scenes:
        others = [other for other in scenes if other != scene] if arguments.leave_one_out else []
        results.append(medians(scene, others, settings, runtime))
        print(row(scene.parent.name, results[-1]), flush=True)
    print(row("Average", np.mean(results, axis=0)))


if __name__ == "__main__":
    main()
