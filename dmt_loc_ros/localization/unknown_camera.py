"""A calibration for an image that has none: the map's own if that fits, and else a lens fitted to the landmarks."""

from dataclasses import replace

import numpy as np

from dmt_loc_ros.core.camera import CalibrationSource, Camera, centred_pinhole
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.view import View
from dmt_loc_ros.localization.answer import Answer
from dmt_loc_ros.localization.pipeline import DescribedView, Pipeline, fills_the_view
from dmt_loc_ros.maps.corrections import Corrections
from dmt_loc_ros.sources.pictures import same_shape

FOCALS_IN_DIAGONALS = 0.65, 0.95, 0.45, 1.4
"""From a phone's main camera to a wide and a long lens. The lens check finds any that lies between two of them."""
MOST_MAP_CAMERAS = 2
MOST_REFITS = 3


def with_camera(frame: Frame, corrections: Corrections, pipeline: Pipeline | None) -> Frame:
    """Without a pipeline, the map has no landmarks to fit a lens to. Raises ImageError."""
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
    view, chosen, mended = pipeline.describe(View(image, plain[0], mapped_lens=False)), starts[0], None
    for start in starts:
        answer, better = _refitted(pipeline, view, corrections.of(start).calibration(start) or start)
        if answer.decision.reason is None and fills_the_view(answer.strongest):
            chosen, mended = start, better
            break
    as_mapped = mended is None and chosen in same_size
    source = CalibrationSource.MAP if as_mapped else CalibrationSource.ESTIMATED
    return replace(frame, camera=mended or chosen, calibration_source=source)


def _refitted(pipeline: Pipeline, view: DescribedView, start: Camera) -> tuple[Answer, Camera | None]:
    """The answer once the lens needs no more mending, and that lens unless it is still `start`."""
    answer, mended = pipeline.answer([view.through(start)]), None
    for _ in range(MOST_REFITS):
        if answer.mended is None:
            break
        answer, mended = pipeline.answer([view.through(answer.mended)]), answer.mended
    return answer, mended
