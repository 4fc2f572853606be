"""The fit, on terms that are drawn from a known model."""

import importlib
import json
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

from dmt_loc_ros.belief.view_model import ViewModel, fitted_model

TRUE = ViewModel({"chance": {"constant": 1.0, "evidence": 2.0}, "repeat": {"constant": 3.0, "missing": -1.5}}, {})


@pytest.fixture
def fitting(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("weight_fitting")


def test_it_finds_the_weights_again_and_replays_what_the_product_would_say(fitting, tmp_path):
    rng, stated = np.random.default_rng(0), []
    with (tmp_path / "scene.jsonl").open("w") as file:
        for values in rng.normal(size=(8000, 4)):
            terms = dict(zip(["evidence", "missing", "similar", "unlike"], values.tolist(), strict=True))
            stated.append(expit(TRUE.recognitions([terms])[0]))
            place = {"terms": terms, "error": [0, 0] if rng.random() < stated[-1] else None}
            found = {"found": [place | {"precise": True}], "expected": [place]}
            file.write(json.dumps({"condition": "", "mask": "mapped", "unexamined": 0, **found}) + "\n")
    places = fitting.Places.read(tmp_path)
    model = fitting.fitted(places, {"chance": "+evidence", "repeat": "-missing"})
    for way, weights in TRUE.against.items():
        assert model.against[way] == pytest.approx(weights, rel=0.3)
    np.testing.assert_allclose(places.where(places.searched).probabilities(TRUE), stated)


def test_the_weights_in_the_package_are_those_of_the_terms_that_are_fitted(fitting):
    model = fitted_model()
    for weights, signed in zip(
        [*model.against.values(), model.agreement], [*fitting.AGAINST.values(), fitting.AGREEMENT], strict=True
    ):
        assert weights.keys() - {"constant"} == {term[1:] for term in signed.split()}
