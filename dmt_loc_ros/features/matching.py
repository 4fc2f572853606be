"""Matching of unit-length descriptors."""

import numpy as np
import torch

from dmt_loc_ros.core.arrays import Array


def match(a: Array, b: Array, ratio: float) -> Array:
    """Index pairs (n, 2): each row of `a` with its nearest in `b`, if clearly nearest, and each of `b` at most once."""
    if len(a) == 0 or len(b) < 2:
        return np.empty((0, 2), dtype=np.intp)
    # torch rather than NumPy, whose own BLAS threads would spin against the network's.
    similarity = (torch.from_numpy(a) @ torch.from_numpy(b).T).numpy()
    rows = np.arange(len(a))
    nearest = similarity.argmax(axis=1)
    best = similarity[rows, nearest]
    similarity[rows, nearest] = -1
    clear = np.flatnonzero(1 - best < ratio**2 * (1 - similarity.max(axis=1)))
    clear = clear[best_of_each(nearest[clear], best[clear])]
    return np.stack([clear, nearest[clear]], axis=1)


def best_of_each(groups: Array, scores: Array) -> Array:
    """The index of the highest score in each group."""
    order = np.argsort(-scores, kind="stable")
    return order[np.unique(groups[order], return_index=True)[1]]
