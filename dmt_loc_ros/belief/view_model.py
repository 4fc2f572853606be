"""The camera's sensor model: from the terms of a view at a pose to evidence. benchmarks/fit_weights.py fits it."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml

from dmt_loc_ros.core.arrays import Array

WEIGHTS = Path(__file__).with_name("weights.yaml")
MOST_RECOGNITION = 7.5
"""The log odds that one view can give. The views behind the weights are too few to vouch for more."""

Weights = Mapping[str, float]


@dataclass(frozen=True)
class ViewModel:
    against: Mapping[str, Weights]
    """For each way in which a pose can fit and be wrong, the log odds that it is not that."""
    agreement: Weights
    """The log likelihood ratio of a pose that was known beforehand. It has no constant: an unmapped view gives zero."""
    levelling: float = 0.0
    """Two floors' odds for the same things differ by how each was mapped. The weaker makes up this share of the gap."""
    refutation: float = 0.0
    """The nats that a place loses for each unit of its term `refuted`."""

    def log_odds_against(self, terms: Mapping[str, float]) -> dict[str, float]:
        return {way: _weighed(weights, terms) for way, weights in self.against.items()}

    def recognitions(self, places: Sequence[Mapping[str, float]], shared: Array) -> Array:
        """For the places of one query, the log odds of each against "not in the map", before any refutation."""
        odds = np.array([_against_all(*self.log_odds_against(terms).values()) for terms in places])
        odds += self.levelling * (shared * (odds - odds[:, None])).max(axis=1, initial=0.0)
        return odds - max(odds.max(initial=0.0) - MOST_RECOGNITION, 0.0)

    def cost_of(self, terms: Mapping[str, float], *ways: str) -> float:
        """The nats that a place would gain if another sensor ruled out these ways of being wrong."""
        against = self.log_odds_against(terms)
        others = [odds for way, odds in against.items() if way not in ways]
        return max(_against_all(*others, MOST_RECOGNITION) - _against_all(*against.values()), 0.0)

    def agreement_of(self, terms: Mapping[str, float]) -> float:
        return _weighed(self.agreement, terms)


@functools.cache
def fitted_model(quick: bool = False) -> ViewModel:
    """The quick stage of a query has weights of its own."""
    return ViewModel(**yaml.safe_load(WEIGHTS.read_text("utf-8"))["quick" if quick else "full"])


def _against_all(*log_odds: float) -> float:
    return -float(np.logaddexp.reduce(np.negative(log_odds)))


def _weighed(weights: Weights, terms: Mapping[str, float]) -> float:
    return sum(weight * (1.0 if name == "constant" else terms[name]) for name, weight in weights.items())
