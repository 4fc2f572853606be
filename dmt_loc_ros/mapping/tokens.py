"""The stages of a build that train the heads, and give each keyframe its token and layout."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.parallel import in_parallel
from dmt_loc_ros.core.progress import Progress
from dmt_loc_ros.core.settings import BuildSettings
from dmt_loc_ros.mapping.cache import CachedKeyframe
from dmt_loc_ros.mapping.checkpoints import Arrays, Checkpoints
from dmt_loc_ros.mapping.ingestion import IngestedRun
from dmt_loc_ros.maps.contents import ErrorModel, MapInfo
from dmt_loc_ros.networks.network import Description, TokenNetwork
from dmt_loc_ros.networks.opening import open_network
from dmt_loc_ros.training.views import TrainingView

_PER_CHECKPOINT = 100


def train(
    network: TokenNetwork,
    runs: list[IngestedRun],
    settings: BuildSettings,
    checkpoints: Checkpoints,
    progress: Progress,
) -> tuple[TokenNetwork, MapInfo]:
    """The network with the map's own heads, and the map's first description."""
    stages: tuple[str, ...] = ()
    calibration = ErrorModel()
    if settings.train or settings.heads:
        from dmt_loc_ros.networks.trainable.network import TrainableNetwork
        from dmt_loc_ros.training.fit import fit_heads

        views = [_training_view(number, keyframe) for number, run in enumerate(runs) for keyframe in run.route]
        keyframes = (keyframe.fingerprint() for run in runs for keyframe in run.route)
        folder = checkpoints.path(["training", settings, network.backbone_sha256, *keyframes])
        learner = TrainableNetwork(network.config, network.backbone)
        fit = fit_heads(learner, views, settings, progress, folder)
        network = open_network(network.config, network.backbone, learner.heads())
        stages, calibration = fit.stages, fit.calibration
    return network, MapInfo(
        kind="tokens-only" if settings.tokens_only else "default",
        frame_id=runs[0].names.map,
        network=network.config.model_dump(mode="json"),
        backbone_sha256=network.backbone_sha256,
        tokenizer_sha256=network.tokenizer_sha256(),
        trained_stages=stages,
        calibration=calibration,
    )


def describe_keyframes(
    network: TokenNetwork, route: Sequence[CachedKeyframe], checkpoints: Checkpoints, threads: int, progress: Progress
) -> Array:
    """Returns the tokens, and stores each layout with its keyframe."""
    tokenizer, tokens = network.tokenizer_sha256(), []
    for start in range(0, len(route), _PER_CHECKPOINT):
        batch = route[start : start + _PER_CHECKPOINT]
        inputs = ["tokens", tokenizer, *(keyframe.fingerprint() for keyframe in batch)]
        found = checkpoints.result(inputs, partial(_describe, network, batch, threads))
        for keyframe, layout in zip(batch, found["layouts"], strict=True):
            keyframe.store({"layout": np.trim_zeros(layout, "b")})
        tokens += list(found["tokens"])
        progress("Writing tokens", len(tokens), len(route))
    return np.array(tokens)


def _describe(network: TokenNetwork, keyframes: Sequence[CachedKeyframe], threads: int) -> Arrays:
    def describe(keyframe: CachedKeyframe) -> Description:
        return network.describe(keyframe.read_image(), keyframe.camera, keyframe.feature_map(network.backbone))

    descriptions = in_parallel(describe, keyframes, threads)
    tokens, layouts = zip(*((one.token, one.layout) for one in descriptions), strict=True)
    return {"tokens": np.array(tokens), "layouts": np.array(layouts)}


def _training_view(run: int, keyframe: CachedKeyframe) -> TrainingView:
    """Where a keyframe has landmarks, they give its ranges: they already include depth where that was needed."""
    return TrainingView(
        run=run,
        pose=keyframe.pose,
        camera=keyframe.camera,
        read_image=keyframe.read_image,
        read_depth=keyframe.read_depth if keyframe.has_depth and not keyframe.landmark_count else None,
        points=keyframe.arrays()["points"].astype(np.float32) if keyframe.landmark_count else None,
    )
