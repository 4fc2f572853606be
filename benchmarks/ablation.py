"""Switch off one part of the network at a time, as in the paper's Table 7, and localize from tokens alone.

    python benchmarks/ablation.py MAP_SOURCE[,MAP_SOURCE...] QUERY_SOURCE... [--without nothing cmp ...]

Each row trains new heads on the map sources alone. The last rows give the mean over the seeds of each seed's figure,
and its standard deviation.
"""

import argparse
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, get_args

import numpy as np
import torch

from dmt_loc_ros.core.arrays import Array, Image, Pose
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.progress import no_progress
from dmt_loc_ros.core.settings import BuildSettings, RuntimeSettings
from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.localization.token_pose import token_pose
from dmt_loc_ros.mapping.pretraining import read_views
from dmt_loc_ros.maps.contents import ErrorModel
from dmt_loc_ros.networks.backbone import Backbone
from dmt_loc_ros.networks.config import Part, network_config
from dmt_loc_ros.networks.device import limit_threads
from dmt_loc_ros.networks.network import TokenNetwork
from dmt_loc_ros.networks.opening import open_backbone
from dmt_loc_ros.networks.trainable.network import TrainableNetwork
from dmt_loc_ros.sources.opening import open_source
from dmt_loc_ros.training.fit import fit_heads

TCDA = "spatial", "frequency", "channel"
VARIANTS = {"nothing": (), "tcda": TCDA, **{part: (part,) for part in get_args(Part)}}
METHODS = ("Multi-view", "Pair-wise", "First anchor", "Nearest token")


class Shot(NamedTuple):
    image: Image
    camera: Camera | None
    feature_map: Array


def encoded(backbone: Backbone, views: Iterable[tuple[Image, Camera | None, Pose]]) -> tuple[list[Shot], Pose]:
    """The backbone is frozen, so every row can use the same feature maps."""
    images, cameras, poses = zip(*views, strict=True)
    return [Shot(one, camera, backbone(one)) for one, camera in zip(images, cameras, strict=True)], np.array(poses)


def guesses(network: TokenNetwork, keyframes: list[Shot], poses: Pose, queries: list[Shot], model: ErrorModel) -> Pose:
    """(queries, METHODS, 4, 4)."""
    described = [network.describe(*shot) for shot in keyframes]
    tokens, layouts = np.stack([each.token for each in described]), np.stack([each.layout for each in described])
    found = []
    for shot in queries:
        query = network.describe(*shot)
        similarities = tokens @ query.token
        ids = np.argsort(-similarities)[: network.config.anchors]
        pointing = network.point(query, tokens[ids], layouts[ids])
        fused = [
            token_pose(poses[ids], pointing, similarities[ids], model, m).pose for m in ("multi-view", "pair-wise")
        ]
        found.append([*fused, poses[ids[pointing.reference_shares(poses[ids]).argmax()]], poses[ids[0]]])
    return np.array(found)


def figures(found: Pose, truths: Pose, reach_m: float) -> Array:
    """The medians of each method in cm and degrees, then Recall@1 of the pointer and of similarity."""
    errors = np.array(separation(found, truths[:, None]))
    in_reach = (errors[0, :, 2:] <= reach_m + 1e-6) & (errors[1, :, 2:] <= 30)
    return np.concatenate([(np.median(errors, axis=1).T * [100, 1]).ravel(), 100 * in_reach.mean(axis=0)])


def row(label: str, values: Array) -> str:
    pairs = [f"{cm:.1f} cm, {degrees:.2f}°" for cm, degrees in values[:-2].reshape(-1, 2)]
    return f"| {label} | {' | '.join(pairs)} | {values[-2]:.1f}% / {values[-1]:.1f}% |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("map_sources", help="Recordings in one frame, with commas between them.")
    parser.add_argument("query_sources", type=Path, nargs="+")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--without", nargs="+", choices=VARIANTS, default=[one for one in VARIANTS if one not in TCDA])
    parser.add_argument("--reach-m", type=float, default=0.5, help="An anchor this near, and within 30°, is right.")
    parser.add_argument("--train-steps", type=int, default=0, help="0 takes those of a tokens-only build.")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--threads", type=int, default=0)
    arguments = parser.parse_args()
    runtime, results = RuntimeSettings(device=arguments.device, threads=arguments.threads), defaultdict(list)
    torch.set_num_threads(limit_threads(runtime))
    config = network_config(BuildSettings(tokens_only=True))
    backbone, queries = open_backbone(config, runtime), {}
    for source in arguments.query_sources:
        frames = open_source(source, depth=False).frames()
        queries[source.name] = encoded(
            backbone, ((one.read_image(), one.camera, one.map_from_camera) for one in frames)
        )

    print(f"| Queries, without, seed | {' | '.join(METHODS)} | Recall@1, pointer / token |\n{'|---' * 6}|")
    for seed in arguments.seeds:
        settings = BuildSettings(tokens_only=True, seed=seed, train_steps=arguments.train_steps)
        with tempfile.TemporaryDirectory() as folder:
            sources = [open_source(Path(source)) for source in arguments.map_sources.split(",")]
            views = read_views([sources], settings, Path(folder), no_progress)
            keyframes, poses = encoded(backbone, ((view.read_image(), view.camera, view.pose) for view in views))
            for name in arguments.without:
                for checkpoint in Path(folder).glob("training/training-*"):
                    checkpoint.unlink()  # The views and the ranges do not depend on the variant, and are reused.
                network = TrainableNetwork(config.model_copy(update={"without": VARIANTS[name]}), backbone)
                fit = fit_heads(network, views, settings, no_progress, Path(folder))
                for label, (shots, truths) in queries.items():
                    values = figures(
                        guesses(network, keyframes, poses, shots, fit.calibration), truths, arguments.reach_m
                    )
                    results[f"{label}, {name}"].append(values)
                    print(row(f"{label}, {name}, {seed} ({' '.join(fit.stages)})", values), flush=True)
    for label, seen in results.items():
        print(row(f"{label}, mean", np.mean(seen, axis=0)))
        if len(seen) > 1:
            print(row(f"{label}, deviation", np.std(seen, axis=0, ddof=1)))


if __name__ == "__main__":
    main()
