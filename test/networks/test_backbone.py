import cv2
import huggingface_hub
import numpy as np
import onnxruntime
import pytest
import torch
from support.networks import photograph, place, starting_network

from dmt_loc_ros.core.errors import ModelError, SettingsError
from dmt_loc_ros.core.settings import RuntimeSettings
from dmt_loc_ros.core.transforms import unit
from dmt_loc_ros.networks import opening
from dmt_loc_ros.networks.backbone import patch_grid
from dmt_loc_ros.networks.config import NetworkConfig
from dmt_loc_ros.networks.cpu.backbone import OnnxBackbone
from dmt_loc_ros.networks.device import choose_device
from dmt_loc_ros.networks.dinov2 import DinoV2Weights
from dmt_loc_ros.networks.manifest import backbone_spec
from dmt_loc_ros.networks.trainable.backbone import TorchBackbone, resize_by_area
from dmt_loc_ros.networks.trainable.dinov2 import DinoV2
from dmt_loc_ros.networks.weights import find_weights, read_weights

SPEC = backbone_spec("dinov2-small")

# transformers' Dinov2Model on `waves()`: the final norm of its tenth hidden state, at patch 100, every 48th channel.
REFERENCE = [0.1314, 2.6986, -0.4451, -1.8076, -0.7226, 3.6345, -1.677, 2.0843]


def waves():
    return torch.sin(torch.arange(3 * 168 * 224).double().square() * 1e-7).float().reshape(1, 3, 168, 224)


def test_our_transformer_equals_the_reference_implementation():
    with torch.no_grad():
        features = DinoV2(DinoV2Weights.of(SPEC, read_weights(find_weights(SPEC, ""))), SPEC.stride)(waves())
    np.testing.assert_allclose(features.flatten(2)[0, ::48, 100], REFERENCE, atol=2e-3)


def test_the_fast_precision_gives_nearly_the_exact_token():
    network, image = starting_network(), photograph(*place(3))[0]
    exact = TorchBackbone(NetworkConfig(), "", "cpu")(image)
    assert np.sum(unit(network.backbone(image)) * unit(exact), axis=2).mean() > 0.98
    assert network.describe(image, None, exact).token @ network.describe(image, None).token > 0.995


def test_the_graph_for_a_gpu_gives_what_torch_does(tmp_path, monkeypatch):
    def on_the_cpu(graph, options, providers):
        assert providers == [("CUDAExecutionProvider", {"device_id": 1})]
        session = real(graph, options, ["CPUExecutionProvider"])
        session.get_providers = lambda: ["CUDAExecutionProvider"]
        return session

    real, image = onnxruntime.InferenceSession, photograph(*place(3))[0]
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(onnxruntime, "InferenceSession", on_the_cpu)
    backbone = OnnxBackbone(NetworkConfig(), "", 1, gpu=1)
    assert (backbone.runs_on, backbone.device) == ("cuda:1", "cpu")
    np.testing.assert_allclose(backbone(image), TorchBackbone(NetworkConfig(), "", "cpu")(image), atol=0.02)


@pytest.mark.skipif("CUDAExecutionProvider" in onnxruntime.get_available_providers(), reason="it would start")
@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_cuda_provider_that_cannot_start_is_an_error_only_if_asked_for(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(opening, "onnx_gpu", lambda name: 0)
    monkeypatch.setattr(opening, "choose_device", lambda name: "cpu")
    assert opening.open_backbone(NetworkConfig(), RuntimeSettings(device="auto")).precision == "int8"
    assert "cannot use cuda:0" in caplog.text
    with pytest.raises(SettingsError, match="cannot use cuda:0"):
        opening.open_backbone(NetworkConfig(), RuntimeSettings(device="cuda"))


def test_the_graph_is_cached_and_written_again_if_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    image = photograph(*place(3))[0]
    first = OnnxBackbone(NetworkConfig(), "", 1)(image)
    (cached,) = (tmp_path / "dmt_loc_ros").iterdir()
    sound, inode = cached.read_bytes(), cached.stat().st_ino
    np.testing.assert_array_equal(OnnxBackbone(NetworkConfig(), "", 1)(image), first)
    assert cached.stat().st_ino == inode
    cached.write_bytes(sound[:5_000_000] + bytes(4096) + sound[5_004_096:])
    np.testing.assert_array_equal(OnnxBackbone(NetworkConfig(), "", 1)(image), first)
    assert cached.read_bytes() == sound


def test_a_cache_that_cannot_be_written_costs_only_time(tmp_path, monkeypatch, caplog):
    expected = starting_network().backbone(image := photograph(*place(3))[0])
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    np.testing.assert_allclose(OnnxBackbone(NetworkConfig(), "", 1)(image), expected, atol=0.5)
    assert "XDG_CACHE_HOME" in caplog.text


def test_a_checkpoint_with_a_renamed_key_is_refused():
    weights = read_weights(find_weights(SPEC, ""))
    weights["layernorm.gamma"] = weights.pop("layernorm.weight")
    with pytest.raises(ModelError, match=r"1 missing, such as 'layernorm\.weight'; 1 unexpected"):
        DinoV2Weights.of(SPEC, weights)


def test_cached_weights_need_no_download_and_a_failed_one_names_the_way_out(monkeypatch):
    def refuse(*_, **__):
        raise OSError("no route")

    cached = find_weights(SPEC, "")
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)
    assert find_weights(SPEC, "") == cached
    with pytest.raises(ModelError, match=r"cannot download .* set `weights`"):
        find_weights(SPEC.model_copy(update={"source": "nobody/nothing"}), "")


def test_the_weights_stay_those_of_the_pinned_commit_when_the_hub_moves_on(monkeypatch, tmp_path):
    folder = tmp_path / "models--facebook--dinov2-small"
    for name, text in (("refs/main", "newer"), ("snapshots/newer/model.safetensors", "other weights")):
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_text(text)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *_, revision: revision)
    assert find_weights(SPEC, "").name == SPEC.revision and len(SPEC.revision) == 40
    assert find_weights(SPEC.model_copy(update={"revision": "main"}), "").read_text() == "other weights"


def test_a_folder_without_weights_or_with_damaged_ones_is_refused(tmp_path):
    with pytest.raises(ModelError, match="does not exist"):
        find_weights(SPEC, str(tmp_path))
    (tmp_path / "model.safetensors").write_bytes(b"not weights")
    with pytest.raises(ModelError, match="not a readable safetensors file"):
        read_weights(find_weights(SPEC, str(tmp_path)))


def test_unknown_names_list_the_choices():
    with pytest.raises(ModelError, match="dinov2-small, mambavision-t"):
        backbone_spec("resnet")
    with pytest.raises(SettingsError, match="cuda:N"):
        choose_device("gpu")
    with pytest.raises(SettingsError, match="CUDA devices"):
        choose_device("cuda:99")


@pytest.mark.parametrize(
    ("size", "grid"), [((640, 480), (12, 16)), ((1226, 370), (8, 24)), ((480, 640), (16, 12)), ((5000, 1), (2, 96))]
)
def test_the_grid_follows_the_aspect_ratio(size, grid):
    assert patch_grid(*size, 192) == grid


def test_the_device_resizes_as_opencv_does():
    image = np.random.default_rng(0).random((370, 1226), dtype=np.float32)
    resized = resize_by_area(torch.from_numpy(image)[None, None], 336, 112)[0, 0]
    np.testing.assert_allclose(resized, cv2.resize(image, (336, 112), interpolation=cv2.INTER_AREA), atol=1e-3)
