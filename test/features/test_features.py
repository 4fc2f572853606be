from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import pytest
from support.networks import needs_gpu, photograph, place
from support.scenes import query

from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.core.settings import BuildSettings, RuntimeSettings
from dmt_loc_ros.core.transforms import unit
from dmt_loc_ros.demo.robot import CAMERA
from dmt_loc_ros.features.features import Features
from dmt_loc_ros.features.hybrid import Hybrid
from dmt_loc_ros.features.landmarks import MOST_LANDMARKS, Landmarks
from dmt_loc_ros.features.matching import neighbours
from dmt_loc_ros.features.registry import KINDS, feature_kind
from dmt_loc_ros.features.torch_matching import best_two_on
from dmt_loc_ros.networks.opening import untrained_network

IMAGE = query(0)[0]


@pytest.fixture(scope="module")
def network():
    return untrained_network(BuildSettings(), RuntimeSettings())


@pytest.fixture(scope="module", params=KINDS)
def kind(request, network):
    """As a map would open it."""
    images = [query(step)[0] for step in (0, 8, 16)]
    fitted = KINDS[request.param].fit((image, CAMERA, network.describe(image, CAMERA).feature_map) for image in images)
    return feature_kind(fitted.name, fitted.table)


@pytest.fixture(scope="module")
def extract(kind, network):
    def features_of(image):
        image, camera = np.ascontiguousarray(image), CAMERA.resized(*image.shape[1::-1])
        return kind.describe(kind.detect(image, camera), network.describe(image, camera).feature_map)

    return features_of


def matched_pixels(kind, a, b):
    pairs = kind.match(a, b).sure_pairs
    return a.pixels[pairs[:, 0]], b.pixels[pairs[:, 1]]


def test_stored_descriptors_find_their_originals(kind, extract):
    features = extract(IMAGE)
    families, descriptors = kind.decode(kind.encode(features))
    pairs = kind.match(replace(features, families=families, descriptors=descriptors), features).pairs
    assert np.mean(pairs[:, 0] == pairs[:, 1]) > 0.99
    assert len(pairs) > 0.95 * len(features)


def test_an_image_upside_down_matches_with_no_bias(kind, extract):
    """A bias of the detector or of the resampling would count twice."""
    before, after = matched_pixels(kind, extract(IMAGE), extract(IMAGE[::-1, ::-1]))
    assert len(before) > 200
    np.testing.assert_allclose(np.median(before + after, axis=0), [CAMERA.width - 1, CAMERA.height - 1], atol=0.1)


def test_a_view_from_twice_as_close_matches(kind, extract):
    before, after = matched_pixels(kind, extract(IMAGE), extract(cv2.resize(IMAGE[90:270, 120:360], (480, 360))))
    assert np.sum(np.linalg.norm(2 * (before - (120, 90)) - after, axis=1) < 4) > 40


def test_a_dim_image_keeps_its_features(kind, extract):
    features = extract(IMAGE)
    assert len(matched_pixels(kind, extract(IMAGE // 4), features)[0]) > 0.5 * len(features)


@pytest.mark.parametrize("shape", [(360, 480), (1, 1), (2, 4000)])
def test_a_blank_image_has_none(extract, shape):
    assert len(extract(np.zeros((*shape, 3), np.uint8))) == 0


def described(rows, families):
    return Features(*5 * [np.zeros(len(rows))], np.array(families), np.eye(8, dtype=np.float32)[rows])


def test_a_feature_with_two_equal_candidates_is_not_matched():
    (found,) = neighbours([described([0, 1], [0, 0])], described([0, 0, 1], [0, 0, 0]), [0.8])
    assert found.pairs.tolist() == [[1, 2]]


def test_each_set_of_a_batch_has_its_own_claim_to_a_feature():
    sets = [described([0, 1], [0, 0]), described([], []), described([1], [0])]
    found = neighbours(sets, described([1, 0, 2], [0, 0, 0]), [0.8])
    assert [one.pairs.tolist() for one in found] == [[[0, 1], [1, 0]], [], [[0, 0]]]


def test_only_features_of_one_family_are_compared():
    (found,) = neighbours([described([0], [1])], described([0, 1, 0, 2], [0, 0, 1, 1]), [0.8, 0.8])
    assert found.pairs.tolist() == [[0, 2]]


def landmark_arrays(kind, extract):
    n = MOST_LANDMARKS
    kept = extract(IMAGE).where(np.arange(n))
    return Landmarks(kept.places, np.ones((n, 3)), np.ones(n), np.arange(n), kept.families, kept.descriptors).to_arrays(
        kind
    )


def test_stored_points_keep_their_bearings_however_far_they_are(kind, extract):
    landmarks = Landmarks.from_arrays(landmark_arrays(kind, extract), kind)
    points = extract(IMAGE).bearings[: len(landmarks)] * np.geomspace(0.1, 1e7, len(landmarks))[:, None]
    read = Landmarks.from_arrays(replace(landmarks, points=points).to_arrays(kind), kind)
    assert np.linalg.norm(unit(read.points) - unit(points), axis=1).max() < 7e-4


@pytest.mark.parametrize("name", ["points", "descriptors", "range_sigmas"])
def test_malformed_landmarks_are_refused(kind, extract, name):
    arrays = landmark_arrays(kind, extract)
    for broken in (arrays | {name: arrays[name][1:]}, {key: a for key, a in arrays.items() if key != name}):
        with pytest.raises(MapError, match="malformed"):
            Landmarks.from_arrays(broken, kind)


def test_an_unknown_kind_and_a_missing_table_are_named():
    with pytest.raises(MapError, match=r"'later'.*upgrade"):
        feature_kind("later", {})
    with pytest.raises(MapError, match="table of features"):
        feature_kind(Hybrid.name, {})


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_torch_finds_the_same_matches(device):
    first, second = (Hybrid.detect(photograph(*place(step))[0], CAMERA) for step in (3, 4))
    sets = [first, first.where(np.arange(0, len(first), 3))]
    batches = (
        neighbours(sets, second, Hybrid.ratios),
        neighbours(sets, second, Hybrid.ratios, partial(best_two_on, device)),
    )
    for plain, found in zip(*batches, strict=True):
        assert plain.clear.sum() > 60
        assert np.mean(np.equal(list(vars(found).values()), list(vars(plain).values())).all(axis=0)) > 0.99
