"""Accuracy on real images, where they are at hand. Training is left out to keep this quick."""

import itertools

import numpy as np
import pytest

from dmt_loc_ros import BuildSettings, Localizer, build_map
from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.sources.opening import open_source


@pytest.fixture(scope="module")
def facade(shared_data, tmp_path_factory):
    path = tmp_path_factory.mktemp("real") / "facade"
    build_map([shared_data / "scenes/facade/map"], path, BuildSettings(train=False))
    return Localizer(path)


def test_every_query_is_placed_within_centimetres(facade, shared_data):
    frames = list(open_source(shared_data / "scenes/facade/query").frames())
    estimates = [facade.localize_frame(frame) for frame in frames]
    assert all(estimate.accepted for estimate in estimates)
    metres, _ = separation(np.array([e.pose for e in estimates]), np.array([f.map_from_camera for f in frames]))
    assert np.median(metres) < 0.02
    assert metres.max() < 0.25


@pytest.mark.parametrize("scene", ["kitchen", "street"])
def test_no_other_scene_is_accepted(facade, shared_data, scene):
    frames = itertools.islice(open_source(shared_data / "scenes" / scene / "query").frames(), 0, None, 6)
    assert {facade.localize_frame(frame).accepted for frame in frames} == {False}
