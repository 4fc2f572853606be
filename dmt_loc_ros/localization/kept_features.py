"""A query as a file that holds no image. From its features, token and layout, the map can answer it again."""

import zlib
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path

import cv2
import numpy as np
from pydantic import BaseModel, Field

from dmt_loc_ros.core.arrays import Array, Image
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.mask import Mask
from dmt_loc_ros.core.view import View
from dmt_loc_ros.features.features import Features
from dmt_loc_ros.localization.described import DescribedView
from dmt_loc_ros.maps.blocks import pack, unpack
from dmt_loc_ros.maps.contents import FEATURE_TABLE
from dmt_loc_ros.maps.files import Damage, OpenFile
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.networks.network import Description

SUFFIX = ".features"
MOST_BYTES = 2**25


class _Facts(BaseModel):
    stamp: float
    map_id: str
    describer: str
    """Only a map with the same has comparable tokens and descriptors."""
    lenses: list[tuple[Camera, bool, bool]] = Field(min_length=1)
    crc32: int


def packed_features(views: Sequence[DescribedView], stamp: float, stored: StoredMap) -> bytes | None:
    """None if no view has enough of them to examine."""
    arrays, lenses = dict[str, Array](), list[tuple[Camera, bool, bool]]()
    for one in views:
        if one.telling and one.features and (view := one.view).camera:
            own = vars(one.features()) | {"token": one.description.token, "layout": one.description.layout}
            own |= {"body": view.body_from_camera, "ground": view.ground_from_camera}
            own |= {"mask": view.mask and view.mask.hidden, "descriptors": own["descriptors"].astype(np.float16)}
            arrays |= {f"{len(lenses)}/{name}": array for name, array in own.items() if array is not None}
            lenses.append((view.camera, view.mapped_lens, view.known_centre))
    if not lenses:
        return None
    map_id, block = stored.manifest.fingerprint, pack(arrays)
    facts = _Facts(stamp=stamp, map_id=map_id, describer=_describer(stored), lenses=lenses, crc32=zlib.crc32(block))
    return facts.model_dump_json().encode() + b"\n" + block


def read_features(path: Path, stored: StoredMap) -> tuple[float, list[DescribedView]]:
    """With its timestamp. Each view's image is a drawing of where its features lay."""
    try:
        file = OpenFile(path.resolve())
        head, _, block = file.read(0, min(len(file), MOST_BYTES)).partition(b"\n")
        if (facts := _Facts.model_validate_json(head)).crc32 != zlib.crc32(block):
            raise Damage("it fails its checksum")
        arrays = unpack(block)
        views = [_view(arrays, number, *lens) for number, lens in enumerate(facts.lenses)]
    except (Damage, KeyError, ValueError):
        raise SourceError(f"{path} is damaged, or does not hold the features of a query") from None
    if facts.describer != _describer(stored):
        raise SourceError(
            f"{path} was made for the map {facts.map_id!r:.20}, and {stored.path} is of another build, which describes "
            "images otherwise. Give that map, or any that was made from it by appending or editing"
        )
    return facts.stamp, views


def _describer(stored: StoredMap) -> str:
    table = stored.manifest.tables.get(FEATURE_TABLE)
    return f"{stored.info.tokenizer_sha256} {stored.info.features} {table and table.crc32}"


def _view(
    arrays: dict[str, Array], number: int, camera: Camera, mapped_lens: bool, known_centre: bool
) -> DescribedView:
    own = {name.partition("/")[2]: array for name, array in arrays.items() if name.startswith(f"{number}/")}
    own["descriptors"] = own["descriptors"].astype(np.float32)
    features, mask = (
        Features(*(own[one.name] for one in fields(Features))),
        Mask(own["mask"]) if "mask" in own else None,
    )
    view = View(_drawing(features, camera), camera, own["body"], mask, mapped_lens, known_centre, own.get("ground"))
    return DescribedView(view, Description(own["token"], own["layout"], np.empty(0)), lambda: features, drawn=True)


def _drawing(features: Features, camera: Camera) -> Image:
    image = np.full((camera.height, camera.width, 3), 40, np.uint8)
    for x, y in features.pixels.astype(int).tolist():
        cv2.circle(image, (x, y), camera.width // 320 + 1, (170, 170, 170), cv2.FILLED)
    return image
