"""What one pass over a source shows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.progress import Progress
from dmt_loc_ros.sources.source import Source

_KEPT = 8


@dataclass
class Sample:
    source: Source
    frames: list[Frame] = field(default_factory=list)
    """A few, spread evenly."""
    count: int = 0
    with_depth: int = 0
    with_odometry: int = 0
    seconds: float = 0.0

    @property
    def has_poses(self) -> bool:
        return self.frames[0].map_from_camera is not None


def take_sample(source: Source, progress: Progress) -> Sample:
    """Reads to the end, so that the source's warnings are complete, but decodes nothing."""
    sample, stride = Sample(source), 1
    for frame, step_s in _with_steps(source.frames()):
        if sample.count % stride == 0:
            sample.frames.append(frame)
        if len(sample.frames) > _KEPT:
            sample.frames, stride = sample.frames[::2], 2 * stride
        sample.count += 1
        sample.with_depth += frame.read_depth is not None
        sample.with_odometry += frame.odom_from_camera is not None
        sample.seconds += max(step_s, 0.0)
        progress("Reading", sample.count, source.count)
    return sample


def _with_steps(frames: Iterable[Frame]) -> Iterator[tuple[Frame, float]]:
    previous = None
    for frame in frames:
        yield frame, 0.0 if previous is None else frame.stamp - previous
        previous = frame.stamp
