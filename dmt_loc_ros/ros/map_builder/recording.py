"""The journals beside a map, and how they become that map. Imports no ROS."""

import itertools
import shlex
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from dmt_loc_ros.core.arrays import Array, Pose
from dmt_loc_ros.core.errors import MapError, SourceError
from dmt_loc_ros.core.progress import Progress
from dmt_loc_ros.core.settings import BuildSettings, RuntimeSettings
from dmt_loc_ros.maps.journal import JournalSource, JournalWriter, journal_path
from dmt_loc_ros.maps.manifest import MANIFEST
from dmt_loc_ros.maps.misses import MISSES_TABLE
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.maps.writer import MapWriter

if TYPE_CHECKING:
    from dmt_loc_ros.networks.network import TokenNetwork


class Recording:
    """A new map has one journal, and each save builds it afresh from all of that, unless it has been edited.

    When appending, each save starts another journal, and the map's run names tell which it already holds. So a node
    that starts after a crash finds what is unsaved, and adds nothing twice.
    """

    def __init__(self, map_path: Path, append: bool, settings: BuildSettings, runtime: RuntimeSettings) -> None:
        self.map_path, self.append = map_path, append
        self._settings, self._runtime = settings, runtime
        self._first = journal_path(map_path)
        self._aside: list[Path] = []
        if append:
            StoredMap(map_path).require_metric()
        elif self._replaced() is None:
            with MapWriter(map_path):  # Says now, not after the drive, if no map can be written there.
                pass
        elif self._has_more_than_the_journal():
            raise MapError(f"{self._loss} Set append to true to add this drive to it, or choose another map.")

    def load_network(self) -> "TokenNetwork":
        """The map's own when appending. Loading it before the drive shows that the weights are at hand."""
        from dmt_loc_ros.localization.map_network import load_network
        from dmt_loc_ros.networks.device import limit_threads
        from dmt_loc_ros.networks.opening import untrained_network

        limit_threads(self._runtime)
        if self.append:
            return load_network(StoredMap(self.map_path), self._runtime)
        return untrained_network(self._settings, self._runtime)

    def known_poses(self) -> tuple[str, list[Pose]]:
        """The frame and the poses of what was mapped or recorded before this drive."""
        stored = StoredMap(self.map_path) if self.append else None
        frame_id, poses = (stored.info.frame_id, list(stored.poses)) if stored else ("map", [])
        for journal in self.journals():
            with suppress(SourceError):  # Empty.
                for frame in JournalSource(journal).frames():
                    frame_id = frame.names.map
                    poses += [] if frame.map_from_camera is None else [frame.map_from_camera]
        return frame_id, poses

    def recorded_walls(self) -> Array | None:
        """Those of the occupancy grid that the unsaved keyframes were recorded in."""
        journals = [journal for journal in self.journals() if _holds_keyframes(journal)]
        return JournalSource(journals[-1]).walls if journals else None

    def set_aside(self) -> list[Path]:
        """Renames the journals that a save would build from."""
        aside = []
        for journal in filter(_holds_keyframes, self.journals()):
            names = (self._first.with_suffix(f".old-{number}.journal") for number in itertools.count(1))
            aside.append(journal.rename(next(name for name in names if not name.exists())))
        self._aside += aside
        return aside

    def saved_keyframes(self, recorded: int) -> int | None:
        """How many of those the map was built from. A build may have left some out, as its settings told it to."""
        if (saved := self._replaced()) is None:
            return None
        built_since = (self.map_path / MANIFEST).stat().st_mtime_ns > self._first.stat().st_mtime_ns
        return recorded if built_since else len(saved)

    def saved_map_is_trained(self) -> bool:
        saved = self._replaced()
        return saved is not None and bool(saved.info.trained_stages)

    def open_journal(self) -> JournalWriter:
        if not self.append:
            return JournalWriter(self._first)
        taken = self._held()
        return JournalWriter(next(p for p in map(self._numbered, itertools.count(2)) if _is_free(p, taken)))

    def journals(self) -> list[Path]:
        """What a save builds from."""
        if not self.append:
            return [self._first]
        taken = self._held()
        known = itertools.takewhile(lambda path: not _is_free(path, taken), map(self._numbered, itertools.count(2)))
        return [path for path in known if path.name not in taken and _holds_keyframes(path)]

    def build(self, journals: list[Path], train: bool, progress: Progress) -> str:
        from dmt_loc_ros.mapping.builder import build_map  # Slow to import.

        settings = self._settings.model_copy(update={"train": train and self._settings.train})
        info = build_map(
            journals,
            self.map_path,
            settings,
            runtime=self._runtime,
            append=self.append,
            progress=progress,
            _once_locked=self.refuse_losses,
        )
        names = {journal.name for journal in journals}
        findings = [finding.message for run in info.runs if run.name in names for finding in run.findings]
        summary = f"Saved {self.map_path} with {sum(run.keyframes for run in info.runs)} keyframes."
        return "\nwarning: ".join([summary, *findings])

    def refuse_losses(self) -> None:
        """The map may have been edited, or another put in its place, since the node started."""
        if self._has_more_than_the_journal():
            raise MapError(
                f"{self._loss} The drive is safe: make a map of it with `dmt-loc build {shlex.quote(str(self._first))} "
                "-o OTHER`, or undo the change and save again."
            )

    def command(self, journals: list[Path]) -> str:
        """The shell command that does the same as a save."""
        words = ["dmt-loc", "build", *map(str, journals), "-o", str(self.map_path), *["--append"] * self.append]
        return shlex.join([*words, *self._settings.flags(), *self._runtime.flags()])

    def _numbered(self, number: int) -> Path:
        return self._first.with_suffix(f".{number}.journal")

    def _replaced(self) -> StoredMap | None:
        return StoredMap(self.map_path) if not self.append and (self.map_path / MANIFEST).exists() else None

    def _held(self) -> set[str]:
        info = StoredMap(self.map_path).info
        return {*(run.name for run in info.runs), *info.undone_runs}

    @property
    def _loss(self) -> str:
        return (
            f"{self.map_path} has been edited, or was not built from {self._first.name}, and saving would replace it."
        )

    def _has_more_than_the_journal(self) -> bool:
        """An unedited map still has every keyframe that it ever had, each where the journal has it."""
        if (saved := self._replaced()) is None:
            return False
        recorded: set[int] = set()
        for journal in (self._first, *self._aside):
            with suppress(SourceError):  # Empty or missing.
                recorded.update(index for one in JournalSource(journal).frames() for index in saved.keyframes_of(one))
        return len(recorded) < saved.manifest.next_keyframe_id or MISSES_TABLE in saved.manifest.tables


def _is_free(journal: Path, taken: set[str]) -> bool:
    return journal.name not in taken and not journal.exists()


def _holds_keyframes(journal: Path) -> bool:
    try:
        return bool(JournalSource(journal).count)
    except SourceError:
        return False
