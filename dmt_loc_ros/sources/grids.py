"""Occupancy grids, from map_server's files or from a bag."""

from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import PIL.Image
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.laser.grid import OccupancyGrid
from dmt_loc_ros.sources.bags.storage import storage_files
from dmt_loc_ros.sources.pictures import read_pixels
from dmt_loc_ros.sources.yaml_file import read_yaml


class _Description(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    image: str = Field(min_length=1)
    resolution: float
    origin: tuple[float, float, float]
    negate: bool = False
    occupied_thresh: float = Field(0.65, ge=0, le=1)
    free_thresh: float = Field(0.25, ge=0, le=1)
    mode: Annotated[Literal["trinary", "scale", "raw"], BeforeValidator(lambda mode: str(mode).lower())] = "trinary"


def read_grid(path: Path, topic: str = "") -> OccupancyGrid:
    """Any file that is no bag is taken for map_server's, whatever its name."""
    if not path.exists():
        raise SourceError(f"{path} does not exist")
    if path.suffix.lower() in (".pgm", ".png", ".bmp"):
        raise SourceError(f"{path} has no scale or origin: give the YAML file that map_saver wrote beside it")
    if not (path.is_dir() or path.name == "metadata.yaml" or storage_files(path)):
        return _from_yaml(path)
    from dmt_loc_ros.sources.bags.grids import last_grid  # The node seldom needs the readers of bags.

    return last_grid(path, topic)


def _from_yaml(path: Path) -> OccupancyGrid:
    """As Nav2's map_server reads it since Jazzy."""
    description = read_yaml(path, _Description, "a map_server file")
    image = path.parent / description.image
    cells = _occupancy_by_shade(description)[_shades(image)]
    if description.mode != "raw":
        cells[_transparent(image)] = -1
    grid = OccupancyGrid.placed(cells[::-1].copy(), description.resolution, *description.origin[:2])
    if grid is None:
        raise SourceError(f"the grid in {path} has an impossible resolution ({description.resolution:g} m) or origin")
    return grid


def _shades(image: Path) -> Array:
    """From 0 to 255. That of a colour is its luma."""
    pixels = read_pixels(image)
    if pixels.ndim == 3:
        return pixels @ np.array([299, 587, 114], np.uint32) // 1000
    return pixels if pixels.dtype == np.uint8 else pixels // 257


def _transparent(image: Path) -> Array:
    """Even in part."""
    with PIL.Image.open(image) as opened:
        return np.asarray(opened.convert("RGBA").getchannel("A")) < 255


def _occupancy_by_shade(description: _Description) -> Array:
    """In single precision, which decides on which side of a threshold such as 0.2 its own shade falls."""
    shades = np.arange(256, dtype=np.float32)
    if description.mode == "raw":
        return np.where(shades <= 100, shades, -1).astype(np.int8)
    occupancy = shades / 255 if description.negate else 1 - shades / 255
    free, occupied = np.float32(description.free_thresh), np.float32(description.occupied_thresh)
    between = np.floor(np.interp(occupancy, (free, occupied), (0, 100)) + 0.5) if description.mode == "scale" else -1
    return np.select([occupancy <= free, occupancy >= occupied], [0, 100], between).astype(np.int8)
