"""The fit, on terms that are drawn from a known model."""

import importlib
import json
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit, softmax

from dmt_loc_ros.belief.view_model import ViewModel, fitted_model

PLAIN = {"key": 0, "quick": False, "condition": "", "mask": "mapped", "unexamined": 0}
TRUE = ViewModel({"chance": {"constant": 1.0, "evidence": 2.0}, "repeat": {"constant": 3.0, "missing": -1.5}}, {})


@pytest.fixture
def fitting(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("weight_fitting")


def test_it_finds_the_weights_again_and_replays_what_the_product_would_say(fitting, tmp_path):
    rng, stated = np.random.default_rng(0), []
    with (tmp_path / "scene.jsonl").open("w") as file:
        for values in rng.normal(size=(8000, 6)):
            terms = dict(
                zip(
                    ["evidence", "missing", "similar", "refuted", "floor", "missing_floor"],
                    values.tolist(),
                    strict=True,
                )
            )
            stated.append(expit(TRUE.recognitions([terms], np.ones((1, 1)))[0]))
            place = {"terms": terms, "error": [0, 0] if rng.random() < stated[-1] else None}
            found = {"found": [place | {"precise": True}], "shared": [[1]], "expected": [place]}
            file.write(json.dumps(PLAIN | found) + "\n")
    places = fitting.Places.read(tmp_path)
    model = fitting.fitted(places, {"chance": "+evidence", "repeat": "-missing"})
    for way, weights in TRUE.against.items():
        assert model.against[way] == pytest.approx(weights, rel=0.3)
    np.testing.assert_allclose(places.where(places.searched).probabilities(TRUE), stated)


def test_it_finds_what_tells_look_alikes_apart(fitting, tmp_path):
    rng, true = np.random.default_rng(0), ViewModel({"chance": {"evidence": 1.0}}, {}, 0.6, 0.15)
    shared = np.array([[1, 0.8], [0.8, 1]])
    with (tmp_path / "scene.jsonl").open("w") as file:
        for evidence, refuted in zip(rng.normal(0, 3, (4000, 2)), rng.exponential(10, (4000, 2)), strict=True):
            pair = [{"evidence": a, "refuted": b} for a, b in zip(evidence, refuted, strict=True)]
            right = rng.choice(2, p=softmax(true.recognitions(pair, shared) - true.refutation * refuted))
            found = [{"terms": pair[i], "error": [0, 0] if i == right else None, "precise": True} for i in (0, 1)]
            entry = PLAIN | {"shared": shared.tolist(), "expected": []}
            file.write(json.dumps(entry | {"found": found}) + "\n")
    model = fitting.fit_look_alikes(ViewModel(true.against, {}), fitting.Places.read(tmp_path))
    assert (model.levelling, model.refutation) == pytest.approx((0.6, 0.15), rel=0.2)


@pytest.mark.parametrize("quick", [False, True])
def test_the_weights_in_the_package_are_those_of_the_terms_that_are_fitted(fitting, quick):
    model = fitted_model(quick)
    for weights, signed in zip(
        [*model.against.values(), model.agreement], [*fitting.AGAINST.values(), fitting.AGREEMENT], strict=True
    ):
        assert weights.keys() - {"constant"} == {term[1:] for term in signed.split()}
