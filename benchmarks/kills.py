"""Kill real builds, appends and saves at random moments, and check that no map is lost.

    python benchmarks/kills.py --kills 100

A save is a build from a journal, as `map_builder` does it. The frames are rendered. A commit is a small part of a
build, so every other kill is aimed at a random moment of the commit, and the rest at any moment at all.
"""

import argparse
import os
import random
import select
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.core.settings import BuildSettings, RuntimeSettings
from dmt_loc_ros.demo.drives import follow
from dmt_loc_ros.demo.recording import write_bag
from dmt_loc_ros.mapping.builder import build_map
from dmt_loc_ros.maps.journal import JournalWriter, journal_path
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.maps.writer import MapWriter
from dmt_loc_ros.sources.opening import open_source


@dataclass
class Job:
    name: str
    source: Path
    output: Path
    append: bool = False
    seconds: float = 0.0
    commit_seconds: float = 0.0

    def run(self) -> None:
        runtime = RuntimeSettings(device="cpu", threads=1)  # Neither threads nor CUDA survive a fork.
        build_map([self.source], self.output, BuildSettings(train=False), runtime=runtime, append=self.append)

    def start(self) -> tuple[int, int]:
        """The child's id, and a pipe that gets one byte as its commit starts and one as its build ends."""
        ours, theirs = os.pipe()
        if child := os.fork():
            os.close(theirs)
            return child, ours
        commit = MapWriter.commit

        def announced_commit(*arguments: Any, **keywords: Any) -> None:
            os.write(theirs, b"c")
            commit(*arguments, **keywords)

        MapWriter.commit = announced_commit  # type: ignore[assignment]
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


def prepare(folder: Path) -> list[Job]:
    bag = write_bag(follow([(4.6, 4.1), (3.9, 4.1)]), folder / "bag", image_hz=2, depth=True)
    output = folder / "map"
    with JournalWriter(journal_path(output)) as journal:
        for frame in open_source(bag).frames():
            journal.add(frame)
    jobs = [Job("build", bag, output), Job("append", bag, output, append=True), Job("save", journal.path, output)]
    jobs[0].run()  # Warms this process for all of its children.
    for job in jobs:
        job.time()
    return jobs


def outcome(job: Job, before: StoredMap, keyframes: int) -> str:
    try:
        after = StoredMap(job.output)
        after.verify()
        StoredMap(job.output, previous=True).verify()
    except MapError as error:
        return f"LOST: {error}"
    if after.manifest == before.manifest:
        return "old map whole"
    return "new map whole" if len(after) == keyframes + job.append * len(before) else "LOST: a partial map"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rng = random.Random(arguments.seed)
    seen: Counter[tuple[str, str, str]] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        jobs = prepare(Path(folder))
        keyframes, journal = len(StoredMap(jobs[0].output)), jobs[2].source.read_bytes()
        lost = False
        while seen.total() < arguments.kills and not lost:
            job = jobs[seen.total() % 3]
            before = StoredMap(job.output)
            phase = job.kill(rng.random(), in_commit=seen.total() % 2 == 0)
            result = outcome(job, before, keyframes) if jobs[2].source.read_bytes() == journal else "LOST: the journal"
            lost = result.startswith("LOST")
            if phase or lost:
                seen[job.name, phase or "afterwards", result] += 1
        jobs[0].run()
        litter = len(list(jobs[0].output.iterdir())) - len(StoredMap(jobs[0].output).manifest.file_names) - 1
    for (name, phase, result), count in sorted(seen.items()):
        print(f"{count:4}  {name:7} killed {phase}: {result}")
    print(f"{seen.total()} kills, {int(lost)} maps lost; {litter} stray files after the next build")
    sys.exit(lost or litter > 0)


if __name__ == "__main__":
    main()
