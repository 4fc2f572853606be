"""The terms of one view at one pose: named measurements, which fitted weights turn into evidence.

docs/belief.md says what each means. A change to any of them, or to the search, needs the weights to be fitted again.
"""

from collections.abc import Sequence

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.localization.correspondence import ViewMatcher
from dmt_loc_ros.localization.fit import MOST_IN_A_CELL, Fit
from dmt_loc_ros.localization.patches import Patches
from dmt_loc_ros.localization.places import Place, PlaceSolver
from dmt_loc_ros.localization.tally import CELLS

Terms = dict[str, float]

EXPECTED_IN_A_PATCH = 3
"""With that many landmarks in a patch, the view should show one."""
_APART_RAD = 0.05
"""Features that are closer together may show one thing."""
_SAMPLE = 60
_TYPICAL_COSINE, _TYPICAL_SHORTFALL = 0.65, 0.1
"""They stand in where no patch can be compared."""


def terms_of(place: Place, solver: PlaceSolver, patches: Sequence[Patches], repeats: float) -> Terms:
    """`patches` has an entry for each of the solver's views. `repeats` is the map's."""
    place = place.original or place
    fit, pairing = place.fit, solver.overlapping(place.pose, place.anchors) if place.anchors else {}
    views = [(view, own) for view, own, is_open in zip(solver.views, patches, fit.open, strict=True) if is_open]
    tables = [_by_patch(place, solver, view, own, pairing.get(view, [])) for view, own in views]
    expected, matched, here, anywhere = np.concatenate(tables, axis=1)
    covered, support = ~np.isnan(here), place.support
    rows = fit.tally.agreed[:, fit.open].sum(axis=(0, 1, 3)) + 1e-3
    rim = np.arcsinh(fit.against_objects[1] / 3)
    terms = {
        "evidence": np.arcsinh(fit.spread_evidence / 10),
        "matches": np.log1p(support.distinct()),
        "sharp": np.log((fit.tally.agreed[0].sum() + 0.5) / (fit.tally.tested[0].sum() + 10)),
        "size": np.log(0.1 + np.sqrt(support.points.var(axis=0).sum() if len(support) else 0)),
        "height": np.sqrt(np.cov(np.linspace(0, 1, len(rows)), aweights=rows, ddof=0)),
        "rim_for": max(rim, 0),
        "rim_against": max(-rim, 0),
        "missing": np.sum((expected >= EXPECTED_IN_A_PATCH) & (matched == 0)) / (len(here) or 1),
        "similar": here[covered].sum() / (len(here) or 1),
        "rest": _mean(here[covered & (matched == 0)], _TYPICAL_COSINE),
        "misplaced": np.log(0.01 + _mean((anywhere - here)[covered], _TYPICAL_SHORTFALL)),
        "common": _common(place, solver.views[0]),
        "blocked": 1 - fit.open.mean(),
        "repeats": np.log(0.05 + repeats),
    }
    return {name: float(value) for name, value in terms.items()}


def among(fits: Sequence[Fit], floors: Sequence[str]) -> tuple[list[Terms], Array]:
    """The terms that compare the places of one query, and how much evidence each pair on different floors shares.

    Where two places explain much the same, what one explains and the other contradicts tells them apart. A few such
    cells are often an accident of mapping, so their number is squared.
    """
    if not fits:
        return [], np.empty((0, 0))
    cells = np.array([fit.cells.ravel() for fit in fits])
    explained = cells.clip(0, MOST_IN_A_CELL)
    totals = explained.sum(axis=1) + 5
    shared = np.minimum(explained[:, None], explained).sum(axis=2) / np.maximum(totals[:, None], totals)
    against = (-cells).clip(0) @ (2 * explained / MOST_IN_A_CELL).clip(max=1).T
    rivals = np.arcsinh((cells <= 0) @ explained.max(axis=0) / 10)
    refuted = (shared * (against - against.T)).max(axis=1).clip(max=CELLS[1]) ** 2
    terms = [{"rival": float(a), "refuted": float(b)} for a, b in zip(rivals, refuted, strict=True)]
    return terms, shared * (np.array(floors)[:, None] != np.array(floors))


def _by_patch(place: Place, solver: PlaceSolver, view: ViewMatcher, patches: Patches, anchors: Sequence[int]) -> Array:
    """Rows with the landmarks that are expected, the matches, and the two similarities to the keyframes."""
    matched = patches.count(view.features.places[_matched(place, view)])
    expected = patches.count_most(*view.recognisable(anchors, place.pose)) if anchors else 0 * matched
    similarities = patches.similarities(solver.scene, anchors, place.pose @ view.body_from_camera)
    return np.array([expected, matched, *similarities])[:, patches.unmasked]


def _mean(values: Array, typical: float) -> float:
    return (values.sum() + typical) / (len(values) + 1)


def _matched(place: Place, view: ViewMatcher) -> Array:
    own = np.unique(place.support.features) - view.first_id
    return own[(own >= 0) & (own < len(view.features))]


def _common(place: Place, view: ViewMatcher) -> float:
    """The cosine of the typical matched feature with its nearest double in the same image, as on a shelf of books."""
    if not len(matched := _matched(place, view)):
        return 0.5
    sample, features = matched[:: len(matched) // _SAMPLE + 1], view.features
    bearings = features.bearings.astype(np.float32)
    others = (bearings[sample] @ bearings.T < np.cos(_APART_RAD)) & (
        features.families[sample, None] == features.families
    )
    return float(np.median(np.where(others, features.descriptors[sample] @ features.descriptors.T, 0).max(axis=1)))
