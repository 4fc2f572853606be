"""The whole query: tokens propose, geometry confirms."""

import functools
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from os import PathLike
from pathlib import Path

import cv2
import numpy as np
import torch

from dmt_loc_ros.core.arrays import Array, Image
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.errors import ImageError, MapError
from dmt_loc_ros.core.estimate import Anchor, Estimate, Hypothesis, Reason
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.settings import QuerySettings, RuntimeSettings
from dmt_loc_ros.core.transforms import invert
from dmt_loc_ros.features import sift
from dmt_loc_ros.features.landmarks import Landmarks
from dmt_loc_ros.features.sift import Features
from dmt_loc_ros.localization.geometric_pose import MIN_INLIERS, judge
from dmt_loc_ros.localization.map_network import load_network
from dmt_loc_ros.localization.token_pose import token_pose
from dmt_loc_ros.localization.twins import Twins
from dmt_loc_ros.localization.uncertainty import calibrated, off_route, position_sigma_m
from dmt_loc_ros.localization.verification import Confirmation, Verifier
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.networks.device import limit_threads
from dmt_loc_ros.networks.layout import LAYOUT_BYTES

RIVAL_CANDIDATES = 200
"""Keyframes to retrieve in all. The k best may all show one place, which may be the wrong one or have a twin."""

_MIN_CONTRAST = 2.0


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
        self.network = load_network(self.map, runtime)
        self.device = self.network.device
        self._spacing_m = self.map.spacing_m(0.9)
        self._k = self._settings.anchors or self.network.config.anchors
        self._beside = (
            ThreadPoolExecutor(1, "features") if _share_threads(runtime, self.map.info.kind == "default") else None
        )
        self._landmarks = functools.lru_cache(64)(
            lambda keyframe, map=self.map: Landmarks.from_arrays(map.arrays(keyframe))
        )
        self._layout = functools.lru_cache(256)(functools.partial(_read_layout, self.map))
        self._twins = Twins(self.map.info.look_alikes, self.map.poses, self._landmarks)

    def warm_up(self) -> None:
        """Pay every first-use cost now, so that the first real query is as quick as the rest."""
        camera = self.map.info.runs[0].camera
        self.network.warm_up(camera, min(self._k, len(self.map)))
        noise = np.random.default_rng(0).integers(0, 256, (120, 160, 3), dtype=np.uint8)
        self.localize(cv2.resize(noise, (camera.width, camera.height)) if camera else noise, camera)

    def localize(self, image: Image, camera: Camera | None, stamp: float = 0.0) -> Estimate:
        """The pose of the camera's optical frame in the map, from an RGB image."""
        _check(image, camera)
        start = time.perf_counter()
        estimate = self._estimate(np.ascontiguousarray(image), camera, stamp)
        sigma_m = 0.0 if estimate.covariance is None else position_sigma_m(estimate.covariance)
        if estimate.accepted and not sigma_m <= self._settings.max_position_sigma_m:
            estimate = replace(estimate, reason=Reason.IMPRECISE)
        return replace(estimate, latency_ms=(time.perf_counter() - start) * 1e3)

    def localize_frame(self, frame: Frame, *, base: bool = True) -> Estimate:
        """The pose of the robot's base where the frame knows the camera's mount, and else the camera's."""
        try:
            estimate = self.localize(frame.read_image(), frame.camera, frame.stamp)
        except ImageError:
            estimate = Estimate(frame.stamp, Reason.BAD_IMAGE)
        if base and frame.base_from_camera is not None:
            return estimate.moved(frame.names.base or "base", invert(frame.base_from_camera))
        return replace(estimate, frame=frame.names.camera)

    def _estimate(self, image: Image, camera: Camera | None, stamp: float) -> Estimate:
        geometric = self.map.info.kind == "default"
        features = self._extract(image, camera) if geometric and camera else None

        query = self.network.describe(image, camera)
        k = self._k
        candidates, similarities = self.map.nearest(query.token, max(k, RIVAL_CANDIDATES if geometric else 0))
        ids = candidates[:k]
        layouts = np.stack([self._layout(keyframe) for keyframe in ids.tolist()])
        pointing = self.network.point(query, self.map.tokens(ids), layouts)
        order = np.argsort(-pointing.confidences, kind="stable")
        anchors = tuple(
            Anchor(int(ids[i]), float(self.map.stamps[ids[i]]), float(pointing.confidences[i])) for i in order
        )

        calibration = self.map.info.calibration
        coarse = token_pose(self.map.poses[ids], pointing, similarities[:k], calibration, self._settings.mode)
        if not geometric:
            reason = Reason.FEATURELESS if _blank(image) else coarse.reason
            return Estimate(stamp, reason, "camera", coarse.pose, coarse.covariance, anchors, tuple(coarse.rivals))
        guess = Estimate(stamp, Reason.NO_CALIBRATION, pose=coarse.pose, anchors=anchors)
        return guess if features is None else self._confirm(guess, features.result(), candidates[k:])

    def _confirm(self, guess: Estimate, features: Features, runners_up: Array) -> Estimate:
        min_inliers = max(self.map.info.calibration.gate.get("min_inliers", 0), MIN_INLIERS)
        if len(features) < min_inliers:
            return replace(guess, reason=Reason.FEATURELESS)
        ids = [anchor.keyframe for anchor in guess.anchors] + runners_up.tolist()
        confidences = {anchor.keyframe: anchor.confidence for anchor in guess.anchors}
        verifier = Verifier(features, self.map.poses, self._landmarks, confidences)
        anchors = len(guess.anchors) if self._settings.mode == "multi-view" else 1
        verdict = judge(verifier, ids, anchors, min_inliers, self._twins)
        if verdict.reason is Reason.UNKNOWN_PLACE:
            return replace(guess, reason=verdict.reason)
        best, *rivals = (self._hypothesis(place, ids) for place in verdict.places)
        return replace(
            guess,
            reason=verdict.reason,
            pose=best.pose,
            covariance=best.covariance,
            rivals=tuple(rivals),
            inlier_pixels=features.pixels[np.unique(verdict.places[0].support.features)],
        )

    def _hypothesis(self, place: Confirmation, keyframes: list[int]) -> Hypothesis:
        keyframes = keyframes + np.unique(place.support.anchors).tolist()
        covariance = calibrated(place.covariance, self.map.info.calibration)
        return Hypothesis(place.pose, covariance + off_route(place.pose, self.map.poses[keyframes], self._spacing_m))

    def _extract(self, image: Image, camera: Camera) -> "Future[Features]":
        """Local features, found beside the backbone where there is a thread to spare."""
        if self._beside:
            return self._beside.submit(sift.extract, image, camera)
        done: Future[Features] = Future()
        done.set_result(sift.extract(image, camera))
        return done


def _share_threads(runtime: RuntimeSettings, local_features: bool) -> bool:
    """Give the network half the threads and local features the rest. Returns whether these run side by side.

    torch's threads wait for each other by spinning, which makes them several times slower on a busy computer.
    """
    threads = limit_threads(runtime)
    torch.set_num_threads(max(threads // 2, 1))
    cv2.setNumThreads(threads - threads // 2)
    return local_features and threads > 1


def _read_layout(stored: StoredMap, keyframe: int) -> Array:
    layout = stored.arrays(keyframe).get("layout")
    if layout is None or layout.shape != (LAYOUT_BYTES,):
        raise MapError(f"keyframe {keyframe} of {stored.path} has no usable layout: build the map again")
    return layout


def _check(image: Image, camera: Camera | None) -> None:
    if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3 or image.size == 0:
        raise ImageError(f"an image must be height x width x 3 uint8 (RGB), not {image.shape} {image.dtype}")
    if camera and (camera.height, camera.width) != image.shape[:2]:
        sizes = f"the image is {image.shape[1]}x{image.shape[0]}, but its camera is {camera.width}x{camera.height}"
        raise ImageError(f"{sizes}: use Camera.resized if the image was scaled")


def _blank(image: Image) -> bool:
    return bool(cv2.meanStdDev(image[::8, ::8])[1].max() < _MIN_CONTRAST)
