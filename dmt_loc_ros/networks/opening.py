"""Chooses what runs the network. torch is imported only for CUDA and for MambaVision."""

from collections.abc import Mapping

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.settings import BuildSettings, RuntimeSettings
from dmt_loc_ros.networks.backbone import Backbone
from dmt_loc_ros.networks.config import NetworkConfig, network_config
from dmt_loc_ros.networks.cpu.backbone import OnnxBackbone
from dmt_loc_ros.networks.cpu.network import CpuNetwork
from dmt_loc_ros.networks.device import choose_device, require_torch, thread_count
from dmt_loc_ros.networks.head_weights import untrained_heads
from dmt_loc_ros.networks.manifest import backbone_spec
from dmt_loc_ros.networks.network import TokenNetwork


def untrained_network(settings: BuildSettings, runtime: RuntimeSettings) -> TokenNetwork:
    config = network_config(settings)
    return open_network(config, open_backbone(config, runtime), untrained_heads(config))


def open_backbone(config: NetworkConfig, runtime: RuntimeSettings) -> Backbone:
    device, threads = choose_device(runtime.device), thread_count(runtime)
    if device == "cpu" and backbone_spec(config.backbone).family == "dinov2":
        return OnnxBackbone(config, runtime.weights, threads)
    require_torch(f"the backbone {config.backbone}", threads)
    from dmt_loc_ros.networks.trainable.backbone import TorchBackbone

    return TorchBackbone(config, runtime.weights, device)


def open_network(config: NetworkConfig, backbone: Backbone, heads: Mapping[str, Array]) -> TokenNetwork:
    if backbone.device == "cpu":
        return CpuNetwork(config, backbone, heads)
    from dmt_loc_ros.networks.trainable.network import TrainableNetwork

    return TrainableNetwork(config, backbone, heads)
