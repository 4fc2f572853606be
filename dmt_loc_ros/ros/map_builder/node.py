"""The `map_builder` node: records keyframes while the robot drives, and builds the map from them."""

import time
from collections.abc import Iterable, Mapping
from concurrent import futures
from pathlib import Path

from rclpy.task import Future
from visualization_msgs.msg import MarkerArray

from dmt_loc_ros.core.errors import DmtLocError, MapError
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.settings import BuildSettings, RuntimeSettings
from dmt_loc_ros.mapping.ingest.jumps import breaks_off, jump_between
from dmt_loc_ros.mapping.ingest.keyframes import KeyframeSelector
from dmt_loc_ros.ros.common.managed import Answer, ManagedNode
from dmt_loc_ros.ros.common.messages import LATCHED
from dmt_loc_ros.ros.common.parameters import read_settings
from dmt_loc_ros.ros.common.settings import InputSettings
from dmt_loc_ros.ros.common.status import ERROR, OK, WARN, Status
from dmt_loc_ros.ros.map_builder.coverage import CoverageDisplay
from dmt_loc_ros.ros.map_builder.grid_watch import GridWatch
from dmt_loc_ros.ros.map_builder.inputs import MappingInputs
from dmt_loc_ros.ros.map_builder.recorder import Recorder
from dmt_loc_ros.ros.map_builder.recording import Recording
from dmt_loc_ros.ros.map_builder.settings import MAP_BUILDER, RecordSettings
from dmt_loc_ros.sources.frame_roles import is_odom

_JUMP_SHOWN_S = 20.0
_NEW_GRID = (
    "the occupancy grid is not the one that the earlier keyframes were recorded in, so nothing is recorded. Call "
    "~/start_afresh to set those aside, or move their map with `dmt-loc map transform` and record with append on"
)


class MapBuilder(ManagedNode):
    def __init__(self) -> None:
        super().__init__("map_builder", MAP_BUILDER)
        self._coverage_publisher = self.create_publisher(MarkerArray, "~/coverage", LATCHED)
        self._builder = futures.ThreadPoolExecutor(1, "build")
        self._saving: tuple[futures.Future[str], Future] | None = None
        self._stage = ""
        self.offer("~/save", self._save)
        self.offer("~/start_afresh", self._start_afresh)
        self.offer("~/pause", lambda: self._pause(True))
        self.offer("~/resume", lambda: self._pause(False))

    def load(self) -> None:
        self._settings, self._build = read_settings(self, RecordSettings), read_settings(self, BuildSettings)
        self._recording = Recording(
            Path(self.map_name()).expanduser().absolute(),
            self._settings.append,
            self._build,
            read_settings(self, RuntimeSettings),
        )
        self.reporter.report(Status("loading", "the network"))
        network = self._recording.load_network()
        self._recorder = Recorder(self._recording, network)
        self._coverage = CoverageDisplay(self._coverage_publisher, *self._recording.known_poses())
        self._saved_keyframes = self._recording.saved_keyframes(self._recorder.keyframes)
        self._paused, self._device = self._settings.start_paused, network.backbone.runs_on
        earlier = f", after the {self._recorder.keyframes} keyframes of an earlier drive" * bool(
            self._recorder.keyframes
        )
        self.get_logger().info(f"Recording for {self._recording.map_path} on {self._device}{earlier}.")

    def start(self) -> None:
        self._selector, self._grid = KeyframeSelector(self._build), GridWatch(self, self._recording.recorded_walls())
        self._last: Frame | None = None
        self._jump = -float("inf"), ""
        self._inputs = MappingInputs(
            self,
            read_settings(self, InputSettings),
            needs_camera=not self._build.tokens_only,
            pose_topic=self._settings.pose_topic,
            depth=self._build.depth,
        )

    def step(self) -> tuple[Status, Mapping[str, object]]:
        self._grid.update()
        self._inputs.assembler.allow_odometry(self._grid.absent)
        self._record(self._inputs.frames())
        self._coverage.publish()
        if self._saving and self._saving[0].done():
            self._finish_save()
        images = {
            "images": sum(camera.images_read for camera in self._inputs.cameras),
            "images_without_pose": sum(camera.images_dropped for camera in self._inputs.cameras),
        }
        return self._status(), {"keyframes": self._recorder.keyframes, "device": self._device, **images}

    def stop(self) -> None:
        self._record(self._inputs.last_frames())
        self._inputs.close()
        self._grid.close()
        if self._saving:
            self._finish_save()

    def unload(self) -> None:
        journals = self._recorder.settle().result()
        self._recorder.close()
        if not journals or self._saved_keyframes == self._recorder.keyframes:
            self.get_logger().info("Nothing new to save.")
            return
        self._recording.refuse_losses()
        command = self._recording.command(journals)
        self.get_logger().info(f"The drive is safe on disk. If the map is not saved now, finish it with: {command}")
        if self._settings.save_on_exit:
            train = self._recording.saved_map_is_trained()  # An untrained one must not take its place.
            self.get_logger().info("Training the map again, which takes a while." if train else "Building the map.")
            self.get_logger().info(self._recording.build(journals, train, self._on_progress))
            if self._build.train and not train and not self._recording.append:
                self.get_logger().info(f"The map works, with starting weights. To train it: {command}")

    def _record(self, frames: Iterable[Frame]) -> None:
        held = self._paused or self._grid.waiting or self._grid.changed
        for frame in frames:
            if not held and not self._recorder.overloaded and self._selector.take(frame):
                self._recorder.add(frame, self._grid.new_grid())
                self._coverage.add(frame)
                self._watch_for_jump(frame)

    def _watch_for_jump(self, frame: Frame) -> None:
        last, self._last = self._last, frame
        if last and (jump := jump_between(last, frame)) and not breaks_off(last, frame):
            message = "the pose jumped by {:.2f} m and {:.0f} deg: check that the robot is localized".format(*jump)
            self._jump = time.monotonic(), message
            self._coverage.mark_jump()
            self.get_logger().warning(f"At {frame.stamp:.2f} s, {message}.")

    def _start_afresh(self) -> Answer:
        if self._saving:
            return False, "A save is in progress."
        aside = ", ".join(map(str, self._recorder.start_afresh()))
        self._grid.start_afresh()
        self._selector, self._last, self._saved_keyframes = KeyframeSelector(self._build), None, None
        self._coverage = CoverageDisplay(self._coverage_publisher, *self._recording.known_poses())
        return True, f"Recording afresh. What was recorded before is in {aside}." if aside else "Recording afresh."

    def _status(self) -> Status:
        if self._recorder.fault:
            return Status("fault", self._recorder.fault, ERROR)
        if self._saving:
            return Status("saving", self._stage)
        if self._grid.changed:
            return Status("new_grid", _NEW_GRID, ERROR)
        if self._paused:
            return Status("paused", "call ~/resume to record")
        if self._inputs.waiting_for:
            return Status("waiting", self._inputs.waiting_for, WARN)
        warning = "the disk cannot keep up: drive more slowly" * self._recorder.overloaded
        warning = warning or self._jump[1] * (time.monotonic() - self._jump[0] < _JUMP_SHOWN_S)
        warning = warning or self._recorder.warning or self._inputs.warning
        on_odometry = ", on odometry alone" * bool(self._last and is_odom(self._last.names.map))
        detail = f"{self._recorder.keyframes} keyframes{on_odometry}" + f"; {warning}" * bool(warning)
        return Status("recording", detail, WARN if warning else OK)

    def _pause(self, paused: bool) -> Answer:
        self._record(self._inputs.last_frames())
        self._paused = paused
        return True, "Paused." if paused else "Recording."

    def _save(self) -> Answer | Future:
        if self._saving:
            return False, "A save is already in progress."
        self._record(self._inputs.frames())
        self._stage = "starting"
        self._saving = self._builder.submit(self._build_map, self._recorder.settle()), Future(executor=self.executor)
        return self._saving[1]

    def _build_map(self, settling: futures.Future[list[Path]]) -> str:
        if not (journals := settling.result()):
            raise MapError("Nothing new has been recorded. See ~/status for what the node is waiting for.")
        keyframes = self._recorder.keyframes
        self._recording.refuse_losses()  # Before the log advises a command that would lose the same.
        self.get_logger().info(f"Saving. If that is cut short, finish it with: {self._recording.command(journals)}")
        summary = self._recording.build(journals, train=True, progress=self._on_progress)
        if not self._recording.append:  # Otherwise the map itself says which journals it holds.
            self._saved_keyframes = keyframes
        return summary

    def _finish_save(self) -> None:
        assert self._saving
        (job, answer), self._saving = self._saving, None
        if error := job.exception():
            message = str(error) if isinstance(error, DmtLocError) else f"The build failed: {error!r}"
            self.get_logger().error(message)
            answer.set_result((False, message))
        else:
            self.get_logger().info(job.result())
            answer.set_result((True, job.result()))

    def _on_progress(self, stage: str, done: int, total: int | None) -> None:
        self._stage = f"{stage}, {done} of {total}" if total else f"{stage}, {done}"
