"""This computer, the model, the map, and whether they fit the camera."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from dmt_loc_ros.core.errors import DmtLocError, ModelError
from dmt_loc_ros.core.estimate import Estimate
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.moment import Moment
from dmt_loc_ros.core.settings import BuildSettings, RuntimeSettings
from dmt_loc_ros.core.transforms import position_sigma_m, separation
from dmt_loc_ros.doctor.check import Check
from dmt_loc_ros.doctor.sample import Sample
from dmt_loc_ros.localization.lens_watch import LensWatch
from dmt_loc_ros.localization.localizer import Localizer
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.networks.cpu.backbone import runtime_version
from dmt_loc_ros.networks.device import choose_device, limit_threads, onnx_gpu
from dmt_loc_ros.networks.manifest import backbone_spec
from dmt_loc_ros.networks.weights import cached_weights, find_weights
from dmt_loc_ros.sources.frame_roles import is_odom

_GPU_SIGNS = (Path("/dev/nvidia0"), Path("/etc/nv_tegra_release"))
_AGREEMENT_M, _AGREEMENT_DEG, _AGREEMENT_SIGMAS = 0.25, 10.0, 3.0


def check_device(runtime: RuntimeSettings) -> Check:
    try:
        if (gpu := onnx_gpu(runtime.device)) is not None:
            return Check("ok", "device", f"cuda:{gpu} for the backbone, by ONNX Runtime's CUDA provider")
        device = choose_device(runtime.device)
    except DmtLocError as error:
        return Check("error", "device", str(error))
    if device != "cpu":
        import torch

        return Check("ok", "device", f"{torch.cuda.get_device_name(device)}, torch {torch.__version__}")
    if runtime.device == "auto" and any(sign.exists() for sign in _GPU_SIGNS):
        fix = "install a CUDA build of ONNX Runtime, or mambapy and one of torch (on a Jetson, NVIDIA's)"
        return Check("warning", "device", f"there is an NVIDIA GPU that cannot be used: {fix}")
    return Check("ok", "device", f"CPU, {limit_threads(runtime)} threads, ONNX Runtime {runtime_version()}")


def check_default_weights(runtime: RuntimeSettings) -> Check:
    """Downloads nothing."""
    spec = backbone_spec(BuildSettings().backbone)
    if not runtime.weights and not cached_weights(spec):
        fix = "run `dmt-loc build` once with the internet, or point --weights at a copy"
        return Check("warning", "model", f"the weights of {spec.name} have not been downloaded: {fix}")
    try:
        return Check("ok", "model", f"{spec.name} is at {find_weights(spec, runtime.weights)}")
    except ModelError as error:
        return Check("error", "model", str(error))


def open_map(path: Path) -> tuple[Check, StoredMap | None]:
    try:
        stored = StoredMap(path)
        stored.verify()
        stored.require_metric()
    except DmtLocError as error:
        return Check("error", "map", str(error)), None
    seen = f"{stored.info.kind}, {len(stored)} keyframes in {stored.info.frame_id}, intact"
    return Check("ok", "map", f"{seen}; `dmt-loc check` says whether it covers the site"), stored


def check_fit(stored: StoredMap, runtime: RuntimeSettings, samples: list[Sample]) -> Iterator[Check]:
    try:
        localizer = Localizer(stored.path, runtime=runtime, _stored=stored)
    except DmtLocError as error:
        yield Check("error", "model", str(error))
        return
    yield Check("ok", "model", "the backbone's weights are those that the map was built with")
    localizer.warm_up()
    latencies_ms = []
    for sample in samples:
        frames, lenses = list(map(localizer.corrected, sample.frames)), LensWatch()
        answers = [(frame, localizer.localize_views(localizer.views_of(Moment((frame,))))) for frame in frames]
        yield _check_queries(localizer, sample, answers)
        for frame, estimate in answers:
            lenses.see(frame.camera, estimate)
            latencies_ms.append(estimate.latency_ms)
        if lenses.warning:
            yield Check("warning", "calibration", lenses.warning)
    yield _check_speed(localizer, latencies_ms)


def _check_speed(localizer: Localizer, latencies_ms: list[float]) -> Check:
    if latencies_ms:
        typical, most = np.percentile(latencies_ms, [50, 100])
        return Check("ok", "speed", f"a query of the sampled images takes {typical:.0f} ms, and at most {most:.0f} ms")
    typical = np.median([localizer.localize_noise().latency_ms for _ in range(3)])
    return Check("ok", "speed", f"rejecting an image of noise takes {typical:.0f} ms; a recording times real queries")


def _check_queries(localizer: Localizer, sample: Sample, answers: list[tuple[Frame, Estimate]]) -> Check:
    accepted = [
        (frame, estimate.pose) for frame, estimate in answers if estimate.accepted and estimate.pose is not None
    ]
    tally = f"{len(accepted)} of {len(answers)} sampled images are localized"
    if not accepted:
        ((reason, _),) = Counter(estimate.reason for _, estimate in answers if estimate.reason).most_common(1)
        fix = "check that this is the right map, or add these views to it with `dmt-loc build --append`"
        return Check("warning", "fit", f"{tally}, mostly because {reason.explanation}: {fix}")
    theirs, ours = sample.frames[0].names.map, localizer.map.info.frame_id
    if not sample.has_poses or is_odom(theirs):
        return Check("ok", "fit", tally)
    if theirs != ours:
        fix = "unless that is intended, build the map while Nav2's own map frame is published"
        return Check(
            "warning", "fit", f"{tally}, but the map is in '{ours}' and the robot's poses in '{theirs}': {fix}"
        )
    gaps = [separation(pose, frame.map_from_camera) for frame, pose in accepted if frame.map_from_camera is not None]
    metres, degrees = np.median(gaps, axis=0)
    seen = f"{tally}, typically {metres:.2f} m and {degrees:.1f}° from the robot's own poses"
    covariances = [one.covariance for _, one in answers if one.accepted and one.covariance is not None]
    sigma_m = float(np.median([position_sigma_m(covariance) for covariance in covariances]))
    if metres > max(_AGREEMENT_M, min(_AGREEMENT_SIGMAS * sigma_m, 1.0)) or degrees > _AGREEMENT_DEG:
        fix = "if the robot is not lost, its occupancy grid has another origin now: see `dmt-loc map transform`"
        return Check("warning", "fit", f"{seen}: {fix}")
    return Check("ok", "fit", seen)
