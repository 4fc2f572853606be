"""Matching of unit-length descriptors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from dmt_loc_ros.core.arrays import Array

SURE_RATIO = 0.75

BestTwo = tuple[Array, Array, Array]
"""For each descriptor: the two most similar others (2, n), their similarities, and whether the first is mutual."""
Search = Callable[[Sequence[Array], Array], list[BestTwo]]
"""For each of several sets."""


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
    runner_up: Array
    """The same of the second nearest."""
    clear: Array
    """Whether it passes the ratio test, and no other of this set has a better claim to it."""
    sure: Array
    """The clear matches that are seldom wrong, whatever the family."""

    @property
    def pairs(self) -> Array:
        """The clear matches, as index pairs (n, 2)."""
        return np.column_stack([np.flatnonzero(self.clear), self.nearest[self.clear]])

    @property
    def sure_pairs(self) -> Array:
        return self.pairs[self.sure[self.clear]]


def best_two(sets: Sequence[Array], theirs: Array) -> list[BestTwo]:
    """One at a time, since each product then stays in the processor's cache."""
    return [_best_two(ours, theirs) for ours in sets]


def _best_two(ours: Array, theirs: Array) -> BestTwo:
    similarity = ours @ theirs.T
    rows, first = np.arange(len(ours)), similarity.argmax(axis=1)
    best = similarity[rows, first]
    mutual = best >= similarity.max(axis=0)[first]
    similarity[rows, first] = -2
    second = similarity.argmax(axis=1)
    return np.array([first, second]), np.array([best, similarity[rows, second]]), mutual


def neighbours(
    sets: Sequence[Described], others: Described, ratios: Sequence[float], search: Search = best_two
) -> list[Neighbours]:
    """For each set on its own. `ratios` holds the threshold of the ratio test for each family."""
    found = [Neighbours(*np.full((2, len(one.families)), -1), *np.zeros((2, len(one.families)), bool)) for one in sets]
    for family, ratio in enumerate(ratios):
        if len(theirs := (others.families == family).nonzero()[0]) < 2:
            continue
        rows = {index: own for index, one in enumerate(sets) if len(own := (one.families == family).nonzero()[0])}
        ours = [sets[index].descriptors.take(own, axis=0) for index, own in rows.items()]
        results = search(ours, others.descriptors.take(theirs, axis=0)) if rows else []
        for (index, own), (columns, similarities, mutual) in zip(rows.items(), results, strict=True):
            into, (first, second) = found[index], 1 - similarities  # Half the squared distances.
            into.nearest[own], into.runner_up[own] = theirs[columns]
            into.clear[own] = mutual & (first < ratio**2 * second)
            into.sure[own] = mutual & (first < min(ratio, SURE_RATIO) ** 2 * second)
    return found


def best_of_each(groups: Array, scores: Array) -> Array:
    """The index of the highest score in each group."""
    order = np.argsort(-scores, kind="stable")
    return order[np.unique(groups[order], return_index=True)[1]]
