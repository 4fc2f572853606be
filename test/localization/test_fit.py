"""Whether a place fills the view, on counts that are made up."""

import numpy as np

from dmt_loc_ros.localization.fit import NO_OBJECT_EVIDENCE, Fit
from dmt_loc_ros.localization.tally import CELLS, Tally

SHAPE = 4 * np.array(CELLS)


def fit_of(agreed, tested=1.0, recognisability=1.0):
    agreed = agreed[None, None]
    tested = np.ones_like(agreed) * tested
    return Fit(Tally(tested, recognisability * tested, agreed, np.array([0.01])))


def reaching_into_the_rim():
    """A little more than the largest box that stands for an object."""
    part = np.zeros(SHAPE)
    part[:20, :27] = part[:10, 27] = 1
    return part


def test_a_picture_whose_edge_reaches_into_the_rim_does_not_fill_the_view():
    fit = fit_of(reaching_into_the_rim())
    assert fit.against_objects.min() > 2 * NO_OBJECT_EVIDENCE
    assert fit.reaches_the_rim and not fit.fills_the_view


def test_the_same_matches_fill_it_where_the_map_has_nothing_around_them():
    assert fit_of(reaching_into_the_rim(), tested=reaching_into_the_rim()).fills_the_view


def test_a_view_that_matches_poorly_all_over_fills_it():
    agreed = np.zeros(SHAPE)
    agreed[::3, ::3] = 1
    assert fit_of(agreed).fills_the_view


def test_landmarks_that_are_hard_to_recognise_from_here_are_hardly_missed():
    nothing = np.zeros(SHAPE)
    assert fit_of(nothing).evidence < 5 * fit_of(nothing, recognisability=0.05).evidence < 0
