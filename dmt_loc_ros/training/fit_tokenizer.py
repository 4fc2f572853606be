"""Training MxIT with the retrieval term."""

import copy

import numpy as np
import torch
from torch import Tensor

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.networks.trainable.layout import unpack
from dmt_loc_ros.training.buffer import Buffer
from dmt_loc_ros.training.episodes import retrieve, route_gaps, true_offsets
from dmt_loc_ros.training.judging import beats
from dmt_loc_ros.training.loop import Loop
from dmt_loc_ros.training.losses import remoteness, retrieval_loss

QUERIES = 8
CANDIDATES = 20
JUDGED_ANCHORS = 3
LEARNING_RATE = 1e-3
"""A higher one fits the synthetic views a little better, and real nights worse."""
LEAST_SPREAD = 1e-3


def fit_tokenizer(buffer: Buffer, loop: Loop, steps: int) -> tuple[Tensor, bool]:
    """The tokens of all samples, and whether they come from a trained MxIT."""
    mxit, everything = buffer.network.trainable.mxit, np.arange(len(buffer))
    start = copy.deepcopy(mxit.state_dict())
    ranges = unpack(buffer.layouts(np.arange(len(buffer.views)))).ranges.median(dim=1).values
    with torch.no_grad():
        before = buffer.tokens(everything)
        if not mxit.rectified and "rectifier" not in buffer.network.config.without:
            mxit.rectify(*_channel_statistics(buffer))
        samples = np.flatnonzero(~buffer.held_out)
        candidates = retrieve(buffer, buffer.tokens(everything), samples, CANDIDATES)

    def loss(rng: np.random.Generator) -> Tensor:
        rows = rng.choice(len(samples), min(QUERIES, len(samples)), replace=False)
        queries = samples[rows]
        keyframes = _contrasts(buffer, queries, candidates[rows], ranges, rng)
        tokens = buffer.tokens(np.concatenate([queries, keyframes]))
        own = torch.from_numpy(buffer.sources[queries, None] == keyframes).to(tokens.device)
        similarities = (tokens[: len(queries)] @ tokens[len(queries) :].T).masked_fill(own, -1.0)
        return retrieval_loss(similarities, _remoteness(buffer, queries, keyframes[None], ranges)).mean()

    loop.optimise("Training MxIT", [(list(mxit.parameters()), LEARNING_RATE)], loss, steps)
    with torch.no_grad():
        after = buffer.tokens(everything)
    held_out = np.flatnonzero(buffer.held_out)
    cost_after, cost_before = (_retrieval_cost(buffer, tokens, held_out, ranges) for tokens in (after, before))
    if beats(cost_after, cost_before, held_out):
        return after, True
    mxit.load_state_dict(start)
    return before, False


def _channel_statistics(buffer: Buffer) -> tuple[Tensor, Tensor]:
    """Each channel's mean and standard deviation over the keyframes' patches."""
    moments = [torch.var_mean(buffer.features(each), dim=(0, 2, 3)) for each in range(len(buffer.views))]
    variances, means = map(torch.stack, zip(*moments, strict=True))
    return means.mean(dim=0), (variances.mean(dim=0) + means.var(dim=0)).sqrt().clamp_min(LEAST_SPREAD)


def _contrasts(buffer: Buffer, queries: Array, candidates: Array, ranges: Tensor, rng: np.random.Generator) -> Array:
    """For each query its nearest keyframe, and a hard negative: a look-alike from the remoter half."""
    order = _remoteness(buffer, queries, candidates, ranges).argsort(dim=1).cpu().numpy()
    ranked = np.take_along_axis(candidates, order, axis=1)
    negatives = rng.integers(ranked.shape[1] // 2, ranked.shape[1], len(ranked))
    return np.unique([ranked[:, 0], ranked[np.arange(len(ranked)), negatives]])


def _remoteness(buffer: Buffer, samples: Array, keyframes: Array, ranges: Tensor) -> Tensor:
    """Of samples (n) from keyframes (n, k). A sample's own keyframe and other scenes are no true references."""
    scenes, sources = np.array([view.scene for view in buffer.views]), buffer.sources[samples]
    barred = (route_gaps(buffer, samples[:, None], keyframes) == 0) | (scenes[sources, None] != scenes[keyframes])
    remote = remoteness(true_offsets(buffer, samples[:, None], keyframes), ranges[sources][:, None])
    return remote.masked_fill(torch.from_numpy(barred).to(remote.device), 1e4)


def _retrieval_cost(buffer: Buffer, tokens: Tensor, samples: Array, ranges: Tensor) -> Tensor:
    """The remoteness of the first few keyframes retrieved, the sample's own aside."""
    keyframes = retrieve(buffer, tokens, samples, JUDGED_ANCHORS + 1)
    order = np.argsort(keyframes == buffer.sources[samples, None], axis=1, kind="stable")[:, :JUDGED_ANCHORS]
    return _remoteness(buffer, samples, np.take_along_axis(keyframes, order, axis=1), ranges).log1p().mean(dim=1)
