"""A rosbag as a source of frames."""

from collections.abc import Iterator
from pathlib import Path

from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.sources.bags.bag import Bag
from dmt_loc_ros.sources.bags.layout import survey
from dmt_loc_ros.sources.bags.replay import Replay
from dmt_loc_ros.sources.source import warn_once


class BagSource:
    def __init__(self, path: Path, settings: SourceSettings, *, poses: bool, depth: bool) -> None:
        self.name = str(path)
        self.bag = Bag(path)
        self.warnings = self.bag.warnings
        try:
            self.layout = survey(self.bag, settings, poses=poses, depth=depth)
        except SourceError as error:
            raise self._with_damage(str(error)) from None
        self.count: int | None = self.bag.topics[self.layout.image].count
        self._poses = poses
        if self.layout.camera_info is None:
            self.warnings.append(f"no CameraInfo goes with {self.layout.image}: record it, or set --camera-info-topic")

    def frames(self) -> Iterator[Frame]:
        layout, replay = self.layout, Replay(self.layout, self._poses)
        topics = {
            layout.image,
            layout.camera_info,
            layout.depth,
            layout.tf,
            layout.tf_static,
            layout.odometry,
            layout.pose,
        }
        known = 0
        for frame in replay.frames(self.bag.messages(sorted(filter(None, topics)))):
            if (notes := len(replay.assembler.notes) + bool(replay.camera_problem)) > known:
                known = notes
                self._warn(self._standing_notes(replay))
            yield frame
        if not replay.given:
            clock = replay.clocks.mismatch(fatal=False)
            why = replay.first_skip + (f"; {clock}" if clock else "")
            raise self._with_damage(f"none of the images in {self.name} can be used: {why}")
        self._warn(self._standing_notes(replay) + self._totals(replay))

    def _standing_notes(self, replay: Replay) -> list[str | None]:
        return [*replay.assembler.notes.values(), replay.camera_problem if self.layout.camera_info else None]

    def _totals(self, replay: Replay) -> list[str | None]:
        unstamped = ", ".join(sorted(replay.clocks.unstamped))
        totals = [
            (replay.skipped, f"skipped {replay.skipped} of {self.count} images; the first had {replay.first_skip}"),
            (replay.late, f"skipped {replay.late} images whose stamps repeat or come seconds out of order"),
            (replay.jumps, f"stamps jump back {replay.jumps} times, as when a simulation restarts"),
            (unstamped, f"stamps are zero on {unstamped}: receive times were used, which are a little late"),
        ]
        return [text for happened, text in totals if happened] + [replay.clocks.mismatch(fatal=False)]

    def _warn(self, texts: list[str | None]) -> None:
        for text in filter(None, texts):
            warn_once(self.warnings, text)

    def _with_damage(self, text: str) -> SourceError:
        """Damage may be why something is lacking, and a refused source's warnings are never shown."""
        return SourceError(text + "".join(f" (also: {warning})" for warning in self.warnings[:2]))
