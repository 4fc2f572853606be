"""What a drive shows to be wrong with its camera's calibration, mount and stamps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.correction import Correction
from dmt_loc_ros.core.motion import OFFSETS_S
from dmt_loc_ros.core.transforms import invert, perturb, separation, turn_by
from dmt_loc_ros.features.sift import Sift
from dmt_loc_ros.geometry import lens
from dmt_loc_ros.geometry.bundle import Bundle
from dmt_loc_ros.geometry.selection import Fault, clear_faults
from dmt_loc_ros.geometry.self_calibration import LEVER, OFFSET, TERMS, TURN, Drive, Solution
from dmt_loc_ros.mapping.calibrate.flow import FEWEST_PAIRS, Flow
from dmt_loc_ros.mapping.ingest.cache import CachedKeyframe
from dmt_loc_ros.mapping.ingest.jumps import jump
from dmt_loc_ros.mapping.reconstruct.tracks import Tracks

WINDOWS, WINDOW = 4, 16
"""A long route is judged by that many stretches of that many keyframes: in each part of it, the one that turns most."""
MOST_FEATURES, OBSERVATIONS = 600, 200
CLEAR_SIGMAS, CLEAR_SIGMAS_EACH = 8.0, 2.0
"""How far from zero a fault must be in all, and for each keyframe. No camera fits its model exactly, and enough
keyframes would make any misfit clear."""
HINT = 0.6
"""A first estimate that is this much as clear is refined."""
TURN_FAULT, OFFSET_FAULT = Fault(TURN, np.radians(2.0)), Fault(OFFSET, 0.04)


class Sample:
    """Some keyframes of a run, matched. The correction that they start from is what earlier runs found."""

    def __init__(self, route: Sequence[CachedKeyframe], start: Correction) -> None:
        chosen = _windows(np.array([keyframe.recorded_pose for keyframe in route]))
        self._keyframes, self._start = [route[index] for index in chosen], start
        camera = start.calibration(route[0].camera)
        assert camera is not None
        self.camera, self._expected = camera, np.zeros(TERMS)
        steps = zip(np.diff(chosen), self._keyframes, self._keyframes[1:], strict=False)
        self._links = np.flatnonzero([gap == 1 and not jump(a, b) for gap, a, b in steps])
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
        exposed = self._exposed(self._start.time_offset_s + float(terms[OFFSET][0]))
        return exposed @ self._start.turn @ perturb(np.eye(4), terms[LEVER + TURN])

    def by_odometry(self, poses: Pose) -> Pose:
        """The same in the odometry's frame, if there is one. A localizer's error of heading would pass for a turn."""
        odometry = [one.odom_from_camera for one in self._keyframes if one.odom_from_camera is not None]
        recorded = np.array([keyframe.recorded_pose for keyframe in self._keyframes])
        return np.array(odometry) @ invert(recorded) @ poses if len(odometry) == len(poses) else poses

    def misfit(self, correction: Correction) -> float:
        """Of the flow, in radians."""
        assert self.flow is not None
        flow = self.flow.through(correction.calibration(self.camera) or self.camera)
        return flow.misfit(self._exposed(correction.time_offset_s) @ correction.turn)

    def coarse_offset(self) -> Array:
        """The terms with the time offset that fits the flow best."""
        flow, offsets = self.flow, [s - self._start.time_offset_s for s in OFFSETS_S if self._covers(s)]
        assert flow is not None
        trials = np.outer([0.0, *offsets], np.eye(TERMS)[OFFSET])
        return min(trials, key=lambda terms: flow.misfit(self.poses(terms)) * (1 + abs(terms[OFFSET][0])))

    def solved(self, terms: Array, fixed_mount: bool) -> Solution:
        """From coarse terms, a first estimate of all faults at once."""
        self._expected[lens.FOCAL] = terms[lens.FOCAL]
        if terms[lens.FOCAL].any():
            self._rematch(terms, self.poses(terms))
        return self._solved(terms, self._free(fixed_mount))

    def corrected(self, solution: Solution, fixed_mount: bool) -> Correction:
        """From the first estimate, the correction of every fault that is clear."""
        free = self._free(fixed_mount)
        if not self._clear(solution, free, HINT)[0].any():
            return self._start
        # Wrong poses and a wrong lens have ruled out good matches, and made the given motion look noisy.
        self._rematch(solution.terms, solution.bundle.poses)
        solution = self._solved(solution.terms, free).refitted(free)
        free[OFFSET] &= self._covers(self._start.time_offset_s + float(solution.terms[OFFSET][0]))
        free, terms = self._clear(solution, free, 1.0)
        if not free.any():
            return self._start
        free[LEVER] = True
        terms = solution.with_terms(terms).refitted(free).terms
        offset_s = round(self._start.time_offset_s + float(terms[OFFSET][0]), 4)
        return replace(
            self._start,
            camera=lens.changed(self.camera, terms[: lens.TERMS]) if free[: lens.TERMS].any() else self._start.camera,
            turn=self._start.turn @ turn_by(terms[TURN]),
            time_offset_s=offset_s if abs(offset_s) >= OFFSET_FAULT.tolerance else 0.0,
        )

    def _exposed(self, offset_s: float) -> Pose:
        steps = np.array([keyframe.motion.step(offset_s) for keyframe in self._keyframes])
        return np.array([keyframe.recorded_pose for keyframe in self._keyframes]) @ perturb(np.eye(4), steps)

    def _rematch(self, terms: Array, poses: Pose) -> None:
        camera = lens.changed(self.camera, terms[: lens.TERMS])
        self._tracks.features = [own.through(camera) for own in self._features]
        self._pairs = self._tracks.sure(poses) or self._pairs

    def _free(self, fixed_mount: bool) -> Array:
        free = np.ones(TERMS, dtype=bool)
        free[TURN], free[OFFSET] = fixed_mount, sum(map(self._covers, OFFSETS_S)) > 1
        return free

    def _solved(self, terms: Array, free: Array) -> Solution:
        seen = self._tracks.linked(self._pairs)
        share = OBSERVATIONS * len(self._keyframes) / np.count_nonzero(seen.tracked)
        seen = seen.where(seen.tracked & (np.random.default_rng(0).random(len(seen)) < share)[seen.points])
        bundle = Bundle.start(self.poses(terms), seen, np.zeros(len(seen)))
        rows = np.cumsum([0, *map(len, self._features)])[bundle.seen.views] + bundle.seen.features
        pixels = np.concatenate([own.pixels for own in self._features])[rows]
        sigmas = np.concatenate([own.sigmas for own in self._features])[rows]
        stamps = np.array([keyframe.stamp for keyframe in self._keyframes])
        drive = Drive(self.camera, pixels, sigmas, self.poses, self._links, stamps, self._expected)
        return Solution.rough(drive, bundle, terms).refitted(free)

    def _clear(self, solution: Solution, free: Array, strictness: float) -> tuple[Array, Array]:
        faults = [fault for fault in (*lens.FAULTS, TURN_FAULT, OFFSET_FAULT) if free[fault.terms].all()]
        information = solution.information()
        information -= information[:, LEVER] @ np.linalg.solve(information[np.ix_(LEVER, LEVER)], information[LEVER])
        sigmas = max(CLEAR_SIGMAS, CLEAR_SIGMAS_EACH * np.sqrt(len(self._keyframes)))
        return clear_faults(solution.terms, information, faults, strictness * sigmas)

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
