"""The public face of a query."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from os import PathLike
from pathlib import Path

import cv2
import numpy as np
import torch

from dmt_loc_ros.core.arrays import Image
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.errors import ImageError
from dmt_loc_ros.core.estimate import Estimate, Reason
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.settings import QuerySettings, RuntimeSettings
from dmt_loc_ros.core.transforms import invert
from dmt_loc_ros.core.view import View
from dmt_loc_ros.localization.covariance import position_sigma_m
from dmt_loc_ros.localization.map_network import load_feature_kind, load_network
from dmt_loc_ros.localization.pipeline import Pipeline
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.networks.device import limit_threads
from dmt_loc_ros.sources.masks import read_mask, require_fit


class Localizer:
    """Answers queries against one map, one at a time."""

    def __init__(
        self,
        map_path: str | PathLike[str],
        settings: QuerySettings | None = None,
        runtime: RuntimeSettings | None = None,
    ) -> None:
        runtime = runtime or RuntimeSettings()
        self._settings = settings or QuerySettings()
        self.map = StoredMap(Path(map_path))
        self._corrections, self._mask = self.map.corrections(), read_mask(self._settings.mask)
        self.network = load_network(self.map, runtime)
        self.device = self.network.device
        kind = load_feature_kind(self.map)
        beside = ThreadPoolExecutor(1, "features") if _share_threads(runtime, kind is not None) else None
        self._pipeline = Pipeline(self.map, self.network, kind, self._settings, beside)

    def warm_up(self) -> None:
        """Pay every first-use cost now, so that the first real query is as quick as the rest."""
        camera = self.map.info.runs[0].camera
        self.network.warm_up(camera, min(self._pipeline.k, len(self.map)))
        noise = np.random.default_rng(0).integers(0, 256, (120, 160, 3), dtype=np.uint8)
        self.localize_views([View(cv2.resize(noise, (camera.width, camera.height)) if camera else noise, camera)])

    def localize(self, image: Image, camera: Camera | None, stamp: float = 0.0) -> Estimate:
        """The pose of the camera's optical frame in the map, from an RGB image."""
        frame = self.corrected(Frame(stamp, lambda: image, camera))
        return self._localize(image, frame)

    def localize_frame(self, frame: Frame, *, base: bool = True) -> Estimate:
        """The pose of the robot's base where the frame knows the camera's mount, and else the camera's."""
        return self.localize_corrected(self.corrected(frame), base=base)

    def corrected(self, frame: Frame) -> Frame:
        """With the corrections that the map has for its camera. This may read from the frame's source. Internal."""
        correction = self._corrections.of(frame.camera, frame.names.camera, frame.base_from_camera)
        offset_s = correction.time_offset_s if self._settings.correct_stamps else 0.0
        return replace(correction, time_offset_s=offset_s, mask=self._mask or correction.mask).applied(frame)

    def localize_corrected(self, frame: Frame, *, base: bool = True) -> Estimate:
        """The rest of `localize_frame`. Internal."""
        try:
            estimate = self._localize(frame.read_image(), frame)
        except ImageError:
            estimate = Estimate(frame.stamp, Reason.BAD_IMAGE)
        if base and frame.base_from_camera is not None:
            return estimate.moved(frame.names.base or "base", invert(frame.base_from_camera))
        return replace(estimate, frame=frame.names.camera)

    def localize_views(self, views: Sequence[View], stamp: float = 0.0) -> Estimate:
        """The pose of the body that carries the cameras. Internal, like `View`."""
        for view in views:
            _check(view.image, view.camera)
        start = time.perf_counter()
        estimate = self._pipeline.answer([self._pipeline.describe(view) for view in views], stamp).estimate
        sigma_m = 0.0 if estimate.covariance is None else position_sigma_m(estimate.covariance)
        if estimate.accepted and not sigma_m <= self._settings.max_position_sigma_m:
            estimate = replace(estimate, reason=Reason.WRONG_CALIBRATION if estimate.calibration else Reason.IMPRECISE)
        return replace(estimate, latency_ms=(time.perf_counter() - start) * 1e3)

    def _localize(self, image: Image, frame: Frame) -> Estimate:
        _check(image, frame.camera)
        if self._mask is not None:
            require_fit(self._mask, (image.shape[1], image.shape[0]))
        mapped_lens = self._corrections.has_lens(frame.camera)
        view = View(np.ascontiguousarray(image), frame.camera, mask=frame.mask, mapped_lens=mapped_lens)
        return replace(self.localize_views([view], frame.stamp), time_offset_s=frame.time_offset_s)


def _share_threads(runtime: RuntimeSettings, local_features: bool) -> bool:
    """Give the network half the threads and local features the rest. Returns whether these run side by side.

    torch's threads wait for each other by spinning, which makes them several times slower on a busy computer.
    """
    threads = limit_threads(runtime)
    torch.set_num_threads(max(threads // 2, 1))
    cv2.setNumThreads(threads - threads // 2)
    return local_features and threads > 1


def _check(image: Image, camera: Camera | None) -> None:
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or image.size == 0:
        raise ImageError(f"an image must be height x width x 3 uint8 (RGB), not {image.shape} {image.dtype}")
    if camera and (camera.height, camera.width) != image.shape[:2]:
        sizes = f"the image is {image.shape[1]}x{image.shape[0]}, but its camera is {camera.width}x{camera.height}"
        raise ImageError(f"{sizes}: use Camera.resized if the image was scaled")
