"""Rendered keyframes and small networks for tests."""

from functools import cache, partial
from importlib.util import find_spec

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from dmt_loc_ros.core.settings import BuildSettings, RuntimeSettings
from dmt_loc_ros.core.transforms import planar_pose
from dmt_loc_ros.demo import robot
from dmt_loc_ros.networks.manifest import backbone_spec
from dmt_loc_ros.networks.opening import untrained_network
from dmt_loc_ros.networks.trainable.mambavision import untrained_mambavision
from dmt_loc_ros.networks.trainable.network import TrainableNetwork
from dmt_loc_ros.training.views import TrainingView

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
needs_mambavision = pytest.mark.skipif(not find_spec("mambavision"), reason="run tools/setup_mambavision.sh first")

CPU = RuntimeSettings(device="cpu")


@cache
def starting_network():
    return untrained_network(BuildSettings(tokens_only=True), CPU)


def learner():
    return TrainableNetwork(starting_network().config, starting_network().backbone)


@cache
def photograph(x, y, yaw):
    """Image, depth and `map_from_camera`."""
    base = planar_pose(x, y, yaw)
    return *robot.photograph(base, np.random.default_rng(0)), base @ robot.BASE_FROM_CAMERA


def place(step, aside=0.0, turn=0.0):
    """Along a weaving route west through the rendered hall."""
    return 4.8 - 0.12 * step, 4.1 + aside, np.pi + 0.4 * np.sin(step / 4) + turn


def route(count, *, depth=True, camera=robot.CAMERA):
    def part(step, index):
        return photograph(*place(step))[index]

    return [
        TrainingView(0, part(step, 2), camera, partial(part, step, 0), partial(part, step, 1) if depth else None)
        for step in range(count)
    ]


def candidates(network, views):
    """Tokens and layouts."""
    descriptions = [network.describe(view.read_image(), view.camera) for view in views]
    return np.stack([each.token for each in descriptions]), np.stack([each.layout for each in descriptions])


def random_mambavision(folder, name="mambavision-t"):
    """Random weights under the hub's names. They exercise the code, and say nothing of accuracy."""
    torch.manual_seed(0)
    state = untrained_mambavision(backbone_spec(name)).state_dict()
    weights = {"model." + key.replace("gamma_", "g_"): tensor.contiguous() for key, tensor in state.items()}
    folder.mkdir(exist_ok=True)
    save_file(weights, folder / "model.safetensors")
    return str(folder)
