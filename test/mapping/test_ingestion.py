"""How a recording is divided into runs."""

import pytest
from support import recordings as r

from dmt_loc_ros import BuildSettings
from dmt_loc_ros.core.progress import no_progress
from dmt_loc_ros.mapping.ingest.cache import KeyframeCache
from dmt_loc_ros.mapping.ingest.ingestion import Ingestion
from dmt_loc_ros.sources.opening import open_source

make = r.Messages()


@pytest.mark.parametrize(("step", "lengths"), [(0.003, [10]), (0.2, [5, 5])])
def test_a_camera_that_reports_its_focus_gives_one_run_for_each_lens(step, lengths, tmp_path):
    zooms = [1 + step * (index % 2) + index * 1e-4 for index in range(10)]
    cameras = [r.CAMERA.model_copy(update={"fx": 30 * zoom, "fy": 31 * zoom}) for zoom in zooms]
    infos = [r.Entry(r.INFO, t - 0.01, make.info(t, lens)) for t, lens in zip(r.IMAGE_TIMES, cameras, strict=True)]
    source = open_source(r.write_mcap(tmp_path / "a.mcap", r.without(make.drive(), r.INFO) + infos))
    runs = Ingestion(source, BuildSettings(keyframe_distance_m=0.01), KeyframeCache(tmp_path), no_progress).runs()
    assert [len(run.route) for run in runs] == lengths and all(len(run.calibrations) == 1 for run in runs)
    keyframes = sorted((one for run in runs for one in run.route), key=lambda one: one.stamp)
    assert [one.camera.fx for one in keyframes] == pytest.approx([camera.fx for camera in cameras])
