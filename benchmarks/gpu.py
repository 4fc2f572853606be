"""Time from a 640x480 image in host memory to a pose from tokens: upload, network, retrieval and fusion.

    python benchmarks/gpu.py [--device cuda] [--queries 500]

The map is generated: 1,000 keyframes of noise. The paper preset runs on random weights unless --paper-weights names
the real ones. Neither changes the work done, and neither says anything about accuracy.
"""

import argparse
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.torch import save_file

from dmt_loc_ros.core.arrays import Image
from dmt_loc_ros.core.settings import BuildSettings, RuntimeSettings
from dmt_loc_ros.localization.localizer import Localizer
from dmt_loc_ros.maps.contents import Keyframe, MapInfo, Run, RunCamera
from dmt_loc_ros.maps.writer import MapWriter
from dmt_loc_ros.networks.config import PAPER_BACKBONE, network_config
from dmt_loc_ros.networks.manifest import backbone_spec
from dmt_loc_ros.networks.opening import open_backbone
from dmt_loc_ros.networks.optics import assumed_camera
from dmt_loc_ros.networks.trainable.mambavision import untrained_mambavision
from dmt_loc_ros.networks.trainable.network import TrainableNetwork
from dmt_loc_ros.networks.trainable.scan import cuda_scan

CAMERA = assumed_camera(640, 480)
KEYFRAMES = 1000


def noise(rng: np.random.Generator) -> Image:
    return cv2.resize(rng.integers(0, 256, (24, 32, 3), dtype=np.uint8), (CAMERA.width, CAMERA.height))


def generate_map(path: Path, settings: BuildSettings, runtime: RuntimeSettings) -> None:
    config, rng = network_config(settings), np.random.default_rng(0)
    network = TrainableNetwork(config, open_backbone(config, runtime))
    network.trainable.aligned.fill_(1)
    with MapWriter(path) as writer:
        for index in range(KEYFRAMES):
            description = network.describe(noise(rng), CAMERA)
            writer.add(Keyframe(0, index, np.eye(4), np.eye(4), description.token, {"layout": description.layout}))
        info = MapInfo(
            kind="tokens-only",
            frame_id="map",
            network=network.config.model_dump(mode="json"),
            backbone_sha256=network.backbone_sha256,
            tokenizer_sha256=network.tokenizer_sha256(),
            runs=(Run(name="generated", keyframes=KEYFRAMES, cameras=(RunCamera(frame="camera", given=CAMERA),)),),
        )
        writer.commit(info, network.heads())


def report(label: str, settings: BuildSettings, runtime: RuntimeSettings, queries: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        generate_map(Path(folder) / "map", settings, runtime)
        localizer, rng = Localizer(Path(folder) / "map", runtime=runtime), np.random.default_rng(1)
        localizer.warm_up()
        milliseconds = []
        for _ in range(queries):
            image, start = noise(rng), time.perf_counter()
            localizer.localize(image, CAMERA)
            milliseconds.append(1e3 * (time.perf_counter() - start))
    p50, p99 = np.percentile(milliseconds, [50, 99])
    width, height = localizer.network.backbone.input_size(CAMERA.width, CAMERA.height)
    print(f"{label}, {width}x{height} {localizer.network.backbone.precision}: p50 {p50:.2f} ms, p99 {p99:.2f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--queries", type=int, default=500)
    parser.add_argument("--paper-weights", default="", help="Folder with MambaVision-L-21K's model.safetensors.")
    arguments = parser.parse_args()
    if not torch.cuda.is_available():
        parser.exit(1, f"torch {torch.__version__} sees no CUDA device\n")
    print(f"{torch.cuda.get_device_name(arguments.device)}, torch {torch.__version__}, {cuda_scan().__name__}")
    report("dinov2-small", BuildSettings(tokens_only=True), RuntimeSettings(device=arguments.device), arguments.queries)
    if not find_spec("mambavision"):
        parser.exit(0, "paper preset: skipped, since tools/setup_mambavision.sh has not been run\n")
    with tempfile.TemporaryDirectory() as folder:
        if not arguments.paper_weights:
            state = untrained_mambavision(backbone_spec(PAPER_BACKBONE)).state_dict()
            save_file({name: tensor.contiguous() for name, tensor in state.items()}, f"{folder}/model.safetensors")
        runtime = RuntimeSettings(device=arguments.device, weights=arguments.paper_weights or folder)
        label = "paper preset" if arguments.paper_weights else "paper preset (random weights)"
        report(label, BuildSettings(preset="paper"), runtime, arguments.queries)


if __name__ == "__main__":
    main()
