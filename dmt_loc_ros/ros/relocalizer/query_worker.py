"""Runs queries off the executor's thread, one at a time. Imports no ROS."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING

from dmt_loc_ros.core.errors import DmtLocError
from dmt_loc_ros.core.estimate import Estimate
from dmt_loc_ros.core.frame import Frame

if TYPE_CHECKING:
    from dmt_loc_ros.localization.localizer import Localizer


@dataclass(frozen=True)
class Result:
    """An estimate, or the fault that prevented one."""

    frame: Frame
    estimate: Estimate | None = None
    fault: str = ""


class QueryWorker:
    def __init__(self, localizer: "Localizer", load_on_cpu: Callable[[], "Localizer"], done: Callable[[], None]):
        """`done` is called, from the worker's thread, when there is a result to collect."""
        self.localizer = localizer
        self.gpu_fault = ""
        self._load_on_cpu, self._done = load_on_cpu, done
        self._thread = ThreadPoolExecutor(1, "query")
        self._pending: Future[Result] | None = None

    @property
    def busy(self) -> bool:
        return self._pending is not None

    def submit(self, frame: Frame) -> None:
        frame = self.localizer.corrected(replace(frame, read_image=cache(frame.read_image)))  # It may read TF.
        self._pending = self._thread.submit(self._query, frame)
        self._pending.add_done_callback(lambda future: self._done())

    def collect(self) -> Result | None:
        if self._pending is None or not self._pending.done():
            return None
        finished, self._pending = self._pending, None
        return finished.result()

    def discard(self) -> None:
        """Forget the query in progress."""
        self._pending = None

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _query(self, frame: Frame) -> Result:
        try:
            frame.read_image()  # Here, a bad image's error keeps its words.
            return Result(frame, self.localizer.localize_corrected(frame))
        except DmtLocError as error:
            return Result(frame, fault=str(error))
        except Exception as error:
            summary = f"{type(error).__name__}: {error}".splitlines()[0]
            fault = f"a query failed on {self.localizer.device} ({summary})"
            if isinstance(error, RuntimeError) and self.localizer.device != "cpu":
                fault = self._leave_gpu(fault)
            return Result(frame, fault=fault)

    def _leave_gpu(self, fault: str) -> str:
        """After most CUDA errors, every later call in the process fails too."""
        try:
            self.localizer = self._load_on_cpu()
        except DmtLocError as error:
            return f"{fault}, and the CPU cannot take over: {error}"
        self.gpu_fault = f"{fault}; running on the CPU until the node is restarted"
        return self.gpu_fault
