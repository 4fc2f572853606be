"""dmt_loc_ros and the COLMAP pipeline in turn, on the same keyframes, queries and cores.

    pip install pycolmap
    python benchmarks/versus_colmap.py SCENE...

A scene is a folder with the sources `map` and `query`, both with poses. Depth is not used. Each step runs in a
process of its own, so that its memory is its own.
"""

import argparse
import json
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from dmt_loc_ros.core.arrays import Pose
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.settings import BuildSettings, RuntimeSettings
from dmt_loc_ros.core.transforms import separation
from dmt_loc_ros.sources.opening import open_source

CPU = RuntimeSettings(device="cpu")
Figures = dict[str, Any]


def our_build(scene: Path, work: Path) -> Figures:
    from dmt_loc_ros import build_map
    from dmt_loc_ros.maps.stored import StoredMap

    start = time.perf_counter()
    build_map([scene / "map"], work / "map", BuildSettings(depth=False), runtime=CPU)
    seconds, stored = time.perf_counter() - start, StoredMap(work / "map")
    per_keyframe = stored.sizes()["keyframes"] / len(stored)
    return {"build_s": round(seconds), "keyframes": len(stored), "kb_per_keyframe": round(per_keyframe / 1e3, 1)}


def our_queries(scene: Path, work: Path) -> Figures:
    from dmt_loc_ros import Localizer

    localizer = Localizer(work / "map", runtime=CPU)
    localizer.warm_up()
    queries = list(open_source(scene / "query").frames())
    estimates = [localizer.localize_frame(query, base=False) for query in queries]
    latencies = [estimate.latency_ms for estimate in estimates]
    times = dict(zip(("p50_ms", "p99_ms"), np.percentile(latencies, [50, 99]).round(1), strict=True))
    times["mean_ms"] = round(np.mean(latencies), 1)
    return times | accuracy([estimate.pose if estimate.accepted else None for estimate in estimates], queries)


def colmap(scene: Path, work: Path) -> Figures:
    from colmap_pipeline import ColmapPipeline

    from dmt_loc_ros.mapping.ingest.keyframes import KeyframeSelector

    keyframes = list(filter(KeyframeSelector(BuildSettings()).take, open_source(scene / "map").frames()))
    start = time.perf_counter()
    pipeline = ColmapPipeline(work, keyframes)
    figures = {"build_s": round(time.perf_counter() - start), "keyframes": len(keyframes)}
    queries = list(open_source(scene / "query").frames())
    poses = pipeline.localize(queries)
    stages = pipeline.stopwatch.mean_ms(len(queries))
    size = {"kb_per_keyframe": round(pipeline.map_bytes / len(keyframes) / 1e3, 1)}
    return figures | size | {"mean_ms": round(sum(stages.values()), 1), "stages_ms": stages} | accuracy(poses, queries)


def accuracy(poses: Sequence[Pose | None], queries: Sequence[Frame]) -> Figures:
    """A rejected frame counts as an infinite error."""
    pairs = zip(poses, queries, strict=True)
    metres, degrees = np.array([(np.inf,) * 2 if p is None else separation(p, q.map_from_camera) for p, q in pairs]).T
    return {
        "median_cm": round(100 * np.median(metres), 2),
        "median_deg": round(np.median(degrees), 2),
        "within_25cm_10deg": round(np.mean((metres < 0.25) & (degrees < 10)), 3),
        "wrong": int(np.sum(np.isfinite(metres) & ((metres > 1) | (degrees > 30)))),
    }


def with_memory(step: Callable[[Path, Path], Figures], scene: Path, work: Path) -> Figures:
    return step(scene, work) | {"peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenes", type=Path, nargs="+")
    for scene in parser.parse_args().scenes:
        with tempfile.TemporaryDirectory() as work:
            for step in (our_build, our_queries, colmap):
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                    figures = process.submit(with_memory, step, scene, Path(work)).result()
                print(json.dumps({"scene": scene.name, "step": step.__name__} | figures), flush=True)


if __name__ == "__main__":
    main()
