import numpy as np
import pytest
import torch
from support.networks import candidates, photograph, place, route, starting_network

from dmt_loc_ros.core.errors import ModelError
from dmt_loc_ros.core.settings import BuildSettings
from dmt_loc_ros.demo.robot import CAMERA
from dmt_loc_ros.networks.config import NetworkConfig, network_config
from dmt_loc_ros.networks.cpu.network import CpuNetwork, heat_map
from dmt_loc_ros.networks.head_weights import EVIDENCE_SIZE
from dmt_loc_ros.networks.layout import LAYOUT_BYTES
from dmt_loc_ros.networks.trainable.backbone import TorchBackbone
from dmt_loc_ros.networks.trainable.cmp import CausalMambaPointer
from dmt_loc_ros.networks.trainable.heads import Heads
from dmt_loc_ros.networks.trainable.network import TrainableNetwork


@pytest.mark.parametrize("count", [1, 4])
def test_the_start_ranks_by_similarity_and_adds_no_offset(count):
    network = starting_network()
    tokens, layouts = candidates(network, route(count))
    query = network.describe(photograph(*place(1, aside=0.1))[0], CAMERA)
    pointing = network.point(query, tokens, layouts)
    assert pointing.confidences.sum() == pytest.approx(1)
    assert list(np.argsort(pointing.confidences)) == list(np.argsort(tokens @ query.token))
    np.testing.assert_array_equal(pointing.anchor_from_query, np.tile(np.eye(4), (count, 1, 1)))


@pytest.mark.parametrize("shape", [(370, 1226, 3), (640, 480, 3), (1, 1, 3)])
def test_any_image_is_described_within_4_kb(shape):
    image = np.zeros(shape, dtype=np.uint8)
    image.flags.writeable = False
    description = starting_network().describe(image, None)
    assert np.linalg.norm(description.token) == pytest.approx(1, abs=1e-5)
    assert 2 * description.token.size + description.layout.nbytes + 400 <= 4096


def test_the_heat_map_has_one_weight_for_each_patch():
    heat = heat_map(starting_network(), photograph(*place(0))[0])
    assert heat.shape == (12, 16) and 0 < heat.min() < heat.max()


def test_foreign_layouts_are_refused():
    network = starting_network()
    query = network.describe(photograph(*place(0))[0], CAMERA)
    with pytest.raises(ModelError, match="layouts"):
        network.point(query, query.token[None], query.layout[None, :-1])
    with pytest.raises(ModelError, match="layouts"):
        network.point(query, query.token[None], np.full_like(query.layout, 255)[None])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_heads_that_overflow_are_an_error():
    start = starting_network()
    network = CpuNetwork(start.config, start.backbone, start.heads() | {"cmp.shortcut.weight": np.full((1, 17), 3e38)})
    tokens, layouts = candidates(network, route(3))
    with pytest.raises(ModelError, match="overflowed"):
        network.point(network.describe(photograph(*place(0))[0], CAMERA), tokens, layouts)


def test_heads_load_strictly():
    heads = Heads(NetworkConfig())
    with pytest.raises(ModelError, match="another shape"):
        heads.load_arrays(Heads(NetworkConfig(pointer_width=32)).arrays())
    with pytest.raises(ModelError, match="not finite"):
        heads.load_arrays(heads.arrays() | {"aligned": np.array([np.nan], dtype=np.float32)})


def test_the_pointer_is_causal_from_the_worst_candidate_to_the_best():
    torch.manual_seed(0)
    pointer = CausalMambaPointer(16, 16, 2).eval()
    query, tokens, evidence = torch.randn(1, 1, 16), torch.randn(1, 5, 16), torch.randn(1, 5, EVIDENCE_SIZE)
    changed = evidence.clone()
    changed[0, 2] += 3
    moved = (pointer(query, tokens, evidence)[0] - pointer(query, tokens, changed)[0]).abs().amax(dim=-1)[0]
    assert (moved[:3] > 1e-4).all() and (moved[3:] < 1e-6).all()


def test_the_paper_preset_has_the_papers_sizes():
    config = network_config(BuildSettings(preset="paper"))
    assert (config.backbone, config.patches, config.anchors) == ("mambavision-l-21k", 20 * 15, 10)
    assert (config.pointer_layers, config.pointer_width, config.regressor_width) == (6, 1536, 1024)
    assert network_config(BuildSettings(preset="paper", backbone="mambavision-t")).backbone == "mambavision-t"


@torch.no_grad()
def test_the_device_path_never_reads_a_value_back():
    """A CUDA graph needs that. The meta device has no values, so it shows it without a GPU."""
    network = TrainableNetwork(NetworkConfig(), TorchBackbone(NetworkConfig(), "", "meta"))
    pixels, header, layouts = (
        torch.empty(shape, dtype=torch.uint8, device="meta") for shape in [(480, 640, 3), (30,), (11, LAYOUT_BYTES)]
    )
    assert network._describe_on_device(pixels, header).shape == (4 * 384 * (1 + 12 * 16) + LAYOUT_BYTES,)
    assert network._point_on_device(torch.empty(11, 384, device="meta"), layouts).shape == (10, 15)
