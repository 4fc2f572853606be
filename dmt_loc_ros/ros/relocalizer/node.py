"""The `relocalizer` node: finds the robot in a map from its cameras, and tells AMCL or takes its place."""

import copy
import gc
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from rclpy.task import Future

from dmt_loc_ros.core.errors import DmtLocError, SettingsError
from dmt_loc_ros.core.estimate import Basis, Estimate
from dmt_loc_ros.core.moment import Moment
from dmt_loc_ros.core.settings import QuerySettings, RuntimeSettings
from dmt_loc_ros.handoff import Handoff, HandoffSettings, Navigation, Policy, State
from dmt_loc_ros.localization.lens_watch import LensWatch
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.networks.device import free_gpu_memory
from dmt_loc_ros.ros.common.inputs import Inputs
from dmt_loc_ros.ros.common.managed import INACTIVE, TICK_S, Answer, ManagedNode
from dmt_loc_ros.ros.common.parameters import read_settings
from dmt_loc_ros.ros.common.settings import InputSettings
from dmt_loc_ros.ros.common.status import ERROR, OK, WARN, Status
from dmt_loc_ros.ros.relocalizer.amcl_link import AmclLink
from dmt_loc_ros.ros.relocalizer.floor_link import FloorLink
from dmt_loc_ros.ros.relocalizer.link import Link
from dmt_loc_ros.ros.relocalizer.navigation_link import NavigationLink
from dmt_loc_ros.ros.relocalizer.newest_frames import NewestFrames
from dmt_loc_ros.ros.relocalizer.outputs import Outputs
from dmt_loc_ros.ros.relocalizer.query_worker import Query, QueryWorker, Result
from dmt_loc_ros.ros.relocalizer.settings import RELOCALIZER, OutputSettings, SiteSettings, UpkeepSettings
from dmt_loc_ros.ros.relocalizer.site import Site, log_folder
from dmt_loc_ros.ros.relocalizer.upkeep import Outcome, Upkeep
from dmt_loc_ros.tracking.event_log import EventLog, Whereabouts, planar

_LEVELS = {
    **dict.fromkeys([State.LOCALIZED, State.OPERATOR, State.SEEDED], OK),
    **dict.fromkeys([State.KIDNAPPED, State.UNCONFIRMED, State.LOST], ERROR),
}
_OF_THE_SITE = frozenset({"map", "grids", "docks"})
_WHILE_RUNNING = {*_OF_THE_SITE, *HandoffSettings.model_fields, "pose_rate_hz"}
_REMEMBER_PERIOD_S = 2.0


class Relocalizer(ManagedNode):
    rereads = _OF_THE_SITE

    def __init__(self) -> None:
        super().__init__("relocalizer", RELOCALIZER)
        self._outputs = Outputs(self)
        self._handoff: Policy = Handoff(HandoffSettings.model_validate({}))
        self._last: Estimate | None = None
        self._requests: list[Future] = []
        self._update_requests: list[Future] = []
        self.offer("~/relocalize", self._relocalize)
        self.offer("~/is_localized", lambda: (self.reporter.current.localized, str(self.reporter.current)))
        self._events = EventLog(self.get_fully_qualified_name().strip("/"), self._whereabouts)
        self.reporter.on_change = self._on_status
        self.offer("~/update_map", self._update_map)

    def load(self) -> None:
        self._events.folder, self._events.map_id = self._log_folder(), ""
        self._events.add("start", f"dmt_loc_ros {version('dmt_loc_ros')}", pose=None, odom=None)
        self._settings = read_settings(self, OutputSettings)
        if self._settings.tf_broadcast and not read_settings(self, SiteSettings).sequence:
            raise SettingsError("tf_broadcast needs sequence, since odometry carries the pose between images.")
        self.reporter.report(Status("loading", self.map_name()))
        site = self._open({})
        self._use(site, self._worker_for(site))

    def start(self) -> None:
        self._inputs = Inputs(self, read_settings(self, InputSettings), needs_camera=True)
        self._link = self._linked()
        self._handoff = self._link.policy
        self._link.on_seed = lambda pose: self._events.add("seed", pose=planar(pose))
        self._floors = FloorLink(self, self._handoff, self._site)
        self._inputs.on_time_jump = self._search_afresh
        self._queried_at = self._remembered_at = -float("inf")
        self._search_afresh()

    def step(self) -> tuple[Status, Mapping[str, object]]:
        self._inputs.update()
        self._link.read_odometry()
        self._floors.update(lambda: self._link.keeps_first_grid)
        if (misfit := self._floors.misfit) != "":
            return self._hold(misfit), self._figures()
        if result := self._worker.collect():
            self._on_result(result)
        if self._hands_off:
            self._glance()  # Just before any seed.
            self._link.update(self._floors.has_grid)
            self._outputs.show_floor(self._handoff.found_floor)
        if not self._worker.busy and self._query_is_due():
            self._query()
        if time.monotonic() - self._remembered_at > _REMEMBER_PERIOD_S:
            self._remember()
        if updated := self._upkeep.step():
            self._on_update(updated)
        status = self._status()
        if outcome := self._handoff.outcome:
            blocked = not outcome.success and status.state in ("waiting", "fault")
            _answer(self._requests, (outcome.success, status.detail if blocked else outcome.message))
        return status, self._figures()

    def may_rest(self) -> bool:
        watching = self._handoff.state in (State.LOCALIZED, State.UNVERIFIED)
        return watching and not self._settings.pose_rate_hz and not self._query_is_due()

    def stop(self) -> None:
        _answer(self._requests, INACTIVE)
        _answer(self._update_requests, INACTIVE)
        self._remember()
        for part in (self._link, self._floors, self._inputs):
            part.close()

    def unload(self) -> None:
        self._events.add("stop")
        self._upkeep.close()
        self._worker.close()
        del self._worker
        gc.collect()
        free_gpu_memory()

    def change(self, changes: Mapping[str, Any]) -> None:
        """The old maps stay in use if the new ones cannot be loaded."""
        if others := {name: value for name, value in changes.items() if name not in _WHILE_RUNNING}:
            super().change(others)
        if changes.keys() & _OF_THE_SITE:
            try:
                self._switch_to(self._open(changes, None if "map" in changes else self._site.maps))
            except DmtLocError as error:
                self._events.add("refusal", str(error))
                raise
            _answer(self._update_requests, (False, "The update was cut short by a new map, grid or dock file."))
            if self.active:
                self._floors.use(self._site)
                self._search_afresh()
                self.reporter.report(*self.step())
        self._settings = read_settings(self, OutputSettings, changes)
        if self.active:
            self._handoff.configure(read_settings(self, HandoffSettings, changes))

    @property
    def _hands_off(self) -> bool:
        return self._settings.publish_initial_pose or self._settings.tf_broadcast

    def _linked(self) -> Link:
        settings = read_settings(self, HandoffSettings)
        robot = self._inputs, self._site.frame_id, read_settings(self, SiteSettings).use_scan
        if not self._settings.tf_broadcast:
            return AmclLink(self, Handoff(settings), *robot)
        policy = Navigation(settings, read_settings(self, QuerySettings).max_position_sigma_m)
        return NavigationLink(self, policy, *robot, self._settings.transform_tolerance)

    def _switch_to(self, site: Site) -> None:
        worker = self._worker_for(site)
        self._worker.close()
        self._upkeep.close()
        self._use(site, worker)

    def _open(self, changes: Mapping[str, Any], maps: dict[str, StoredMap] | None = None) -> Site:
        frame_id, settings = (
            read_settings(self, InputSettings).global_frame_id,
            read_settings(self, SiteSettings, changes),
        )
        site = Site(self.map_name(changes), settings, frame_id.lstrip("/"), self.get_fully_qualified_name(), maps)
        if self._settings.tf_broadcast and any(one.info.kind != "default" for one in site.maps.values()):
            raise SettingsError("A tokens-only map is too rough to steer by: build a default map for tf_broadcast.")
        return site

    def _worker_for(self, site: Site) -> QueryWorker:
        runtime, load = (
            read_settings(self, RuntimeSettings),
            partial(site.load_tracker, read_settings(self, QuerySettings)),
        )
        on_cpu = partial(load, runtime.model_copy(update={"device": "cpu"}))
        return QueryWorker(load(runtime), on_cpu, self.wake)

    def _use(self, site: Site, worker: QueryWorker) -> None:
        runtime = read_settings(self, RuntimeSettings).model_copy(update={"threads": 1})
        flags = [*read_settings(self, QuerySettings).flags(), *runtime.flags()]
        self._site, self._worker = site, worker
        self._upkeep = Upkeep(site.maps, read_settings(self, UpkeepSettings), flags)
        self._outputs.use(site)
        paths = ",".join(map(str, site.paths.values()))
        self._events.folder, self._events.map_id = self._log_folder(paths), site.ids
        last = [{"floor": one.floor, "pose": planar(one.pose), "odom": None} for one in site.remembered] or [{}]
        self._events.add("map", paths, **last[0])
        for floor in self._worker.tracker.floors.values():
            stored, device = floor.localizer.map, floor.localizer.device
            self.get_logger().info(
                f"Loaded {stored.path}, id {stored.manifest.fingerprint}: a {stored.info.kind} map of {len(stored)} "
                f"keyframes, on {device}."
            )

    def _log_folder(self, maps: str = "") -> Path | None:
        return log_folder(maps or self.map_name()) if read_settings(self, UpkeepSettings).keep_record else None

    def _on_status(self, status: Status) -> None:
        self._outputs.show_localized(status.localized)
        self._events.state(status.state, status.detail, status.localized)

    def _whereabouts(self) -> Whereabouts:
        odometry, last = self._handoff.odometry, self._last
        odom_from_base = None if odometry.stamp is None else odometry.odom_from_base
        if fix := self._handoff.trusted_pose:
            return fix.floor, fix.pose, odom_from_base
        if last and last.confirmed and not self._hands_off:
            return last.floor, last.pose, odom_from_base
        return "", None, odom_from_base

    def _hold(self, misfit: str | None) -> Status:
        """No pose goes out in a grid that does not fit the map, or that is still being compared with it."""
        if misfit is None:
            return Status(
                "waiting", "comparing the occupancy grid with the map's", WARN, self.reporter.current.localized
            )
        if self.reporter.current.detail != misfit:
            self._search_afresh()
            self._link.update(self._floors.has_grid)
        _answer(self._requests, (False, misfit))
        return Status("fault", misfit, ERROR)

    def _update_map(self) -> Answer | Future:
        if not self._upkeep.start_update():
            return False, "There is nothing to learn from. Set update_map to true, and drive while localized."
        self._update_requests.append(Future(executor=self.executor))
        return self._update_requests[-1]

    def _on_update(self, outcome: Outcome) -> None:
        """Only that floor's map is new. Its frame has not changed, so the hand-off goes on as it was."""
        self.get_logger().info(outcome.report)
        try:
            if outcome.updated:
                site = copy.copy(self._site)
                site.maps = site.maps | {outcome.floor: outcome.updated}
                self._switch_to(site)
        except DmtLocError as error:
            self._inputs.note(f"The updated map cannot be loaded, so the old one stays in use: {error}")
        _answer(self._update_requests, (outcome.updated is not None, outcome.report))

    def _search_afresh(self) -> None:
        self._worker.forget()
        self._handoff.reset()
        self._link.frame_id = self._site.frame_id
        self._inputs.needs_camera = self._worker.tracker.localizer.map.info.kind == "default"
        self._frames, self._lenses = NewestFrames(self._inputs), LensWatch()
        self._last = None
        self._fault = ""

    def _glance(self) -> None:
        if new := self._frames.read():
            moment = Moment((max(new, key=lambda frame: frame.stamp),))
            self._handoff.on_glance(moment.lead.stamp, self._frames.glances(), moment.odom_from_body)
        if pose := self._handoff.trusted_pose:
            for frame in new:
                self._upkeep.see(frame, pose)

    def _query_is_due(self) -> bool:
        seeding, rate_hz = self._hands_off, self._settings.pose_rate_hz
        if seeding and self._handoff.wants_image(time.monotonic()):
            return True
        if rate_hz:
            return time.monotonic() - self._queried_at >= 1 / rate_hz - TICK_S / 2
        return not seeding or (self._outputs.pose_is_wanted and not self._link.has_taker)

    def _query(self) -> None:
        if not self._hands_off:
            self._frames.read()
        if (newest := self._frames.moment()) is None:
            self._inputs.announce_next(self.wake)
            return
        moment, self._header = newest
        self._recorded = moment.lead
        moment = Moment(tuple(map(self._worker.tracker.corrected, moment.frames)))  # It may read TF.
        self._link.read_scan()
        scan = self._handoff.odometry.scan_at(moment.lead.stamp + moment.lead.time_offset_s, moment.odom_from_body)
        hints = replace(self._handoff.hints, healthy=False) if self._settings.pose_rate_hz else self._handoff.hints
        self._queried_at = time.monotonic()
        self._worker.submit(Query(moment, scan, self._site.priors, self._floors.grid, hints))

    def _on_result(self, result: Result) -> None:
        self._fault = result.fault
        if (estimate := result.estimate) is None:
            self._last = None
            return
        self._last, lead = estimate, result.moment.lead
        self._lenses.see(lead.camera, estimate)
        self._outputs.show(self._header, lead, estimate)
        self._upkeep.note(result.moment, self._recorded, estimate, result.visit, self._handoff.trusted_pose)
        if not estimate.accepted and not self.reporter.current.localized:
            self._events.failure(estimate, result.features)
        if self._hands_off:
            self._link.read_scan()
            self._handoff.on_estimate(time.monotonic(), estimate, result.moment.odom_from_body)
        elif estimate.accepted:
            self._outputs.show_floor(estimate.floor)

    def _remember(self) -> None:
        self._remembered_at, (floor, pose, _) = time.monotonic(), self._whereabouts()
        try:
            if pose is not None:
                self._site.remember(floor, pose)
        except OSError as error:
            self._inputs.note(f"The pose cannot be remembered ({error}): set memory_file, or turn remember_pose off.")

    def _status(self) -> Status:
        carries_on = self._settings.tf_broadcast and self._link.localized  # By odometry, without the camera.
        if self._link.fault:
            return Status("fault", self._link.fault, ERROR)
        if self._inputs.waiting_for:
            lost = f"; {self._handoff.detail}" * (self._handoff.state is State.LOST)
            return Status("waiting", self._inputs.waiting_for + lost, WARN, carries_on)
        if self._fault and self._last is None:
            return Status("fault", self._fault, ERROR, carries_on)
        state, detail = self._handoff.state, self._handoff.detail
        if not self._hands_off and self._last is not None:
            state, detail = _state_of(self._last)
        sources = self._fault, self._inputs.warning, self._link.warning, self._floors.warning, self._worker.gpu_fault
        warnings = list(filter(None, [*sources, self._lenses.warning, self._upkeep.warning or self._events.warning]))
        level = max(_LEVELS.get(state, WARN), WARN if warnings else OK)
        localized = self._link.localized if self._hands_off else state is State.LOCALIZED
        return Status(state.value, "; ".join([detail, *warnings]), level, localized)

    def _figures(self) -> dict[str, object]:
        verification = self._handoff.verification
        figures = {
            "map": ",".join(map(str, self._site.paths.values())),
            "map_id": self._events.map_id,
            "device": self._worker.tracker.device,
        }
        counts: dict[str, object] = {"seeds": self._link.seeds, "kidnaps": self._handoff.kidnaps}
        if verification.confirmed_at is not None:
            counts["since_confirmation_s"] = round(time.monotonic() - verification.confirmed_at, 1)
            counts["since_confirmation_m"] = round(verification.metres, 2)
        if (last := self._last) is not None:
            verdict = last.reason.value if last.reason else "accepted"
            counts |= {"last_query": verdict, "latency_ms": round(last.latency_ms)}
        return figures | counts

    def _relocalize(self) -> Answer | Future:
        if not self._hands_off:
            return False, "publish_initial_pose is false, so there is nothing to seed. Read ~/pose instead."
        self._worker.forget()
        self._handoff.relocalize(time.monotonic())
        self._requests.append(Future(executor=self.executor))
        return self._requests[-1]


def _answer(requests: list[Future], answer: Answer) -> None:
    while requests:
        requests.pop().set_result(answer)


def _state_of(estimate: Estimate) -> tuple[State, str]:
    """Where there is no hand-off."""
    if not estimate.accepted:
        return State.SEARCHING, estimate.explanation
    if estimate.basis is Basis.ODOMETRY:
        return State.UNVERIFIED, f"only odometry carries the pose, so ~/pose is silent; {estimate.explanation}"
    return State.LOCALIZED, "fixes go to ~/pose"
