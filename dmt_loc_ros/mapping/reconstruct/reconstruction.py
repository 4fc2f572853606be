"""Reconstruction of recorded runs, stretch by stretch: each keyframe gets its landmarks and a refined pose."""

import functools
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing

import numpy as np

from dmt_loc_ros.core.arrays import Array, Depth, Image, Pose
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.core.parallel import in_parallel
from dmt_loc_ros.core.transforms import invert
from dmt_loc_ros.features.features import FLOOR, MIN_FEATURES
from dmt_loc_ros.features.kind import FeatureKind
from dmt_loc_ros.features.registry import DEFAULT_KIND
from dmt_loc_ros.geometry.planar import mount_of, on_the_level
from dmt_loc_ros.geometry.priors import ALL_AXES, NO_AXES, VERTICAL
from dmt_loc_ros.mapping.checkpoints import Arrays, checksum
from dmt_loc_ros.mapping.draft import Adjusted, Draft, NewRun
from dmt_loc_ros.mapping.ingest.cache import CachedKeyframe
from dmt_loc_ros.mapping.ingest.jumps import jumps_along
from dmt_loc_ros.mapping.reconstruct.structure import Sighting, reconstruct
from dmt_loc_ros.mapping.workshop import Workshop
from dmt_loc_ros.maps.contents import FEATURE_TABLE, Finding
from dmt_loc_ros.networks.network import TokenNetwork

STRETCH, STRETCH_ON_ODOMETRY = 100, 40
"""Keyframes in one bundle adjustment. This bound keeps memory flat and time linear in the length of the route.
Over more than the second, odometry strays too far to start from, and images lose the scale."""

OVERLAP = 10
TURNED_DEG = 8.0
_KEYFRAMES_TO_FIT_FEATURES = 24


def reconstruct_runs(draft: Draft, runs: Sequence[NewRun]) -> None:
    if draft.info.kind == "tokens-only" or not (runs := [run for run in runs if run.recorded]):
        return
    if draft.kind is None:
        draft.kind = _fitted_features(list(draft.images.values()), draft.workshop)
        draft.describe(features=draft.kind.name)
        draft.tables[FEATURE_TABLE] = draft.kind.table
    draft.kind.match_on(draft.workshop.network.device)
    for run in runs:
        _Reconstruction(draft, draft.kind, run).run()
    if max(one.landmarks for one in draft.adjusted.values()) < MIN_FEATURES and not runs[0].record.learned:
        raise MapError(
            f"no points could be triangulated from the {len(draft.new)} keyframe{'s' * (len(draft.new) > 1)}. That "
            "takes two or more sharp, overlapping views from different positions, or depth images. --tokens-only "
            "needs neither"
        )


def ground_from_camera(draft: Draft, run: NewRun) -> Pose | None:
    """None unless the run was driven on a level floor."""
    return None if run.recorded and run.recorded.collection else mount_of(draft.given[run.keyframes])


def _fitted_features(route: Sequence[CachedKeyframe], workshop: Workshop) -> FeatureKind:
    sample, network = route[:: len(route) // _KEYFRAMES_TO_FIT_FEATURES + 1], workshop.network
    inputs = ["features", network.backbone_sha256, network.config, *(keyframe.fingerprint() for keyframe in sample)]
    images = (_with_feature_map(network, keyframe) for keyframe in sample)
    return DEFAULT_KIND(workshop.checkpoints.result(inputs, lambda: DEFAULT_KIND.fit(images).table))


class _Reconstruction:
    def __init__(self, draft: Draft, kind: FeatureKind, run: NewRun) -> None:
        self._draft, self._kind, self._run, self._workshop = draft, kind, run, draft.workshop
        self._mount, self._on_odometry = ground_from_camera(draft, run), run.record.on_odometry

    def run(self) -> None:
        """While one stretch is adjusted, the features of the next are found."""
        route, first_needed = self._run.keyframes.tolist(), 0  # A resumed build needs none of those that it has done.

        def coming() -> Generator[tuple[int, Sighting], None, None]:
            rest = route[first_needed:]
            with closing(in_parallel(self._sighting, rest, self._workshop.threads, STRETCH)) as sightings:
                for done, pair in enumerate(zip(rest, sightings, strict=True), first_needed + 1):
                    self._workshop.progress(f"Reconstructing {self._run.record.name}", done, len(route))
                    yield pair

        @functools.lru_cache(OVERLAP)
        def sighting(keyframe: int) -> Sighting:
            nonlocal first_needed
            first_needed = keyframe - route[0]
            return next(found for one, found in stream if one == keyframe)

        with closing(coming()) as stream:
            for stretch, carried in self._stretches(route):
                self._settle(stretch, carried, sighting)

    def _stretches(self, route: list[int]) -> Iterator[tuple[list[int], int]]:
        """Each with the number of keyframes that it shares with the one before. None is shared across a pose jump."""
        recorded, start, carried = self._run.recorded, 0, 0
        jumps = jumps_along(recorded.route, self._draft.given[route]) if recorded and not recorded.collection else {}
        for index in range(1, len(route)):
            if index in jumps or index - start == (STRETCH_ON_ODOMETRY if self._on_odometry else STRETCH):
                yield route[start:index], carried
                carried = 0 if index in jumps else OVERLAP
                start = index - carried
        yield route[start:], carried

    def _settle(self, stretch: list[int], carried: int, see: Callable[[int], Sighting]) -> None:
        """The first `carried` keyframes tie the stretch to the one before. Each keeps its nearer half of them."""
        draft, first = self._draft, carried // 2
        settled = draft.poses[stretch[: 0 if self._on_odometry else carried]]
        inputs = ["landmarks", checksum(self._kind.table), settled.tolist(), draft.info.points, self._on_odometry]
        inputs += [self._workshop.network.backbone_sha256, draft.given[stretch].tolist()]
        inputs += [(draft.images[one].fingerprint(), one in draft.interpolated) for one in stretch]
        found = self._workshop.checkpoints.result(inputs, lambda: self._structure(list(map(see, stretch)), settled))
        draft.describe(points=draft.info.points + int(found["points"]))
        poses = found["poses"]
        if self._on_odometry and carried:  # Only one pose ties it, so that each stretch has the wheels' scale.
            motion = draft.poses[stretch[first]] @ invert(poses[first])
            poses = (motion if self._mount is None else on_the_level(motion, poses[first])) @ poses
        draft.poses[stretch[first:]] = poses[first:]
        for index, keyframe in list(enumerate(stretch))[first:]:
            draft.store(
                keyframe, {name.split("/")[1]: rows for name, rows in found.items() if name.startswith(f"{index}/")}
            )
            with_depth = draft.images[keyframe].has_depth and not found["depth_refused"]
            counts = int(found["upright"][index]), int(found["ties"][index])
            draft.adjusted[keyframe] = Adjusted(*counts, float(found["disagreements_deg"][index]), with_depth)
        if (turn_deg := float(found["turn_deg"])) > TURNED_DEG:
            self._note(
                "mount",
                f"from {draft.stamps[stretch[0]]:.2f} s, the motion in the images fits a camera that is turned by "
                f"about {turn_deg:.0f}° from the one in the poses: check its mount, which may have moved",
            )
        if found["depth_refused"]:
            self._note(
                "depth",
                "depth disagrees with triangulation and was not used: check its unit and its alignment to colour",
            )

    def _structure(self, views: list[Sighting], settled: Pose) -> Arrays:
        held = (VERTICAL if self._mount is not None else NO_AXES) if self._on_odometry else ALL_AXES
        parts = dict(vars(reconstruct(views, self._kind, settled, self._draft.info.points, held)))
        parts["upright"] = [np.sum(landmarks.families != FLOOR) for landmarks in parts["landmarks"]]
        stored = [landmarks.to_arrays(self._kind) for landmarks in parts.pop("landmarks")]
        arrays = {f"{index}/{name}": array for index, own in enumerate(stored) for name, array in own.items()}
        return arrays | {name: np.asarray(value) for name, value in parts.items()}

    def _sighting(self, index: int) -> Sighting:
        keyframe, draft = self._draft.images[index], self._draft
        image, camera, feature_map = _with_feature_map(self._workshop.network, keyframe)
        floor = None if self._mount is None else self._kind.detect_floor(image, camera, self._mount[2, :3])
        detected = self._kind.detect(image, camera).joined(floor)
        features = self._kind.describe(detected.outside(keyframe.mask), feature_map)
        depths = _depths_at(keyframe.read_depth(), features.places) if keyframe.has_depth else np.zeros(len(features))
        return Sighting(features, depths, draft.given[index], keyframe.odom_from_camera, index in draft.interpolated)

    def _note(self, kind: str, message: str) -> None:
        if all(note.kind != kind for note in (*self._run.record.findings, *self._run.notes)):
            self._run.notes.append(Finding(kind=kind, message=message))


def _with_feature_map(network: TokenNetwork, keyframe: CachedKeyframe) -> tuple[Image, Camera, Array]:
    assert keyframe.camera is not None
    return keyframe.read_image(), keyframe.camera, keyframe.feature_map(network.backbone)


def _depths_at(depth: Depth, places: Array) -> Array:
    """Zero at the edges of objects, where a feature may lie on either side."""
    size = np.array(depth.shape[::-1])
    around = places[:, None] + 0.004 * np.array([[0, 0], [-1, -1], [-1, 1], [1, -1], [1, 1]])
    columns, rows = np.clip(around * size, 0, size - 1).astype(int).T
    samples = depth[rows, columns].astype(np.float64)
    return np.where(np.ptp(samples, axis=0) < 0.1 * samples[0], samples[0], 0.0)
