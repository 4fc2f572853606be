"""Kills, full disks and rivals during a write."""

import errno
import itertools
import os
import resource
import signal
import subprocess
import sys
import textwrap
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support.maps import HEADS, files_of, map_info, random_keyframes, write_map

from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.maps import limits
from dmt_loc_ros.maps import stored as stored_module
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.maps.writer import MapWriter

# For each line number read, forks a writer that is killed as it makes that call to the file system.
KILLER = """
    import os, signal, sys
    from support.maps import keep_keyframes, random_keyframes, undo, write_map

    def kill_at_step(frame, event, function):
        global step
        if event == "c_call" and function.__name__ in {"open", "write", "fsync", "rename", "replace", "unlink"}:
            step -= 1
            if step == 0:
                os.kill(os.getpid(), signal.SIGKILL)

    for line in sys.stdin:
        step, (path, job) = int(line), sys.argv[1:]
        if os.fork() == 0:
            keyframes = random_keyframes(3, seed=1, run=int(job == "append"))
            sys.setprofile(kill_at_step)
            if job == "undo":
                undo(path)
            elif job == "edit":
                keep_keyframes(path, [0, 4])
            else:
                write_map(path, keyframes, append=job == "append", tables={"features": keyframes[0].arrays})
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


@pytest.fixture
def folder(tmp_path):
    return write_map(tmp_path / "map", random_keyframes(5)).path


@pytest.mark.parametrize(("job", "size"), [("build", 3), ("append", 8), ("edit", 2), ("undo", 4)])
def test_a_kill_at_every_step_leaves_the_old_map_or_the_new(folder, job, size):
    def reset():
        for count in (4, 5):
            write_map(folder, random_keyframes(count))

    reset()
    command = [sys.executable, "-c", textwrap.dedent(KILLER), str(folder), job]
    path = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    sizes = []
    with subprocess.Popen(command, env=os.environ | {"PYTHONPATH": path}, **pipes) as killer:
        for step in itertools.count(1):
            print(step, file=killer.stdin, flush=True)
            status = int(killer.stdout.readline())
            generations = StoredMap(folder), StoredMap(folder, earlier="")
            for generation in generations:
                generation.verify()
            sizes.append(tuple(map(len, generations)))
            reset()
            needed = {"manifest.json", *StoredMap(folder).manifest.file_names}
            assert files_of(folder).keys() == needed, "the next writer clears what the killed one left"
            if status != -signal.SIGKILL:
                break
    assert status == 0
    assert [pair for pair, _ in itertools.groupby(sizes)] == [(5, 4), (size, 5)]
    assert sizes.count((5, 4)) > 10


@pytest.mark.parametrize("append", [False, True])
@pytest.mark.parametrize("room", [0, 50, 300, 600])
def test_a_file_that_cannot_grow_leaves_the_old_map(folder, append, room):
    before, limit = files_of(folder), resource.getrlimit(resource.RLIMIT_FSIZE)
    try:
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limit[1]))
        with pytest.raises(MapError, match=r"unchanged\. Free some space"):
            write_map(folder, random_keyframes(2, run=int(append)), append=append)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    assert files_of(folder) == before


@pytest.mark.parametrize("failing_call", range(7))
def test_a_disk_that_reports_full_only_on_syncing_leaves_the_old_map(folder, monkeypatch, failing_call):
    def fsync(descriptor):
        if next(calls) == failing_call:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before, calls = files_of(folder), itertools.count()
    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(MapError, match="No space left"):
        write_map(folder, random_keyframes(2))
    assert files_of(folder) == before


def test_a_second_writer_is_refused_and_disturbs_nothing(folder):
    with MapWriter(folder) as first:
        first.add(random_keyframes(1)[0])
        with pytest.raises(MapError, match="Another process is writing"):
            write_map(folder, random_keyframes(2))
        assert len(StoredMap(folder)) == 5
        first.commit(StoredMap(folder).info, HEADS)
    assert len(StoredMap(folder)) == 1


def test_a_reader_keeps_its_map_through_a_rebuild(folder):
    reader = StoredMap(folder)
    for seed in (8, 9):
        write_map(folder, random_keyframes(2, seed=seed))
    reader.verify()
    np.testing.assert_array_equal(reader.arrays(4)["layout"], random_keyframes(5)[4].arrays["layout"])


def test_a_rebuild_while_opening_gives_the_new_map(folder, monkeypatch):
    def read_then_rebuild(path):
        monkeypatch.undo()
        manifest = stored_module.read_manifest(path)
        for seed in range(limits.MAX_HISTORY + 1):  # Until the last, the history keeps the old files.
            write_map(folder, random_keyframes(2, seed))
        return manifest

    monkeypatch.setattr(stored_module, "read_manifest", read_then_rebuild)
    assert len(StoredMap(folder)) == 2


@pytest.mark.parametrize("append", [False, True])
def test_a_first_build_that_fails_leaves_nothing(tmp_path, append):
    with pytest.raises(MapError, match=r"no keyframes|no map"), MapWriter(tmp_path / "map", append=append) as writer:
        (writer.scratch / "work").write_text("half")
        writer.commit(map_info([]), HEADS)
    assert files_of(tmp_path) == {}


def test_a_map_is_not_there_until_its_first_commit(tmp_path):
    with MapWriter(tmp_path), pytest.raises(MapError, match="first build is still running"):
        StoredMap(tmp_path)


@pytest.mark.parametrize("name", ["notes.txt", "manifest.json"])
def test_something_else_is_not_overwritten(tmp_path, name):
    (tmp_path / name).write_text("{}")
    for path in (tmp_path, tmp_path / name):
        with pytest.raises(MapError, match="is not a map"):
            write_map(path, random_keyframes(1))
    assert files_of(tmp_path) == {name: b"{}"}


def test_a_damaged_map_can_be_rebuilt_and_keeps_the_users_files(folder):
    (folder / "manifest.json").write_text("?")
    (folder / "notes.txt").write_text("mine")
    assert len(write_map(folder, random_keyframes(2))) == 2
    assert len(files_of(folder)) == 6 and files_of(folder)["notes.txt"] == b"mine"


@pytest.mark.parametrize(
    "field", [{"tokenizer_sha256": "x"}, {"backbone_sha256": "other"}, {"kind": "default"}, {"features": "other"}]
)
def test_an_append_must_fit_the_map(folder, field):
    before = files_of(folder)
    with pytest.raises(MapError, match=next(iter(field))):
        write_map(folder, random_keyframes(2, run=1), append=True, **field)
    assert files_of(folder) == before


@pytest.mark.parametrize(
    "field",
    [
        {"stamp": np.nan},
        {"pose": np.eye(4) * 2},
        {"token": np.full(16, np.nan)},
        {"token": np.ones(1)},
        {"run": 4},
        {"camera": 1},
        {"camera": -1},
        {"id": 0},
    ],
)
def test_a_keyframe_that_could_not_be_read_back_is_not_written(folder, field):
    before, [good, bad] = files_of(folder), random_keyframes(2)
    with pytest.raises(MapError):
        write_map(folder, [good, replace(bad, **field)])
    assert files_of(folder) == before


def test_the_limits_on_keyframes_and_appends(folder, monkeypatch):
    with pytest.raises(MapError, match="limit of 1,000,000 keyframes"), MapWriter(folder, append=True) as writer:
        writer.require_room(999_996)
    monkeypatch.setattr(limits, "MAX_KEYFRAMES", 7)
    with pytest.raises(MapError, match="limit of 7 keyframes"):
        write_map(folder, random_keyframes(3, run=1), append=True)
    assert len(write_map(folder, random_keyframes(2, run=1), append=True)) == 7
