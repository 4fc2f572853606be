"""Practice queries: samples with the keyframes they retrieve, aligned once and then reused at every step."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.transforms import invert
from dmt_loc_ros.networks.trainable.alignment import Alignment, align
from dmt_loc_ros.networks.trainable.heads import Heads, Prediction
from dmt_loc_ros.networks.trainable.layout import unpack
from dmt_loc_ros.training.buffer import Buffer
from dmt_loc_ros.training.losses import remoteness

WIDEST_WINDOW = 3
FAR = 1_000_000


@dataclass(frozen=True)
class Episodes:
    """Queries (n, ...) and their candidates (n, k, ...), most similar first."""

    samples: Array
    keyframes: Array
    gaps: Array
    """Keyframes along the route between each candidate and the one that the query was made from."""
    tokens: Tensor
    """Of every sample in the buffer."""
    alignment: Alignment
    truth: Tensor
    """`anchor_from_query`."""

    def __len__(self) -> int:
        return len(self.samples)

    @property
    def remoteness(self) -> Tensor:
        return remoteness(self.truth, self.alignment.range.mean(dim=1, keepdim=True))

    def take(self, rows: Array, windows: Array, anchors: int) -> "Episodes":
        """The first candidates beyond a window of the route, without which a query would learn to stand still."""
        pick = rows[:, None], np.argsort(self.gaps[rows] <= windows[:, None], axis=1, kind="stable")[:, :anchors]
        alignment = Alignment(*(field[pick] for field in self.alignment))
        return Episodes(
            self.samples[rows], self.keyframes[pick], self.gaps[pick], self.tokens, alignment, self.truth[pick]
        )

    def predict(self, heads: Heads) -> Prediction:
        return heads(self.tokens[self.samples][:, None], self.tokens[torch.from_numpy(self.keyframes)], self.alignment)


def widest_window(keyframes: int) -> int:
    return min(WIDEST_WINDOW, keyframes // 10)


def route_gaps(buffer: Buffer, samples: Array, keyframes: Array) -> Array:
    """Broadcasts. Keyframes of another run are no neighbours, however near: they are the best practice there is."""
    runs, sources = np.array([(view.scene, view.run) for view in buffer.views]), buffer.sources[samples]
    return np.where((runs[sources] == runs[keyframes]).all(axis=-1), np.abs(sources - keyframes), FAR)


def retrieve(buffer: Buffer, tokens: Tensor, samples: Array, count: int) -> Array:
    """The most similar keyframes of each sample's own scene. Training samples never see held-out keyframes."""
    scenes, held_out = np.array([view.scene for view in buffer.views]), buffer.held_out
    allowed = (scenes[buffer.sources[samples], None] == scenes) & (held_out[samples, None] | ~held_out[: len(scenes)])
    similarities = tokens[samples] @ tokens[: len(scenes)].T
    similarities = similarities.masked_fill(torch.from_numpy(~allowed).to(tokens.device), -torch.inf)
    return similarities.topk(min(count, int(allowed.sum(axis=1).min()))).indices.cpu().numpy()


def true_offsets(buffer: Buffer, samples: Array, keyframes: Array) -> Tensor:
    """`anchor_from_query`, formed in float64 since map coordinates may be large."""
    offsets = invert(buffer.poses[keyframes]) @ buffer.poses[samples]
    return torch.tensor(offsets, dtype=torch.float32, device=buffer.network.device)


@torch.no_grad()
def make_episodes(buffer: Buffer, tokens: Tensor, samples: Array) -> Episodes:
    """With spare candidates, to replace those that a window hides."""
    count = buffer.network.config.anchors + 2 * widest_window(len(buffer.views)) + 1
    keyframes = retrieve(buffer, tokens, samples, count)
    queries, anchors = buffer.layouts(samples), buffer.layouts(np.arange(len(buffer.views)))
    batch = 64 if tokens.is_cuda else 1  # One query's correlations fit in a processor's cache.
    parts = [
        align(unpack(query[:, None]), unpack(anchors[candidates]), buffer.network.config.rematches)
        for query, candidates in zip(queries.split(batch), torch.from_numpy(keyframes).split(batch), strict=True)
    ]
    alignment = Alignment(*map(torch.cat, zip(*parts, strict=True)))
    gaps, truth = route_gaps(buffer, samples[:, None], keyframes), true_offsets(buffer, samples[:, None], keyframes)
    return Episodes(samples, keyframes, gaps, tokens, alignment, truth)


def validation_episodes(buffer: Buffer, tokens: Tensor) -> Episodes:
    """Held-out samples under every window. None may use the keyframe it was made from."""
    episodes = make_episodes(buffer, tokens, np.flatnonzero(buffer.held_out))
    widest = widest_window(len(buffer.views))
    rows, windows = (grid.ravel() for grid in np.meshgrid(np.arange(len(episodes)), np.arange(widest + 1)))
    return episodes.take(rows, windows, max(episodes.keyframes.shape[1] - 2 * widest - 1, 1))
