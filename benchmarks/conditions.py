"""The queries of hard_queries.py: real scenes as they are, degraded, and with a part of another place pasted in."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import cv2
import degradations
import numpy as np
from scipy.spatial.transform import Rotation

from dmt_loc_ros.core.arrays import Image, Pose
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.transforms import compose
from dmt_loc_ros.sources.opening import open_source

QUERIES = {
    "kitchen": ["query"],
    "street": ["query"],
    "facade": ["query"],
    "vicon": ["query"],
    "cabinet": ["query"],
    "walk": ["day", "night"],
}
SPARSE_SPACINGS_M = {"street": (4, 7), "facade": (5,), "vicon": (1,), "kitchen": (0.3,)}
DEGRADED_QUERIES = 30


@dataclass(frozen=True)
class Query:
    image: Image
    camera: Camera | None
    truth: Pose | None
    """None for a view of a place that the map lacks."""


@dataclass(frozen=True)
class Mapping:
    """How the map differs from the scene's default one."""

    spacing_m: float | None = None


@dataclass(frozen=True)
class Condition:
    scene: str
    name: str
    queries: Callable[[], Iterator[Query]]
    mapping: Mapping = field(default_factory=Mapping)


class Conditions:
    def __init__(self, scenes: Path) -> None:
        self._read = cache(lambda scene, folder: _read(scenes / scene / folder))

    def clean(self) -> Iterator[Condition]:
        for scene, folders in QUERIES.items():
            for folder in folders:
                yield Condition(scene, folder, partial(self._as_recorded, scene, folder))
        yield Condition("street", "beyond", partial(self._as_recorded, "street", "beyond"))

    def sparse(self) -> Iterator[Condition]:
        for scene, spacings_m in SPARSE_SPACINGS_M.items():
            for metres in spacings_m:
                queries = partial(self._as_recorded, scene, "query")
                yield Condition(scene, f"keyframes {metres} m apart", queries, Mapping(spacing_m=metres))

    def degraded(self) -> Iterator[Condition]:
        for scene in ("kitchen", "street"):
            for name, change in self._changes().items():
                yield Condition(scene, name, partial(self._changed, scene, change))

    def lenses(self) -> Iterator[Condition]:
        for scene in ("street", "vicon", "kitchen"):
            for factor in (0.8, 0.9, 0.95, 0.97, 1.03, 1.05, 1.1, 1.2):
                yield Condition(scene, f"focal length {factor - 1:+.0%}", partial(self._miscalibrated, scene, factor))
        yield Condition("vicon", "distortion left out", partial(self._miscalibrated, "vicon", 1.0, distortion=()))

    def uncalibrated(self) -> Iterator[Condition]:
        """A cropped image has a size and a field of view that the map does not know."""
        for scene, (folder, *_) in QUERIES.items():
            for side in (1.0, 0.9, 0.6):
                queries = partial(self._uncalibrated, scene, folder, side)
                yield Condition(scene, f"no calibration, {side:.0%} of each side", queries)
        for scene in ("street", "facade", "vicon"):
            for share in (0.4, 0.6):
                queries = partial(self._uncalibrated_with_poster, scene, share)
                yield Condition(scene, f"no calibration, poster {share:.0%}", queries)
            yield Condition(scene, "no calibration, poster 60%, then cropped", partial(self._cropped_poster, scene))

    def foreign(self) -> Iterator[Condition]:
        for scene in QUERIES:
            yield Condition(scene, "other scenes", partial(self._foreign, scene))

    def posters(self) -> Iterator[Condition]:
        for scene in ("street", "facade", "vicon"):
            for share in (0.1, 0.4, 0.6, 0.75, 0.85):
                yield Condition(scene, f"poster {share:.0%}", partial(self._poster_on_mapped, scene, share))
        for scene in QUERIES:
            for share in (0.1, 0.2):
                yield Condition(scene, f"poster {share:.0%}, unmapped", partial(self._poster_on_unmapped, scene, share))

    def _as_recorded(self, scene: str, folder: str) -> Iterator[Query]:
        return iter(self._read(scene, folder))

    def _uncalibrated(self, scene: str, folder: str, side: float) -> Iterator[Query]:
        queries = self._read(scene, folder)
        return (self._as_photo(query, side) for query in queries[:: max(len(queries) // DEGRADED_QUERIES, 1)])

    def _uncalibrated_with_poster(self, scene: str, share: float) -> Iterator[Query]:
        mapped, queries = ([self._as_photo(q, 0.9) for q in self._read(scene, folder)] for folder in ("map", "query"))
        return self._with_poster(mapped, queries, share)

    def _cropped_poster(self, scene: str) -> Iterator[Query]:
        """The crop takes away true surroundings, so the poster fills up to three quarters of the image."""
        return (self._as_photo(query, 0.9) for query in self._poster_on_mapped(scene, 0.6))

    def _as_photo(self, query: Query, side: float) -> Query:
        return Query(degradations.crop(query.image, side) if side < 1 else query.image, None, query.truth)

    def _miscalibrated(self, scene: str, factor: float, **changes: Any) -> Iterator[Query]:
        queries = self._read(scene, "query")
        for query in queries[:: len(queries) // DEGRADED_QUERIES]:
            focal = {"fx": factor * query.camera.fx, "fy": factor * query.camera.fy}
            yield replace(query, camera=query.camera.model_copy(update=focal | changes))

    def _changes(self) -> dict[str, Callable[[Query, int], Query]]:
        def pixels(change: Callable[..., Image], *values: float, seeded: bool = False) -> Callable[[Query, int], Query]:
            return lambda query, seed: replace(query, image=change(query.image, *values, *[seed] * seeded))

        return {
            **{f"roll {degrees}": partial(self._rolled, degrees) for degrees in (15, 90, 180)},
            "jpeg 10": pixels(degradations.jpeg, 10),
            **{f"exposure 1/{n}": pixels(degradations.low_light, 1 / n, seeded=True) for n in (4, 16, 64)},
            **{f"resolution 1/{n}": partial(self._shrunk, n) for n in (2, 4)},
            **{f"motion blur {n}": pixels(degradations.motion_blur, n, seeded=True) for n in (10, 20)},
            **{f"defocus {n}": pixels(degradations.defocus, n) for n in (4, 8)},
            "lamp": pixels(degradations.lamp, seeded=True),
            "shadows": pixels(degradations.shadows, seeded=True),
            **{f"overexposed {n}": pixels(degradations.exposed, n) for n in (4, 16)},
            "crop 40%": self._cropped,
            **{f"hidden {share:.0%}": partial(self._hidden, share) for share in (0.5, 0.7)},
        }

    def _changed(self, scene: str, change: Callable[[Query, int], Query]) -> Iterator[Query]:
        queries = self._read(scene, "query")
        return (change(query, seed) for seed, query in enumerate(queries[:: len(queries) // DEGRADED_QUERIES]))

    def _rolled(self, degrees: int, query: Query, _: int) -> Query:
        image, old = degradations.roll(query.image, degrees), query.camera
        turn = Rotation.from_euler("z", -degrees, degrees=True).as_matrix()
        height, width = image.shape[:2]
        offset = turn[:2, :2] @ [old.cx - (old.width - 1) / 2, old.cy - (old.height - 1) / 2]
        cx, cy = offset + np.array([width - 1, height - 1]) / 2
        camera = old.model_copy(update={"width": width, "height": height, "cx": cx, "cy": cy})
        return Query(image, camera, query.truth @ compose(turn.T, np.zeros(3)))

    def _shrunk(self, factor: int, query: Query, _: int) -> Query:
        image = degradations.shrink(query.image, factor)
        return Query(image, query.camera.resized(*image.shape[1::-1]), query.truth)

    def _cropped(self, query: Query, _: int) -> Query:
        image, old = degradations.crop(query.image, 0.4), query.camera
        height, width = image.shape[:2]
        centre = {"cx": old.cx - (old.width - width) / 2, "cy": old.cy - (old.height - height) / 2}
        return Query(image, old.model_copy(update={"width": width, "height": height, **centre}), query.truth)

    def _hidden(self, share: float, query: Query, seed: int) -> Query:
        others = self._read("facade", "query")
        return replace(query, image=degradations.occlude(query.image, others[seed % len(others)].image, share, seed))

    def _foreign(self, scene: str) -> Iterator[Query]:
        for other, folders in QUERIES.items():
            for folder in folders if other != scene else ():
                yield from (replace(query, truth=None) for query in self._read(other, folder))

    def _poster_on_mapped(self, scene: str, share: float) -> Iterator[Query]:
        return self._with_poster(self._read(scene, "map"), self._read(scene, "query"), share)

    def _with_poster(self, mapped: list[Query], queries: list[Query], share: float) -> Iterator[Query]:
        for seed, query in enumerate(queries):
            distant = max(mapped, key=lambda view: np.linalg.norm((view.truth - query.truth)[:3, 3]))
            yield replace(query, image=degradations.poster(query.image, distant.image, share, seed))

    def _poster_on_unmapped(self, scene: str, share: float) -> Iterator[Query]:
        """The strange view is another scene's, stretched to the map's camera."""
        mapped, strange = self._read(scene, "map"), list(self._foreign(scene))
        for seed in range(DEGRADED_QUERIES):
            view, other = (
                mapped[seed * len(mapped) // DEGRADED_QUERIES],
                strange[seed * len(strange) // DEGRADED_QUERIES],
            )
            background = cv2.resize(other.image, view.image.shape[1::-1], interpolation=cv2.INTER_AREA)
            yield Query(degradations.poster(background, view.image, share, seed), view.camera, None)


def _read(folder: Path) -> list[Query]:
    return [Query(frame.read_image(), frame.camera, frame.map_from_camera) for frame in open_source(folder).frames()]
