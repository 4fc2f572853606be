"""The path of a query that uses all the robot has: its cameras, earlier frames, the laser, memory and every floor."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.errors import SettingsError
from dmt_loc_ros.core.estimate import Basis, Estimate, Reason
from dmt_loc_ros.core.fix import in_words
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.moment import Moment
from dmt_loc_ros.core.settings import QuerySettings, RuntimeSettings
from dmt_loc_ros.core.transforms import invert
from dmt_loc_ros.laser.grid import OccupancyGrid
from dmt_loc_ros.laser.matching import MISFIT
from dmt_loc_ros.laser.scan import Scan
from dmt_loc_ros.localization.answer import Answer
from dmt_loc_ros.localization.covariance import position_sigma_m
from dmt_loc_ros.localization.decision import ACCEPTED_PROBABILITY
from dmt_loc_ros.localization.fit import AGREEING
from dmt_loc_ros.localization.localizer import Localizer
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.tracking import leads
from dmt_loc_ros.tracking.floor import Floor
from dmt_loc_ros.tracking.leads import Lead
from dmt_loc_ros.tracking.priors import Prior
from dmt_loc_ros.tracking.scan_evidence import ScanEvidence
from dmt_loc_ros.tracking.sighting import Sighting, sighting_at
from dmt_loc_ros.tracking.track import Track
from dmt_loc_ros.tracking.verdict import SCAN_COVARIANCE, misfit_in_words, verdict

BRIEF_LOOKS = 7
"""In a row. Then a whole query looks for rivals, and shows which landmarks are still there."""


class Tracker:
    """Takes moments in time order, from one thread at a time. Without `sequence`, each stands alone."""

    def __init__(self, floors: Sequence[Floor], sequence: bool) -> None:
        if len(floors) > 1 and any(floor.localizer.map.info.kind != "default" for floor in floors):
            raise SettingsError("a tokens-only map cannot be one of several floors, since its scores do not compare")
        self.floors, self._sequence = {floor.name: floor for floor in floors}, sequence
        self.localizer, self.device = floors[0].localizer, floors[0].localizer.device
        self._stamp = -float("inf")
        self.sighting: Sighting | None = None
        """The place that the last moment's views singled out, if they did."""
        self.forget()

    @classmethod
    def of(
        cls,
        maps: Mapping[str, StoredMap],
        grids: Mapping[str, OccupancyGrid],
        sequence: bool,
        settings: QuerySettings,
        runtime: RuntimeSettings,
    ) -> "Tracker":
        """With one backbone for all the floors."""
        floors: list[Floor] = []
        for name, stored in maps.items():
            first = floors[0].localizer if floors else None
            localizer = Localizer(stored.path, settings, runtime, _backbone_of=first, _stored=stored)
            if localizer.device != "cpu":  # On a CPU, that takes longer than it saves the first query.
                localizer.warm_up()
            floors.append(Floor(name, localizer, grids.get(name)))
        return cls(floors, sequence)

    def use_grid(self, grid: OccupancyGrid | None) -> None:
        """The one that AMCL has. Of several floors, it does not say whose it is."""
        if grid is not None and len(self.floors) == 1:
            next(iter(self.floors.values())).grid = grid

    def forget(self) -> None:
        self._track: Track | None = None
        self._leads: list[Lead] = []
        self._just_found = False
        """The last frame's search of every floor gave an accepted place."""
        self._brief_looks = 0

    def corrected(self, frame: Frame) -> Frame:
        """The first map's corrections serve every floor. This may read from the frame's source."""
        return self.localizer.corrected(frame)

    def update(
        self, moment: Moment, scan: Scan | None = None, priors: Sequence[Prior] = (), healthy: Prior | None = None
    ) -> Estimate:
        """The body's pose, from corrected frames. `scan` is as the base had it at the moment.

        `healthy` is AMCL's pose, if nothing casts doubt on it. A brief look that confirms it spares the whole query.
        """
        start, lead = time.perf_counter(), moment.lead
        odom = moment.odom_from_body if self._sequence else None
        if lead.stamp < self._stamp:
            self.forget()
        self._stamp = lead.stamp
        track = None if odom is None else self._carried(lead.stamp, odom)
        laser = self._scan_evidence(moment, scan)
        if odom is not None and track and healthy and (estimate := self._brief_look(moment, track, healthy, laser)):
            self._track, self.sighting, self._just_found = Track.confirmed(estimate, odom, track), None, False
            self._brief_looks += 1
        else:
            estimate, self._brief_looks = self._whole_query(moment, odom, track, priors, laser), 0
        frame = (lead.names.base or "base") if lead.base_from_camera is not None else lead.names.camera
        latency_ms = (time.perf_counter() - start) * 1e3
        return replace(estimate, frame=frame, time_offset_s=lead.time_offset_s, latency_ms=latency_ms)

    def _brief_look(self, moment: Moment, track: Track, healthy: Prior, laser: ScanEvidence | None) -> Estimate | None:
        """With one camera. Among several floors it would miss a ride in the lift, which only their comparison shows."""
        if len(self.floors) > 1 or self._brief_looks >= BRIEF_LOOKS:
            return None
        if not track.settled or not track.holds(healthy.floor, healthy.pose):
            return None
        if laser and not laser.fits(self.floors[healthy.floor], healthy.pose):
            return None
        views, camera = self.localizer.views_of(Moment((moment.lead,))), healthy.pose @ invert(moment.camera_from_body)
        if not views or (answer := self.localizer.confirm(views[0], moment.lead.stamp, camera)) is None:
            return None
        estimate = replace(answer.estimate.moved("", moment.camera_from_body), floor=healthy.floor)
        estimate = self.localizer.within_sigma(estimate, moment.camera_from_body)
        clear = estimate.accepted and answer.decision.standing == [0] and not estimate.among_look_alikes
        return estimate if clear else None

    def _whole_query(
        self,
        moment: Moment,
        odom: Pose | None,
        track: Track | None,
        priors: Sequence[Prior],
        laser: ScanEvidence | None,
    ) -> Estimate:
        priors = [prior for prior in priors if prior.floor in self.floors]
        followed = [] if track is None else [Prior(track.fix.floor, track.fix.pose)]
        followed += [] if odom is None else [Prior(one.floor, one.map_from_odom @ odom) for one in self._leads]
        proposed, search = [], True
        if track and not track.settled:  # The search may have missed the same spot on a floor of the same plan.
            followed += [Prior(name, track.fix.pose) for name in self.floors if name != track.fix.floor]
        if laser and not (track and track.settled and laser.fits(self.floors[track.fix.floor], track.fix.pose)):
            proposed = [Prior(match.floor.name, match.pose) for match in laser.proposals]
            # To repeat a fix, it is enough to compare the few places that the scan leaves.
            among = track and any(track.holds(one.floor, one.pose) for one in proposed)
            search = not (self._just_found and among and laser.proposes_all)

        answers = self._answers(moment, [*followed, *proposed], priors if search else [], search)
        sightings = [
            Sighting(floor, answer, index, moment.camera_from_body)
            for floor, answer in zip(self.floors.values(), answers, strict=True)
            for index in range(len(answer.places))
        ]
        tracked = sighting_at(sightings, track.fix.floor, track.fix.pose) if track else None
        gathered, waiting = (
            ({}, self._leads) if odom is None else leads.advanced(self._leads, sightings, moment.lead.stamp, odom)
        )
        if sightings:
            expected = [sighting_at(sightings, one.floor, one.pose) for one in (*priors, *proposed)]
            estimate = verdict(sightings, sum(a.unexamined for a in answers), gathered, expected, laser, tracked)
        else:
            estimate = replace(answers[0].estimate.moved("", moment.camera_from_body), floor=next(iter(self.floors)))
        estimate = self.localizer.within_sigma(estimate, moment.camera_from_body)
        found = estimate.pose if estimate.accepted and not estimate.among_look_alikes else None
        self.sighting = None if found is None else sighting_at(sightings, estimate.floor, found)
        self._just_found = search and found is not None
        if laser and not estimate.accepted:
            estimate = self._by_laser(estimate, [*followed[: track is not None], *priors], sightings, laser)
        if odom is not None:
            self._leads = [] if estimate.accepted else leads.strongest([*gathered.values(), *waiting])
            estimate = self._followed(estimate, track, tracked, odom, laser, answers[0].reporting is not None)
        return estimate

    def _carried(self, stamp: float, odom: Pose) -> Track | None:
        track = self._track and self._track.carried(stamp, odom)
        return track if track and position_sigma_m(track.fix.covariance) <= self.localizer.max_sigma_m else None

    def _answers(self, moment: Moment, followed: list[Prior], priors: list[Prior], search: bool) -> list[Answer]:
        """Each floor is examined where the robot may be, and with `search` everywhere else."""
        views, described, answers = self.localizer.views_of(moment), None, []
        body_from_camera = invert(moment.camera_from_body)
        for name, floor in self.floors.items():
            described = floor.localizer.describe(views, described)
            hints = [[one.pose @ body_from_camera for one in some if one.floor == name] for some in (followed, priors)]
            answers.append(floor.localizer.answer(described, moment.lead.stamp, *hints, search=search))
        return answers

    def _scan_evidence(self, moment: Moment, scan: Scan | None) -> ScanEvidence | None:
        floors = list(self.floors.values())
        mounts = [frame.base_from_camera for frame in moment.frames if frame.base_from_camera is not None]
        if scan is None or not mounts or any(floor.grid is None for floor in floors):
            return None
        return ScanEvidence(floors, scan, mounts)

    def _by_laser(
        self, rejected: Estimate, priors: Sequence[Prior], sightings: Sequence[Sighting], laser: ScanEvidence
    ) -> Estimate:
        """Where the robot was expected, the scan alone may confirm it, unless the camera speaks against that."""
        for prior in priors:
            floor, seen = self.floors[prior.floor], sighting_at(sightings, prior.floor, prior.pose)
            if seen and seen.place.fit.well_tested and seen.place.fit.evidence < AGREEING:
                continue
            if laser.at(floor, prior.pose).evidence > 0 and (match := laser.singles_out(floor, prior.pose)):
                found = replace(rejected, pose=match.pose, covariance=SCAN_COVARIANCE, floor=floor.name, rivals=())
                sure = replace(found, reason=None, probability=ACCEPTED_PROBABILITY, among_look_alikes=False)
                return replace(sure, basis=Basis.LASER, detail="")
        return rejected

    def _followed(
        self,
        estimate: Estimate,
        track: Track | None,
        there: Sighting | None,
        odom: Pose,
        laser: ScanEvidence | None,
        checked: bool,
    ) -> Estimate:
        if estimate.accepted:
            track = Track.confirmed(estimate, odom, track)
        elif track and laser and laser.at(self.floors[track.fix.floor], track.fix.pose).evidence < MISFIT:
            track = replace(track, contradicted=True)
            if estimate.reason is Reason.FEATURELESS:
                detail = f"{misfit_in_words(in_words(track.fix.pose, track.fix.floor))}, and {estimate.explanation}"
                estimate = replace(estimate, reason=Reason.UNCONFIRMED, detail=detail)
        elif track:
            track, estimate = track.continued(estimate, there, checked)
        self._track = track
        return estimate
