"""The whole DMT-Loc network, with NumPy arrays in and out."""

import hashlib
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from dmt_loc_ros.core.arrays import Array, Image
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.errors import ModelError
from dmt_loc_ros.networks.backbone import Backbone, patch_grid
from dmt_loc_ros.networks.config import NetworkConfig
from dmt_loc_ros.networks.head_weights import OPTIONAL, TOKENIZER
from dmt_loc_ros.networks.layout import layout_header, share_optics, well_formed
from dmt_loc_ros.networks.pointing import Pointing


@dataclass(frozen=True)
class Description:
    token: Array
    """Float32, unit."""
    layout: Array
    """`LAYOUT_BYTES` bytes."""
    feature_map: Array
    """The backbone's, as (rows, columns, channels) float32."""


class TokenNetwork(ABC):
    """Backbone, MxIT, CMP and SSG. `opening.open_network` gives the one that suits the device."""

    def __init__(self, config: NetworkConfig, backbone: Backbone) -> None:
        self.config, self.backbone = config, backbone
        self.device, self.backbone_sha256 = backbone.device, backbone.sha256

    @abstractmethod
    def heads(self) -> dict[str, Array]: ...

    def tokenizer_sha256(self) -> str:
        """Changes whenever the same image would get another description."""
        digest = hashlib.sha256(f"{self.backbone_sha256} {self.config.patches} {self.config.without}".encode())
        for name, array in sorted(self.heads().items()):
            if name.startswith(TOKENIZER) and (name not in OPTIONAL or array.any()):
                digest.update(name.encode() + array.tobytes())
        return digest.hexdigest()

    def describe(self, image: Image, camera: Camera | None, feature_map: Array | None = None) -> Description:
        """Given the image's `feature_map`, only the heads run."""
        header = self.header(image, camera)
        found = self._describe_image(image, header) if feature_map is None else self._describe(feature_map, header)
        if not np.isfinite(found.token).all():
            raise ModelError(f"the backbone overflowed on {self.device}: check its weights, or use device 'cpu'")
        return found

    def point(self, query: Description, tokens: Array, layouts: Array) -> Pointing:
        """Weigh the candidates, given most similar first, and regress the query's pose from each."""
        if len(layouts) != len(tokens) or not well_formed(layouts):
            raise ModelError("the map's layouts do not fit this version's network: build the map again")
        all_tokens = np.concatenate([query.token[None], tokens], dtype=np.float32)
        all_layouts = np.concatenate([share_optics(query.layout, layouts[0])[None], layouts])
        table = self._point(all_tokens, all_layouts)
        if not np.isfinite(table).all():
            raise ModelError("the map's heads overflowed: build the map again")
        return Pointing.from_table(table)

    def header(self, image: Image, camera: Camera | None) -> Array:
        size = (image.shape[1], image.shape[0])
        return layout_header(camera, size, patch_grid(*size, self.config.patches))

    def _describe_image(self, image: Image, header: Array) -> Description:
        return self._describe(self.backbone(image), header)

    @abstractmethod
    def _describe(self, feature_map: Array, header: Array) -> Description: ...

    @abstractmethod
    def _point(self, tokens: Array, layouts: Array) -> Array:
        """The query comes first in both. Gives the table that `Pointing` reads."""
