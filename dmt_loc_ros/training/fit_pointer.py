"""Training CMP and SSG together, with the pointer and pose terms."""

import copy

import numpy as np
import torch
from torch import Tensor, nn

from dmt_loc_ros.networks.trainable.heads import Heads, Prediction
from dmt_loc_ros.training.buffer import Buffer
from dmt_loc_ros.training.episodes import Episodes, make_episodes, widest_window
from dmt_loc_ros.training.judging import beats
from dmt_loc_ros.training.loop import Loop
from dmt_loc_ros.training.losses import FUSION_WEIGHT, POINTER_WEIGHT, fusion_loss, pointer_loss, pose_loss

BATCH = 16
OWN_KEYFRAME_SHARE = 0.5
"""With fewer, SSG learns that little support means a long way off, when it may only mean night."""


@torch.no_grad()
def ranking_cost(heads: Heads, episodes: Episodes) -> Tensor:
    """How remote each query's first anchor is."""
    return episodes.remoteness.gather(1, episodes.predict(heads).logits.argmax(dim=1, keepdim=True))[:, 0].log1p()


@torch.no_grad()
def pose_cost(heads: Heads, episodes: Episodes, range_m: Tensor | None = None) -> Tensor:
    return _pose_terms(
        episodes.predict(heads), episodes.truth, episodes.alignment.range if range_m is None else range_m
    )


def pointer_and_pose_loss(heads: Heads, episodes: Episodes) -> Tensor:
    prediction = episodes.predict(heads)
    pose = _pose_terms(prediction, episodes.truth, episodes.alignment.range)
    return (pose + POINTER_WEIGHT * pointer_loss(prediction.logits, episodes.remoteness)).mean()


def fit_pointer(buffer: Buffer, validation: Episodes, loop: Loop, steps: int) -> list[str]:
    """The stages that beat their start, of "cmp" and "ssg". The others end up as they started, or silent."""
    heads = buffer.network.trainable
    start = copy.deepcopy(heads.state_dict())
    ranking_before, pose_before = ranking_cost(heads, validation), pose_cost(heads, validation)
    was_trained = bool(heads.cmp.score.weight.any() or heads.ssg.rotation.output.weight.any())
    _train(buffer, make_episodes(buffer, validation.tokens, np.flatnonzero(~buffer.held_out)), loop, steps)

    kept = ["cmp"] if _keep_confidences(heads, validation, ranking_before) else []
    corrected, trained = pose_cost(heads, validation), copy.deepcopy(heads.ssg.state_dict())
    _silence(heads.ssg.translation.output, heads.ssg.rotation.output)
    if beats(corrected, pose_cost(heads, validation), validation.samples):
        kept.append("ssg")
        heads.ssg.load_state_dict(trained)
    # SSG reads CMP's states, so heads that came trained can only be restored together.
    if was_trained and not ("cmp" in kept and beats(pose_cost(heads, validation), pose_before, validation.samples)):
        heads.load_state_dict(start)
        return []
    return kept


def _keep_confidences(heads: Heads, validation: Episodes, ranking_before: Tensor) -> bool:
    """η must pick a nearer first anchor, or fuse a better pose with one that is no further. If not, silence it."""
    ranking, pose, samples = ranking_cost(heads, validation), pose_cost(heads, validation), validation.samples
    if beats(ranking, ranking_before, samples):
        return True
    trained = copy.deepcopy(heads.cmp.state_dict())
    _silence(heads.cmp.score, heads.cmp.shortcut)
    if beats(ranking_before, ranking, samples) or not beats(pose, pose_cost(heads, validation), samples):
        return False
    heads.cmp.load_state_dict(trained)
    return True


def _pose_terms(prediction: Prediction, truth: Tensor, range_m: Tensor) -> Tensor:
    return pose_loss(prediction, truth, range_m) + FUSION_WEIGHT * fusion_loss(prediction, truth, range_m)


def _train(buffer: Buffer, episodes: Episodes, loop: Loop, steps: int) -> None:
    heads, widest = buffer.network.trainable, widest_window(len(buffer.views))
    most = max(episodes.keyframes.shape[1] - 2 * widest - 1, 1)

    def loss(rng: np.random.Generator) -> Tensor:
        rows = rng.integers(len(episodes), size=BATCH)
        synthetic = episodes.samples[rows] >= len(buffer.views)  # Only those may find their own keyframe.
        own = synthetic & (rng.random(BATCH) < OWN_KEYFRAME_SHARE)
        windows = np.where(own, -1, rng.integers(widest + 1, size=BATCH))
        return pointer_and_pose_loss(heads, episodes.take(rows, windows, int(rng.integers((most + 1) // 2, most + 1))))

    shortcut = heads.cmp.shortcut.weight
    deep = [
        parameter for part in (heads.cmp, heads.ssg) for parameter in part.parameters() if parameter is not shortcut
    ]
    rate = 4e-3 * min(1.0, 64 / heads.config.pointer_width)
    heads.train()
    try:
        loop.optimise("Training CMP and SSG", [(deep, rate), ([shortcut], 4e-2)], loss, steps)
    finally:
        heads.eval()


def _silence(*layers: nn.Module) -> None:
    for layer in layers:
        for parameter in layer.parameters():
            nn.init.zeros_(parameter)
