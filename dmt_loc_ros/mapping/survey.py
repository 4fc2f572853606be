"""One pass over a recording: its keyframes, their landmarks, and what is wrong with it."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from dmt_loc_ros.core.arrays import Array, Depth, Image
from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.errors import ImageError, SourceError
from dmt_loc_ros.core.frame import Frame, FrameNames
from dmt_loc_ros.core.progress import Progress
from dmt_loc_ros.core.settings import BuildSettings
from dmt_loc_ros.core.transforms import quaternion_xyzw
from dmt_loc_ros.features import sift
from dmt_loc_ros.mapping import findings
from dmt_loc_ros.mapping.keyframes import KeyframeSelector
from dmt_loc_ros.mapping.mount import mount_error_deg, mount_finding
from dmt_loc_ros.mapping.spool import Spooled
from dmt_loc_ros.mapping.structure import View, reconstruct
from dmt_loc_ros.maps.contents import Finding, Run, RunCamera
from dmt_loc_ros.sources.source import Source

STRETCH = 100
"""Keyframes in one bundle adjustment. This bound keeps memory flat and time linear in the length of the route."""

OVERLAP = 10
UNCONVERGED_SIGMA_M = 0.6
REFUSED_MOUNT_DEG = 30.0


@dataclass
class Survey:
    """A run before it has a place in a map."""

    name: str
    camera: Camera | None
    names: FrameNames
    base_from_camera: Array | None
    route: list[Spooled] = field(default_factory=list)
    notes: list[Finding] = field(default_factory=list)

    def run(self, first_id: int, tokens_only: bool) -> Run:
        found = self.notes + findings.pose_jumps(self.route, first_id)
        if not tokens_only:
            found += findings.turns_on_the_spot(self.route, first_id) + findings.weak_stretches(self.route, first_id)
        mount = self.base_from_camera
        vector = None if mount is None else (*mount[:3, 3], *quaternion_xyzw(mount))
        return Run(
            name=self.name,
            keyframes=len(self.route),
            cameras=(RunCamera(frame=self.names.camera, given=self.camera, base_from_camera=vector),),
            base_frame=self.names.base,
            used_depth=any(keyframe.has_depth for keyframe in self.route),
            findings=tuple(found),
        )


class Surveyor:
    """Reads one source. It gives one survey for each camera calibration that the source goes through."""

    def __init__(self, source: Source, settings: BuildSettings, files: Iterator[Path], progress: Progress) -> None:
        """`files` gives each keyframe its place in the spool."""
        self._source, self._settings, self._files, self._progress = source, settings, files, progress
        self._unconverged: list[float] = []
        self._unreadable: list[str] = []

    def surveys(self) -> list[Survey]:
        runs = itertools.groupby(self._keyframes(), key=lambda keyframe: (keyframe[0].camera, keyframe[0].names))
        surveys = [self._survey(keyframes) for _, keyframes in runs]
        notes = [Finding(kind="source", message=warning) for warning in self._source.warnings]
        if self._unreadable:
            message = f"{len(self._unreadable)} images could not be read. The first: {self._unreadable[0]}"
            notes.append(Finding(kind="source", message=message))
        if self._unconverged:
            message = (
                f"{len(self._unconverged)} frames between {self._unconverged[0]:.2f} s and {self._unconverged[-1]:.2f} "
                f"s were left out: the localizer had not converged (its sigma was over {UNCONVERGED_SIGMA_M} m)"
            )
            notes.append(Finding(kind="unconverged", message=message))
        if not surveys:
            raise SourceError("; ".join([f"{self._source.name} has no usable frame", *(n.message for n in notes)]))
        surveys[0].notes += notes
        return surveys

    def _keyframes(self) -> Iterator[tuple[Frame, Image, Depth | None]]:
        selector = KeyframeSelector(self._settings)
        for done, frame in enumerate(self._source.frames(), 1):
            self._progress(f"Reading {self._source.name}", done, self._source.count)
            if (frame.position_sigma_m or 0.0) > UNCONVERGED_SIGMA_M:
                self._unconverged.append(frame.stamp)
            elif selector.wants(frame):
                try:
                    image = frame.read_image()
                    depth = frame.read_depth() if frame.read_depth and self._settings.depth else None
                except ImageError as error:
                    self._unreadable.append(str(error))
                else:
                    selector.take(frame)
                    yield frame, image, depth

    def _survey(self, keyframes: Iterator[tuple[Frame, Image, Depth | None]]) -> Survey:
        first = next(keyframes)
        survey = Survey(self._source.name, first[0].camera, first[0].names, first[0].base_from_camera)
        stretch = None if self._settings.tokens_only else _Stretch(survey)
        for frame, image, depth in itertools.chain([first], keyframes):
            keyframe = Spooled.create(next(self._files), frame, image, depth)
            if stretch:
                stretch.add(keyframe, image, depth)
            survey.route.append(keyframe)
        if stretch:
            stretch.settle(carry=0)
        if lost := findings.lost_at_start(survey.route):
            message = (
                f"the first {lost} keyframes were left out: the pose jumps far at {survey.route[lost].stamp:.2f} s, "
                "so the localizer had not converged before then"
            )
            survey.notes.append(Finding(kind="unconverged", message=message))
            del survey.route[:lost]
        return survey


class _Stretch:
    """The keyframes whose features are in memory. It settles them when it is full, and at a pose jump."""

    def __init__(self, survey: Survey) -> None:
        if survey.camera is None:
            raise SourceError(
                f"{survey.name} has no camera calibration. Add a CameraInfo topic or a camera.yaml, "
                "or build with --tokens-only, which needs none"
            )
        self._survey, self._camera = survey, survey.camera
        self._keyframes: list[Spooled] = []
        self._views: list[View] = []
        self._carried = 0
        self._points = 0

    def add(self, keyframe: Spooled, image: Image, depth: Depth | None) -> None:
        if self._keyframes and findings.jump(self._keyframes[-1], keyframe):
            self.settle(carry=0)
        elif len(self._keyframes) == STRETCH:
            self.settle(carry=OVERLAP)
        features = sift.extract(image, self._camera)
        size = image.shape[1], image.shape[0]
        depths = np.zeros(len(features)) if depth is None else _depths_at(depth, (features.pixels + 0.5) / size)
        self._keyframes.append(keyframe)
        self._views.append(View(features, depths, size, keyframe.given_pose, keyframe.odom_from_camera))

    def settle(self, carry: int) -> None:
        """Reconstruct, and keep the last `carry` keyframes to tie the next stretch to this one."""
        self._check_mount()
        settled = np.array([keyframe.pose for keyframe in self._keyframes[: self._carried]]).reshape(-1, 4, 4)
        structure = reconstruct(self._views, settled, self._points)
        self._points += structure.points
        # Of the shared keyframes, each stretch keeps the half that lies deeper inside it.
        for index in range(self._carried // 2, len(self._keyframes)):
            self._keyframes[index].place(
                structure.poses[index], structure.landmarks[index], structure.strains_deg[index]
            )
        if structure.depth_refused:
            message = "depth disagrees with triangulation and was not used: check its unit and its alignment to colour"
            self._note(Finding(kind="depth", message=message))
            for keyframe in self._keyframes:
                keyframe.has_depth = False
        keep = len(self._keyframes) - carry
        self._keyframes, self._views, self._carried = self._keyframes[keep:], self._views[keep:], carry

    def _check_mount(self) -> None:
        error_deg = mount_error_deg([view.features for view in self._views], [view.given_pose for view in self._views])
        if finding := mount_finding(error_deg):
            if error_deg > REFUSED_MOUNT_DEG:
                raise SourceError(f"{self._survey.name}: {finding.message}")
            self._note(finding)

    def _note(self, finding: Finding) -> None:
        if all(note.kind != finding.kind for note in self._survey.notes):
            self._survey.notes.append(finding)


def _depths_at(depth: Depth, places: Array) -> Array:
    """Zero at the edges of objects, where a feature may lie on either side."""
    size = np.array(depth.shape[::-1])
    around = places[:, None] + 0.004 * np.array([[0, 0], [-1, -1], [-1, 1], [1, -1], [1, 1]])
    columns, rows = np.clip(around * size, 0, size - 1).astype(int).T
    samples = depth[rows, columns].astype(np.float64)
    return np.where(np.ptp(samples, axis=0) < 0.1 * samples[0], samples[0], 0.0)
