"""Pitts250k (Torii et al., 2013), MSLS (Warburg et al., 2020) and Nordland (Sünderhauf et al., 2013), as they come."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.io import loadmat

from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.sources.collection import by_name
from dmt_loc_ros.sources.confined import inside
from dmt_loc_ros.sources.tables import read_text

MSLS_CITIES = {"val": ("cph", "sf"), "test": ("miami", "athens", "buenosaires", "stockholm", "bengaluru", "kampala")}
MSLS_REACH_M = 25.0
CITIES_APART_M = 1e7
"""Each city's coordinates are in its own UTM zone."""
NORDLAND_REACH_FRAMES, NORDLAND_FRAME_M = 10, 2.4


@dataclass(frozen=True)
class Place:
    image: Path
    east_m: float
    north_m: float
    heading_deg: float = 0.0
    """Clockwise, as far as the data set tells. Only training uses it."""
    pitch_deg: float = 0.0


@dataclass(frozen=True)
class PlaceSet:
    database: list[Place]
    queries: list[Place]
    reach_m: float | None
    """A database image this near to a query is right. None where the truth is withheld."""


def pitts250k(root: Path, split: str) -> PlaceSet:
    """With NetVLAD's specification, datasets/pitts250k_SPLIT.mat."""
    if not (path := root / f"datasets/pitts250k_{split}.mat").exists():
        raise SourceError(f"{path} is missing: unpack NetVLAD's data set specifications there")
    _, database, database_utm, queries, query_utm, _, _, reach_m, *_ = loadmat(path)["dbStruct"].item()

    def places(folder: Path, names: np.ndarray, utm: np.ndarray) -> list[Place]:
        files = [inside(folder, name.item()) for name in names.ravel()]
        tiles = [re.search(r"pitch(\d+)_yaw(\d+)", file.name).groups() for file in files]
        rows = zip(files, utm.T.tolist(), tiles, strict=True)
        return [Place(file, *xy, 30.0 * int(yaw), 30.0 * (int(pitch) - 1)) for file, xy, (pitch, yaw) in rows]

    in_queries = places(root / "queries_real", queries, query_utm)
    return PlaceSet(places(root, database, database_utm), in_queries, float(reach_m.item()))


def msls(root: Path, split: str) -> PlaceSet:
    """The images of its subtask 'all', without panoramas."""
    sides: dict[str, list[Place]] = {"database": [], "query": []}
    for number, city in enumerate(MSLS_CITIES[split]):
        for side, places in sides.items():
            folder = root / ("test" if split == "test" else "train_val") / city / side
            tables = ["seq_info", "subtask_index", *(["raw", "postprocessed"] if split == "val" else [])]
            for index, parts in enumerate(zip(*(_rows(folder / f"{name}.csv") for name in tables), strict=True)):
                row = {"easting": index, "northing": 0, "ca": 0, "pano": "False"}
                row |= {name: value for part in parts for name, value in part.items()}
                if row["all"] == "True" and row["pano"] == "False":
                    east_m, image = float(row["easting"]) + number * CITIES_APART_M, f"images/{row['key']}.jpg"
                    places.append(Place(inside(folder, image), east_m, float(row["northing"]), float(row["ca"] or 0)))
    return PlaceSet(sides["database"], sides["query"], MSLS_REACH_M if split == "val" else None)


def _rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(read_text(path).splitlines()))


def nordland(root: Path, split: str) -> PlaceSet:
    """Winter in summer's map. Patch-NetVLAD's list, if it is there, leaves out the tunnels and the stops."""
    if (listing := root / "nordland_imageNames_index.txt").exists():
        names = [Path(line).name for line in read_text(listing).split()]
    else:
        names = sorted((file.name for file in root.glob("summer/images-*.png")), key=by_name)
    summer, winter = (
        [Place(inside(root / season, name), 0.0, NORDLAND_FRAME_M * number) for number, name in enumerate(names)]
        for season in ("summer", "winter")
    )
    return PlaceSet(summer, winter, (NORDLAND_REACH_FRAMES + 0.5) * NORDLAND_FRAME_M)
