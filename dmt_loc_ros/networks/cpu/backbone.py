"""DINOv2 in ONNX Runtime. Its graph is written from the weights on first use, and kept in the user's cache."""

import hashlib
import logging
from functools import lru_cache, partial

import numpy as np
import onnxruntime
from platformdirs import user_cache_path

from dmt_loc_ros.core.arrays import Array, Image
from dmt_loc_ros.core.files import write_atomically
from dmt_loc_ros.networks.backbone import IMAGENET_DEVIATION, IMAGENET_MEAN, Backbone
from dmt_loc_ros.networks.config import NetworkConfig
from dmt_loc_ros.networks.dinov2 import POSITIONS, DinoV2Weights, patch_positions
from dmt_loc_ros.networks.weights import file_sha256, read_weights

GRAPH_VERSION = 1
"""Raise it with any change to what `cpu.dinov2` writes."""

_log = logging.getLogger(__name__)


class OnnxBackbone(Backbone):
    precision = "int8"

    def __init__(self, config: NetworkConfig, weights: str, threads: int) -> None:
        super().__init__(config, weights)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL  # It is written fused.
        # Threads that wait by spinning are several times slower on a busy computer.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(self._graph(), options, ["CPUExecutionProvider"])
        self._positions = lru_cache(8)(partial(patch_positions, read_weights(self.path, [POSITIONS])[POSITIONS]))

    def __call__(self, image: Image) -> Array:
        pixels, stride = self.shrunk(image), self.spec.stride
        rows, columns = len(pixels) // stride, pixels.shape[1] // stride
        patches = pixels.reshape(rows, stride, columns, stride, 3).transpose(0, 2, 4, 1, 3).astype(np.float32, "C")
        patches = (patches.reshape(-1, 3, stride**2) - IMAGENET_MEAN[:, None]) / IMAGENET_DEVIATION[:, None]
        inputs = {"patches": patches.reshape(1, rows * columns, -1), "positions": self._positions(rows, columns)}
        return self._session.run(None, inputs)[0][0, 1:].reshape(rows, columns, -1).copy()

    def _graph(self) -> str | bytes:
        """A sound file in the cache, whose name ends in its checksum, or else the graph itself."""
        folder, stem = user_cache_path("dmt_loc_ros"), f"{self.sha256[:32]}-{self.spec.blocks}-{GRAPH_VERSION}"
        try:
            for path in folder.glob(f"{stem}-*.onnx"):
                if path.name == f"{stem}-{file_sha256(path)}.onnx":
                    return str(path)
        except OSError as error:
            _log.warning("cannot read %s (%s)", error.filename, error.strerror)
        from dmt_loc_ros.networks.cpu.dinov2 import onnx_model  # Slow to import.

        graph = onnx_model(DinoV2Weights.of(self.spec, read_weights(self.path)))
        try:
            write_atomically(folder / f"{stem}-{hashlib.sha256(graph).hexdigest()}.onnx", graph)
        except OSError as error:
            _log.warning("cannot write to %s (%s), so each start is slow: set XDG_CACHE_HOME", folder, error.strerror)
        return graph
