"""Reconstruction of a cached run, stretch by stretch: each keyframe gets its landmarks and a refined pose."""

from collections.abc import Callable

import numpy as np

from dmt_loc_ros.core.arrays import Array, Depth
from dmt_loc_ros.core.progress import Progress
from dmt_loc_ros.features.features import Features
from dmt_loc_ros.features.kind import FeatureKind
from dmt_loc_ros.mapping import findings
from dmt_loc_ros.mapping.cache import CachedKeyframe
from dmt_loc_ros.mapping.ingestion import IngestedRun
from dmt_loc_ros.mapping.structure import Sighting, reconstruct
from dmt_loc_ros.maps.contents import Finding

STRETCH = 100
"""Keyframes in one bundle adjustment. This bound keeps memory flat and time linear in the length of the route."""

OVERLAP = 10
TURNED_DEG = 8.0


def reconstruct_run(
    run: IngestedRun,
    kind: FeatureKind,
    extract: Callable[[CachedKeyframe], Features],
    next_point_id: int,
    progress: Progress,
) -> int:
    """Returns the next unused point id."""
    stretch = _Stretch(run, kind, next_point_id)
    for done, keyframe in enumerate(run.route, 1):
        stretch.add(keyframe, extract(keyframe))
        progress(f"Reconstructing {run.name}", done, len(run.route))
    stretch.settle(carry=0)
    return stretch.next_point_id


class _Stretch:
    """The keyframes whose features are in memory. It settles them when it is full, and at a pose jump."""

    def __init__(self, run: IngestedRun, kind: FeatureKind, next_point_id: int) -> None:
        self._run, self._kind, self.next_point_id = run, kind, next_point_id
        self._keyframes: list[CachedKeyframe] = []
        self._views: list[Sighting] = []
        self._carried = 0

    def add(self, keyframe: CachedKeyframe, features: Features) -> None:
        if self._keyframes and findings.jump(self._keyframes[-1], keyframe):
            self.settle(carry=0)
        elif len(self._keyframes) == STRETCH:
            self.settle(carry=OVERLAP)
        depths = _depths_at(keyframe.read_depth(), features.places) if keyframe.has_depth else np.zeros(len(features))
        self._keyframes.append(keyframe)
        self._views.append(Sighting(features, depths, keyframe.given_pose, keyframe.odom_from_camera))

    def settle(self, carry: int) -> None:
        """Reconstruct, and keep the last `carry` keyframes to tie the next stretch to this one."""
        settled = np.array([keyframe.pose for keyframe in self._keyframes[: self._carried]]).reshape(-1, 4, 4)
        structure = reconstruct(self._views, self._kind, settled, self.next_point_id)
        self.next_point_id += structure.points
        # Of the shared keyframes, each stretch keeps the half that lies deeper inside it.
        for index in range(self._carried // 2, len(self._keyframes)):
            keyframe, landmarks = self._keyframes[index], structure.landmarks[index]
            keyframe.pose, keyframe.disagreement_deg = structure.poses[index], structure.disagreements_deg[index]
            keyframe.landmark_count = len(landmarks)
            keyframe.store(landmarks.to_arrays(self._kind))
        if structure.turn_deg > TURNED_DEG:
            message = (
                f"from {self._keyframes[0].stamp:.2f} s, the motion in the images fits a camera that is turned by "
                f"about {structure.turn_deg:.0f}° from the one in the poses: check its mount, which may have moved"
            )
            self._note(Finding(kind="mount", message=message))
        if structure.depth_refused:
            message = "depth disagrees with triangulation and was not used: check its unit and its alignment to colour"
            self._note(Finding(kind="depth", message=message))
            for keyframe in self._keyframes:
                keyframe.has_depth = False
        keep = len(self._keyframes) - carry
        self._keyframes, self._views, self._carried = self._keyframes[keep:], self._views[keep:], carry

    def _note(self, finding: Finding) -> None:
        if all(note.kind != finding.kind for note in self._run.notes):
            self._run.notes.append(finding)


def _depths_at(depth: Depth, places: Array) -> Array:
    """Zero at the edges of objects, where a feature may lie on either side."""
    size = np.array(depth.shape[::-1])
    around = places[:, None] + 0.004 * np.array([[0, 0], [-1, -1], [-1, 1], [1, -1], [1, 1]])
    columns, rows = np.clip(around * size, 0, size - 1).astype(int).T
    samples = depth[rows, columns].astype(np.float64)
    return np.where(np.ptp(samples, axis=0) < 0.1 * samples[0], samples[0], 0.0)
