"""Keeps each floor's service record and, if asked to, updates its map from what the robot sees. Imports no ROS."""

import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.errors import DmtLocError, MapError
from dmt_loc_ros.core.estimate import Estimate
from dmt_loc_ros.core.fix import Fix
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.moment import Moment
from dmt_loc_ros.core.motion import Motion
from dmt_loc_ros.core.transforms import invert
from dmt_loc_ros.mapping.ingest.keyframes import UPDATE_SPACING, KeyframeSelector
from dmt_loc_ros.maps.journal import JournalWriter
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.ros.relocalizer.settings import UpkeepSettings
from dmt_loc_ros.tracking.service_record import ServiceRecord, record_folder
from dmt_loc_ros.tracking.visit import Visit

SAVE_PERIOD_S = 300.0
"""What the camera sees in this time counts as one visit."""
RETRY_S = 300.0
"""After an update has failed."""
_MOST_WAITING = 8


@dataclass(frozen=True)
class Outcome:
    """Of an update."""

    floor: str
    report: str
    updated: StoredMap | None
    """The map to go on with, unless it failed."""


class Upkeep:
    """Files are written on a thread of its own. A failure to write them becomes `warning`, and stops nothing."""

    def __init__(self, maps: dict[str, StoredMap], settings: UpkeepSettings, flags: list[str]) -> None:
        """`flags` are given to `dmt-loc map update`."""
        self._maps, self._settings, self._flags = maps, settings, flags
        self._records = {floor: ServiceRecord(one) for floor, one in maps.items()} if settings.keep_record else {}
        self._visits = {floor: Visit() for floor in maps}
        self._selector = KeyframeSelector(UPDATE_SPACING)
        self._journals: dict[str, JournalWriter] = {}
        self._thread, self._waiting = ThreadPoolExecutor(1, "upkeep"), list[Future[None]]()
        self._saved_at, self._unsaved = time.monotonic(), set[str]()
        self._update: tuple[str, subprocess.Popen[str]] | None = None
        self._failed_at = -float("inf")
        self.warning = ""
        self._resume_journals()

    def note(self, moment: Moment, recorded: Frame, estimate: Estimate, visit: Visit, belief: Fix | None) -> None:
        """Of one query. `recorded` is its lead frame, before any correction."""
        floor = estimate.floor if estimate.accepted or belief is None else belief.floor
        if (record := self._records.get(floor)) is None:
            return
        pose = estimate.pose if estimate.accepted else None
        camera = _camera_pose(belief, moment.lead) if pose is None else pose @ invert(moment.camera_from_body)
        self._visits[floor].add(visit)
        self._unsaved.add(floor)
        if (note := record.note(estimate, moment.lead, camera)) and note.failure and self._settings.record_images:
            self._write(lambda: record.keep_image(recorded))

    def see(self, frame: Frame, belief: Fix) -> None:
        """A frame from a time when the robot is localized."""
        frame = replace(frame, map_from_camera=_camera_pose(belief, frame))
        if self._settings.update_map and not self._update and belief.floor in self._maps and self._selector.take(frame):
            frame = Motion.around(frame).attached(frame)  # Only this thread may read TF.
            self._write(lambda: self._keep_view(belief.floor, frame))

    def step(self) -> Outcome | None:
        """Of an update that has just ended. Its views are deleted only once they have been learned from."""
        if time.monotonic() - self._saved_at > SAVE_PERIOD_S:
            self._save()
        if self._update is None:
            if time.monotonic() - self._failed_at > RETRY_S:
                self.start_update(self._settings.update_keyframes)
            return None
        floor, process = self._update
        if process.poll() is None:
            return None
        self._update, (fingerprint, log) = None, process.communicate()
        lines = (line for line in log.splitlines() if line.startswith(("Updated", "None", "error")))
        report = " ".join(lines) or "error: it crashed"
        if process.returncode:
            self._failed_at = time.monotonic()
            self.warning = f"the map was not updated, and the views wait in {self._journal_path(floor)}: {report}"
            self._resume_journals()
            return Outcome(floor, report, None)
        self._journal_path(floor).unlink(missing_ok=True)
        try:
            updated = StoredMap(self._maps[floor].path)
            if updated.manifest.fingerprint != fingerprint.strip():
                raise MapError(f"{updated.path} has changed again since the update: set the parameter 'map' again.")
        except MapError as error:
            self.warning = f"the updated map was not loaded: {error}"
            return Outcome(floor, self.warning, None)
        self.warning = ""
        return Outcome(floor, report, updated)

    def start_update(self, fewest_keyframes: int = 1) -> bool:
        """In a process of its own, which yields to every other. Returns whether one is running."""
        due = [floor for floor, journal in list(self._journals.items()) if len(journal) >= fewest_keyframes]
        if due and self._update is None:
            self._thread.submit(lambda: self._journals.pop(due[0]).close()).result()
            stored = self._maps[due[0]]
            command = ["nice", "-n", "19", sys.executable, "-m", "dmt_loc_ros", "map", "update", *self._flags]
            command += ["--fingerprint", stored.manifest.fingerprint, str(stored.path), str(self._journal_path(due[0]))]
            self._update = due[0], subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        return self._update is not None

    def close(self) -> None:
        """An update that is cut short changes nothing, and its journal is continued."""
        self._save()
        self._thread.shutdown()
        for journal in self._journals.values():
            journal.close()
        if self._update:
            self._update[1].kill()
            self._update[1].communicate()

    def _save(self) -> None:
        self._saved_at = time.monotonic()
        while self._unsaved:
            record = self._records[floor := self._unsaved.pop()]
            record.misses, self._visits[floor] = self._visits[floor].added_to(record.misses), Visit()
            self._guarded(record.save)

    def _resume_journals(self) -> None:
        """Views may be left from before a restart, a new map or an update that failed."""
        for floor in self._maps:
            if self._settings.update_map and self._journal_path(floor).exists():
                self._thread.submit(self._guarded, partial(self._journal, floor)).result()

    def _keep_view(self, floor: str, frame: Frame) -> None:
        """While updates fail, the views must not fill the disk."""
        if len(journal := self._journal(floor)) < self._settings.update_keyframes:
            journal.add(frame)

    def _journal(self, floor: str) -> JournalWriter:
        if floor not in self._journals:
            self._journals[floor] = JournalWriter(self._journal_path(floor))
        return self._journals[floor]

    def _journal_path(self, floor: str) -> Path:
        return record_folder(self._maps[floor].path) / "views.pending"

    def _write(self, write: Callable[[], None]) -> None:
        self._waiting = [one for one in self._waiting if not one.done()]
        if len(self._waiting) < _MOST_WAITING:
            self._waiting.append(self._thread.submit(self._guarded, write))

    def _guarded(self, write: Callable[[], object]) -> None:
        try:
            write()
        except (OSError, DmtLocError) as error:
            self.warning = f"the record beside the map cannot be written ({error}): mend that, or turn keep_record off"


def _camera_pose(belief: Fix | None, frame: Frame) -> Pose | None:
    if belief is None or frame.odom_from_camera is None:
        return None
    return belief.pose @ invert(belief.odom_from_base) @ frame.odom_from_camera
