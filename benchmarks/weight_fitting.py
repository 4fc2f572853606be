"""Fits the view model to recorded terms by maximum likelihood, and replays the records with it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np
from hard_queries import RIGHT, WALK_RIGHT, WALK_WRONG, WRONG
from scipy.optimize import minimize
from scipy.special import expit, logsumexp, softmax

from dmt_loc_ros.belief.view_model import MOST_RECOGNITION, ViewModel
from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.localization.answer import FEATURES_SHARE
from dmt_loc_ros.localization.tally import CELLS

AGAINST = {
    "chance": "+evidence +matches -missing -repeats +with_floor +unique_floor -missing_floor",
    "object": "+before +behind +rim -cut_off +with_floor -missing_floor",
    "picture": "+rest -cut_off -strange_frame",
    "repeat": "+evidence +sharp +relief +height +rim +similar -missing -common -repeats "
    "+with_floor +unique_floor -missing_floor",
}
AGREEMENT = "+evidence -missing +similar +floor -missing_floor"
"""The terms of each part of the model, with the sign that their weights must have."""
SHARES = {"poster": 0.07, "moved object": 0.1}
"""What a sample counts for. These are far rarer than they are among the samples."""
UNMAPPED_WEIGHT = 3.0
"""Queries that have no right place count this often, and the odds are corrected for it. So the fit spends its few
weights on high probabilities, which alone decide."""
TWIN_AISLE = np.array([2.55, -1]), np.array([3.05, 8])
"""The errors, in metres and degrees, of the building's other aisle. Where that is all that a query finds, nothing in
the image can show it. It is left to the occupancy grid."""
FOUND_SHARE = 0.15
"""For the agreement, the wrong poses that one search has found count this much beside one drawn at random."""
MOST_REFUTATION = 2 * MOST_RECOGNITION / CELLS[1] ** 2
"""The worst refutation then costs twice what a view can give. Scenes without look-alikes would set no limit."""
RIDGE = 0.3
"""On the squared weights of terms that are scaled to a spread of one."""


@dataclass(frozen=True)
class Places:
    """One row for each."""

    terms: list[dict[str, float]]
    shared: list[dict[int, float]]
    """The evidence in common with each place of its query, by that one's `number`."""
    number: Array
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
    other_floor: Array
    exhaustive: Array
    key: Array
    """It is the same for both stages of one query."""

    @classmethod
    def read(cls, folder: Path, quick: bool = False) -> "Places":
        """Of one stage."""
        rows, query = [], 0
        for file in sorted(folder.glob("*.jsonl")):
            right, wrong = np.array([RIGHT, WRONG])
            if file.stem == "walk":
                right[0], wrong[0] = WALK_RIGHT[0], WALK_WRONG[0]
            for entry in entries_of(file, quick):
                query, places = query + 1, [*entry["found"], *entry["expected"]]
                errors = np.array([place["error"] or [np.inf, np.inf] for place in places]).reshape(-1, 2)
                found = errors[: len(entry["found"])]
                twin = ((found > TWIN_AISLE[0]) & (found < TWIN_AISLE[1])).all(axis=1).any()
                if file.stem == "building" and twin and (found > wrong).any(axis=1).all():
                    continue
                share, masked = SHARES.get(entry["condition"], 1.0), entry["mask"] != "mapped"
                shared = [dict(enumerate(row, len(rows))) for row in entry["shared"]] + [{}] * len(entry["expected"])
                for place, error, common in zip(places, errors, shared, strict=True):
                    outcome = (error < right).all(), (error > wrong).any()
                    precise = place.get("precise", False) and not entry["unexamined"]
                    kind = precise, "precise" in place, masked, place.get("other_floor", False)
                    kind += not quick or place.get("features_share", 1.0) < FEATURES_SHARE, entry["key"]
                    rows.append((place["terms"], common, len(rows), file.stem, query, share, *outcome, *kind))
        terms, shared, *columns = zip(*rows, strict=True)
        return cls(list(terms), list(shared), *map(np.array, columns))

    def where(self, keep: Array) -> "Places":
        terms, shared, *columns = vars(self).values()
        return Places(list(compress(terms, keep)), list(compress(shared, keep)), *(column[keep] for column in columns))

    def columns(self, names: Sequence[str]) -> Array:
        return np.array([[1.0 if name == "constant" else terms[name] for name in names] for terms in self.terms])

    def evidence(self, model: ViewModel) -> Array:
        """Rows with each place's log odds alone, and with what `levelling` and `refutation` multiply."""
        ways = [self.columns(list(weights)) @ list(weights.values()) for weights in model.against.values()]
        alone = -logsumexp(np.negative(ways), axis=0)
        by_number = dict(zip(self.number.tolist(), alone, strict=True))
        gaps = [
            max([0.0, *(share * (by_number.get(other, own) - own) for other, share in shared.items())])
            for own, shared in zip(alone, self.shared, strict=True)
        ]
        return np.array([alone, gaps, -self.columns(["refuted"])[:, 0]])

    def probabilities(self, model: ViewModel) -> Array:
        """Of each place that was searched for, from its query alone."""
        (alone, gaps, refuted), queries = self.evidence(model), np.unique(self.query, return_inverse=True)[1]
        recognitions, most = alone + model.levelling * gaps, np.full(queries.max() + 1, MOST_RECOGNITION)
        np.maximum.at(most, queries, recognitions)
        odds = np.exp(recognitions - most[queries] + MOST_RECOGNITION + model.refutation * refuted)
        return odds / (1 + np.bincount(queries, odds))[queries]


def entries_of(file: Path, quick: bool = False) -> list[dict]:
    return [one for one in map(json.loads, file.read_text("utf-8").splitlines()) if one["quick"] == quick]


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
    # A pose that is imprecise, or neither placed nor wrong, does not tell whether its place was right.
    searched = places.where(places.searched & (places.placed | (places.wrong & places.precise)))
    # The grid tells of a floor that looks the same, as it does of a twin aisle.
    ways = _fit_against(searched.where(~searched.other_floor), against)
    agreement = _fit_agreement(places.where((places.wrong | ~places.searched) & ~places.other_floor))
    return fit_look_alikes(ViewModel(ways, agreement), searched)


def fit_look_alikes(model: ViewModel, places: Places) -> ViewModel:
    """To the choice among the places of each query that has a right one."""
    places = places.where(np.isin(places.query, places.query[places.placed]))
    evidence = places.evidence(model)
    _, first, queries = np.unique(places.query, return_index=True, return_inverse=True)

    def cost(weights: Array) -> float:
        odds = np.exp(([1.0, *weights] @ evidence).clip(-60, 60))
        return places.share[first] @ np.log(np.bincount(queries, odds) / np.bincount(queries, odds * ~places.wrong))

    levelling, refutation = minimize(cost, [1.0, 0.1], bounds=[(0, 1), (0, MOST_REFUTATION)]).x.round(3).tolist()
    return replace(model, levelling=levelling, refutation=refutation)


def _fit_against(places: Places, against: Mapping[str, str]) -> dict[str, dict[str, float]]:
    """Each query is at one of its places or, if all are wrong, not in the map."""
    parts = [_Part(signed, places, constant=True) for signed in against.values()]
    cuts, ridge = np.cumsum([len(part.start) for part in parts])[:-1], np.concatenate([part.ridge for part in parts])
    _, first, queries = np.unique(places.query, return_index=True, return_inverse=True)
    right = ~places.wrong
    unmapped = np.bincount(queries, right) == 0
    shares = places.share * np.where(unmapped, UNMAPPED_WEIGHT, 1)[queries]

    def cost(weights: Array) -> tuple[float, Array]:
        ways = np.array([part.columns @ own for part, own in zip(parts, np.split(weights, cuts), strict=True)])
        odds = np.exp(-logsumexp(-ways, axis=0).clip(-60, 60)) / UNMAPPED_WEIGHT
        anywhere, true = 1 + np.bincount(queries, odds), np.bincount(queries, odds * right) + unmapped
        pulls = shares * odds * (1 / anywhere[queries] - right / true[queries]) * softmax(-ways, axis=0)
        gradient = np.concatenate([part.columns.T @ pull for part, pull in zip(parts, pulls, strict=True)])
        return shares[first] @ np.log(anywhere / true) + ridge @ weights**2, gradient + 2 * ridge * weights

    start, bounds = np.concatenate([part.start for part in parts]), [bound for part in parts for bound in part.bounds]
    best = np.split(minimize(cost, start, jac=True, bounds=bounds).x, cuts)
    return {way: part.weights(own) for way, part, own in zip(against, parts, best, strict=True)}


def _fit_agreement(places: Places) -> dict[str, float]:
    """Right and wrong poses count alike in all, so that the log odds are a log likelihood ratio."""
    part, signs = _Part(AGREEMENT, places, constant=False), np.where(places.wrong, -1, 1)
    found = np.bincount(places.query, places.searched)[places.query]
    shares = places.share * np.where(places.searched, FOUND_SHARE / np.maximum(found, 1), 1.0)
    shares = np.where(places.wrong, shares, shares * shares[places.wrong].sum() / shares[~places.wrong].sum())

    def cost(weights: Array) -> tuple[float, Array]:
        margins = signs * (part.columns @ weights)
        gradient = 2 * part.ridge * weights - part.columns.T @ (shares * signs * expit(-margins))
        return shares @ np.logaddexp(0, -margins) + part.ridge @ weights**2, gradient

    return part.weights(minimize(cost, part.start, jac=True, bounds=part.bounds).x)
