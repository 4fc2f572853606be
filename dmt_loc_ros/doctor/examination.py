"""All checks, in the order of the report."""

from collections.abc import Generator, Iterator
from pathlib import Path

from dmt_loc_ros.core.progress import Progress, no_progress
from dmt_loc_ros.core.settings import RuntimeSettings, SourceSettings
from dmt_loc_ros.doctor.camera_checks import check_calibration, check_images
from dmt_loc_ros.doctor.check import Check
from dmt_loc_ros.doctor.live import Capture, check_delivery, check_graph, check_wall_clock
from dmt_loc_ros.doctor.map_checks import check_default_weights, check_device, check_fit, open_map
from dmt_loc_ros.doctor.motion_checks import check_motion
from dmt_loc_ros.doctor.sample import Sample
from dmt_loc_ros.doctor.source_checks import Opener, check_source, path_opener
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.sources.bags.bag_source import BagSource
from dmt_loc_ros.sources.rig import camera_settings


def examine(
    source: Path | Capture | Check | None,
    map_path: Path | None,
    settings: SourceSettings,
    runtime: RuntimeSettings,
    progress: Progress = no_progress,
) -> Iterator[Check]:
    """A recording without a map is judged as input to `build`; anything else, as input to a query.

    A `Check` in place of the source says why there is none.
    """
    yield (device := check_device(runtime))
    stored = None
    if map_path is not None:
        check, stored = open_map(map_path)
        yield check

    samples: list[Sample] = []
    if source is None:
        yield Check("skipped", "source", "give a recording, or --live, to check the camera and its transforms")
    elif isinstance(source, Check):
        yield source
    else:
        yield from check_graph(source) if isinstance(source, Capture) else ()
        for camera in camera_settings(settings):
            sample = yield from _check_camera(source, camera, map_path is None, stored, progress)
            samples += filter(None, [sample])

    if map_path is None:
        yield check_default_weights(runtime)
    elif stored is not None and device.status != "error":
        yield from check_fit(stored, runtime, samples)


def _check_camera(
    source: Path | Capture, settings: SourceSettings, to_build: bool, stored: StoredMap | None, progress: Progress
) -> Generator[Check, None, Sample | None]:
    sample = None
    if isinstance(source, Path):
        sample = yield from check_source(path_opener(source), settings, to_build, progress)
    elif source.heard:
        sample = yield from check_source(_live_opener(source), settings, False, progress)
        if sample is not None and isinstance(sample.source, BagSource):
            yield check_delivery(source, sample.source.layout)
            yield check_wall_clock(source, sample.source.layout)
    if sample is not None:
        yield check_images(sample)
        yield check_calibration(sample, required=stored is not None and stored.info.kind == "default")
        yield from check_motion(sample)
    return sample


def _live_opener(capture: Capture) -> Opener:
    return lambda settings, poses: BagSource(capture, settings, poses=poses, depth=True)
