"""A query goes from cheap to dear, and stops when it is sure."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from support.tracking import is_at, moment, picture

from dmt_loc_ros import Localizer, QuerySettings
from dmt_loc_ros.belief import view_model
from dmt_loc_ros.core.transforms import planar_pose, separation
from dmt_loc_ros.core.view import View
from dmt_loc_ros.demo import robot
from dmt_loc_ros.localization import answer as answers
from dmt_loc_ros.tracking.floor import Floor
from dmt_loc_ros.tracking.tracker import Tracker

HERE, UNMAPPED = planar_pose(4.2, 4.2, np.pi), planar_pose(7.0, 7.3, 0.3)


@pytest.fixture(scope="module")
def localizer(rendered_map):
    return Localizer(rendered_map)


@pytest.fixture
def any_precision(monkeypatch):
    """A rendered map's poses are exact, so more features always make a pose more precise."""
    monkeypatch.setattr(answers, "FEATURES_SHARE", 1.1)


def answer_at(localizer, pose):
    return localizer.answer_in_stages([View(picture(pose), robot.CAMERA)], 0.0)


def test_an_easy_view_needs_neither_the_pointer_nor_all_features(localizer, any_precision):
    with patch.object(localizer.network, "point", None):
        quick = answer_at(localizer, HERE)
    full = localizer.answer(localizer.describe([View(picture(HERE), robot.CAMERA)]), 0.0)
    assert quick.quick and quick.estimate.accepted
    assert separation(quick.estimate.pose, HERE @ robot.BASE_FROM_CAMERA)[0] < 0.03
    assert sum(anchor.confidence for anchor in quick.estimate.anchors) == pytest.approx(1)
    assert len(quick.reporting.solver.views[0].features) < 0.8 * len(full.reporting.solver.views[0].features)


def test_it_goes_on_where_more_features_make_the_pose_more_precise(localizer, monkeypatch):
    monkeypatch.setattr(answers, "FEATURES_SHARE", 0.0)
    answer = answer_at(localizer, HERE)
    assert answer.estimate.accepted and not answer.quick


def test_the_quick_stage_is_judged_by_its_own_weights_and_rejects_nothing(localizer, any_precision, monkeypatch):
    doubting = replace(view_model.fitted_model(True), against={"chance": {"constant": -5.0}})
    monkeypatch.setattr(answers, "fitted_model", lambda quick: doubting if quick else view_model.fitted_model())
    answer = answer_at(localizer, HERE)
    assert answer.estimate.accepted and not answer.quick


def test_an_unmapped_view_is_rejected_by_the_full_stage(localizer, any_precision):
    answer = answer_at(localizer, UNMAPPED)
    assert not answer.estimate.accepted and not answer.quick


def test_the_best_anchor_alone_is_the_pointers_choice(rendered_map, any_precision):
    assert not answer_at(Localizer(rendered_map, QuerySettings(mode="pair-wise")), HERE).quick


def test_only_a_survey_tells_which_landmarks_are_gone(localizer, any_precision):
    tracker, surveyed = Tracker([Floor("", localizer)], sequence=False, survey_period=3), []
    for stamp in range(6):
        assert is_at(tracker.update(moment(HERE, stamp)), HERE)
        surveyed.append(tracker.sighting is not None)
    assert surveyed == [False, False, True] * 2
