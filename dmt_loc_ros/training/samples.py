"""Filling the buffer: the keyframes as they are, then new views of them."""

from functools import lru_cache

import cv2
import numpy as np

from dmt_loc_ros.core.arrays import Array, Image, Pose
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.progress import Progress
from dmt_loc_ros.networks.layout import cell_grid
from dmt_loc_ros.networks.optics import assumed_camera
from dmt_loc_ros.networks.trainable.layout import unpack
from dmt_loc_ros.training.appearance import change_appearance
from dmt_loc_ros.training.buffer import Buffer
from dmt_loc_ros.training.ranges import depth_ranges
from dmt_loc_ros.training.synthesis import random_motion, warp_view

OVERSAMPLING = 1.5
"""Views are warped at a little more than the backbone's resolution, so that resampling does not blur them."""
RANGE_CELL_PIXELS = 6


def add_keyframes(buffer: Buffer, progress: Progress) -> None:
    def render(sample: int) -> tuple[Image, Camera | None, Pose]:
        view = buffer.views[sample]
        return view.read_image(), view.camera, view.pose

    buffer.extend(np.arange(len(buffer.views)), render, "Encoding keyframes", progress)


def add_synthetic_views(buffer: Buffer, count: int, seed: int, progress: Progress) -> None:
    """Steps use a keyframe's depth image and, where that has holes or there is none, the layout's ranges."""
    sources = np.arange(count) * len(buffer.views) // count
    first = len(buffer)
    prepared = lru_cache(maxsize=1)(lambda keyframe: _prepare(buffer, keyframe))

    def render(sample: int) -> tuple[Image, Camera | None, Pose]:
        rng, keyframe = np.random.default_rng([seed, sample]), int(sources[sample - first])
        view, (image, camera, ranges) = buffer.views[keyframe], prepared(keyframe)
        motion = random_motion(camera, float(np.median(ranges)), rng)
        return change_appearance(warp_view(image, camera, ranges, motion), rng), view.camera, view.pose @ motion

    buffer.extend(sources, render, "Synthesising views", progress)


def _prepare(buffer: Buffer, keyframe: int) -> tuple[Image, Camera, Array]:
    view = buffer.views[keyframe]
    image = view.read_image()
    height, width = image.shape[:2]
    camera = view.camera or assumed_camera(width, height)
    scale = OVERSAMPLING * buffer.network.backbone.input_size(width, height)[0] / width
    if scale < 1:
        image = cv2.resize(image, (round(width * scale), max(round(height * scale), 2)), interpolation=cv2.INTER_AREA)

    rows, columns = cell_grid(*buffer.features(keyframe).shape[2:])
    ranges = unpack(buffer.layouts([keyframe])).ranges[0, : rows * columns].reshape(rows, columns).cpu().numpy()
    if view.read_depth is not None:
        size = max(image.shape[1] // RANGE_CELL_PIXELS, 1), max(image.shape[0] // RANGE_CELL_PIXELS, 1)
        measured, known = depth_ranges(view.read_depth(), camera, *size)
        ranges = np.where(known > 0.2, measured, cv2.resize(ranges, size).ravel()).reshape(size[::-1])
    return image, camera, ranges
