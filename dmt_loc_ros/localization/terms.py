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

Terms = dict[str, float]

EXPECTED_IN_A_PATCH = 3
"""With that many landmarks in a patch, the view should show one."""
_APART_RAD = 0.05
"""Features that are closer together may show one thing."""
_SAMPLE = 60


def terms_of(place: Place, solver: PlaceSolver, patches: Sequence[Patches], repeats: float) -> Terms:
    """`patches` has an entry for each of the solver's views. `repeats` is the map's."""
    place = place.original or place
    fit, pairing = place.fit, solver.overlapping(place.pose, place.anchors) if place.anchors else {}
    views = [(view, own) for view, own, is_open in zip(solver.views, patches, fit.open, strict=True) if is_open]
    tables = [_by_patch(place, solver, view, own, pairing.get(view, [])) for view, own in views]
    expected, matched, similarity = np.concatenate(tables, axis=1)
    covered, count = ~np.isnan(similarity), len(similarity) or 1
    where_matched = similarity[covered & (matched > 0)]
    size_m = np.sqrt(place.support.points.var(axis=0).sum()) if len(place.support) else 0.0
    beyond_object, rim = np.arcsinh(fit.against_objects / 3)
    terms = {
        "evidence": np.arcsinh(fit.spread_evidence / 10),
        "matches": np.log1p(place.support.distinct()),
        "match_rate": (fit.tally.agreed.sum() + 0.5) / (fit.tally.tested.sum() + 10),
        "beyond_object": beyond_object,
        "rim_for": max(rim, 0),
        "rim_against": max(-rim, 0),
        "size": np.log(0.1 + size_m),
        "common": _common(place, solver.views[0]),
        "missing": np.sum((expected >= EXPECTED_IN_A_PATCH) & (matched == 0)) / count,
        "similar": similarity[covered].sum() / count,
        "unlike": (where_matched.sum() / (len(where_matched) or 1) - similarity[covered]).clip(0).sum() / count,
        "blocked": 1 - fit.open.mean(),
        "repeats": np.log(2 + repeats),
    }
    return {name: float(value) for name, value in terms.items()}


def rival_terms(fit: Fit, others: Sequence[Fit]) -> Terms:
    """What the other places of the query, on any floor, explain and this one does not."""
    theirs = np.max([0 * fit.cells, *(other.cells for other in others)], axis=0).clip(max=MOST_IN_A_CELL)
    return {"rival": float(np.arcsinh(theirs[fit.cells <= 0].sum() / 10))}


def _by_patch(place: Place, solver: PlaceSolver, view: ViewMatcher, patches: Patches, anchors: Sequence[int]) -> Array:
    """Rows with the landmarks that are expected, the matches, and the similarity to the keyframes."""
    matched = patches.count(view.features.places[_matched(place, view)])
    expected = patches.count_most(*view.recognisable(anchors, place.pose)) if anchors else 0 * matched
    similarity = patches.similarities(solver.scene, anchors, place.pose @ view.body_from_camera)
    return np.array([expected, matched, similarity])[:, patches.unmasked]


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
