"""The CUDA path against the CPU path."""

import numpy as np
import pytest
import torch
from support.networks import CPU, candidates, needs_gpu, needs_mambavision, photograph, place, random_mambavision, route

from dmt_loc_ros.core.progress import no_progress
from dmt_loc_ros.core.settings import BuildSettings, RuntimeSettings
from dmt_loc_ros.core.transforms import separation, unit
from dmt_loc_ros.demo.robot import CAMERA
from dmt_loc_ros.networks.config import NetworkConfig
from dmt_loc_ros.networks.opening import open_backbone, open_network, untrained_network
from dmt_loc_ros.networks.trainable import scan
from dmt_loc_ros.networks.trainable.backbone import TorchBackbone
from dmt_loc_ros.networks.trainable.network import TrainableNetwork
from dmt_loc_ros.training.fit import fit_heads

pytestmark = needs_gpu


@pytest.fixture(scope="module")
def networks(tmp_path_factory):
    """Trained on the GPU, and copied to the CPU."""
    gpu = TrainableNetwork(NetworkConfig(), open_backbone(NetworkConfig(), RuntimeSettings()))
    # The graphs are recorded before training, and must follow the weights.
    query = gpu.describe(photograph(*place(0))[0], CAMERA)
    gpu.point(query, *candidates(gpu, route(10)))
    result = fit_heads(gpu, route(24), BuildSettings(train_steps=160), no_progress, tmp_path_factory.mktemp("training"))
    assert gpu.device == "cuda:0" and "layout" in result.stages
    return gpu, open_network(gpu.config, open_backbone(gpu.config, CPU), gpu.heads())


def test_half_precision_features_equal_the_exact_ones(networks):
    image = photograph(*place(3))[0]
    exact = TorchBackbone(NetworkConfig(), "", "cpu")(image)
    assert np.sum(unit(networks[0].backbone(image)) * unit(exact), axis=2).mean() > 0.999


def test_pointing_is_the_same_on_both(networks):
    gpu, cpu = networks
    tokens, layouts = candidates(cpu, route(10))
    query = cpu.describe(photograph(*place(4, aside=0.1))[0], CAMERA)
    first, second = gpu.point(query, tokens, layouts), cpu.point(query, tokens, layouts)
    np.testing.assert_allclose(first.confidences, second.confidences, atol=0.01)
    np.testing.assert_allclose(first.anchor_from_query, second.anchor_from_query, atol=0.01)


@pytest.mark.parametrize(("builder", "querier"), [(0, 1), (1, 0)])
def test_a_map_from_one_device_works_on_the_other(networks, builder, querier):
    views = route(10)
    tokens, layouts = candidates(networks[builder], views)
    image, _, truth = photograph(*place(5, aside=0.1, turn=0.1))
    query = networks[querier].describe(image, CAMERA)
    order = np.argsort(-tokens @ query.token)
    pointing = networks[querier].point(query, tokens[order], layouts[order])
    best = pointing.confidences.argmax()
    metres, degrees = separation(views[order[best]].pose @ pointing.anchor_from_query[best], truth)
    assert metres < 0.25 and degrees < 5
    assert query.token @ networks[builder].describe(image, CAMERA).token > 0.99
    assert networks[0].tokenizer_sha256() == networks[1].tokenizer_sha256()


def test_graphs_follow_their_inputs_through_changes_of_size(networks, caplog):
    gpu = networks[0]
    image = photograph(*place(2))[0]
    first = gpu.describe(image, None)
    gpu.point(first, *candidates(gpu, route(3)))
    for width in range(200, 480, 25):
        cropped = image[:, :width]
        eager = gpu.describe(cropped, None, gpu.backbone(cropped)).token
        np.testing.assert_allclose(gpu.describe(cropped, None).token, eager, atol=1e-3)
    np.testing.assert_array_equal(gpu.describe(image, None).layout, first.layout)
    assert "cannot record" not in caplog.text


@pytest.mark.parametrize("length", [1, 49, 196])
def test_the_fused_scan_equals_the_plain_one(length):
    if scan.cuda_scan() is scan.plain_scan:
        pytest.skip("neither mamba_ssm nor Triton works here")
    torch.manual_seed(0)
    inputs = torch.randn(3, 20, length), torch.rand(3, 20, length), -torch.rand(20, 8), *torch.randn(2, 3, 8, length)
    fused = scan.cuda_scan()(*(tensor.cuda() for tensor in inputs))
    torch.testing.assert_close(fused.cpu(), scan.plain_scan(*inputs), atol=1e-3, rtol=1e-3)


@needs_mambavision
def test_mambavision_gives_the_same_token_on_both(tmp_path):
    weights, settings = random_mambavision(tmp_path), BuildSettings(backbone="mambavision-t")
    image = photograph(*place(0))[0]
    gpu, cpu = (untrained_network(settings, RuntimeSettings(device=name, weights=weights)) for name in ("cuda", "cpu"))
    assert gpu.describe(image, CAMERA).token @ cpu.describe(image, CAMERA).token > 0.999
