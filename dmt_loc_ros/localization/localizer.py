"""The public face of a query."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path

import cv2
import numpy as np

from dmt_loc_ros.core.arrays import Array, Image, Pose
from dmt_loc_ros.core.camera import CalibrationSource, Camera
from dmt_loc_ros.core.correction import Correction
from dmt_loc_ros.core.errors import ImageError
from dmt_loc_ros.core.estimate import Estimate, Reason
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.heap import keep_freed_memory, return_freed_memory
from dmt_loc_ros.core.moment import Moment, camera_from_camera
from dmt_loc_ros.core.settings import QuerySettings, RuntimeSettings
from dmt_loc_ros.core.transforms import invert, position_sigma_m
from dmt_loc_ros.core.view import View
from dmt_loc_ros.localization.answer import Answer
from dmt_loc_ros.localization.described import DescribedView
from dmt_loc_ros.localization.map_network import load_feature_kind, load_network
from dmt_loc_ros.localization.mounts import Mounts
from dmt_loc_ros.localization.pipeline import PROMISING_MATCHES, Pipeline
from dmt_loc_ros.localization.unknown_camera import with_camera
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.networks.device import limit_threads
from dmt_loc_ros.networks.network import TokenNetwork
from dmt_loc_ros.sources.masks import read_masks, require_fit


class Localizer:
    """Answers queries against one map, one at a time."""

    def __init__(
        self,
        map_path: str | PathLike[str],
        settings: QuerySettings | None = None,
        runtime: RuntimeSettings | None = None,
        *,
        _backbone_of: "Localizer | None" = None,
        _stored: StoredMap | None = None,
    ) -> None:
        runtime = runtime or RuntimeSettings()
        self._settings = settings or QuerySettings()
        self.map = _stored or StoredMap(Path(map_path))
        self._corrections, self._painted = self.map.corrections(), read_masks(self._settings.mask)
        self.mounts = Mounts(self.map)
        threads = limit_threads(runtime)
        keep_freed_memory()
        runtime = runtime.model_copy(update={"threads": max(threads // 2, 1)})
        self.network: TokenNetwork = load_network(self.map, runtime, _backbone_of.network if _backbone_of else None)
        self.device = self.network.backbone.runs_on
        return_freed_memory()
        beside = ThreadPoolExecutor(1, "features") if threads > 1 else None
        if kind := load_feature_kind(self.map):
            kind.match_on(self.network.device)
        self._pipeline = Pipeline(self.map, self.network, kind, self._settings, beside)
        return_freed_memory()

    def warm_up(self) -> None:
        """Pay every first-use cost now, so that the first real query is as quick as the rest."""
        self.localize_noise()

    def localize(self, image: Image, camera: Camera | None, stamp: float = 0.0) -> Estimate:
        """The pose of the camera's optical frame in the map, from an RGB image."""
        frame = self.corrected(Frame(stamp, lambda: image, camera))
        estimate = self.localize_views([self._view(frame, np.eye(4))], stamp)
        return replace(estimate, time_offset_s=frame.time_offset_s)

    # The rest is internal.

    @property
    def max_sigma_m(self) -> float:
        return self._settings.max_position_sigma_m

    @property
    def repeats(self) -> float:
        return self._pipeline.repeats

    def localize_noise(self) -> Estimate:
        """Through the map's first camera."""
        camera = self.map.info.runs[0].camera
        noise = np.random.default_rng(0).integers(0, 256, (120, 160, 3), dtype=np.uint8)
        size = (camera.width, camera.height) if camera else (640, 480)
        return self.localize_views([View(cv2.resize(noise, size), camera)])

    def localize_frame(self, frame: Frame, *, base: bool = True) -> Estimate:
        """The pose of the robot's base where the frame knows the camera's mount, and else the camera's."""
        frame = self.corrected(frame)
        estimate = self.localize_views(self.views_of(Moment((frame,))), frame.stamp)
        estimate = replace(estimate, time_offset_s=frame.time_offset_s)
        if base and frame.base_from_camera is not None:
            return estimate.moved(frame.names.base or "base", invert(frame.base_from_camera))
        return replace(estimate, frame=frame.names.camera)

    def localize_views(self, views: Sequence[View], stamp: float = 0.0) -> Estimate:
        """The pose of the body that carries the cameras."""
        start = time.perf_counter()
        estimate = self.within_sigma(self.answer_in_stages(views, stamp).estimate, np.eye(4))
        return replace(estimate.bent(self.map.bend), latency_ms=(time.perf_counter() - start) * 1e3)

    def answer_in_stages(self, views: Sequence[View], stamp: float) -> Answer:
        """From the quick stage, if that is sure and as precise as can be."""
        described = self.describe(views, quick=True)
        if self.promises(described):
            answer = self.answer(described, stamp, quick=True)
            if self.within_sigma(answer.estimate, np.eye(4)).accepted and answer.alone.standing[0].exhaustive:
                return answer
        return self.answer(described, stamp)

    def promises(self, views: Sequence[DescribedView], usable: Array | None = None) -> bool:
        """Whether the quick stage is worth trying."""
        return self._pipeline.promise(views, usable) >= PROMISING_MATCHES

    def calibrated(self, frame: Frame) -> Frame:
        """With a calibration, if it has none and one can be found."""
        with suppress(ImageError):
            if frame.camera is None:
                return with_camera(
                    frame, self._corrections, None if self.map.info.kind == "tokens-only" else self._pipeline
                )
        return frame

    def corrected(self, frame: Frame) -> Frame:
        """With the corrections that the map has for its camera. This may read from the frame's source."""
        correction = self.correction_of(frame)
        return (correction if self._settings.correct_stamps else replace(correction, time_offset_s=0.0)).applied(frame)

    def correction_of(self, frame: Frame) -> Correction:
        correction = self._corrections.of(frame.camera, frame.names.camera, frame.base_from_camera)
        return replace(correction, mask=self._painted(frame.names.camera) or correction.mask)

    def views_of(self, moment: Moment) -> list[View]:
        """Of corrected frames, in the lead's camera frame and with its view first. Unreadable images are left out."""
        views = []
        for frame in reversed(moment.frames):
            if (lead_from_camera := camera_from_camera(moment.lead, frame)) is not None:
                with suppress(ImageError):
                    views.append(self._view(frame, lead_from_camera))
        return views

    def describe(
        self, views: Sequence[View], like: Sequence[DescribedView] | None = None, *, quick: bool = False
    ) -> list[DescribedView]:
        """`like` holds the same views as another floor has them. With `quick`, that stage is asked first."""
        return [self._pipeline.describe(one, like[i] if like else None, quick=quick) for i, one in enumerate(views)]

    def answer(
        self,
        views: Sequence[DescribedView],
        stamp: float,
        followed: Sequence[Pose] = (),
        priors: Sequence[Pose] = (),
        *,
        search: bool = True,
        usable: Array | None = None,
        quick: bool = False,
    ) -> Answer:
        answer = self._pipeline.quick_answer if quick else self._pipeline.answer
        return answer(views, stamp, usable, followed, priors, search=search)

    def confirm(self, view: View, stamp: float, pose: Pose, *, tracking: bool = False) -> Answer | None:
        return self._pipeline.confirm(view, stamp, pose, tracking=tracking)

    def within_sigma(self, estimate: Estimate, camera_from_body: Pose) -> Estimate:
        """Rejects the body's pose if the camera's own position is too uncertain."""
        covariance = estimate.moved("", invert(camera_from_body)).covariance
        if not estimate.accepted or covariance is None or position_sigma_m(covariance) <= self.max_sigma_m:
            return estimate
        return replace(estimate, reason=Reason.WRONG_CALIBRATION if estimate.calibration else Reason.IMPRECISE)

    def _view(self, frame: Frame, body_from_camera: Pose) -> View:
        image = frame.checked_image()
        if painted := self._painted(frame.names.camera):
            require_fit(painted, (image.shape[1], image.shape[0]))
        source = frame.calibration_source
        mapped_lens = source is CalibrationSource.GIVEN and self._corrections.has_lens(frame.camera)
        known_centre = source is not CalibrationSource.ESTIMATED
        image, mount = np.ascontiguousarray(image), self.mounts.of(frame.camera, frame.base_from_camera)
        return View(image, frame.camera, body_from_camera, frame.mask, mapped_lens, known_centre, mount)
