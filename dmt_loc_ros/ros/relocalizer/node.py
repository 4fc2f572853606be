"""The `relocalizer` node: finds the robot in a map from its camera, and tells AMCL."""

import gc
import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rclpy.task import Future

from dmt_loc_ros.core.estimate import Estimate
from dmt_loc_ros.core.settings import QuerySettings, RuntimeSettings
from dmt_loc_ros.handoff import Handoff, HandoffSettings, State
from dmt_loc_ros.localization.lens_watch import LensWatch
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.ros.common.inputs import Inputs
from dmt_loc_ros.ros.common.managed import INACTIVE, TICK_S, Answer, ManagedNode
from dmt_loc_ros.ros.common.parameters import read_settings
from dmt_loc_ros.ros.common.settings import InputSettings
from dmt_loc_ros.ros.common.status import ERROR, OK, WARN, Status
from dmt_loc_ros.ros.relocalizer.nav2_link import Nav2Link
from dmt_loc_ros.ros.relocalizer.outputs import Outputs
from dmt_loc_ros.ros.relocalizer.query_worker import QueryWorker, Result
from dmt_loc_ros.ros.relocalizer.settings import RELOCALIZER, OutputSettings

if TYPE_CHECKING:
    from dmt_loc_ros.localization.localizer import Localizer

_LEVELS = {State.LOCALIZED: OK, State.OPERATOR: OK, State.SEEDED: OK, State.KIDNAPPED: ERROR, State.UNCONFIRMED: ERROR}


class Relocalizer(ManagedNode):
    def __init__(self) -> None:
        super().__init__("relocalizer", RELOCALIZER)
        self._outputs = Outputs(self)
        self._requests: list[Future] = []
        self.offer("~/relocalize", self._relocalize)

    def load(self) -> None:
        self._settings = read_settings(self, OutputSettings)
        self.reporter.report(Status("loading", str(self.map_path())))
        self._open(self.map_path())

    def start(self) -> None:
        self._handoff = Handoff(read_settings(self, HandoffSettings))
        self._inputs = Inputs(self, read_settings(self, InputSettings), needs_camera=True)
        self._link = Nav2Link(self, self._handoff, self._inputs.assembler, self._frame_id)
        self._inputs.on_time_jump = self._search_afresh
        self._queried_at = -float("inf")
        self._search_afresh()

    def step(self) -> tuple[Status, Mapping[str, object]]:
        self._inputs.update()
        if result := self._worker.collect():
            self._on_result(result)
        if self._settings.publish_initial_pose:
            self._link.update()
        if not self._worker.busy and self._query_is_due() and (frame := self._inputs.newest_frame(self.wake)):
            self._queried_at, self._header = time.monotonic(), self._inputs.header
            self._worker.submit(frame)
        status = self._status()
        if outcome := self._handoff.outcome:
            blocked = not outcome.success and status.state in ("waiting", "fault")
            self._answer((outcome.success, status.detail if blocked else outcome.message))
        return status, self._figures()

    def may_rest(self) -> bool:
        return self._handoff.state is State.LOCALIZED and not self._settings.pose_rate_hz and not self._query_is_due()

    def stop(self) -> None:
        self._answer(INACTIVE)
        self._link.close()
        self._inputs.close()

    def unload(self) -> None:
        self._worker.close()
        del self._worker
        gc.collect()
        import torch

        torch.cuda.empty_cache()

    def change(self, changes: Mapping[str, Any]) -> None:
        """Switch maps. The old one stays in use if the new one cannot be loaded."""
        if others := {name: value for name, value in changes.items() if name != "map"}:
            super().change(others)
        previous = self._worker
        self._open(self.map_path(changes))
        previous.close()
        if self.active:
            self._search_afresh()
            self.reporter.report(self._status())

    def _open(self, path: Path) -> None:
        stored = StoredMap(path)  # A bad map fails before torch is imported.
        runtime = read_settings(self, RuntimeSettings)
        load = partial(_load_localizer, path, read_settings(self, QuerySettings))
        self._worker = QueryWorker(
            load(runtime), partial(load, runtime.model_copy(update={"device": "cpu"})), self.wake
        )
        self._frame_id = read_settings(self, InputSettings).global_frame_id.lstrip("/") or stored.info.frame_id
        self._outputs.show_map(self._frame_id, stored.poses)
        device = self._worker.localizer.device
        self.get_logger().info(f"Loaded {path}: a {stored.info.kind} map of {len(stored)} keyframes, on {device}.")

    def _search_afresh(self) -> None:
        info = self._worker.localizer.map.info
        self._worker.discard()
        self._link.forget()
        self._handoff.reset()
        self._link.frame_id, self._inputs.needs_camera = self._frame_id, info.kind == "default"
        self._last: Estimate | None = None
        self._lenses = LensWatch()
        self._fault = ""

    def _query_is_due(self) -> bool:
        seeding, rate_hz = self._settings.publish_initial_pose, self._settings.pose_rate_hz
        if seeding and self._link.wants_image:
            return True
        if rate_hz:
            return time.monotonic() - self._queried_at >= 1 / rate_hz - TICK_S / 2
        return not seeding or (self._outputs.pose_is_wanted and not self._link.has_listener)

    def _on_result(self, result: Result) -> None:
        self._fault = result.fault
        if result.estimate is not None:
            self._last = result.estimate
            self._lenses.see(result.frame.camera, result.estimate)
            self._outputs.show(self._header, result.frame, result.estimate)
            if self._settings.publish_initial_pose:
                self._link.add(result.estimate)

    def _status(self) -> Status:
        if self._inputs.waiting_for:
            return Status("waiting", self._inputs.waiting_for, WARN)
        if self._fault:
            return Status("fault", self._fault, ERROR)
        state, detail = self._handoff.state, self._handoff.detail
        if not self._settings.publish_initial_pose and self._last is not None:
            reason = self._last.reason
            state, detail = (State.SEARCHING, reason.explanation) if reason else (State.LOCALIZED, "fixes go to ~/pose")
        sources = self._inputs.warning, self._link.warning, self._worker.gpu_fault, self._lenses.warning
        warnings = list(filter(None, sources))
        level = max(_LEVELS.get(state, WARN), WARN if warnings else OK)
        return Status(state.value, "; ".join([detail, *warnings]), level)

    def _figures(self) -> dict[str, object]:
        localizer = self._worker.localizer
        figures = {"map": localizer.map.path, "device": localizer.device}
        figures |= {"seeds": self._link.seeds, "kidnaps": self._handoff.kidnaps}
        if self._last is not None:
            verdict = self._last.reason.value if self._last.reason else "accepted"
            figures |= {"last_query": verdict, "latency_ms": round(self._last.latency_ms)}
        return figures

    def _relocalize(self) -> Answer | Future:
        if not self._settings.publish_initial_pose:
            return False, "publish_initial_pose is false, so there is nothing to seed. Read ~/pose instead."
        self._handoff.relocalize(time.monotonic())
        self._requests.append(Future(executor=self.executor))
        return self._requests[-1]

    def _answer(self, answer: Answer) -> None:
        while self._requests:
            self._requests.pop().set_result(answer)


def _load_localizer(path: Path, settings: QuerySettings, runtime: RuntimeSettings) -> "Localizer":
    from dmt_loc_ros.localization.localizer import Localizer  # Imports torch, while discovery goes on.

    localizer = Localizer(path, settings, runtime)
    localizer.warm_up()
    return localizer
