"""The terms of one view at one pose: named measurements, which fitted weights turn into evidence.

docs/belief.md says what each means. A change to any of them, or to the search, needs the weights to be fitted again.
"""

from collections.abc import Sequence

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.transforms import unit
from dmt_loc_ros.localization.correspondence import ViewMatcher
from dmt_loc_ros.localization.fit import MOST_IN_A_CELL, Fit
from dmt_loc_ros.localization.landmark_index import LandmarkIndex
from dmt_loc_ros.localization.patches import Patches
from dmt_loc_ros.localization.places import Place, PlaceSolver
from dmt_loc_ros.localization.tally import CELLS

Terms = dict[str, float]

_APART_RAD = 0.05
"""Features that are closer together may show one thing."""
_SAMPLE = 60
_TYPICAL_COSINE = 0.65
"""It stands in where no patch can be compared."""
_FLOOR_BY_CHANCE = 8.0
"""The nats that planks and markings give wherever they line up."""
_CLEAR_LEAD = 0.05
"""In the cosine of descriptors."""
_ON_PLANE_M, _BEFORE_PLANE_M, _BEHIND_PLANE_M = 0.04, 0.15, 0.3


def terms_of(
    place: Place, solver: PlaceSolver, patches: Sequence[Patches], repeats: float, index: LandmarkIndex | None = None
) -> Terms:
    """`patches` has an entry for each of the solver's views. `repeats` and `index` are the map's."""
    place = place.original or place
    fit, pairing = place.fit, solver.overlapping(place.pose, place.anchors) if place.anchors else {}
    views = [(view, own) for view, own, is_open in zip(solver.views, patches, fit.open, strict=True) if is_open]
    tables = [(_by_patch(place, solver, view, own, pairing.get(view, [])), own) for view, own in views]
    expected, matched, here, _ = np.concatenate([table[:, own.unmasked] for table, own in tables], axis=1)
    covered, (before, behind) = ~np.isnan(here), _off_the_main_plane(place)
    unmatched_edges = np.sort(_unmatched_edges(fit), axis=0).min(axis=1)
    strange_edges = np.sort([_strange_edges(table, own) for table, own in tables]).min(axis=0)
    rows, rest = fit.tally.agreed[:, fit.open].sum(axis=(0, 1, 3)) + 1e-3, here[covered & (matched == 0)]
    evidence = np.arcsinh(fit.spread_evidence / 10)
    floor = np.arcsinh(max(place.floor_evidence - _FLOOR_BY_CHANCE, 0) / 10)
    on_floor = place.floor.tally.expected.sum() if place.floor else 0.0
    terms = {
        "evidence": evidence,
        "floor": floor,
        "with_floor": np.clip(evidence, 0, floor),
        "unique_floor": np.log1p(_unique_on_the_floor(place, solver, index)) if index else 0.0,
        "missing_floor": np.arcsinh(on_floor / 10) * np.exp(-max(place.floor_evidence, 0) / 15),
        "matches": np.log1p(place.support.upright.distinct()),
        "sharp": np.log((fit.tally.agreed[0].sum() + 0.5) / (fit.tally.expected[0].sum() + 5)),
        "before": np.log(0.01 + before),
        "behind": np.log(0.01 + behind),
        "relief": np.log(0.02 + before + behind),
        "height": np.sqrt(np.cov(np.linspace(0, 1, len(rows)), aweights=rows, ddof=0)),
        "rim": np.arcsinh(max(fit.against_objects[1], 0) / 3),
        "cut_off": np.arcsinh(unmatched_edges / 3).sum(),
        "strange_frame": strange_edges[:2].sum(),
        "missing": np.arcsinh(10 * _missing(expected, matched)),
        "similar": here[covered].sum() / (len(here) or 1),
        "rest": (rest.sum() + _TYPICAL_COSINE) / (len(rest) + 1),
        "common": _common(place, solver.views[0]),
        "repeats": np.log(0.05 + repeats),
    }
    return {name: float(value) for name, value in terms.items()}


def among(fits: Sequence[Fit], floors: Sequence[str]) -> tuple[Array, Array]:
    """The term `refuted` for each place of one query, and how much evidence each pair on different floors shares.

    Where two places explain much the same, what one explains and the other contradicts tells them apart. A few such
    cells are often an accident of mapping, so their number is squared.
    """
    cells = np.array([fit.cells.ravel() for fit in fits])
    explained = cells.clip(0, MOST_IN_A_CELL)
    totals = explained.sum(axis=1) + 5
    shared = np.minimum(explained[:, None], explained).sum(axis=2) / np.maximum(totals[:, None], totals)
    against = (-cells).clip(0) @ (2 * explained / MOST_IN_A_CELL).clip(max=1).T
    refuted = (shared * (against - against.T)).max(axis=1).clip(max=CELLS[1]) ** 2
    return refuted, shared * (np.array(floors)[:, None] != np.array(floors))


def _by_patch(place: Place, solver: PlaceSolver, view: ViewMatcher, patches: Patches, anchors: Sequence[int]) -> Array:
    """Rows with the landmarks that are expected, the matches, and the two similarities to the keyframes."""
    matched = patches.count(view.features.places[_matched(place, view)])
    expected = patches.count_most(*view.recognisable(anchors, place.pose)) if anchors else 0 * matched
    similarities = patches.similarities(solver.scene, anchors, place.pose @ view.body_from_camera)
    return np.array([expected, matched, *similarities])


def _missing(expected: Array, matched: Array) -> float:
    """The share of patches with no match, beyond what the others' rate of matches explains. That is low at night."""
    found = matched > 0
    rate = (np.minimum(matched, 2 * expected + 1)[found].sum() + 1) / (expected[found].sum() + 5)
    return float(np.sum((~found - np.exp(-rate * expected)) * np.tanh(expected))) / (len(expected) or 1)


def _unmatched_edges(fit: Fit) -> Array:
    """(4, views): for each edge of the image, the evidence that a strip along it matches only by chance."""
    tested, agreed, chance = fit.tally.tested[:, fit.open], fit.tally.agreed[:, fit.open], fit.tally.chance_rates
    rates = np.maximum((agreed.sum(axis=(1, 2, 3)) + 0.5) / (tested.sum(axis=(1, 2, 3)) + 5), 2 * chance)
    bins = np.tensordot(np.log((1 - chance) / (1 - rates)), tested - agreed, 1)
    bins -= np.tensordot(np.log(rates / chance), agreed, 1)
    lines = bins.sum(axis=2), bins.sum(axis=1)
    return np.array([own[:, ::way].cumsum(axis=1).max(axis=1).clip(0) for own in lines for way in (1, -1)])


def _strange_edges(table: Array, patches: Patches) -> Array:
    """For each edge of the image, how much less familiar its patches are than the matched ones."""
    _, matched, _, anywhere = table
    typical = np.median(anywhere[matched > 0]) if matched.any() else _TYPICAL_COSINE
    shortfall = np.nan_to_num((typical - anywhere) * (matched == 0) * patches.unmasked).reshape(patches.grid)
    return np.concatenate([shortfall[[0, -1]].mean(axis=1), shortfall[:, [0, -1]].mean(axis=0)])


def _off_the_main_plane(place: Place) -> tuple[float, float]:
    """The shares of the matches that lie before and behind the plane that holds most. A cupboard has neither."""
    support = place.support.upright
    first = np.unique(support.features, return_index=True)[1]
    if len(points := support.points[first] - place.pose[:3, 3]) < 4:
        return 0.0, 0.0
    a, b, c = points[np.random.default_rng(0).integers(len(points), size=(3, _SAMPLE))]
    normals = unit(np.cross(b - a, c - a) + 1e-9)
    depths = np.sum(normals * a, axis=1, keepdims=True)
    before = np.sign(depths) * (depths - normals @ points.T)
    before = before[np.argmax((np.abs(before) < _ON_PLANE_M).sum(axis=1))]
    slack = 2 * np.linalg.norm(support.slides[first], axis=1)
    return float(np.mean(before > _BEFORE_PLANE_M + slack)), float(np.mean(-before > _BEHIND_PLANE_M + slack))


def _unique_on_the_floor(place: Place, solver: PlaceSolver, index: LandmarkIndex) -> float:
    """About how many of the first view's matches on the floor resemble no other part of the map nearly as much."""
    features = solver.views[0].features
    support = place.support.where(place.support.on_floor & (place.support.features < len(features)))
    ids, first = np.unique(support.features, return_index=True)
    if not len(ids):
        return 0.0
    sample = slice(None, None, len(ids) // _SAMPLE + 1)
    votes = index.votes(features.where(ids[sample]), solver.usable)
    gaps = np.linalg.norm(votes.landmarks.points - support.points[first[sample]][votes.features], axis=1)
    leads = np.zeros((2, len(ids[sample])))
    np.maximum.at(leads, ((gaps > 0.15 + 0.1 * votes.landmarks.ranges).astype(int), votes.features), votes.leads)
    return len(ids) * float(np.mean(leads[0] - leads[1] > _CLEAR_LEAD))


def _matched(place: Place, view: ViewMatcher) -> Array:
    own = np.unique(place.support.upright.features) - view.first_id
    return own[(own >= 0) & (own < len(view.features))]


def _common(place: Place, view: ViewMatcher) -> float:
    """The cosine of the typical matched feature with its nearest double in the same image, as on a shelf of books."""
    if not len(matched := _matched(place, view)):
        return 0.5
    sample, features = matched[:: len(matched) // _SAMPLE + 1], view.features
    bearings = features.bearings.astype(np.float32)
    apart = bearings[sample] @ bearings.T < np.cos(_APART_RAD)
    others = apart & (features.families[sample, None] == features.families)
    return float(np.median(np.where(others, features.descriptors[sample] @ features.descriptors.T, 0).max(axis=1)))
