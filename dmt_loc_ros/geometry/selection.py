"""Which of several possible faults the data clearly shows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dmt_loc_ros.core.arrays import Array


@dataclass(frozen=True)
class Fault:
    """Some terms of an estimated vector, which are all zero where nothing is wrong."""

    terms: list[int]
    tolerance: float
    """A smaller fault is not worth a correction."""
    effects: Array | None = None
    """Turns the terms into what the tolerance bounds the norm of. By default, that is the terms themselves."""

    def size(self, values: Array) -> float:
        """In tolerances."""
        own = values[self.terms]
        return float(np.linalg.norm(own if self.effects is None else self.effects @ own)) / self.tolerance


def clear_faults(estimate: Array, information: Array, faults: Sequence[Fault], sigmas: float) -> tuple[Array, Array]:
    """A mask of the terms to correct, and their values with all others at zero.

    Faults mimic each other, so the least clear one goes first, and those that remain take over what it explained.
    Each of them is past its tolerance, and that many `sigmas` from zero.
    """
    faults, pull = list(faults), information @ estimate
    free, values = np.zeros(len(estimate), dtype=bool), np.zeros(len(estimate))
    while faults:
        terms = [term for fault in faults for term in fault.terms]
        covariance = np.zeros_like(information)
        covariance[np.ix_(terms, terms)] = np.linalg.inv(information[np.ix_(terms, terms)])
        trial: Array = covariance @ pull
        clarity = [min(fault.size(trial), _distance(trial, covariance, fault.terms) / sigmas) for fault in faults]
        if min(clarity) >= 1:
            free[terms], values = True, trial
            break
        del faults[int(np.argmin(clarity))]
    return free, values


def _distance(values: Array, covariance: Array, terms: list[int]) -> float:
    """In sigmas. Where the data leave the terms undetermined, rounding can make its square negative."""
    square = values[terms] @ np.linalg.solve(covariance[np.ix_(terms, terms)], values[terms])
    return float(np.sqrt(np.maximum(square, 0)))
