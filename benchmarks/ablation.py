"""Switch off one part of the network at a time, as in the paper's Table 7, and localize from tokens alone.

    python benchmarks/ablation.py MAP_SOURCE QUERY_SOURCE... [--seeds 0 1 2] [--without nothing cmp ...]

Each row trains new heads on the map source alone, and gives the mean over the seeds of each seed's figure.
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import get_args

import numpy as np
import torch

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.progress import no_progress
from dmt_loc_ros.core.settings import BuildSettings, RuntimeSettings
from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.localization.token_pose import token_pose
from dmt_loc_ros.mapping.pretraining import read_views
from dmt_loc_ros.maps.contents import ErrorModel
from dmt_loc_ros.networks.config import Part, network_config
from dmt_loc_ros.networks.device import limit_threads
from dmt_loc_ros.networks.network import TokenNetwork
from dmt_loc_ros.networks.opening import open_backbone
from dmt_loc_ros.networks.trainable.network import TrainableNetwork
from dmt_loc_ros.sources.opening import open_source
from dmt_loc_ros.training.fit import fit_heads
from dmt_loc_ros.training.views import TrainingView

VARIANTS = {"nothing": (), **{part: (part,) for part in get_args(Part)}}
METHODS = ("Multi-view", "Pair-wise", "First anchor", "Nearest token")


def errors(network: TokenNetwork, views: list[TrainingView], calibration: ErrorModel, source: Path) -> Array:
    """Metres and degrees (2, queries, METHODS)."""
    described = [network.describe(view.read_image(), view.camera) for view in views]
    tokens, layouts = np.stack([each.token for each in described]), np.stack([each.layout for each in described])
    poses, guesses, truths = np.stack([view.pose for view in views]), [], []
    for frame in open_source(source, depth=False).frames():
        query = network.describe(frame.read_image(), frame.camera)
        similarities = tokens @ query.token
        ids = np.argsort(-similarities)[: network.config.anchors]
        pointing = network.point(query, tokens[ids], layouts[ids])
        fused = [
            token_pose(poses[ids], pointing, similarities[ids], calibration, m).pose
            for m in ("multi-view", "pair-wise")
        ]
        guesses.append([*fused, poses[ids[pointing.confidences.argmax()]], poses[ids[0]]])
        truths.append([frame.map_from_camera])
    return np.array(separation(np.array(guesses), np.array(truths)))


def figures(errors: Array, reach_m: float) -> list[float]:
    """The medians of each method, then Recall@1 of the pointer and of similarity."""
    in_reach = (errors[0, :, 2:] <= reach_m + 1e-6) & (errors[1, :, 2:] <= 30)
    return [*(np.median(errors, axis=1).T * [100, 1]).ravel(), *(100 * in_reach.mean(axis=0))]


def row(label: str, values: Array) -> str:
    pairs = [f"{cm:.1f} cm, {degrees:.1f}°" for cm, degrees in values[:-2].reshape(-1, 2)]
    return f"| {label} | {' | '.join(pairs)} | {values[-2]:.0f}% / {values[-1]:.0f}% |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("map_source", type=Path)
    parser.add_argument("query_sources", type=Path, nargs="+")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--without", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--reach-m", type=float, default=0.5, help="An anchor this near, and within 30°, is right.")
    parser.add_argument("--train-steps", type=int, default=0, help="0 takes those of a tokens-only build.")
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    runtime, results = RuntimeSettings(device=arguments.device), defaultdict(list)
    torch.set_num_threads(limit_threads(runtime))

    print(f"| Queries, without, seed | {' | '.join(METHODS)} | Recall@1, pointer / token |\n{'|---' * 6}|")
    for seed in arguments.seeds:
        settings = BuildSettings(tokens_only=True, seed=seed, train_steps=arguments.train_steps)
        with tempfile.TemporaryDirectory() as folder:
            views = read_views([[open_source(arguments.map_source)]], settings, Path(folder), no_progress)
            for name in arguments.without:
                for checkpoint in Path(folder).glob("training/training-*"):
                    checkpoint.unlink()  # The views and the ranges do not depend on the variant, and are reused.
                config = network_config(settings).model_copy(update={"without": VARIANTS[name]})
                network = TrainableNetwork(config, open_backbone(config, runtime))
                fit = fit_heads(network, views, settings, no_progress, Path(folder))
                for source in arguments.query_sources:
                    values = figures(errors(network, views, fit.calibration, source), arguments.reach_m)
                    results[f"{source.name}, {name}"].append(values)
                    print(row(f"{source.name}, {name}, {seed} ({' '.join(fit.stages)})", np.array(values)), flush=True)
    for label, values in results.items():
        print(row(f"{label}, mean", np.mean(values, axis=0)))


if __name__ == "__main__":
    main()
