"""Runs queries off the executor's thread, one at a time. Imports no ROS."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

from dmt_loc_ros.belief.hints import Hints
from dmt_loc_ros.core.errors import DmtLocError, ImageError
from dmt_loc_ros.core.estimate import Estimate
from dmt_loc_ros.core.moment import Moment
from dmt_loc_ros.laser.grid import OccupancyGrid
from dmt_loc_ros.laser.scan import Scan
from dmt_loc_ros.localization.kept_features import packed_features
from dmt_loc_ros.tracking.priors import Prior
from dmt_loc_ros.tracking.visit import Visit

if TYPE_CHECKING:
    from dmt_loc_ros.tracking.tracker import Tracker


@dataclass(frozen=True)
class Query:
    moment: Moment
    """Of corrected frames."""
    scan: Scan | None = None
    priors: Sequence[Prior] = ()
    grid: OccupancyGrid | None = None
    """The one that AMCL has."""
    hints: Hints | None = None


@dataclass(frozen=True)
class Result:
    """An estimate, or the fault that prevented one. With both, the fault is that of one camera of a rig."""

    moment: Moment
    estimate: Estimate | None = None
    fault: str = ""
    visit: Visit = field(default_factory=Visit)
    features: Callable[[], bytes | None] = field(default=lambda: None)
    """Packs those of a rejected query as a file."""


class QueryWorker:
    def __init__(self, tracker: "Tracker", load_on_cpu: Callable[[], "Tracker"], done: Callable[[], None]):
        """`done` is called, from the worker's thread, when there is a result to collect."""
        self.tracker = tracker
        self.gpu_fault = ""
        self._load_on_cpu, self._done = load_on_cpu, done
        self._thread = ThreadPoolExecutor(1, "query")
        self._pending: Future[Result] | None = None

    @property
    def busy(self) -> bool:
        return self._pending is not None

    def submit(self, query: Query) -> None:
        self._pending = self._thread.submit(self._query, query)
        self._pending.add_done_callback(lambda future: self._done())

    def collect(self) -> Result | None:
        if self._pending is None or not self._pending.done():
            return None
        finished, self._pending = self._pending, None
        return finished.result()

    def forget(self) -> None:
        """The query in progress, and all before it."""
        self._pending = None
        self._thread.submit(lambda: self.tracker.forget())

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _query(self, query: Query) -> Result:
        moment, device = query.moment, self.tracker.device
        try:
            if len(faults := list(_unreadable(moment))) == len(moment.frames):
                return Result(moment, fault=faults[0])
            self.tracker.use_grid(query.grid)
            estimate = self.tracker.update(moment, query.scan, query.priors, query.hints)
            result = Result(moment, estimate, "; ".join(faults))
            if not estimate.accepted and (views := self.tracker.described.get(estimate.floor)):
                stored = self.tracker.floors[estimate.floor].localizer.map
                result = replace(result, features=partial(packed_features, views, estimate.stamp, stored))
            if sighting := self.tracker.sighting:
                result.visit.see(sighting, self.tracker.floors[sighting.floor].localizer.map)
            return result
        except DmtLocError as error:
            return Result(moment, fault=str(error))
        except Exception as error:
            summary = f"{type(error).__name__}: {error}".splitlines()[0]
            fault = f"a query failed on {device} ({summary})"
            if (isinstance(error, RuntimeError) or "ONNXRuntimeError" in summary) and device != "cpu":
                fault = self._leave_gpu(fault)
            return Result(moment, fault=fault)

    def _leave_gpu(self, fault: str) -> str:
        """After most CUDA errors, every later call in the process fails too."""
        try:
            self.tracker = self._load_on_cpu()
        except DmtLocError as error:
            return f"{fault}, and the CPU cannot take over: {error}"
        self.gpu_fault = f"{fault}; running on the CPU until the node is restarted"
        return self.gpu_fault


def _unreadable(moment: Moment) -> Iterator[str]:
    for frame in moment.frames:
        try:
            frame.read_image()
        except ImageError as error:
            yield f"{frame.names.camera}: {error}" if len(moment.frames) > 1 else str(error)
