"""MambaVision's real code. The weights are random, except where the hub's are cached or can be downloaded."""

import numpy as np
import pytest
import torch
from mambapy.mamba import MambaBlock, MambaConfig
from support.networks import candidates, needs_mambavision, photograph, place, random_mambavision, route

from dmt_loc_ros.core.errors import ModelError
from dmt_loc_ros.core.settings import BuildSettings, RuntimeSettings
from dmt_loc_ros.localization.localizer import Localizer
from dmt_loc_ros.mapping.builder import build_map
from dmt_loc_ros.networks.manifest import backbone_spec, backbone_specs
from dmt_loc_ros.networks.opening import untrained_network
from dmt_loc_ros.networks.trainable.mambavision import MambaVision, untrained_mambavision
from dmt_loc_ros.networks.trainable.scan import selective_scan_fn
from dmt_loc_ros.networks.weights import find_weights, read_weights
from dmt_loc_ros.sources.opening import open_source

SPEC = backbone_spec("mambavision-t")


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    return random_mambavision(tmp_path_factory.mktemp("mambavision"))


def test_our_scan_equals_mambapys_parallel_scan():
    torch.manual_seed(0)
    u, delta, z = torch.randn(3, 2, 12, 49)
    rates, (into, out_of), (skip, bias) = -torch.rand(12, 8), torch.randn(2, 2, 8, 49), torch.randn(2, 12)
    steps = torch.nn.functional.softplus(delta.mT + bias)
    expected = MambaBlock(MambaConfig(6, 1)).selective_scan(u.mT, steps, rates, into.mT, out_of.mT, skip).mT
    ours = selective_scan_fn(u, delta, rates, into, out_of, skip, z, delta_bias=bias, delta_softplus=True)
    torch.testing.assert_close(ours, expected * torch.nn.functional.silu(z), atol=1e-4, rtol=1e-4)


@needs_mambavision
def test_a_map_is_built_and_queried(weights, rendered, tmp_path, caplog):
    settings = BuildSettings(
        backbone=SPEC.name, tokens_only=True, train=False, keyframe_distance_m=1.5, keyframe_angle_deg=80
    )
    runtime = RuntimeSettings(weights=weights)
    info = build_map([rendered.map_bag], tmp_path / "map", settings, runtime=runtime)
    assert info.network["backbone"] == SPEC.name and "non-commercial" in caplog.text

    frame = next(open_source(rendered.map_bag).frames())
    localizer = Localizer(tmp_path / "map", runtime=runtime)
    estimate = localizer.localize(frame.read_image(), frame.camera)
    assert estimate.anchors[0].stamp == frame.stamp and len(estimate.anchors) == len(localizer.map) > 2
    assert np.isfinite(estimate.pose).all()


@needs_mambavision
def test_our_features_are_those_under_the_packages_own_pooling(weights):
    torch.manual_seed(0)
    model, images = untrained_mambavision(SPEC).eval(), torch.randn(1, 3, 96, 128)
    with torch.no_grad():
        features = MambaVision(SPEC, read_weights(find_weights(SPEC, weights))).eval()(images)
        torch.testing.assert_close(features.mean(dim=(2, 3)), model.forward_features(images), atol=1e-4, rtol=1e-3)
    assert features.shape == (1, SPEC.channels, 3, 4)


@needs_mambavision
@pytest.mark.parametrize(("new_name", "complaint"), [(None, "1 missing"), ("model.norm.scale", "1 unexpected")])
def test_a_missing_or_renamed_key_is_refused(weights, new_name, complaint):
    tensors = read_weights(find_weights(SPEC, weights))
    tensor = tensors.pop("model.norm.weight")
    with pytest.raises(ModelError, match=complaint):
        MambaVision(SPEC, tensors | ({new_name: tensor} if new_name else {}))


@needs_mambavision
@pytest.mark.parametrize("name", [name for name in backbone_specs() if name.startswith("mambavision")])
def test_the_manifest_names_real_variants_and_their_widths(name, monkeypatch):
    spec, linspace = backbone_spec(name), torch.linspace
    monkeypatch.setattr(torch, "linspace", lambda *bounds: linspace(*bounds, device="cpu"))
    with torch.device("meta"):
        assert untrained_mambavision(spec).norm.num_features == spec.channels


@needs_mambavision
def test_the_real_weights_find_the_right_keyframe():
    try:
        find_weights(SPEC, "")
    except ModelError:
        pytest.skip("MambaVision-T's weights cannot be downloaded here")
    network, views = untrained_network(BuildSettings(backbone=SPEC.name), RuntimeSettings()), route(24)[::6]
    query = network.describe(photograph(*place(12, aside=0.05))[0], views[0].camera)
    assert np.argmax(candidates(network, views)[0] @ query.token) == 2
