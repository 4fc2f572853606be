import numpy as np
import pytest
import torch
from scipy.optimize import brentq

from dmt_loc_ros.networks.trainable.mxit import FrequencyBranch, MxIT, sparsemax


def test_sparsemax_is_the_projection_onto_the_simplex():
    scores = np.random.default_rng(0).normal(size=30)
    threshold = brentq(lambda t: np.maximum(scores - t, 0).sum() - 1, -10, 10)
    result = sparsemax(torch.tensor(scores)).numpy()
    np.testing.assert_allclose(result, np.maximum(scores - threshold, 0), atol=1e-9)
    assert (result == 0).sum() > 20


@pytest.mark.parametrize("grid", [(4, 6), (5, 7)])
def test_the_frequency_branch_equals_equation_5_with_its_transforms(grid):
    torch.manual_seed(0)
    branch, features = FrequencyBranch(16), torch.randn(2, 16, *grid)
    torch.nn.init.normal_(branch.filter)
    spectrum = torch.fft.fft2(features)
    weights = (torch.eye(8) + 2 * branch.filter).reshape(16, 8, 1, 1)
    filtered = torch.complex(torch.nn.functional.conv2d(spectrum.real, weights, groups=2), spectrum.imag)
    torch.testing.assert_close(2 * branch(features), torch.fft.ifft2(filtered).real + features, atol=1e-4, rtol=0)


def test_it_starts_as_plain_weighted_pooling():
    features = np.random.default_rng(0).normal(size=(16, 4, 5))
    active = (features > 0).mean(axis=(1, 2))
    spatial = np.sqrt(np.maximum(features, 0).sum(axis=0))
    expected = (features * spatial).sum(axis=(1, 2)) * np.log(active.sum() / active)
    token = MxIT(16)(torch.tensor(features[None], dtype=torch.float32))[0].detach().numpy()
    np.testing.assert_allclose(token, expected / np.linalg.norm(expected), atol=1e-3)


def test_once_rectified_a_loud_channel_does_not_drown_the_others():
    torch.manual_seed(0)
    spread, mxit = torch.tensor([30.0, *15 * [1.0]]), MxIT(16)
    here, elsewhere = torch.randn(2, 1, 16, 1, 1) + 0.1 * torch.randn(2, 1, 16, 4, 5)
    relit = here.clone()
    here[:, 0], elsewhere[:, 0], relit[:, 0] = 0.9, 0.9, -0.9

    def prefers_the_same_place():
        first, same, other = mxit(torch.cat([here, relit, elsewhere]) * spread[:, None, None])
        return first @ same > first @ other

    assert not prefers_the_same_place()
    mxit.rectify(torch.zeros(16), spread)
    assert prefers_the_same_place()


@pytest.mark.parametrize("value", [0.0, -1.0])
def test_a_map_that_never_fires_gives_no_nan(value):
    mxit, features = MxIT(16), torch.full((1, 16, 3, 3), value)
    assert mxit(features).isfinite().all()
    mxit.rectify(torch.zeros(16), torch.ones(16))
    assert mxit(features).isfinite().all()


@pytest.mark.parametrize("part", ["sksa", "spatial", "frequency", "channel"])
def test_switching_a_part_off_changes_the_token(part):
    torch.manual_seed(0)
    whole, ablated, features = MxIT(16), MxIT(16, (part,)), torch.randn(1, 16, 4, 5)
    for parameter in whole.parameters():
        torch.nn.init.normal_(parameter)
    ablated.load_state_dict(whole.state_dict())
    assert (whole(features) - ablated(features)).abs().max() > 1e-3
