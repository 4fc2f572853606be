"""Steps the belief with all that the robot has: its cameras, odometry, the laser, memory and every floor."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from dmt_loc_ros.belief.disturbances import OdometryResets, SceneChanges
from dmt_loc_ros.belief.filter import Belief
from dmt_loc_ros.belief.hints import Hints
from dmt_loc_ros.belief.hypothesis import CLEAR, SURE_NATS, Hypothesis
from dmt_loc_ros.belief.view_model import MOST_RECOGNITION
from dmt_loc_ros.core.errors import SettingsError
from dmt_loc_ros.core.estimate import Estimate
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.glance import glances_at
from dmt_loc_ros.core.moment import Moment
from dmt_loc_ros.core.settings import QuerySettings, RuntimeSettings
from dmt_loc_ros.core.transforms import invert
from dmt_loc_ros.core.view import View
from dmt_loc_ros.laser.grid import OccupancyGrid
from dmt_loc_ros.laser.scan import Scan
from dmt_loc_ros.localization.answer import Answer, Sighting
from dmt_loc_ros.localization.described import DescribedView
from dmt_loc_ros.localization.localizer import Localizer
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.tracking.floor import Floor
from dmt_loc_ros.tracking.priors import Prior
from dmt_loc_ros.tracking.step import Outcome, Step

BRIEF_LOOKS, TRACKING_LOOKS = 7, 25
"""In a row. Then a whole query looks for rivals, and shows which landmarks are still there."""
PRIORS_AT_ONCE = 8
"""That the camera examines. More take turns, while the laser weighs them all."""


class _Plan(NamedTuple):
    """Where the camera looks, as in `find_places`."""

    followed: Sequence[Prior]
    priors: Sequence[Prior] = ()
    search: bool = False


class Tracker:
    """Takes moments in time order, from one thread at a time. Without `sequence` or odometry, each stands alone."""

    def __init__(self, floors: Sequence[Floor], sequence: bool, survey_period: float = np.inf) -> None:
        """Every so many moments, a query skips its quick stage. Only all features show which landmarks are gone."""
        if len(floors) > 1 and any(floor.localizer.map.info.kind != "default" for floor in floors):
            raise SettingsError("a tokens-only map cannot be one of several floors, since its scores do not compare")
        self.floors, self._sequence = {floor.name: floor for floor in floors}, sequence
        self.localizer, self.device = floors[0].localizer, floors[0].localizer.device
        self._stamp, self._restarts = -float("inf"), 0
        """The last frame's timestamp is infinite if it had no odometry, so that the next one starts afresh too."""
        self._priors_examined, self._survey_period, self._since_survey = 0, survey_period, 0
        self.sighting: Sighting | None = None
        """The place that the last moment's views singled out, if they did so with all their features."""
        self.described: dict[str, Sequence[DescribedView]] = {}
        """By floor, the last moment's views, if they had a whole query."""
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
        return cls(floors, sequence, BRIEF_LOOKS + 1)

    def use_grid(self, grid: OccupancyGrid | None) -> None:
        """The one that AMCL has. Of several floors, it does not say whose it is."""
        if grid is not None and len(self.floors) == 1:
            next(iter(self.floors.values())).grid = grid

    def forget(self) -> None:
        self.belief, self._changes, self._resets = Belief(), SceneChanges(), OdometryResets()
        self._just_found = False
        """The last frame's search of every floor singled a place out."""
        self._brief_looks = 0

    def corrected(self, frame: Frame) -> Frame:
        """The first map's corrections serve every floor. This may read from the frame's source."""
        return self.localizer.corrected(frame)

    def update(
        self, moment: Moment, scan: Scan | None = None, priors: Sequence[Prior] = (), hints: Hints | None = None
    ) -> Estimate:
        """The body's pose, from corrected frames. `scan` is as the base had it at the moment."""
        start, lead, hints = time.perf_counter(), moment.lead, hints or Hints(restarts=self._restarts)
        moment = Moment(tuple(replace(one, read_image=cache(one.read_image)) for one in moment.frames))
        step, views = self._predicted(moment, scan, hints), self.localizer.views_of(moment)
        priors = [prior for prior in priors if prior.floor in self.floors]
        self.described, self._since_survey = {}, self._since_survey + 1
        brief = self._brief_look(step, views)
        outcome = brief or self._whole_query(step, views, priors)
        self.belief, shown = outcome.belief, outcome.sighting
        self.sighting = None if shown is None or shown.answer.quick else shown
        self._brief_looks = self._brief_looks + 1 if brief else 0
        frame = (lead.names.base or "base") if lead.base_from_camera is not None else lead.names.camera
        latency_ms = (time.perf_counter() - start) * 1e3
        estimate = outcome.estimate.bent(self.floors[outcome.estimate.floor].localizer.map.bend)
        return replace(estimate, frame=frame, time_offset_s=lead.time_offset_s, latency_ms=latency_ms)

    def _predicted(self, moment: Moment, scan: Scan | None, hints: Hints) -> Step:
        stamp, odom = moment.lead.stamp, moment.odom_from_body if self._sequence else None
        linked = odom is not None
        if odom is None or stamp < self._stamp or hints.restarts != self._restarts or self._resets.see(stamp, odom):
            self.forget()
        if linked and hints.followed and hints.followed.floor in self.floors and hints.restarts != self._restarts:
            self.belief = Belief((Hypothesis(hints.followed, SURE_NATS + CLEAR),))
        odom = np.eye(4) if odom is None else odom
        glances = glances_at(moment.frames) if linked else {}
        changed = self._changes.see(stamp, glances, odom) or hints.changed_at > self._stamp
        self._stamp, self._restarts = stamp if linked else float("inf"), hints.restarts
        # Where frames stand alone, nothing else speaks for the pose that AMCL has followed.
        hints = replace(hints, independent=hints.independent or (hints.watched and not linked))
        belief = self.belief.predicted(stamp, odom)
        return Step(self.floors, moment, odom, belief, changed, hints, scan)

    def _brief_look(self, step: Step, views: Sequence[View]) -> Outcome | None:
        """At the belief's own pose, or else at a healthy AMCL's.

        Among several floors it would miss a ride in the lift.
        """
        hints, stamp, body_from_camera = step.hints, step.moment.lead.stamp, invert(step.moment.camera_from_body)
        if len(self.floors) > 1 or not (views and (hints.followed or hints.healthy) and (held := step.held)):
            return None
        # Only whole queries add evidence, so they come often until no one view of another place could outweigh it.
        if hints.followed and self._brief_looks + 1 <= min(np.exp(held.log_odds - MOST_RECOGNITION), TRACKING_LOOKS):
            answers = (self.localizer.confirm(v, stamp, held.fix.pose @ body_from_camera, tracking=True) for v in views)
            return next(filter(None, (step.tracked(answer) for answer in answers if answer)), None)
        if hints.healthy and hints.amcl and self._brief_looks < BRIEF_LOOKS:
            answer = self.localizer.confirm(views[0], stamp, hints.amcl.planar @ body_from_camera)
            return step.confirmed(answer) if answer else None
        return None

    def _whole_query(self, step: Step, views: Sequence[View], priors: Sequence[Prior]) -> Outcome:
        """The quick stage settles it where the views alone single a place out, as precisely as can be."""
        described, quick = None, self._since_survey < self._survey_period
        for name, floor in self.floors.items():
            self.described[name] = described = floor.localizer.describe(views, described, quick=quick)
        plan, outcome = self._plan(step, priors), None
        if any(floor.localizer.promises(self.described[name]) for name, floor in self.floors.items()):
            answers = self._answers(step.moment, self._watching(step, plan) or plan, quick=True)
            outcome = step.weighed(answers, priors) if all(answer.quick for answer in answers.values()) else None
        if not (outcome and outcome.sighting and outcome.sighting.exhaustive):
            outcome, self._since_survey = step.weighed(self._answers(step.moment, plan, quick=False), priors), 0
        self._just_found = outcome.sighting is not None and step.held is None
        return outcome

    def _plan(self, step: Step, priors: Sequence[Prior]) -> _Plan:
        first, self._priors_examined = self._priors_examined, self._priors_examined + PRIORS_AT_ONCE
        # To repeat a fix, it is enough to compare the few places that the scan leaves.
        if self._just_found and step.held and step.laser and step.laser.proposes_all:
            return _Plan([*step.followed(), *(Prior(one.floor.name, one.pose) for one in step.laser.proposals)])
        amcl = [Prior(fix.floor, fix.planar) for fix in (step.hints.amcl,) if fix]
        examined = [priors[(first + turn) % len(priors)] for turn in range(min(PRIORS_AT_ONCE, len(priors)))]
        return _Plan(step.followed(), [*amcl, *examined], search=True)

    def _watching(self, step: Step, plan: _Plan) -> _Plan | None:
        """What a brief look is to one floor: a healthy AMCL's pose is compared with the same spot on the others."""
        if len(self.floors) == 1 or not (step.held and step.hints.healthy):
            return None
        return _Plan([*plan.followed, *(Prior(name, step.held.fix.pose) for name in self.floors)])

    def _answers(self, moment: Moment, plan: _Plan, quick: bool) -> dict[str, Answer]:
        answers, body_from_camera = {}, invert(moment.camera_from_body)
        for name, floor in self.floors.items():
            followed, priors = ([p.pose @ body_from_camera for p in some if p.floor == name] for some in plan[:2])
            answers[name] = floor.localizer.answer(
                self.described[name], moment.lead.stamp, followed, priors, search=plan.search, quick=quick
            )
        return answers
