"""The small pictures of a report."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass

import cv2
import numpy as np

from dmt_loc_ros.core.arrays import Image
from dmt_loc_ros.core.errors import ImageError
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.evaluation.page import embed_image
from dmt_loc_ros.localization.localizer import Localizer
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.networks.cpu.network import heat_map
from dmt_loc_ros.sources.source import Source

_WIDTH = 400


@dataclass(frozen=True)
class Tile:
    caption: str
    picture: str | None


@dataclass(frozen=True)
class Card:
    heading: str
    tiles: list[Tile]


def keyframe_pictures(stored: StoredMap, keyframes: Collection[int], map_sources: Sequence[Source]) -> dict[int, Image]:
    pictures = {}
    for frame in (frame for source in map_sources for frame in source.frames()):
        for keyframe in set(keyframes).intersection(stored.keyframes_of(frame)):
            with suppress(ImageError):
                pictures[keyframe] = thumbnail(frame.read_image())
    return pictures


def thumbnail(image: Image) -> Image:
    height = int(np.clip(_WIDTH * image.shape[0] / image.shape[1], 1, 2 * _WIDTH))
    return cv2.resize(image, (_WIDTH, height), interpolation=cv2.INTER_AREA)


def heat_tile(localizer: Localizer, frame: Frame) -> Tile:
    image, weights = thumbnail(frame.read_image()), heat_map(localizer.network, frame.read_image())
    heat = cv2.resize(weights.astype(np.float32), image.shape[1::-1], interpolation=cv2.INTER_LINEAR)
    shades = np.uint8(255 * (heat - heat.min()) / max(float(np.ptp(heat)), 1e-12))
    colours = cv2.applyColorMap(np.asarray(shades), cv2.COLORMAP_INFERNO)
    return Tile("Token heat map", embed_image(cv2.addWeighted(image, 0.4, colours[:, :, ::-1], 0.6, 0)))
