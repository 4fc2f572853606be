"""The steps that give each keyframe its token and layout, and that train the heads for them."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from dmt_loc_ros.core.parallel import in_parallel
from dmt_loc_ros.mapping.checkpoints import Arrays
from dmt_loc_ros.mapping.draft import Draft
from dmt_loc_ros.mapping.ingest.cache import CachedKeyframe
from dmt_loc_ros.networks.network import Description, TokenNetwork
from dmt_loc_ros.networks.opening import open_network
from dmt_loc_ros.training.views import TrainingView

_PER_CHECKPOINT = 100


def describe_keyframes(draft: Draft) -> None:
    route, workshop, heads = (
        list(draft.images),
        draft.workshop,
        (draft.info.tokenizer_sha256, draft.info.trained_stages),
    )
    for start in range(0, len(route), _PER_CHECKPOINT):
        batch = route[start : start + _PER_CHECKPOINT]
        images = [draft.images[keyframe] for keyframe in batch]
        inputs = ["tokens", heads, *(one.fingerprint() for one in images)]
        found = workshop.checkpoints.result(inputs, partial(_describe, workshop.network, images, workshop.threads))
        for keyframe, token, layout in zip(batch, found["tokens"], found["layouts"], strict=True):
            draft.store(keyframe, {"layout": np.trim_zeros(layout, "b")}, token)
        workshop.progress("Writing tokens", start + len(batch), len(route))


def train(draft: Draft) -> None:
    """Only a new map is trained, since that changes every token."""
    workshop, settings = draft.workshop, draft.workshop.settings
    if draft.old or not (settings.train or settings.heads):
        return
    from dmt_loc_ros.networks.trainable.network import TrainableNetwork
    from dmt_loc_ros.training.fit import fit_heads

    config, backbone = workshop.network.config, workshop.network.backbone
    views = [
        _training_view(draft, number, one) for number, run in enumerate(draft.runs) for one in draft.kept_of([run])
    ]
    keyframes = (keyframe.fingerprint() for keyframe in draft.images.values())
    folder = workshop.checkpoints.path(["training", settings, backbone.sha256, *keyframes])
    fit = fit_heads(learner := TrainableNetwork(config, backbone), views, settings, workshop.progress, folder)
    workshop.network = open_network(config, backbone, learner.heads())
    tokenizer = workshop.network.tokenizer_sha256()
    draft.describe(tokenizer_sha256=tokenizer, trained_stages=fit.stages, calibration=fit.calibration)
    describe_keyframes(draft)


def _describe(network: TokenNetwork, keyframes: Sequence[CachedKeyframe], threads: int) -> Arrays:
    def describe(keyframe: CachedKeyframe) -> Description:
        return network.describe(keyframe.read_image(), keyframe.camera, keyframe.feature_map(network.backbone))

    descriptions = in_parallel(describe, keyframes, threads)
    tokens, layouts = zip(*((one.token, one.layout) for one in descriptions), strict=True)
    return {"tokens": np.array(tokens), "layouts": np.array(layouts)}


def _training_view(draft: Draft, run: int, index: int) -> TrainingView:
    """Where a keyframe has landmarks, they give its ranges: they already include depth where that was needed."""
    keyframe, adjusted = draft.images[index], draft.adjusted.get(index)
    points = draft.arrays(index)["points"].astype(np.float32) if adjusted and adjusted.landmarks else None
    read_depth = keyframe.read_depth if points is None and draft.has_depth(index) else None
    return TrainingView(run, draft.poses[index], keyframe.camera, keyframe.read_image, read_depth, points=points)
