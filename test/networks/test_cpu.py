"""The heads in NumPy against the heads in torch, with random weights, which leave no stage idle."""

import subprocess
import sys
from typing import get_args

import numpy as np
import pytest
from support.networks import candidates, learner, photograph, place, route, starting_network

from dmt_loc_ros.demo.robot import CAMERA
from dmt_loc_ros.networks.config import NetworkConfig, Part
from dmt_loc_ros.networks.cpu.network import CpuNetwork
from dmt_loc_ros.networks.layout import CELL_BYTES, HEADER_BYTES
from dmt_loc_ros.networks.trainable.heads import Heads
from dmt_loc_ros.networks.trainable.network import TrainableNetwork


@pytest.fixture(scope="module")
def keyframes():
    """The last has another grid than the others."""
    tokens, layouts = candidates(starting_network(), route(5))
    wide = starting_network().describe(photograph(*place(2))[0][40:-40], None)
    return np.vstack([tokens, wide.token]), np.vstack([layouts, wide.layout])


def both(**changes):
    config, rng, backbone = NetworkConfig(**changes), np.random.default_rng(0), starting_network().backbone
    heads = {name: array + rng.normal(0, 0.05, array.shape) for name, array in Heads(config).arrays().items()}
    heads["aligned"][:] = heads["mxit.rectified"][:] = 1
    return CpuNetwork(config, backbone, heads), TrainableNetwork(config, backbone, heads)


def assert_alike(first, second, keyframes, feature_map):
    image = photograph(*place(2, aside=0.1))[0]
    ours, theirs = (network.describe(image, CAMERA, feature_map) for network in (first, second))
    np.testing.assert_allclose(ours.token, theirs.token, atol=1e-4)
    assert np.mean(ours.layout == theirs.layout) > 0.99  # A value may round either way.
    query = starting_network().describe(image, CAMERA)
    ours, theirs = (vars(network.point(query, *keyframes)) for network in (first, second))
    for name in ours:
        np.testing.assert_allclose(ours[name], theirs[name], atol=2e-3, err_msg=name)


@pytest.mark.parametrize("without", [(), *((part,) for part in get_args(Part))])
def test_both_give_the_same(keyframes, without):
    assert_alike(*both(without=without), keyframes, None)


def test_both_match_again_alike(keyframes):
    assert_alike(*both(rematches=2), keyframes, None)


def test_other_sizes_and_a_feature_map_that_is_larger_than_a_layout(keyframes):
    first, second = both(pointer_layers=3, pointer_width=40, regressor_width=24, patches=300)
    assert first.tokenizer_sha256() == second.tokenizer_sha256()
    assert_alike(first, second, keyframes, np.random.default_rng(0).normal(size=(15, 20, 384)).astype(np.float32))


def test_untrained_heads_give_what_training_starts_from(keyframes):
    untrained = starting_network()
    assert_alike(untrained, learner(), keyframes, None)
    assert_alike(untrained, TrainableNetwork(untrained.config, untrained.backbone, untrained.heads()), keyframes, None)


def test_a_layout_with_fewer_cells_than_the_alignment_takes(keyframes):
    tokens, layouts = keyframes[0], keyframes[1].copy()
    layouts[:, HEADER_BYTES : HEADER_BYTES + 2] = 4
    layouts[:, HEADER_BYTES + 2 + 16 * CELL_BYTES :] = 0
    np.testing.assert_allclose(*(network._point(tokens, layouts) for network in both(rematches=2)), atol=2e-3)


def test_a_robot_without_torch_localizes_and_builds_without_training(rendered, rendered_map, tmp_path):
    program = """
from importlib.machinery import PathFinder
find = PathFinder.find_spec
PathFinder.find_spec = lambda name, *rest: None if name in ("torch", "mambapy") else find(name, *rest)
from dmt_loc_ros.cli.app import main
main()
"""

    def run(*arguments):
        command = [sys.executable, "-c", program, *map(str, arguments), "--device", "cpu"]
        return subprocess.run(command, capture_output=True, text=True)

    assert " accepted" in run("localize", rendered_map, rendered.query_bag, "-o", tmp_path / "poses").stderr
    build = "build", rendered.map_bag, "-o", tmp_path / "map", "--tokens-only", "--keyframe-distance-m", 1
    built = run(*build)
    assert built.returncode == 0 and "Not training" in built.stderr and "pip install torch" in built.stderr
    assert "needs torch" in run("train", rendered.map_bag, "-o", tmp_path / "heads").stderr


def test_onnx_runtime_is_told_not_to_report_before_it_loads():
    program = """
import os, sys
sys.addaudithook(lambda event, of: event == "import" and of[0] == "onnxruntime" and print(os.environ.get(NAME)))
NAME = "ORT_DISABLE_TELEMETRY"
del os.environ[NAME]
import dmt_loc_ros.doctor.map_checks
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "1\n"
