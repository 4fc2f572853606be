"""A calibration for an image that has none: the map's own if that fits, and else a lens fitted to the landmarks."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dmt_loc_ros.core.camera import CalibrationSource, Camera, centred_pinhole
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.view import View
from dmt_loc_ros.localization.answer import Answer
from dmt_loc_ros.localization.described import DescribedView
from dmt_loc_ros.localization.pipeline import Pipeline
from dmt_loc_ros.localization.places import Place
from dmt_loc_ros.maps.corrections import Corrections
from dmt_loc_ros.sources.pictures import same_shape

FOCALS_IN_DIAGONALS = 0.65, 0.95, 0.45, 1.4
"""From a phone's main camera to a wide and a long lens. The lens check finds any that lies between two of them."""
MOST_MAP_CAMERAS = 2
MOST_REFITS = 3
AS_GOOD = 0.98
"""Lenses whose evidence is this close to the highest cannot be told apart by it."""


class _Trial(NamedTuple):
    start: Camera
    mended: Camera | None
    """None if the image showed no fault in `start`."""
    answer: Answer
    """Once the lens needs no more mending."""

    @property
    def accepted(self) -> bool:
        return self.answer.estimate.accepted

    @property
    def placed(self) -> Place | None:
        return self.answer.strongest if self.accepted and self.answer.fills_the_view else None


def with_camera(frame: Frame, corrections: Corrections, pipeline: Pipeline | None) -> Frame:
    """Or as it is, if no lens can be chosen. Without a pipeline, there are no landmarks to fit. Raises ImageError."""
    image = frame.read_image()
    size = image.shape[1], image.shape[0]
    known = [camera for camera in corrections.given_cameras if same_shape((camera.width, camera.height), size)]
    same_size = [camera for camera in known if (camera.width, camera.height) == size]
    if pipeline is None:
        return replace(frame, camera=same_size[0], calibration_source=CalibrationSource.MAP) if same_size else frame

    mapped = [camera.resized(*size) for camera in (same_size or known)[:MOST_MAP_CAMERAS]]
    focals = filter(None, [frame.focal_in_diagonals, *FOCALS_IN_DIAGONALS])
    plain = [centred_pinhole(*size, focal * float(np.hypot(*size))) for focal in focals]
    starts = [*mapped, *plain] if same_size or not frame.focal_in_diagonals else [plain[0], *mapped, *plain[1:]]
    view, trials = pipeline.describe(View(image, plain[0], mapped_lens=False)), []
    for start in starts:
        trials.append(trial := _refitted(pipeline, view, start, corrections))
        if trial.placed and not trial.mended and start in same_size:
            return replace(frame, camera=start, calibration_source=CalibrationSource.MAP)
    if not any(trial.placed for trial in trials) and starts[0] in same_size and not trials[0].mended:
        return replace(frame, camera=starts[0], calibration_source=CalibrationSource.MAP)
    best = _best(trials)
    if best is None:
        return frame
    as_mapped = best.mended is None and best.start in same_size
    source = CalibrationSource.MAP if as_mapped else CalibrationSource.ESTIMATED
    return replace(frame, camera=best.mended or best.start, calibration_source=source)


def _refitted(pipeline: Pipeline, view: DescribedView, start: Camera, corrections: Corrections) -> _Trial:
    answer, mended = pipeline.answer([view.through(corrections.of(start).calibration(start) or start)]), None
    for _ in range(MOST_REFITS):
        if answer.mended is None:
            break
        answer, mended = pipeline.answer([view.through(answer.mended)]), answer.mended
    return _Trial(start, mended, answer)


def _best(trials: list[_Trial]) -> _Trial | None:
    """The first of the lenses that explain most, since a flat view also fits a wrong lens from a wrong distance.

    None if the choice of lens could decide the place, since a picture of a place fits it through a lens of its own.
    That is so where lenses lead to different places, and where only a part of the view vouches for any.
    """
    placed = [(place, trial) for trial in trials if (place := trial.placed)]
    strong = [place for trial in trials for place in trial.answer.places if place.anchors and place.fit.conclusive]
    if not placed:
        recognised = strong or any(trial.accepted for trial in trials)
        return None if recognised else trials[0]._replace(mended=None)
    most = max(place.fit.evidence for place, _ in placed)
    place, best = next(pair for pair in placed if pair[0].fit.evidence >= AS_GOOD * most)
    return None if any(set(other.anchors).isdisjoint(place.anchors) for other in strong) else best
