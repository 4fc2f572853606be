"""A short rendered drive whose camera can be set up wrongly, as frames in memory."""

from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import cv2
import numpy as np
from support.networks import photograph, place
from support.scenes import camera_pose

from dmt_loc_ros.core.correction import Correction
from dmt_loc_ros.core.frame import Frame, FrameNames
from dmt_loc_ros.core.progress import no_progress
from dmt_loc_ros.core.settings import BuildSettings
from dmt_loc_ros.demo import robot
from dmt_loc_ros.mapping.calibrate.camera_setup import mend_camera
from dmt_loc_ros.mapping.ingest.cache import KeyframeCache
from dmt_loc_ros.mapping.ingest.ingestion import Ingestion

STEPS = range(0, 30, 2)
SECONDS_PER_STEP = 0.25
DECK_TOP = 300


def picture(step):
    return photograph(*place(step))[0]


def drive(*, camera=robot.CAMERA, image=picture, pose=camera_pose, late_s=0.0, mount=None, steps=STEPS):
    """`image` and `pose` are functions of the step. `late_s` after its exposure, each image gets its stamp."""
    names = FrameNames(camera="optical", base="base_link") if mount is not None else FrameNames()

    def frame(step, offset_s=0.0):
        posed = pose(step + (late_s + offset_s) / SECONDS_PER_STEP)
        plain = Frame(step * SECONDS_PER_STEP + late_s, partial(image, step), camera, None, posed, mount, names=names)
        return replace(plain, at_offset=partial(frame, step))

    return [frame(step) for step in steps]


def mended(frames, folder, *, known=None, painted=None, **settings):
    """The run, after the step of a build that checks its camera."""
    source = SimpleNamespace(name="drive", count=None, warnings=[], frames=lambda: iter(frames))
    settings = BuildSettings(**settings)
    (run,) = Ingestion(source, settings, KeyframeCache(folder), no_progress).runs()
    return mend_camera(run, known or Correction(), painted, settings)[0]


def with_deck(image):
    """The robot's own deck, with a label, free of noise."""
    image = image.copy()
    image[DECK_TOP:] = 70
    return cv2.putText(image, "UNIT 07  MAX 40 kg", (40, 345), cv2.FONT_HERSHEY_SIMPLEX, 1.2, (240, 240, 240), 2)


def with_dots(image):
    """A projector's pattern."""
    image = image.copy()
    for x, y in DOTS.tolist():
        cv2.circle(image, (x, y), 2, (255, 255, 255), cv2.FILLED)
    return image


DOTS = np.random.default_rng(0).integers(5, (475, 355), (250, 2))
