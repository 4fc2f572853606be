"""Time from a 640x480 image in host memory to a pose from tokens, and to a confirmed one.

    python benchmarks/gpu.py [--device cuda] [--queries 500]

For tokens, the map is generated: 1,000 keyframes of noise. The paper preset runs on random weights unless
--paper-weights names the real ones. Neither changes the work done. The confirmed query has a rendered map. None of this
says anything about accuracy.
"""

import argparse
import tempfile
import time
from importlib.util import find_spec
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.torch import save_file
from stopwatch import Stopwatch

from dmt_loc_ros import build_map
from dmt_loc_ros.core.arrays import Image
from dmt_loc_ros.core.settings import BuildSettings, RuntimeSettings
from dmt_loc_ros.demo import robot
from dmt_loc_ros.demo.recording import write_bag
from dmt_loc_ros.demo.samples import short_map_drive, short_query_drive
from dmt_loc_ros.features import hybrid, kind
from dmt_loc_ros.localization import pipeline
from dmt_loc_ros.localization.localizer import Localizer
from dmt_loc_ros.maps.contents import Keyframe, MapInfo, Run, RunCamera
from dmt_loc_ros.maps.writer import MapWriter
from dmt_loc_ros.networks.config import PAPER_BACKBONE, network_config
from dmt_loc_ros.networks.device import choose_device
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


def report_confirmed(runtime: RuntimeSettings, queries: int) -> None:
    camera, rng, stopwatch = robot.CAMERA.resized(640, 480), np.random.default_rng(0), Stopwatch()
    images = [robot.photograph(pose, rng, camera)[0] for pose in short_query_drive().map_from_base[::10]]
    with tempfile.TemporaryDirectory() as folder:
        bag, path = write_bag(short_map_drive(), Path(folder) / "bag", camera=camera), Path(folder) / "map"
        build_map([bag], path, runtime=runtime)
        localizer = Localizer(path, runtime=runtime)
        localizer.warm_up()
        stopwatch.watch(localizer.network, "describe", "token")
        stopwatch.watch(localizer.network, "point", "pointer")
        stopwatch.watch(hybrid, "find_blobs", "blobs, beside those")
        stopwatch.watch(hybrid, "find_corners", "corners, beside those")
        stopwatch.watch(pipeline, "find_places", "geometry")
        stopwatch.watch(kind, "neighbours", "of which matching")
        estimates = [localizer.localize(image, camera) for image in islice(cycle(images), queries)]
    p50, p99 = np.percentile([estimate.latency_ms for estimate in estimates], [50, 99])
    accepted = sum(estimate.accepted for estimate in estimates)
    print(f"confirmed query, {accepted} of {queries} accepted: p50 {p50:.2f} ms, p99 {p99:.2f} ms")
    print("  mean ms:", stopwatch.mean_ms(queries))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--queries", type=int, default=500)
    parser.add_argument("--paper-weights", default="", help="Folder with MambaVision-L-21K's model.safetensors.")
    arguments = parser.parse_args()
    if (device := choose_device(arguments.device)) != "cpu":
        print(f"{torch.cuda.get_device_name(device)}, torch {torch.__version__}, {cuda_scan().__name__}")
    report("dinov2-small", BuildSettings(tokens_only=True), RuntimeSettings(device=arguments.device), arguments.queries)
    report_confirmed(RuntimeSettings(device=arguments.device), arguments.queries)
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
