"""Writes keyframes and their tokens to the journal, off the executor's thread. Imports no ROS."""

from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.errors import DmtLocError
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.motion import Motion
from dmt_loc_ros.laser.grid import OccupancyGrid
from dmt_loc_ros.maps.journal import JournalWriter
from dmt_loc_ros.ros.map_builder.recording import Recording

if TYPE_CHECKING:
    from dmt_loc_ros.networks.network import TokenNetwork

MOST_WAITING = 60
TOKEN_BACKLOG = 2
"""With more keyframes waiting, tokens are left for the build, so that the disk keeps up."""
FROZEN_SIMILARITY = 0.9999


class Recorder:
    def __init__(self, recording: Recording, network: "TokenNetwork") -> None:
        self._recording = recording
        self._network: TokenNetwork | None = network
        self._thread = ThreadPoolExecutor(1, "journal")
        self._waiting: deque[tuple[Frame, OccupancyGrid | None]] = deque()
        self._tokens: dict[str, Array] = {}
        self._journal: JournalWriter | None = None if recording.append else recording.open_journal()
        self.keyframes = len(self._journal) if self._journal is not None else 0
        self.fault = self.warning = ""

    @property
    def overloaded(self) -> bool:
        return len(self._waiting) >= MOST_WAITING

    def add(self, frame: Frame, grid: OccupancyGrid | None) -> None:
        self._waiting.append((Motion.around(frame).attached(frame), grid))  # Only this thread may read TF.
        self._thread.submit(self._write)

    def settle(self) -> Future[list[Path]]:
        """The journals to build from, once every keyframe added so far is in them."""
        return self._thread.submit(self._settle)

    def start_afresh(self) -> list[Path]:
        """Returns where the unsaved journals have been put."""
        return self._thread.submit(self._start_afresh).result()

    def close(self) -> None:
        self._thread.shutdown()
        if self._journal is not None:
            self._journal.close()

    def _settle(self) -> list[Path]:
        if self._recording.append and self._journal is not None:
            self._journal.close()
            self._journal = None
        return self._recording.journals() if self._recording.append or self.keyframes else []

    def _start_afresh(self) -> list[Path]:
        if self._journal is not None:
            self._journal.close()
        aside, self.keyframes = self._recording.set_aside(), 0
        self._journal = None if self._recording.append else self._recording.open_journal()
        return aside

    def _write(self) -> None:
        frame, grid = self._waiting.popleft()
        frame = replace(frame, read_image=cache(frame.read_image))
        try:
            frame.read_image()
            if self._journal is None:
                self._journal = self._recording.open_journal()
            self._journal.add(frame, self._describe(frame), grid)
        except Exception as error:  # Nobody waits for this thread's result.
            self.fault = f"a keyframe was not recorded: {error if isinstance(error, DmtLocError) else repr(error)}"
        else:
            self.keyframes += 1
            self.fault = ""

    def _describe(self, frame: Frame) -> Array | None:
        if self._network is None or len(self._waiting) > TOKEN_BACKLOG:
            return None
        try:
            token = self._network.describe(frame.read_image(), frame.camera).token
        except RuntimeError as error:
            self.warning = f"recording without tokens, since the network failed on {self._network.device}: {error}"
            self._network = None
            return None
        frozen = float(token @ self._tokens.get(frame.names.camera, -token)) > FROZEN_SIMILARITY
        self.warning = "the view does not change as the robot moves: is the camera covered or frozen?" if frozen else ""
        self._tokens[frame.names.camera] = token
        return token
