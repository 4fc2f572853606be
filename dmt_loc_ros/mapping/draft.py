"""The next generation of a map, while it is made. A query can read it like a stored map."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.core.mask import Mask
from dmt_loc_ros.features.landmarks import Landmarks
from dmt_loc_ros.laser.grid import OccupancyGrid
from dmt_loc_ros.laser.registration import misfit
from dmt_loc_ros.localization.map_network import load_feature_kind
from dmt_loc_ros.mapping.ingest.cache import CachedKeyframe
from dmt_loc_ros.mapping.ingest.jumps import DRIFT, travel_m
from dmt_loc_ros.mapping.ingest.run import IngestedRun
from dmt_loc_ros.mapping.workshop import Workshop
from dmt_loc_ros.maps.contents import Finding, Keyframe, LookAlike, MapInfo, Run
from dmt_loc_ros.maps.edits import Similarity, without_retired


@dataclass(frozen=True, eq=False)
class NewRun:
    record: Run
    keyframes: Array
    """Their indices in the draft, which follow one another."""
    masks: Mapping[int, Mask]
    """By camera."""
    recorded: IngestedRun | None = None
    """None for a run of another map, which has no images."""
    notes: list[Finding] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Drive:
    """What a robot recorded without a break, with all its cameras. Or all that comes from another map."""

    name: str
    runs: Sequence[NewRun]
    keyframes: Array
    """In the order of time."""
    travel_m: Array
    """Up to each of them."""
    resumed: bool = False
    """It is not the first of its recording."""

    @property
    def on_odometry(self) -> bool:
        return self.runs[0].recorded is not None and self.runs[0].record.on_odometry

    @property
    def learned(self) -> bool:
        """The map itself has given it its poses."""
        return all(run.record.learned for run in self.runs)

    def within_drift(self, place: int, error_m: Array) -> Array:
        """A mask of its keyframes over which that error, of the one at this place, may have built up."""
        return np.abs(self.travel_m - self.travel_m[place]) < error_m / DRIFT


@dataclass(frozen=True)
class Adjusted:
    """What the bundle adjustment has found of one keyframe."""

    landmarks: int
    """Apart from those on the floor."""
    ties: int
    """The points that were seen both up to it and after it."""
    disagreement_deg: float
    """Between the images and the given poses, around here."""
    with_depth: bool


class Draft:
    """The old map's keyframes and then the new ones, by index. Only here does anything change while a map is made."""

    def __init__(self, workshop: Workshop, info: MapInfo | None = None) -> None:
        """`info` describes a map that has no earlier generation to continue."""
        self.workshop, self.old = workshop, (old := workshop.writer.existing)
        self.info, self.kind = info or workshop.writer.edited.info, load_feature_kind(old) if old else None
        self.first_new = len(old or ())
        self.runs: list[NewRun] = []
        self.drives: list[Drive] = []
        self.new: dict[int, Keyframe] = {}
        """As they came, but without their arrays."""
        self.images: dict[int, CachedKeyframe] = {}
        self.stamps: Array = old.stamps if old else np.empty(0)
        self.learned: Array = old.learned if old else np.empty(0, bool)
        self.poses = old.poses.copy() if old else np.empty((0, 4, 4))
        self.given = self.poses.copy()
        """The poses that hold the structure in the map's frame."""
        self.interpolated: set[int] = set()
        """The keyframes whose given pose was not measured, but filled in between others."""
        self.adjusted: dict[int, Adjusted] = {}
        self.kept = np.ones(self.first_new, dtype=bool)
        self.retired: Array = np.empty(0, np.uint64)
        self.similarity, self.erased = Similarity(), False
        """Applies to the old keyframes, once the steps are done."""
        self.bend = 0.0, 0.0
        """Of the new runs that have only odometry."""
        self.grid: OccupancyGrid | None = None
        """In place of the one that the map names."""
        self.tables: dict[str, dict[str, Array]] = {}
        self.look_alikes: list[tuple[LookAlike, Pose]] = []
        """Each with the pose that its `other` keyframe had then."""
        self._arrays: dict[int, Callable[[], dict[str, Array]]] = {}
        self._tokens: dict[int, Array] = {}
        self.add_look_alikes(self.info.look_alikes)

    def add_run(
        self, record: Run, keyframes: Iterable[Keyframe], masks: Mapping[int, Mask], recorded: IngestedRun | None = None
    ) -> NewRun:
        first = len(self.poses)
        for index, keyframe in enumerate(keyframes, first):
            self.new[index], self._tokens[index] = replace(keyframe, arrays={}), keyframe.token
            self.store(index, keyframe.arrays)
        indices = np.arange(first, self.first_new + len(self.new))
        poses, stamps = zip(*((self.new[index].pose, self.new[index].stamp) for index in indices.tolist()), strict=True)
        self.poses, self.given = np.concatenate([self.poses, poses]), np.concatenate([self.given, poses])
        self.stamps, self.kept = np.append(self.stamps, stamps), np.append(self.kept, [True] * len(poses))
        self.learned = np.append(self.learned, [record.learned] * len(poses))
        self.runs.append(NewRun(record, indices, masks, recorded))
        return self.runs[-1]

    def add_drive(self, recorded: Sequence[IngestedRun], resumed: bool = False) -> None:
        runs = [self.add_run(run.record, run.keyframes(), run.masks, run) for run in recorded]
        for run, own in zip(runs, recorded, strict=True):
            self.images.update(zip(run.keyframes.tolist(), own.route, strict=True))
        keyframes, lead = np.concatenate([run.keyframes for run in runs]), max((run.keyframes for run in runs), key=len)
        keyframes = keyframes[np.argsort(self.stamps[keyframes], kind="stable")]
        self.interpolated.update(one for one in keyframes.tolist() if self.images[one].interpolated)
        travel = np.interp(self.stamps[keyframes], self.stamps[lead], travel_m(self.given[lead]))
        self.drives.append(Drive(recorded[0].name, runs, keyframes, travel, resumed))

    def describe(self, **fields: object) -> None:
        """Changes these fields of `info`."""
        self.info = self.info.model_copy(update=fields)

    def take_grid(self, grid: OccupancyGrid | None, name: str) -> None:
        """That of a recording or another map, which must fit any that the map has. SLAM's newest is its largest."""
        known = self.grid or (self.old.grid if self.old else None)
        if grid and known and (why := misfit(known, grid)):
            raise MapError(
                f"{name} was made in another occupancy grid than the map, so the two have different origins: {why}. "
                "Bring a map of either into the other's grid with `dmt-loc map transform --to-grid`, and merge them"
            )
        if grid and (known or not self.old):  # An older map may be in any.
            self.grid = grid

    def add_look_alikes(self, pairs: Iterable[LookAlike]) -> None:
        self.look_alikes += [(pair, self.poses[pair.other].copy()) for pair in pairs]

    def kept_of(self, runs: Iterable[NewRun]) -> list[int]:
        return [one for run in runs for one in run.keyframes[self.kept[run.keyframes]].tolist()]

    def has_depth(self, keyframe: int) -> bool:
        """That its landmarks do not contradict."""
        return self.adjusted[keyframe].with_depth if keyframe in self.adjusted else self.images[keyframe].has_depth

    def leave_out(self, keyframes: Array) -> None:
        """New ones. They lose their landmarks too, which would pass for repeats of the site."""
        self.kept[keyframes] = False
        for keyframe in keyframes.tolist():
            arrays = self.arrays(keyframe)
            self.store(keyframe, {name: arrays[name][:0] for name in Landmarks.ARRAYS if name in arrays})

    def store(self, keyframe: int, arrays: dict[str, Array], token: Array | None = None) -> None:
        """Beside the arrays that a new keyframe has. They wait on disk, so that memory stays flat."""
        self._arrays[keyframe] = self.workshop.cache.put(self._arrays.get(keyframe, dict)() | arrays)
        if token is not None:
            self._tokens[keyframe] = token
            vars(self).pop("_token_table", None)

    def arrays(self, keyframe: int) -> dict[str, Array]:
        if self.old is None or keyframe >= self.first_new:
            return self._arrays[keyframe]()
        arrays = self.old.arrays(keyframe)
        return without_retired(arrays, self.old.point_keys(keyframe), self.retired) if len(self.retired) else arrays

    def spacing_m(self, quantile: float) -> float:
        steps = np.linalg.norm(np.diff(self.poses[self.kept, :3, 3], axis=0), axis=1)
        return float(np.quantile(steps, quantile)) if len(steps) else 0.0

    def nearest(self, token: Array, k: int) -> tuple[Array, Array]:
        similarities = np.einsum("nc,c->n", self._token_table, token)
        ids = np.argsort(-similarities, kind="stable")[:k]
        return ids, similarities[ids]

    def tokens(self, keyframes: ArrayLike) -> Array:
        return self._token_table[np.asarray(keyframes)]

    @cached_property
    def _token_table(self) -> Array:
        new = [token[None] for token in self._tokens.values()]
        return np.concatenate([*(self.old.token_tables if self.old else ()), *new], dtype=np.float32)
