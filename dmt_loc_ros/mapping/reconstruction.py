"""Reconstruction of cached runs, stretch by stretch: each keyframe gets its landmarks and a refined pose."""

import functools
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing

import numpy as np

from dmt_loc_ros.core.arrays import Array, Depth, Image, Pose
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.parallel import in_parallel
from dmt_loc_ros.core.progress import Progress
from dmt_loc_ros.features.features import FLOOR
from dmt_loc_ros.features.kind import FeatureKind
from dmt_loc_ros.features.registry import DEFAULT_KIND
from dmt_loc_ros.geometry.planar import mount_of
from dmt_loc_ros.mapping import findings
from dmt_loc_ros.mapping.cache import CachedKeyframe
from dmt_loc_ros.mapping.checkpoints import Arrays, Checkpoints, checksum
from dmt_loc_ros.mapping.ingestion import IngestedRun
from dmt_loc_ros.mapping.structure import Sighting, reconstruct
from dmt_loc_ros.maps.contents import Finding
from dmt_loc_ros.networks.network import TokenNetwork

STRETCH = 100
"""Keyframes in one bundle adjustment. This bound keeps memory flat and time linear in the length of the route."""

OVERLAP = 10
TURNED_DEG = 8.0
_KEYFRAMES_TO_FIT_FEATURES = 24


def fit_features(network: TokenNetwork, route: Sequence[CachedKeyframe], checkpoints: Checkpoints) -> FeatureKind:
    sample = route[:: len(route) // _KEYFRAMES_TO_FIT_FEATURES + 1]
    inputs = ["features", network.backbone_sha256, network.config, *(keyframe.fingerprint() for keyframe in sample)]
    images = (_with_feature_map(network, keyframe) for keyframe in sample)
    return DEFAULT_KIND(checkpoints.result(inputs, lambda: DEFAULT_KIND.fit(images).table))


class Reconstruction:
    def __init__(
        self,
        network: TokenNetwork,
        kind: FeatureKind,
        next_point_id: int,
        checkpoints: Checkpoints,
        threads: int,
        progress: Progress,
    ) -> None:
        self._network, self._kind, self._checkpoints, self._progress = network, kind, checkpoints, progress
        self._threads = threads
        self.next_point_id = next_point_id

    def of(self, run: IngestedRun) -> None:
        """While one stretch is adjusted, the features of the next are found."""
        first_needed = 0  # A resumed build needs none of the stretches that it has done.
        mount = None if run.collection else mount_of(np.array([keyframe.given_pose for keyframe in run.route]))
        for keyframe in run.route:
            keyframe.ground_from_camera = mount

        def coming() -> Generator[tuple[CachedKeyframe, Sighting], None, None]:
            route = run.route[first_needed:]
            with closing(in_parallel(self._sighting, route, self._threads, STRETCH)) as sightings:
                for done, pair in enumerate(zip(route, sightings, strict=True), first_needed + 1):
                    self._progress(f"Reconstructing {run.name}", done, len(run.route))
                    yield pair

        @functools.lru_cache(OVERLAP)
        def sighting(keyframe: CachedKeyframe) -> Sighting:
            nonlocal first_needed
            first_needed = numbers[keyframe]
            return next(found for one, found in stream if one is keyframe)

        numbers = {keyframe: number for number, keyframe in enumerate(run.route)}
        with closing(coming()) as stream:
            for stretch, carried in _stretches(run):
                self._settle(run, stretch, carried, sighting)

    def _settle(
        self, run: IngestedRun, stretch: list[CachedKeyframe], carried: int, see: Callable[[CachedKeyframe], Sighting]
    ) -> None:
        """The first `carried` keyframes tie the stretch to the one before."""
        settled = np.array([keyframe.pose for keyframe in stretch[:carried]]).reshape(-1, 4, 4)
        inputs = ["landmarks", checksum(self._kind.table), settled.tolist(), self.next_point_id]
        inputs += [self._network.backbone_sha256, *(keyframe.fingerprint() for keyframe in stretch)]
        found = self._checkpoints.result(inputs, lambda: self._structure(list(map(see, stretch)), settled))
        self.next_point_id += int(found["points"])
        # Of the shared keyframes, each stretch keeps the half that lies deeper inside it.
        for index, keyframe in list(enumerate(stretch))[carried // 2 :]:
            keyframe.pose, keyframe.disagreement_deg = found["poses"][index], found["disagreements_deg"][index]
            keyframe.store({name.split("/")[1]: array for name, array in found.items() if name.startswith(f"{index}/")})
            keyframe.landmark_count = int(found["upright"][index])
        if (turn_deg := float(found["turn_deg"])) > TURNED_DEG:
            message = (
                f"from {stretch[0].stamp:.2f} s, the motion in the images fits a camera that is turned by "
                f"about {turn_deg:.0f}° from the one in the poses: check its mount, which may have moved"
            )
            _note(run, Finding(kind="mount", message=message))
        if found["depth_refused"]:
            message = "depth disagrees with triangulation and was not used: check its unit and its alignment to colour"
            _note(run, Finding(kind="depth", message=message))
            for keyframe in stretch:
                keyframe.has_depth = False

    def _structure(self, views: list[Sighting], settled: Pose) -> Arrays:
        parts = dict(vars(reconstruct(views, self._kind, settled, self.next_point_id)))
        parts["upright"] = [np.sum(landmarks.families != FLOOR) for landmarks in parts["landmarks"]]
        stored = [landmarks.to_arrays(self._kind) for landmarks in parts.pop("landmarks")]
        arrays = {f"{index}/{name}": array for index, own in enumerate(stored) for name, array in own.items()}
        return arrays | {name: np.asarray(value) for name, value in parts.items()}

    def _sighting(self, keyframe: CachedKeyframe) -> Sighting:
        image, camera, feature_map = _with_feature_map(self._network, keyframe)
        up = None if keyframe.ground_from_camera is None else keyframe.ground_from_camera[2, :3]
        floor = None if up is None else self._kind.detect_floor(image, camera, up)
        detected = self._kind.detect(image, camera).joined(floor)
        features = self._kind.describe(detected.outside(keyframe.mask), feature_map)
        depths = _depths_at(keyframe.read_depth(), features.places) if keyframe.has_depth else np.zeros(len(features))
        return Sighting(features, depths, keyframe.given_pose, keyframe.odom_from_camera, keyframe.interpolated)


def _stretches(run: IngestedRun) -> Iterator[tuple[list[CachedKeyframe], int]]:
    """Each with the number of keyframes that it shares with the one before. Nothing is shared across a pose jump."""
    route, start, carried = run.route, 0, 0
    jumps = {} if run.collection else findings.jumps_along(route)
    for index in range(1, len(route)):
        jumped = index in jumps
        if jumped or index - start == STRETCH:
            yield route[start:index], carried
            carried = 0 if jumped else OVERLAP
            start = index - carried
    yield route[start:], carried


def _with_feature_map(network: TokenNetwork, keyframe: CachedKeyframe) -> tuple[Image, Camera, Array]:
    assert keyframe.camera is not None
    return keyframe.read_image(), keyframe.camera, keyframe.feature_map(network.backbone)


def _note(run: IngestedRun, finding: Finding) -> None:
    if all(note.kind != finding.kind for note in run.notes):
        run.notes.append(finding)


def _depths_at(depth: Depth, places: Array) -> Array:
    """Zero at the edges of objects, where a feature may lie on either side."""
    size = np.array(depth.shape[::-1])
    around = places[:, None] + 0.004 * np.array([[0, 0], [-1, -1], [-1, 1], [1, -1], [1, 1]])
    columns, rows = np.clip(around * size, 0, size - 1).astype(int).T
    samples = depth[rows, columns].astype(np.float64)
    return np.where(np.ptp(samples, axis=0) < 0.1 * samples[0], samples[0], 0.0)
