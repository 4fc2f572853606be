"""Matching of unit-length descriptors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from dmt_loc_ros.core.arrays import Array

SURE_RATIO = 0.75

Search = Callable[[Array, Array], tuple[Array, Array, Array, Array]]


class Described(Protocol):
    @property
    def families(self) -> Array: ...

    @property
    def descriptors(self) -> Array: ...


@dataclass(frozen=True)
class Neighbours:
    """For each descriptor of one set, the nearest of its family in another."""

    nearest: Array
    """Its index there; -1 where the other set has too few of the family."""
    distance: Array
    """Squared."""
    runner_up: Array
    """The squared distance to the second nearest."""
    clear: Array
    """Whether it passes the ratio test, and no other of this set has a better claim to it."""

    @property
    def pairs(self) -> Array:
        """The clear matches, as index pairs (n, 2)."""
        return np.column_stack([np.flatnonzero(self.clear), self.nearest[self.clear]])

    @property
    def sure(self) -> Array:
        """The clear matches that are seldom wrong, whatever the family."""
        return self.clear & (self.distance < SURE_RATIO**2 * self.runner_up)

    @property
    def sure_pairs(self) -> Array:
        return self.pairs[self.sure[self.clear]]


def best_two(ours: Array, theirs: Array) -> tuple[Array, Array, Array, Array]:
    """For each of ours: the most similar of theirs, the two best similarities, and whether the choice is mutual."""
    similarity = ours @ theirs.T
    rows, columns = np.arange(len(ours)), similarity.argmax(axis=1)
    best = similarity[rows, columns]
    mutual = best >= similarity.max(axis=0)[columns]
    similarity[rows, columns] = -1
    return columns, best, similarity[rows, similarity.argmax(axis=1)], mutual  # `max` is slower.


def neighbours(a: Described, b: Described, ratios: Sequence[float], search: Search = best_two) -> Neighbours:
    """`ratios` holds the threshold of the ratio test for each family."""
    count = len(a.families)
    nearest, clear = np.full(count, -1), np.zeros(count, dtype=bool)
    distance, runner_up = np.zeros((2, count))
    for family, ratio in enumerate(ratios):
        ours, theirs = np.flatnonzero(a.families == family), np.flatnonzero(b.families == family)
        if len(ours) == 0 or len(theirs) < 2:
            continue
        columns, best, second, mutual = search(a.descriptors.take(ours, axis=0), b.descriptors.take(theirs, axis=0))
        nearest[ours], distance[ours], runner_up[ours] = theirs[columns], 2 - 2 * best, 2 - 2 * second
        clear[ours] = mutual & (distance[ours] < ratio**2 * runner_up[ours])
    return Neighbours(nearest, distance, runner_up, clear)


def best_of_each(groups: Array, scores: Array) -> Array:
    """The index of the highest score in each group."""
    order = np.argsort(-scores, kind="stable")
    return order[np.unique(groups[order], return_index=True)[1]]
