"""How well the features of a query fit one place. This steers the search, and gives some of the place's terms.

Each view is cut into cells. At a place, a cell agrees with the map, contradicts it, is hidden, or was never mapped.
Evidence is the log of a likelihood ratio, in nats, so 4.6 is 100 to 1.
"""

import itertools
from functools import cached_property

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.localization.tally import Tally, in_cells

MATCH_RATES = 1.0 / 2.0 ** np.arange(5)
"""The share of the expected features that agree at the right place, from the map's own light down to night."""
DISPERSION = 3.0
"""The shape of the negative binomial by which a cell's matches vary. Smaller is burstier."""
HIDDEN = 1 / 3
"""The chance that a cell at the right place is hidden or has changed, and so looks like one at a wrong place."""
BLOCKED = -3.0
"""The log of the chance that something blocks one camera of a rig altogether. Its view costs a place no more."""

CHANCE_EVIDENCE = 20.0
"""What the search can find at a wrong place, by trying many poses."""
MOST_IN_A_CELL = 12.0
"""Against chance. One patch that looks like another, such as a letter or a tile, can fill a cell with matches."""
MOST_EVIDENCE = 18.0
"""Beyond chance, after which the search turns from finding a place to finding its rivals."""

OBJECT_SIDES = 0.52, 0.83
"""Of a small and a large box, as shares of the view's sides. Matches that fit in one may show a moved object."""
MATCH_OUTSIDE = 2.0
"""The further evidence of a match outside the box: an object's surroundings match less often than a wrong place."""
NO_OBJECT_EVIDENCE = 3.0
"""With this much evidence around each box, a place reaches the rim."""
RIM_AGREEMENT = 1 / 3
"""It also fills the view if the rim's features agree at this share of the whole view's rate. Less may be the edge of a
picture. A dark or bare view matches poorly all over."""

MOSTLY_HIDDEN, AGREEING = 0.8, 8.0
"""At a pose that is known beforehand, a view of which that share may be hidden is kept with that many nats."""


class Fit:
    """How well one place fits the query, apart from any other place."""

    def __init__(self, tally: Tally) -> None:
        self.tally = tally
        choices = np.array(list(itertools.product(MATCH_RATES, repeat=len(tally.chance_rates))))
        by_choice = _evidence(list(map(in_cells, tally.counts)), choices.T[..., None, None, None], tally.chance_rates)
        best = by_choice.sum(axis=(1, 2, 3)).argmax()
        self._rates, cells = choices[best], by_choice[best]
        of_views = cells.sum(axis=(1, 2))
        self.open = (of_views >= BLOCKED) | (of_views == of_views.max())
        """For each view, whether it is not blocked."""
        blocked = BLOCKED * np.count_nonzero(~self.open)
        self.cells = cells * self.open[:, None, None]
        """(views, rows, columns): positive where a cell agrees, negative where it contradicts, zero if unmapped."""
        self.evidence = float(self.cells.sum() + blocked)
        """The log likelihood ratio of the query at this place, against chance."""
        self.spread_evidence = float(np.minimum(self.cells, MOST_IN_A_CELL).sum() + blocked)
        """The same, where no few cells can make up all of it."""

    @property
    def conclusive(self) -> bool:
        return self.evidence > CHANCE_EVIDENCE + MOST_EVIDENCE

    @cached_property
    def support(self) -> float:
        """The evidence, if most of the view may be hidden."""
        cells = _evidence(list(map(in_cells, self.tally.counts)), self._rates, self.tally.chance_rates, MOSTLY_HIDDEN)
        return float(np.minimum(cells, MOST_IN_A_CELL).sum())

    @cached_property
    def against_objects(self) -> Array:
        """For each box, the evidence for the place itself against a moved object of that size."""
        return np.array(self._outside_boxes)[:, 0]

    @property
    def reaches_the_rim(self) -> bool:
        return bool(self.against_objects.min() > NO_OBJECT_EVIDENCE)

    @cached_property
    def fills_the_view(self) -> bool:
        """A picture of a place also fits that place through another lens, but only within its own frame."""
        (_, expected, agreed), (all_expected, all_agreed) = self._outside_boxes[-1], self._totals
        return self.reaches_the_rim and bool(agreed * all_expected >= RIM_AGREEMENT * all_agreed * expected)

    @cached_property
    def _outside_boxes(self) -> list[tuple[float, float, float]]:
        return [self._outside(side) for side in OBJECT_SIDES]

    @property
    def _totals(self) -> tuple[float, float]:
        """The expected and the agreeing features of the views that are not blocked."""
        return self.tally.expected[:, self.open].sum(), self.tally.agreed[:, self.open].sum()

    def _outside(self, side: float) -> tuple[float, float, float]:
        """The evidence outside the box that leaves least in each view, and its expected and agreeing features."""
        counts = [own[:, self.open] for own in self.tally.outside_boxes(side)]
        evidence = _evidence(counts, self._rates, self.tally.chance_rates).sum(axis=(2, 3))
        expected, agreed = (own.sum(axis=(0, 3, 4)) for own in counts[1:])
        evidence += MATCH_OUTSIDE * agreed
        boxes = np.arange(len(evidence)), evidence.argmin(axis=1)
        return evidence[boxes].sum(), expected[boxes].sum(), agreed[boxes].sum()


def _evidence(counts: list[Array], rates: Array, chance_rates: Array, hidden: float = HIDDEN) -> Array:
    """For each cell, the log likelihood ratio of "as mapped, or else hidden" against chance. Families come first."""
    seen = 0.0
    for tested, expected, agreed, rate, chance_rate in zip(*counts, rates, chance_rates, strict=True):
        by_chance, more = chance_rate * tested, rate * expected
        gain = agreed * np.log1p(more / (by_chance + 1e-6))
        seen = seen + gain - (agreed + DISPERSION) * np.log1p(more / (DISPERSION + by_chance))
    return np.where(counts[0].any(axis=0), np.logaddexp(np.log(1 - hidden) + seen, np.log(hidden)), 0.0)
