"""The heads in NumPy, on any backbone."""

from collections.abc import Mapping

import numpy as np
from scipy.special import softmax

from dmt_loc_ros.core.arrays import Array, Image
from dmt_loc_ros.networks.backbone import Backbone
from dmt_loc_ros.networks.config import NetworkConfig
from dmt_loc_ros.networks.cpu.alignment import align
from dmt_loc_ros.networks.cpu.cmp import pointer
from dmt_loc_ros.networks.cpu.layers import Layers
from dmt_loc_ros.networks.cpu.layout import encode, unpack
from dmt_loc_ros.networks.cpu.mxit import attend, mxit, spatial_weights
from dmt_loc_ros.networks.cpu.ssg import regress
from dmt_loc_ros.networks.head_weights import checked_heads
from dmt_loc_ros.networks.network import Description, TokenNetwork


class CpuNetwork(TokenNetwork):
    def __init__(self, config: NetworkConfig, backbone: Backbone, heads: Mapping[str, Array]) -> None:
        super().__init__(config, backbone)
        self._layers = Layers(checked_heads(config, heads))

    def heads(self) -> dict[str, Array]:
        return dict(self._layers.arrays)

    def _describe(self, feature_map: Array, header: Array) -> Description:
        layout = encode(self._layers.under("layout"), feature_map, header)
        return Description(mxit(self._layers.under("mxit"), feature_map, self.config.without), layout, feature_map)

    def _point(self, tokens: Array, layouts: Array) -> Array:
        without, alignment = self.config.without, align(unpack(layouts), self.config.rematches)
        evidence = alignment.evidence * ("alignment" not in without)
        depth = 0 if "cmp" in without else self.config.pointer_layers
        states, logits = pointer(self._layers.under("cmp"), tokens[0], tokens[1:], evidence, depth)
        aligned = self._layers["aligned"]
        rotation, translation = (
            aligned * alignment.rotation + (1 - aligned) * np.eye(3),
            aligned * alignment.translation,
        )
        if "ssg" not in without:
            turn, shift = regress(self._layers.under("ssg"), states)
            rotation, translation = rotation @ turn, translation + shift * alignment.range[:, None]
        columns = softmax(logits), alignment.support, alignment.range, translation, rotation.reshape(-1, 9)
        return np.column_stack(columns)


def heat_map(network: TokenNetwork, image: Image) -> Array:
    """MxIT's spatial weights, one for each patch."""
    return spatial_weights(attend(Layers(network.heads(), "mxit."), network.backbone(image), network.config.without))
