"""What a drive shows to be wrong with its camera's calibration, mount and stamps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.correction import Correction
from dmt_loc_ros.core.motion import OFFSETS_S
from dmt_loc_ros.core.transforms import perturb, separation, turn_by
from dmt_loc_ros.features.sift import Sift
from dmt_loc_ros.geometry import lens
from dmt_loc_ros.geometry.bundle import Bundle
from dmt_loc_ros.geometry.selection import Fault, clear_faults
from dmt_loc_ros.geometry.self_calibration import LEVER, OFFSET, ROUGH_NOISE, TERMS, TURN, Drive, Solution
from dmt_loc_ros.mapping import findings
from dmt_loc_ros.mapping.cache import CachedKeyframe
from dmt_loc_ros.mapping.flow import FEWEST_PAIRS, Flow
from dmt_loc_ros.mapping.tracks import Tracks

WINDOWS, WINDOW = 4, 16
"""A long route is judged by that many stretches of that many keyframes: in each part of it, the one that turns most."""
MOST_FEATURES, OBSERVATIONS = 600, 200
CLEAR_SIGMAS, CLEAR_SIGMAS_EACH = 8.0, 2.0
"""How far from zero a fault must be in all, and for each keyframe. No camera fits its model exactly, and enough
keyframes would make any misfit clear."""
HINT = 0.6
"""A first estimate that is this much as clear is refined."""
TURN_FAULT, OFFSET_FAULT = Fault(TURN, np.radians(2.0)), Fault(OFFSET, 0.04)
ONE_WAY = 0.6
"""A time offset must leave under this share of the misfit that its opposite does. Interpolating between noisy poses
smooths them, which helps in either direction."""


class Sample:
    """Some keyframes of a run, matched. The correction that they start from is what earlier runs found."""

    def __init__(self, route: Sequence[CachedKeyframe], start: Correction) -> None:
        chosen = _windows(np.array([keyframe.recorded_pose for keyframe in route]))
        self._keyframes, self._start = [route[index] for index in chosen], start
        camera = start.calibration(route[0].camera)
        assert camera is not None
        self._camera = camera
        steps = zip(np.diff(chosen), self._keyframes, self._keyframes[1:], strict=False)
        self._links = np.flatnonzero([gap == 1 and not findings.jump(a, b) for gap, a, b in steps])
        # Blobs need no backbone, and are the more precise. A wrong calibration must not cost the image its corners.
        plain = camera.model_copy(update={"model": "plumb_bob", "distortion": ()})
        found = (Sift.detect(keyframe.read_image(), plain).outside(keyframe.mask) for keyframe in self._keyframes)
        self._features = [own.where(np.arange(len(own)) < MOST_FEATURES).through(camera) for own in found]
        self._tracks = Tracks(self._features, self.poses(), Sift())
        self._pairs = self._tracks.sure(self.poses())
        self.flow = (
            Flow(self._features, self._pairs) if min(len(self._pairs), len(self._links)) >= FEWEST_PAIRS else None
        )
        """None if the images overlap too little to tell anything."""

    def poses(self, terms: Array | None = None) -> Pose:
        """By the robot's account, under these terms."""
        terms = np.zeros(TERMS) if terms is None else terms
        offset_s = self._start.time_offset_s + float(terms[OFFSET][0])
        steps = np.array([keyframe.motion.step(offset_s) for keyframe in self._keyframes])
        recorded = np.array([keyframe.recorded_pose for keyframe in self._keyframes])
        return recorded @ perturb(np.eye(4), steps) @ self._start.turn @ perturb(np.eye(4), terms[LEVER + TURN])

    def coarse_offset(self) -> Array:
        """The terms with the time offset that fits the flow best."""
        flow, offsets = self.flow, [s - self._start.time_offset_s for s in OFFSETS_S if self._covers(s)]
        assert flow is not None
        trials = np.outer([0.0, *offsets], np.eye(TERMS)[OFFSET])
        return min(trials, key=lambda terms: flow.misfit(self.poses(terms)) * (1 + abs(terms[OFFSET][0])))

    def corrected(self, terms: Array, fixed_mount: bool) -> Correction:
        """From coarse terms, the correction of every fault that is clear."""
        free = np.ones(TERMS, dtype=bool)
        free[TURN] = fixed_mount
        solution = self._solved(terms, free)
        if not self._clear(solution, free, HINT)[0].any():
            return self._start
        # Wrong poses and a wrong lens have ruled out good matches, and made the given motion look noisy.
        camera = lens.changed(self._camera, solution.terms[: lens.TERMS])
        self._tracks.features = [own.through(camera) for own in self._features]
        self._pairs = self._tracks.sure(solution.bundle.poses) or self._pairs
        solution = self._solved(solution.terms, free).refitted(free)
        free[OFFSET] = self._offset_is_real(solution)
        free, terms = self._clear(solution, free, 1.0)
        if not free.any():
            return self._start
        free[LEVER] = True
        terms = solution.with_terms(terms).refitted(free).terms
        return replace(
            self._start,
            camera=lens.changed(self._camera, terms[: lens.TERMS]) if free[: lens.TERMS].any() else self._start.camera,
            turn=self._start.turn @ turn_by(terms[TURN]),
            time_offset_s=round(self._start.time_offset_s + float(terms[OFFSET][0]), 4),
        )

    def _solved(self, terms: Array, free: Array) -> Solution:
        seen = self._tracks.linked(self._pairs)
        share = OBSERVATIONS * len(self._keyframes) / np.count_nonzero(seen.tracked)
        seen = seen.where(seen.tracked & (np.random.default_rng(0).random(len(seen)) < share)[seen.points])
        bundle = Bundle.start(self.poses(terms), seen, np.zeros(len(seen)))
        rows = np.cumsum([0, *map(len, self._features)])[bundle.seen.views] + bundle.seen.features
        pixels = np.concatenate([own.pixels for own in self._features])[rows]
        sigmas = np.concatenate([own.sigmas for own in self._features])[rows]
        drive = Drive(self._camera, pixels, sigmas, self.poses, self._links)
        rough = Solution(drive, bundle, terms, ROUGH_NOISE).with_terms(terms)
        rough = replace(rough, bundle=rough.bundle.triangulated())
        return rough.adjusted(np.zeros(TERMS, dtype=bool), 20.0, 4).refitted(free)

    def _clear(self, solution: Solution, free: Array, strictness: float) -> tuple[Array, Array]:
        faults = [fault for fault in (*lens.FAULTS, TURN_FAULT, OFFSET_FAULT) if free[fault.terms].all()]
        information = solution.information()
        information -= information[:, LEVER] @ np.linalg.solve(information[np.ix_(LEVER, LEVER)], information[LEVER])
        sigmas = max(CLEAR_SIGMAS, CLEAR_SIGMAS_EACH * np.sqrt(len(self._keyframes)))
        return clear_faults(solution.terms, information, faults, strictness * sigmas)

    def _offset_is_real(self, solution: Solution) -> bool:
        opposite = solution.terms.copy()
        opposite[OFFSET] *= -1
        covered = self._covers(self._start.time_offset_s + float(solution.terms[OFFSET][0]))
        return covered and solution.motion_cost(solution.terms) < ONE_WAY * solution.motion_cost(opposite)

    def _covers(self, offset_s: float) -> bool:
        return bool(np.mean([keyframe.motion.covers(offset_s) for keyframe in self._keyframes]) >= 0.5)


def _windows(poses: Pose) -> Array:
    if len(poses) <= WINDOWS * WINDOW:
        return np.arange(len(poses))
    turned = np.cumsum([0, *np.minimum(separation(poses[1:], poses[:-1])[1], 10.0)])
    chosen = []
    for part in np.array_split(np.arange(len(poses)), WINDOWS):
        starts = part[: len(part) - WINDOW + 1]
        # A stretch that is half straight shows more than one that only turns: a steady turn hides a time offset.
        start = starts[np.argmin(np.abs(turned[starts + WINDOW - 1] - turned[starts] - 3.0 * WINDOW))]
        chosen.append(np.arange(start, start + WINDOW))
    return np.concatenate(chosen)
