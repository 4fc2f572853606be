"""DINOv2 in ONNX Runtime. Its graph is written from the weights on first use, and kept in the user's cache."""

import hashlib
import logging
from functools import lru_cache, partial

import numpy as np
import onnxruntime
from platformdirs import user_cache_path

from dmt_loc_ros.core.arrays import Array, Image
from dmt_loc_ros.core.errors import SettingsError
from dmt_loc_ros.core.files import write_atomically
from dmt_loc_ros.networks.backbone import IMAGENET_DEVIATION, IMAGENET_MEAN, Backbone
from dmt_loc_ros.networks.config import NetworkConfig
from dmt_loc_ros.networks.dinov2 import POSITIONS, DinoV2Weights, patch_positions
from dmt_loc_ros.networks.weights import file_sha256, read_weights

CPU_PROVIDER, CUDA_PROVIDER = "CPUExecutionProvider", "CUDAExecutionProvider"
GRAPH_VERSION = 1
"""Raise it with any change to what `cpu.dinov2` writes."""

_log = logging.getLogger(__name__)


def runtime_version() -> str:
    """Whichever of its distributions is installed."""
    return str(onnxruntime.__version__)


def has_cuda_provider() -> bool:
    return CUDA_PROVIDER in onnxruntime.get_available_providers()


class OnnxBackbone(Backbone):
    def __init__(self, config: NetworkConfig, weights: str, threads: int, gpu: int | None = None) -> None:
        """With the number of a `gpu`, through the CUDA provider. Raises SettingsError if that cannot start."""
        super().__init__(config, weights)
        self._gpu, self.precision = gpu, "int8" if gpu is None else "float32"
        options = onnxruntime.SessionOptions()
        options.enable_cpu_mem_arena = False  # It would keep the weights a second time.
        options.intra_op_num_threads = threads
        if gpu is None:  # Its graph is written fused.
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        # Threads that wait by spinning are several times slower on a busy computer.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        provider = CPU_PROVIDER if gpu is None else (CUDA_PROVIDER, {"device_id": gpu})
        self._session = onnxruntime.InferenceSession(self._graph(), options, [provider])
        if gpu is not None and CUDA_PROVIDER not in self._session.get_providers():  # It has fallen back to the CPU.
            raise SettingsError(f"ONNX Runtime cannot use cuda:{gpu}: install its CUDA and cuDNN, or use device 'cpu'")
        self._positions = lru_cache(8)(partial(patch_positions, read_weights(self.path, [POSITIONS])[POSITIONS]))

    @property
    def runs_on(self) -> str:
        return "cpu" if self._gpu is None else f"cuda:{self._gpu}"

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
        stem = stem if self._gpu is None else f"{self.precision}-{stem}"
        try:
            for path in folder.glob(f"{stem}-*.onnx"):
                if path.name == f"{stem}-{file_sha256(path)}.onnx":
                    return str(path)
        except OSError as error:
            _log.warning("cannot read %s (%s)", error.filename, error.strerror)
        from dmt_loc_ros.networks.cpu.dinov2 import onnx_model  # Slow to import.

        graph = onnx_model(DinoV2Weights.of(self.spec, read_weights(self.path)), quantised=self._gpu is None)
        try:
            write_atomically(folder / f"{stem}-{hashlib.sha256(graph).hexdigest()}.onnx", graph)
        except OSError as error:
            _log.warning("cannot write to %s (%s), so each start is slow: set XDG_CACHE_HOME", folder, error.strerror)
        return graph
