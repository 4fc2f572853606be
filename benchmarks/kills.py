"""Kill real builds, appends, saves, edits and updates at random moments, and check that no map is lost.

    python benchmarks/kills.py --kills 1000

A save is a build from a journal, as `map_builder` does it. The frames are rendered. A commit is a small part of a
build, so every other kill is aimed at a random moment of the commit, and the rest at any moment at all.
"""

import argparse
import os
import random
import select
import shutil
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.core.settings import BuildSettings, RuntimeSettings
from dmt_loc_ros.core.transforms import planar_pose
from dmt_loc_ros.demo.drives import follow
from dmt_loc_ros.demo.recording import write_bag
from dmt_loc_ros.mapping.builder import build_map
from dmt_loc_ros.mapping.edit import edits
from dmt_loc_ros.mapping.edit.merging import merge_maps
from dmt_loc_ros.mapping.edit.updating import update_map
from dmt_loc_ros.maps.folder import LockedFolder
from dmt_loc_ros.maps.installing import install
from dmt_loc_ros.maps.journal import JournalWriter, journal_path
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.sources.opening import open_source


@dataclass
class Job:
    name: str
    run: Callable[[], object]
    seconds: float = 0.0
    commit_seconds: float = 0.0
    result: object = None
    """What the map holds after the whole job."""

    def start(self) -> tuple[int, int]:
        """The child's id, and a pipe that gets one byte as its commit starts and one as its build ends."""
        ours, theirs = os.pipe()
        if child := os.fork():
            os.close(theirs)
            return child, ours
        commit = LockedFolder.commit

        def announced_commit(*arguments: Any) -> None:
            os.write(theirs, b"c")
            commit(*arguments)

        LockedFolder.commit = announced_commit  # type: ignore[assignment]
        try:
            self.run()
            os.write(theirs, b"e")
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)

    def time(self) -> None:
        start = time.monotonic()
        child, pipe = self.start()
        os.read(pipe, 1)
        commit_start = time.monotonic()
        os.read(pipe, 1)
        self.seconds, self.commit_seconds = time.monotonic() - start, time.monotonic() - commit_start
        os.waitpid(child, 0)
        os.close(pipe)

    def kill(self, fraction: float, in_commit: bool) -> str | None:
        """The phase that the kill landed in, or None if the build was over by then."""
        child, pipe = self.start()
        if in_commit:
            select.select([pipe], [], [])
        time.sleep(fraction * (self.commit_seconds if in_commit else self.seconds))
        os.kill(child, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        said = os.read(pipe, 2)
        os.close(pipe)
        if status > 0:
            sys.exit(f"the {self.name} failed by itself, perhaps on what an earlier kill left")
        if said == b"ce":
            self.seconds, self.commit_seconds = 0.95 * self.seconds, 0.95 * self.commit_seconds
        return {b"": "before the commit", b"c": "during the commit"}.get(said)


def prepare(folder: Path, output: Path) -> list[Job]:
    """Leaves a map of two runs, whose previous generation has one."""
    bag, second, third = (
        write_bag(follow([(4.6, y), (3.2, y)]), folder / f"bag{y}", image_hz=2, depth=True) for y in (4.1, 4.2, 4.0)
    )
    with JournalWriter(journal_path(output)) as journal:
        for frame in open_source(bag).frames():
            journal.add(frame)
    runtime = RuntimeSettings(device="cpu", threads=1)  # Neither threads nor CUDA survive a fork.
    build = partial(
        build_map, output=output, settings=BuildSettings(train=False, self_calibrate=False), runtime=runtime
    )
    build([third], output=(other := folder / "other"))  # Warms this process for all of its children.
    build([bag])
    build([second], append=True)
    return [
        Job("build", partial(build, [bag])),
        Job("append", partial(build, [third], append=True)),
        Job("save", partial(build, [journal.path])),
        Job("remove", partial(edits.remove_keyframes, output, [0])),
        Job("transform", partial(edits.transform_map, output, planar_pose(1, 2, 3))),
        Job("merge", partial(merge_maps, output, other)),
        Job("install", lambda: install(StoredMap(other), output)),
        Job("undo", partial(edits.undo, output)),
        Job("update", partial(update_map, output, journal.path, runtime=runtime)),
    ]


def contents(path: Path) -> object:
    """Raises MapError unless every byte of every generation is sound."""
    stored = StoredMap(path)
    stored.verify()
    for earlier in stored.manifest.history:
        StoredMap(path, earlier=earlier.fingerprint).verify()
    return stored.runs.tolist(), stored.given_poses.round(1).tolist()


def outcome(job: Job, output: Path, before: StoredMap) -> str:
    try:
        now = contents(output)
    except MapError as error:
        return f"LOST: {error}"
    if StoredMap(output).manifest == before.manifest:
        return "old map whole"
    return "new map whole" if now == job.result else "LOST: a partial map"


def restore(output: Path, first: Path) -> None:
    """The first map again, beside whatever the last kill has left."""
    shutil.copytree(first, output, dirs_exist_ok=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng = random.Random(arguments.seed)
    seen: Counter[tuple[str, str, str]] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "map"
        jobs = prepare(Path(folder), output)
        first, journal = shutil.copytree(output, Path(folder) / "first"), journal_path(output).read_bytes()
        for job in jobs:
            restore(output, first)
            job.time()
            job.result = contents(output)
        lost = False
        while seen.total() < arguments.kills and not lost:
            job, in_commit = jobs[seen.total() % len(jobs)], seen.total() // len(jobs) % 2 == 0
            restore(output, first)
            phase = job.kill(rng.random(), in_commit)
            whole = journal_path(output).read_bytes() == journal
            result = outcome(job, output, StoredMap(first)) if whole else "LOST: the journal"
            lost = result.startswith("LOST")
            if phase or lost:
                seen[job.name, phase or "afterwards", result] += 1
        jobs[0].run()
        litter = len(list(output.iterdir())) - len(StoredMap(output).manifest.file_names) - 1
    for (name, phase, result), count in sorted(seen.items()):
        print(f"{count:4}  {name:9} killed {phase}: {result}")
    print(f"{seen.total()} kills, {int(lost)} maps lost; {litter} stray files after the next build")
    sys.exit(lost or litter > 0)


if __name__ == "__main__":
    main()
