"""A rosbag as a source of frames."""

from collections.abc import Iterable, Iterator

from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.sources.bags.layout import survey
from dmt_loc_ros.sources.bags.replay import Replay
from dmt_loc_ros.sources.bags.storage import Recording
from dmt_loc_ros.sources.depth_pairing import PAIRING_S
from dmt_loc_ros.sources.source import warn_once

_ONLY_FOR_FOLDERS = {"trajectory_direction", "quaternion_order", "trajectory_units_per_m"}


class BagSource:
    def __init__(self, bag: Recording, settings: SourceSettings, *, poses: bool, depth: bool) -> None:
        self.name, self.warnings = bag.name, bag.warnings
        self.clock_warnings: list[str] = []
        """Those of the warnings that are about time."""
        self.bag, self._poses = bag, poses
        try:
            self.layout = survey(bag, settings, poses=poses, depth=depth)
        except SourceError as error:
            error.args = (f"{error}{self._context()}",)
            raise
        self.count: int | None = bag.topics[self.layout.image].count
        if self.layout.camera_info is None and not settings.calibration:
            self._warn(
                [f"no CameraInfo goes with {self.layout.image}: record it, or set --camera-info-topic or --calibration"]
            )
        for name in sorted(settings.model_dump(include=_ONLY_FOR_FOLDERS, exclude_defaults=True)):
            self._warn([f"--{name.replace('_', '-')} is for a folder's trajectory, and is not applied to a bag"])

    def frames(self) -> Iterator[Frame]:
        replay = Replay(self.layout, self._poses)
        for frame in replay.frames(self.bag.messages(self.layout.topics)):
            self._warn([*replay.assembler.notes.values(), replay.camera_problem if self.layout.camera_info else None])
            yield frame
        self.clock_warnings = list(self._about_clocks(replay))
        if replay.video.packets and not replay.video.images:
            raise SourceError(f"{self.layout.image} in {self.name}: {replay.video.problem}{self._context()}")
        if not replay.given:
            why = "; ".join([replay.first_misfit or replay.first_skip, *self.clock_warnings])
            raise SourceError(f"none of the images in {self.name} can be used: {why}{self._context()}")
        self._warn([*self.clock_warnings, *self._about_losses(replay)])

    def _about_clocks(self, replay: Replay) -> Iterator[str]:
        if streams := ", ".join(sorted(replay.clocks.unstamped)):
            yield f"stamps are zero on {streams}, so receive times were used, a little late: fix the publisher"
        if replay.late:
            yield f"skipped {replay.late} images whose stamps repeat or come seconds late: check the camera's driver"
        if replay.jumps:
            yield f"stamps jump back {replay.jumps} times, as when a simulation restarts: record each run on its own"
        if mismatch := replay.clocks.mismatch(fatal=False):
            yield mismatch

    def _about_losses(self, replay: Replay) -> Iterator[str]:
        if lost := replay.video.packets - replay.video.images:
            yield (
                f"{lost} of {replay.video.packets} video packets gave no image, as happens before the first keyframe "
                "and from a lost packet to the next. If that is many, have the encoder send keyframes more often"
            )
        if replay.misfits:
            yield f"skipped {replay.misfits} of {self.count} images; for the first, {replay.first_misfit}"
        if replay.skipped:
            yield (
                f"skipped {replay.skipped} of {self.count} images; the first had {replay.first_skip}. "
                "If that is many, keep TF and the poses running for the whole recording"
            )
        if self.layout.depth and not replay.with_depth and "depth" not in replay.assembler.notes:
            yield f"depth is not used: none was taken within {PAIRING_S * 1000:.0f} ms of an image; synchronise the two"

    def _warn(self, texts: Iterable[str | None]) -> None:
        for text in filter(None, texts):
            warn_once(self.warnings, text)

    def _context(self) -> str:
        """Damage may be why something is lacking, and a refused source's warnings are never shown."""
        return "".join(f" (also: {warning})" for warning in self.warnings[:2])
