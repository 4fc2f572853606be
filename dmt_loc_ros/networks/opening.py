"""Chooses what runs the network. torch is imported only for CUDA and for MambaVision."""

import logging
from collections.abc import Mapping

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.errors import SettingsError
from dmt_loc_ros.core.settings import BuildSettings, RuntimeSettings
from dmt_loc_ros.networks.backbone import Backbone
from dmt_loc_ros.networks.config import NetworkConfig, network_config
from dmt_loc_ros.networks.cpu.backbone import OnnxBackbone
from dmt_loc_ros.networks.cpu.network import CpuNetwork
from dmt_loc_ros.networks.device import choose_device, onnx_gpu, require_torch, thread_count
from dmt_loc_ros.networks.head_weights import untrained_heads
from dmt_loc_ros.networks.manifest import backbone_spec
from dmt_loc_ros.networks.network import TokenNetwork


def untrained_network(settings: BuildSettings, runtime: RuntimeSettings) -> TokenNetwork:
    config = network_config(settings)
    return open_network(config, open_backbone(config, runtime), untrained_heads(config))


def open_backbone(config: NetworkConfig, runtime: RuntimeSettings) -> Backbone:
    threads, has_graph = thread_count(runtime), backbone_spec(config.backbone).family == "dinov2"
    if has_graph and (gpu := onnx_gpu(runtime.device)) is not None:
        try:
            return OnnxBackbone(config, runtime.weights, threads, gpu)
        except SettingsError as error:
            if runtime.device != "auto":
                raise
            logging.getLogger(__name__).warning("%s", error)
    if (device := choose_device(runtime.device)) == "cpu" and has_graph:
        return OnnxBackbone(config, runtime.weights, threads)
    require_torch(f"the backbone {config.backbone}", threads)
    from dmt_loc_ros.networks.trainable.backbone import TorchBackbone

    return TorchBackbone(config, runtime.weights, device)


def open_network(config: NetworkConfig, backbone: Backbone, heads: Mapping[str, Array]) -> TokenNetwork:
    if backbone.device == "cpu":
        return CpuNetwork(config, backbone, heads)
    from dmt_loc_ros.networks.trainable.network import TrainableNetwork

    return TrainableNetwork(config, backbone, heads)
