"""Fits the view model to recorded terms by maximum likelihood, and replays the records with it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from hard_queries import RIGHT, WALK_RIGHT, WALK_WRONG, WRONG
from scipy.optimize import minimize
from scipy.special import expit, logsumexp, softmax

from dmt_loc_ros.belief.view_model import MOST_RECOGNITION, ViewModel
from dmt_loc_ros.core.arrays import Array

AGAINST = {
    "chance": "+evidence +matches +match_rate -repeats",
    "object": "+size +beyond_object -rim_against -unlike -rival",
    "picture": "+beyond_object -rim_against -match_rate -unlike +similar",
    "repeat": "-repeats +evidence +rim_for -rim_against -missing -common -blocked -rival",
}
AGREEMENT = "+evidence -missing +similar -unlike"
"""The terms of each part of the model, with the sign that their weights must have."""
SHARES = {"poster": 0.2}
"""What a sample counts for. Pictures of mapped places are far rarer than they are among the samples."""
FOUND_SHARE = 0.15
"""For the agreement, a wrong pose that the search has found counts this much beside one that was drawn at random."""
RIDGE = 0.3
"""On the squared weights of terms that are scaled to a spread of one."""


@dataclass(frozen=True)
class Places:
    """One row for each."""

    terms: list[dict[str, float]]
    scene: Array
    query: Array
    share: Array
    placed: Array
    wrong: Array
    precise: Array
    """And the search has left no viewpoint unexamined."""
    searched: Array
    """False where the pose was given."""
    masked: Array

    @classmethod
    def read(cls, folder: Path) -> "Places":
        rows, query = [], 0
        for file in sorted(folder.glob("*.jsonl")):
            right, wrong = (WALK_RIGHT, WALK_WRONG) if file.stem == "walk" else (RIGHT, WRONG)
            for entry in map(json.loads, file.read_text("utf-8").splitlines()):
                query += 1
                for place in (*entry["found"], *entry["expected"]):
                    error = np.array(place["error"] or [np.inf, np.inf])
                    outcome = (error < right).all(), (error > wrong).any()
                    precise = place.get("precise", False) and not entry["unexamined"]
                    share, masked = SHARES.get(entry["condition"], 1.0), entry["mask"] != "mapped"
                    rows.append(
                        (place["terms"], file.stem, query, share, *outcome, precise, "precise" in place, masked)
                    )
        terms, *columns = zip(*rows, strict=True)
        return cls(list(terms), *map(np.array, columns))

    def where(self, keep: Array) -> "Places":
        terms, *columns = vars(self).values()
        return Places([terms[index] for index in np.flatnonzero(keep)], *(column[keep] for column in columns))

    def columns(self, names: Sequence[str]) -> Array:
        return np.array([[1.0 if name == "constant" else terms[name] for name in names] for terms in self.terms])

    def probabilities(self, model: ViewModel) -> Array:
        """Of each place that was searched for, from its query alone."""
        ways = [self.columns(list(weights)) @ list(weights.values()) for weights in model.against.values()]
        odds, queries = np.exp(-logsumexp(np.negative(ways), axis=0)), np.unique(self.query, return_inverse=True)[1]
        most = np.zeros(queries.max() + 1)
        np.maximum.at(most, queries, odds)
        return odds / (np.maximum(most / np.exp(MOST_RECOGNITION), 1) + np.bincount(queries, odds))[queries]


class _Part:
    """A linear function of some terms, which are scaled for the optimiser's sake."""

    def __init__(self, signed: str, places: Places, constant: bool) -> None:
        self.names, signs = [name[1:] for name in signed.split()], [name[0] for name in signed.split()]
        columns = places.columns(self.names)
        self._mean, self._spread = columns.mean(axis=0) * constant, columns.std(axis=0) + 1e-3
        self.columns = np.column_stack([np.ones((len(columns), int(constant))), (columns - self._mean) / self._spread])
        self.bounds = [(None, None)] * constant + [(0, None) if sign == "+" else (None, 0) for sign in signs]
        self.start = np.array([3.0] * constant + [float(f"{sign}1") for sign in signs])
        self.ridge = np.array([0.0] * constant + [RIDGE] * len(signs))

    def weights(self, scaled: Array) -> dict[str, float]:
        own = scaled[-len(self.names) :] / self._spread
        constant = {"constant": scaled[0] - own @ self._mean} if len(scaled) > len(own) else {}
        return {name: round(float(w), 3) for name, w in (constant | dict(zip(self.names, own, strict=True))).items()}


def fitted(places: Places, against: Mapping[str, str] = AGAINST) -> ViewModel:
    # An imprecise pose is rejected anyway, and its error does not tell whether the place was right.
    searched = places.where(places.searched & (places.precise | ~places.wrong))
    return ViewModel(_fit_against(searched, against), _fit_agreement(places.where(places.wrong | ~places.searched)))


def _fit_against(places: Places, against: Mapping[str, str]) -> dict[str, dict[str, float]]:
    """Each query is at one of its places or, if all are wrong, not in the map."""
    parts = [_Part(signed, places, constant=True) for signed in against.values()]
    cuts, ridge = np.cumsum([len(part.start) for part in parts])[:-1], np.concatenate([part.ridge for part in parts])
    _, first, queries = np.unique(places.query, return_index=True, return_inverse=True)
    right = ~places.wrong

    def cost(weights: Array) -> tuple[float, Array]:
        ways = np.array([part.columns @ own for part, own in zip(parts, np.split(weights, cuts), strict=True)])
        odds = np.exp(-logsumexp(-ways, axis=0).clip(-60, 60))
        anywhere, true = 1 + np.bincount(queries, odds), np.bincount(queries, odds * right)
        true += np.bincount(queries, right) == 0
        pulls = places.share * odds * (1 / anywhere[queries] - right / true[queries]) * softmax(-ways, axis=0)
        gradient = np.concatenate([part.columns.T @ pull for part, pull in zip(parts, pulls, strict=True)])
        return places.share[first] @ np.log(anywhere / true) + ridge @ weights**2, gradient + 2 * ridge * weights

    start, bounds = np.concatenate([part.start for part in parts]), [bound for part in parts for bound in part.bounds]
    best = np.split(minimize(cost, start, jac=True, bounds=bounds).x, cuts)
    return {way: part.weights(own) for way, part, own in zip(against, parts, best, strict=True)}


def _fit_agreement(places: Places) -> dict[str, float]:
    """Right and wrong poses count alike in all, so that the log odds are a log likelihood ratio."""
    part, signs = _Part(AGREEMENT, places, constant=False), np.where(places.wrong, -1, 1)
    shares = places.share * np.where(places.searched, FOUND_SHARE, 1.0)
    shares = np.where(places.wrong, shares, shares * shares[places.wrong].sum() / shares[~places.wrong].sum())

    def cost(weights: Array) -> tuple[float, Array]:
        margins = signs * (part.columns @ weights)
        gradient = 2 * part.ridge * weights - part.columns.T @ (shares * signs * expit(-margins))
        return shares @ np.logaddexp(0, -margins) + part.ridge @ weights**2, gradient

    return part.weights(minimize(cost, part.start, jac=True, bounds=part.bounds).x)
