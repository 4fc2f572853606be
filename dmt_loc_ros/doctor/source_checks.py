"""Whether a source can be read: its topics, transforms, poses and clocks."""

from collections.abc import Callable, Generator, Iterator
from pathlib import Path

from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.progress import Progress
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.doctor.check import Check, Status
from dmt_loc_ros.doctor.sample import Sample, take_sample
from dmt_loc_ros.maps.journal import JournalSource, is_journal
from dmt_loc_ros.sources.bags.bag_source import BagSource
from dmt_loc_ros.sources.bags.layout import DRIFT, MissingMount
from dmt_loc_ros.sources.opening import open_source
from dmt_loc_ros.sources.publisher_watch import TwoPublishers
from dmt_loc_ros.sources.source import Source

Opener = Callable[[SourceSettings, bool], Source]
"""Opens the source, with or without poses."""


def path_opener(path: Path) -> Opener:
    return lambda settings, poses: JournalSource(path) if is_journal(path) else open_source(path, settings, poses=poses)


def check_source(
    opener: Opener, settings: SourceSettings, needs_poses: bool, progress: Progress
) -> Generator[Check, None, Sample | None]:
    """Asks for less after each refusal, so that one fault does not hide the next. Returns what it could read."""
    try:
        sample = take_sample(opener(settings, True), progress)
    except SourceError as no_poses:
        try:
            sample = take_sample(opener(settings, False), progress)
            yield _without_poses(no_poses, needs_poses)
        except MissingMount as error:
            yield Check("error", "TF", str(error))
            return (yield from _camera_alone(opener, settings, error.camera, progress))
        except SourceError as error:
            yield Check("error", "source", str(error))
            return None
    if DRIFT in sample.source.warnings and not needs_poses:
        sample.source.warnings.remove(DRIFT)  # A robot that waits to be relocalized has no map frame yet.
    yield from _describe(sample, mounted=True)
    return sample


def _without_poses(error: SourceError, needs_poses: bool) -> Check:
    if isinstance(error, TwoPublishers):  # Nav2 suffers from that too, whatever the recording is for.
        return Check("error", "poses", str(error))
    status: Status = "error" if needs_poses else "skipped"
    return Check(status, "poses", f"needed to build a map in an existing grid, not to relocalize: {error}")


def _camera_alone(
    opener: Opener, settings: SourceSettings, camera: str, progress: Progress
) -> Generator[Check, None, Sample | None]:
    try:
        sample = take_sample(opener(settings.model_copy(update={"base_frame_id": camera}), False), progress)
    except SourceError as error:
        yield Check("error", "source", str(error))
        return None
    sample.frames = [frame.standing_for("camera") for frame in sample.frames]  # As its own base, it would look up.
    yield from _describe(sample, mounted=False)
    return sample


def _describe(sample: Sample, mounted: bool) -> Iterator[Check]:
    source, about_clocks = sample.source, []
    if isinstance(source, BagSource):
        layout, about_clocks = source.layout, source.clock_warnings
        yield Check("ok", "topics", ", ".join(layout.topics))
        if mounted:
            yield _check_tree(sample, layout.ancestry)
        yield from (Check("warning", "clocks", warning) for warning in about_clocks)
        if not about_clocks and (sample.has_poses or sample.with_odometry):
            yield Check("ok", "clocks", "images and poses are stamped by one clock")
    if sample.has_poses:
        yield Check("ok", "poses", f"{sample.count} images have a pose in {sample.frames[0].names.map}")
    yield from (Check("warning", "source", warning) for warning in source.warnings if warning not in about_clocks)


def _check_tree(sample: Sample, ancestry: list[str]) -> Check:
    names = sample.frames[0].names
    if names.base is None:
        fix = "publish its mount on /tf_static (robot_state_publisher), or set --base-frame-id"
        return Check("warning", "TF", f"{names.camera} hangs from no robot base, so poses are the camera's own: {fix}")
    chain = f"{' -> '.join(reversed(ancestry))}; the base is {names.base}"
    if not sample.with_odometry:
        fix = f"publish odom -> {names.base} on the camera's clock, or set --odom-frame-id"
        return Check("warning", "TF", f"{chain}. No image has odometry, which the hand-off to Nav2 needs: {fix}")
    return Check("ok", "TF", chain)
