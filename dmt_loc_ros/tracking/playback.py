"""Answers a whole recording in order, for `localize` and `evaluate`."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from dmt_loc_ros.core.camera import CalibrationSource
from dmt_loc_ros.core.estimate import Estimate, Reason
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.moment import Moment, moments
from dmt_loc_ros.localization.lens_watch import LensWatch
from dmt_loc_ros.localization.localizer import Localizer
from dmt_loc_ros.sources.reading import read_frames
from dmt_loc_ros.sources.source import Source
from dmt_loc_ros.tracking.floor import Floor
from dmt_loc_ros.tracking.tracker import Tracker


class Playback:
    def __init__(self, localizer: Localizer, source: Source, frame: str, sequence: bool) -> None:
        """`frame` says whose pose to give, as in `Frame.standing_for`."""
        self._source, self._frame, self._lacks_odometry = source, frame, sequence
        self._tracker, self._lenses = Tracker([Floor("", localizer)], sequence), LensWatch()
        self._lens_ms: dict[float, float] = {}
        self.frames_read = 0

    @property
    def warnings(self) -> list[str]:
        unlinked = f"--sequence did nothing, since {self._source.name} has no odometry: add TF, or an odometry.txt"
        return list(
            filter(
                None,
                [
                    *self._source.warnings,
                    *self._lenses.assumptions,
                    self._lenses.warning,
                    unlinked * self._lacks_odometry,
                ],
            )
        )

    def answers(self, see: Callable[[Frame, Frame], None] = lambda *_: None) -> Iterator[tuple[Moment, Estimate]]:
        """One for each moment. `see` gets every frame, as it was recorded and as corrected."""
        for moment in moments(self._corrected(see)):
            self._lacks_odometry &= moment.odom_from_body is None
            estimate = self._tracker.update(Moment(tuple(replace(f, map_from_camera=None) for f in moment.frames)))
            estimate = self._with_its_calibration(moment.lead, estimate)
            lead = moment.lead.standing_for(self._frame)
            if lead.base_from_camera is None and (mount := moment.lead.base_from_camera) is not None:
                estimate = estimate.moved(lead.names.camera, mount)
            yield Moment((*moment.frames[:-1], lead)), estimate

    def _with_its_calibration(self, frame: Frame, estimate: Estimate) -> Estimate:
        if frame.calibration_source is CalibrationSource.GIVEN:
            self._lenses.see(frame.camera, estimate)
            return estimate
        source = CalibrationSource.ESTIMATED if estimate.calibration else frame.calibration_source
        reason = Reason.IMPRECISE if estimate.reason is Reason.WRONG_CALIBRATION else estimate.reason
        used = estimate.calibration or frame.camera
        latency_ms = estimate.latency_ms + self._lens_ms.pop(frame.stamp, 0.0)
        estimate = replace(estimate, reason=reason, calibration=used, calibration_source=source, latency_ms=latency_ms)
        self._lenses.see_unknown(estimate)
        return estimate

    def _corrected(self, see: Callable[[Frame, Frame], None]) -> Iterator[Frame]:
        for recorded in read_frames(self._source):
            start = time.perf_counter()
            frame = self._tracker.corrected(self._tracker.localizer.calibrated(recorded))
            if frame.calibration_source is not CalibrationSource.GIVEN:
                self._lens_ms[frame.stamp] = (time.perf_counter() - start) * 1e3
            see(recorded, frame)
            self.frames_read += 1
            yield frame
