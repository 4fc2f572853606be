"""Accuracy on real images, where they are at hand. Training is left out to keep this quick."""

import itertools

import numpy as np
import pytest

from dmt_loc_ros import BuildSettings, Localizer, build_map
from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.sources.opening import open_source


def localizer_of(scene, folder):
    build_map([scene / "map"], folder / "map", BuildSettings(train=False, depth=False))
    return Localizer(folder / "map")


@pytest.fixture(scope="module")
def facade(shared_data, tmp_path_factory):
    return localizer_of(shared_data / "scenes/facade", tmp_path_factory.mktemp("real"))


def test_every_query_is_found_within_centimetres_and_all_but_two_are_accepted(facade, shared_data):
    frames = list(open_source(shared_data / "scenes/facade/query").frames())
    estimates = [facade.localize_frame(frame) for frame in frames]
    assert sum(not estimate.accepted for estimate in estimates) <= 2
    metres, _ = separation(np.array([e.pose for e in estimates]), np.array([f.map_from_camera for f in frames]))
    assert np.median(metres) < 0.02
    assert metres.max() < 0.25


@pytest.mark.parametrize("scene", ["kitchen", "street"])
def test_no_other_scene_is_accepted(facade, shared_data, scene):
    frames = itertools.islice(open_source(shared_data / "scenes" / scene / "query").frames(), 0, None, 6)
    assert {facade.localize_frame(frame).accepted for frame in frames} == {False}


@pytest.mark.parametrize(("queries", "right_m", "wrong_m"), [("cabinet/query", 0.25, 1), ("walk/night", 5, 8)])
def test_bare_surfaces_and_night_are_found_and_never_accepted_wrongly(shared_data, tmp_path, queries, right_m, wrong_m):
    folder = shared_data / "scenes" / queries
    localizer, frames = localizer_of(folder.parent, tmp_path), list(open_source(folder).frames())
    answers = [(localizer.localize_frame(frame), frame.map_from_camera) for frame in frames]
    metres = np.array([separation(estimate.pose, truth)[0] for estimate, truth in answers])
    accepted = np.array([estimate.accepted for estimate, _ in answers])
    assert np.mean(metres < right_m) > 0.75
    assert accepted.mean() > 1 / 3 and metres[accepted].max() < wrong_m
