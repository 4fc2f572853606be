"""What both nodes share: the lifecycle, the parameters and the tick."""

import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rcl_interfaces.msg import SetParametersResult
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.parameter import Parameter
from rclpy.task import Future
from std_srvs.srv import Trigger

from dmt_loc_ros.core.errors import DmtLocError, SettingsError
from dmt_loc_ros.core.settings import Settings
from dmt_loc_ros.ros.common.bond import Bond
from dmt_loc_ros.ros.common.parameters import declare_settings, read_settings, refuse_misspelt
from dmt_loc_ros.ros.common.settings import NodeSettings
from dmt_loc_ros.ros.common.status import ERROR, WARN, Status, StatusReporter

TICK_S = 0.1
RESTING_TICK_S = 0.3
"""Each wake of rclpy's executor costs over a millisecond, whether or not there is work."""
Answer = tuple[bool, str]
"""A Trigger service's success and message."""
INACTIVE: Answer = (False, "The node is not active.")


class ManagedNode(LifecycleNode):
    """A subclass fills in `load`, `start`, `step`, `stop` and `unload`, all of which run on the executor's thread."""

    rereads: frozenset[str] = frozenset()
    """The parameters that name files. Setting one is a change even with the same value, as the files may be new."""

    def __init__(self, name: str, models: Sequence[type[Settings]]) -> None:
        super().__init__(name)
        self.models = models
        self.loaded = self.active = False
        self.reporter, self._bond = StatusReporter(self), Bond(self)
        self._idle = Status("unconfigured", "waiting for the lifecycle's configure transition", WARN)
        declare_settings(self, models)
        self.add_on_set_parameters_callback(self._on_parameters)
        self._timer = self.create_timer(TICK_S, self._tick, clock=Clock(clock_type=ClockType.STEADY_TIME))
        self.wake = self.create_guard_condition(self._tick).trigger

    def load(self) -> None:
        raise NotImplementedError

    def start(self) -> None:
        raise NotImplementedError

    def step(self) -> tuple[Status, Mapping[str, object]]:
        """Do what is due, and say how things stand."""
        raise NotImplementedError

    def may_rest(self) -> bool:
        """Whether the next step can wait for `RESTING_TICK_S`."""
        return False

    def stop(self) -> None:
        raise NotImplementedError

    def unload(self) -> None:
        raise NotImplementedError

    def change(self, changes: Mapping[str, Any]) -> None:
        """Apply new parameters to a configured node, or refuse them."""
        raise SettingsError(f"{', '.join(changes)} cannot change while the node is configured: clean it up first.")

    def map_name(self, changes: Mapping[str, Any] | None = None) -> str:
        if not (name := read_settings(self, NodeSettings, changes).map):
            raise SettingsError("No map is given: set the parameter 'map' to its folder.")
        return name

    def offer(self, service: str, handler: Callable[[], Answer | Future]) -> None:
        """A Trigger service whose answer may come later, without holding up the executor."""

        async def respond(request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
            try:
                answer = handler() if self.active else INACTIVE
            except DmtLocError as error:
                answer = False, str(error)
            response.success, response.message = await answer if isinstance(answer, Future) else answer
            return response

        self.create_service(Trigger, service, respond, callback_group=ReentrantCallbackGroup())

    def on_configure(self, state: Any) -> TransitionCallbackReturn:
        return self._transition(self._configure)

    def on_activate(self, state: Any) -> TransitionCallbackReturn:
        return self._transition(self._activate)

    def on_deactivate(self, state: Any) -> TransitionCallbackReturn:
        return self._transition(self._deactivate)

    def on_cleanup(self, state: Any) -> TransitionCallbackReturn:
        return self._transition(self._clean_up)

    def on_shutdown(self, state: Any) -> TransitionCallbackReturn:
        outcome = self._transition(self._clean_up)
        self.reporter.report(self._idle)  # No tick may follow, and the state is latched.
        return outcome

    def _transition(self, action: Callable[[], None]) -> TransitionCallbackReturn:
        try:
            action()
        except Exception as error:  # rclpy would swallow it.
            detail = str(error) if isinstance(error, DmtLocError) else traceback.format_exc()
            self._idle = Status("fault", detail, ERROR)
            self.reporter.report(self._idle)
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS

    def _configure(self) -> None:
        refuse_misspelt(self, self.models)
        for model in self.models:
            read_settings(self, model)
        self.load()
        self.loaded = True
        self._idle = Status("inactive", "waiting for the lifecycle's activate transition", WARN)

    def _activate(self) -> None:
        self.start()
        self.active = True
        if not read_settings(self, NodeSettings).autostart:
            self._bond.form()

    def _deactivate(self) -> None:
        if self.active:
            self.active = False
            self._bond.end()
            self.stop()

    def _clean_up(self) -> None:
        self._deactivate()
        self._idle = Status("unconfigured", "waiting for the lifecycle's configure transition", WARN)
        if self.loaded:
            self.loaded = False
            self.unload()

    def _tick(self) -> None:
        try:
            self.reporter.report(*self.step() if self.active else (self._idle,))
        except Exception:  # The state is latched, and would otherwise outlast the node's work.
            self.reporter.report(Status("fault", traceback.format_exc(), ERROR))
        self._timer.timer_period_ns = round(1e9 * (RESTING_TICK_S if self.active and self.may_rest() else TICK_S))

    def _on_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        ours = {name for model in self.models for name in model.model_fields}
        given = (p for p in parameters if p.name in ours)
        changes = {
            p.name: p.value for p in given if p.name in self.rereads or p.value != self.get_parameter(p.name).value
        }
        try:
            for model in self.models:
                if changes.keys() & model.model_fields.keys():
                    read_settings(self, model, changes)
            if changes and self.loaded:
                self.change(changes)
        except DmtLocError as error:
            self.get_logger().error(str(error))
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)
