"""The worst queries, pictured with their heat maps and their anchors."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import cv2
import numpy as np

from dmt_loc_ros.core.arrays import Array, Image
from dmt_loc_ros.core.errors import ImageError
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.evaluation.page import embed_image
from dmt_loc_ros.evaluation.tables import offset
from dmt_loc_ros.evaluation.trial import Trial
from dmt_loc_ros.localization.localizer import Localizer
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.sources.source import Source

QUERIES = 4
"""Of the accepted frames, and as many of the rejected ones."""
ANCHORS = 3
_WIDTH = 320


@dataclass(frozen=True)
class Tile:
    caption: str
    picture: str | None


@dataclass(frozen=True)
class Card:
    heading: str
    tiles: list[Tile]


def worst_queries(
    trials: Sequence[Trial], localizer: Localizer, source: Source, map_sources: Sequence[Source]
) -> list[Card]:
    """Reads the recordings again, so that no image has to be kept during the evaluation."""
    order = sorted(range(len(trials)), key=lambda i: (trials[i].wrong, trials[i].badness), reverse=True)
    chosen = [i for kind in (True, False) for i in [i for i in order if trials[i].estimate.accepted == kind][:QUERIES]]
    stamps = {trials[i].estimate.stamp for i in chosen}
    views = {frame.stamp: _views(frame, localizer) for frame in source.frames() if frame.stamp in stamps}
    anchors = {anchor.keyframe for i in chosen for anchor in trials[i].estimate.anchors[:ANCHORS]}
    pictures = _keyframe_pictures(localizer.map, anchors, map_sources)
    return [
        Card(_heading(trials[i]), views[trials[i].estimate.stamp] + _anchor_tiles(trials[i], pictures)) for i in chosen
    ]


def _keyframe_pictures(stored: StoredMap, keyframes: set[int], map_sources: Sequence[Source]) -> dict[int, str]:
    pictures = {}
    for frame in (frame for source in map_sources for frame in source.frames()):
        for keyframe in keyframes.intersection(stored.keyframes_of(frame)):
            with suppress(ImageError):
                pictures[keyframe] = embed_image(_thumbnail(frame.read_image()))
    return pictures


def _heading(trial: Trial) -> str:
    reason = trial.estimate.reason
    verdict = f"rejected ({reason.explanation})" if reason else "WRONG" if trial.wrong else "accepted"
    error = "no guess" if trial.estimate.pose is None else f"off by {offset(*trial.error)}"
    return f"{trial.estimate.stamp:.3f} s: {verdict}, {error}"


def _views(frame: Frame, localizer: Localizer) -> list[Tile]:
    try:
        image = frame.read_image()
    except ImageError as error:
        return [Tile(str(error), None)]
    small = _thumbnail(image)
    heat = _overlay(small, localizer.network.heat_map(image, frame.camera))
    return [Tile("Query", embed_image(small)), Tile("Token heat map", embed_image(heat))]


def _anchor_tiles(trial: Trial, pictures: dict[int, str]) -> list[Tile]:
    tiles = []
    for anchor in trial.estimate.anchors[:ANCHORS]:
        reach = "in reach" if anchor.keyframe in trial.in_reach else "out of reach"
        tiles.append(
            Tile(f"Keyframe {anchor.keyframe}: η {anchor.confidence:.2f}, {reach}", pictures.get(anchor.keyframe))
        )
    return tiles


def _thumbnail(image: Image) -> Image:
    height = int(np.clip(_WIDTH * image.shape[0] / image.shape[1], 1, 2 * _WIDTH))
    return cv2.resize(image, (_WIDTH, height), interpolation=cv2.INTER_AREA)


def _overlay(image: Image, weights: Array) -> Image:
    heat = cv2.resize(weights.astype(np.float32), image.shape[1::-1], interpolation=cv2.INTER_LINEAR)
    shades = np.uint8(255 * (heat - heat.min()) / max(float(np.ptp(heat)), 1e-12))
    colours = cv2.applyColorMap(np.asarray(shades), cv2.COLORMAP_INFERNO)
    return cv2.addWeighted(image, 0.4, cv2.cvtColor(colours, cv2.COLOR_BGR2RGB), 0.6, 0)
