import numpy as np
import pytest
from support.scenes import query

from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.demo.robot import CAMERA
from dmt_loc_ros.features import sift
from dmt_loc_ros.features.landmarks import MAX_LANDMARKS, Landmarks
from dmt_loc_ros.features.matching import match


@pytest.fixture(scope="module")
def features():
    return sift.extract(query(0)[0], CAMERA)


def test_stored_descriptors_find_their_originals(features):
    pairs = match(sift.decode(sift.encode(features.descriptors)), features.descriptors, 0.8)
    assert np.mean(pairs[:, 0] == pairs[:, 1]) > 0.99
    assert len(pairs) > 0.95 * len(features)


def test_pixels_have_no_bias(features):
    """Upside down, a bias of the detector or of the resampling would count twice."""
    flipped = sift.extract(np.ascontiguousarray(query(0)[0][::-1, ::-1]), CAMERA)
    pairs = match(features.descriptors, flipped.descriptors, 0.6)
    sums = features.pixels[pairs[:, 0]] + flipped.pixels[pairs[:, 1]]
    np.testing.assert_allclose(np.median(sums, axis=0), [CAMERA.width - 1, CAMERA.height - 1], atol=0.1)


def test_a_dim_image_keeps_its_features(features):
    dim = sift.extract(query(0)[0] // 4, CAMERA)
    assert len(match(dim.descriptors, features.descriptors, 0.7)) > 0.5 * len(features)


@pytest.mark.parametrize("shape", [(360, 480), (1, 1), (2, 4000)])
def test_a_blank_image_has_none(shape):
    assert len(sift.extract(np.zeros((*shape, 3), np.uint8), CAMERA.resized(*shape[::-1]))) == 0


def test_a_feature_with_two_equal_candidates_is_not_matched():
    axes = np.eye(128, dtype=np.float32)
    assert match(axes[[0, 1]], axes[[0, 0, 1]], 0.8).tolist() == [[1, 2]]


def landmark_arrays(features):
    n = MAX_LANDMARKS
    return Landmarks(np.zeros((n, 2)), np.ones((n, 3)), np.ones(n), np.arange(n), features.descriptors[:n]).to_arrays()


def test_a_full_set_of_landmarks_takes_30_kb(features):
    assert sum(array.nbytes for array in landmark_arrays(features).values()) == 30_100


@pytest.mark.parametrize("name", ["points", "descriptors", "range_sigmas"])
def test_malformed_landmarks_are_refused(features, name):
    arrays = landmark_arrays(features)
    for broken in (arrays | {name: arrays[name][1:]}, {key: a for key, a in arrays.items() if key != name}):
        with pytest.raises(MapError, match="malformed"):
            Landmarks.from_arrays(broken)
