"""Damaged maps, and maps from a stranger who can compute checksums."""

import os
import pickle
import runpy
import subprocess
import sys
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support.maps import files_of, forge, random_keyframes, write_map

from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.maps.blocks import pack
from dmt_loc_ros.maps.segment import row_type
from dmt_loc_ros.maps.stored import StoredMap

LOOK_ALIKE = {"keyframe": 0, "other": 1, "pose": [0, 0, 0, 0, 0, 0, 1]}


def forge_file(folder, role, data):
    next(folder.glob(f"*.{role}")).write_bytes(data)
    entry = {"size": len(data), "crc32": zlib.crc32(data)}
    forge(folder, lambda c: (c["tables"]["keyframes"] if role == "table" else c[role]).update(entry))


@pytest.fixture
def folder(tmp_path):
    return write_map(tmp_path / "map", random_keyframes(60)).path


def test_every_damaged_byte_is_noticed(tmp_path):
    write_map(tmp_path, random_keyframes(2, token_size=4))
    for name, data in files_of(tmp_path).items():
        with (tmp_path / name).open("r+b", buffering=0) as file:
            for offset, byte in enumerate(data):
                os.pwrite(file.fileno(), bytes([byte ^ (1 << offset % 8)]), offset)
                with pytest.raises(MapError):
                    StoredMap(tmp_path).verify()
                os.pwrite(file.fileno(), bytes([byte]), offset)
    StoredMap(tmp_path).verify()


@pytest.mark.parametrize("pattern", ["manifest.json", "*.segment", "*.graph", "*.heads", "*.table"])
@pytest.mark.parametrize("change", [lambda data: data[:-1], lambda data: data + b"\n", lambda data: b"", None])
def test_a_file_that_is_cut_grown_or_missing_is_named_on_opening(folder, pattern, change):
    [file] = folder.glob(pattern)
    if change:
        file.write_bytes(change(file.read_bytes()))
    else:
        file.unlink()
    with pytest.raises(MapError, match=file.name):
        StoredMap(folder)


def test_a_block_is_checked_when_it_is_used_even_after_opening(folder):
    stored = StoredMap(folder)
    stored.arrays(0)
    with next(folder.glob("*.segment")).open("r+b") as file:
        file.write(b"!")
    with pytest.raises(MapError, match=r"damaged.*checksum.*build it again"):
        stored.arrays(0)
    assert stored.arrays(1)["layout"].shape == (2, 3)


def test_a_file_cut_under_a_reader_is_an_error_not_a_crash(folder):
    stored = StoredMap(folder)
    os.truncate(next(folder.glob("*.segment")), 0)
    with pytest.raises(MapError, match="cut short"):
        stored.arrays(59)


def test_a_missing_map_says_how_to_make_one(tmp_path):
    with pytest.raises(MapError, match=r"no map at.*dmt-loc build"):
        StoredMap(tmp_path / "absent")


def test_a_newer_format_is_refused_by_name_and_not_overwritten(folder):
    (folder / "manifest.json").write_text('{"version": 7, "format": "dmt-loc-map", "anything": []}')
    before = files_of(folder)
    for attempt in (lambda: StoredMap(folder), lambda: write_map(folder, random_keyframes(1))):
        with pytest.raises(MapError, match=r"'dmt-loc-map' version 7.*Upgrade"):
            attempt()
    assert files_of(folder) == before


@pytest.mark.parametrize("form", ["../{name}", "{outside}/{name}", "{name}/../../{name}", "{name}\n"])
def test_a_manifest_cannot_name_a_file_outside_its_folder(folder, form):
    [heads] = folder.glob("*.heads")
    (folder.parent / heads.name).write_bytes(heads.read_bytes())
    forge(folder, lambda contents: contents["heads"].update(name=form.format(name=heads.name, outside=folder.parent)))
    with pytest.raises(MapError, match=r"heads\.name"):
        StoredMap(folder)


@pytest.mark.parametrize("pattern", ["manifest.json", "*.segment"])
def test_links_and_pipes_are_not_followed(folder, pattern):
    [file] = folder.glob(pattern)
    file.symlink_to(file.rename(folder.parent / "outside"))
    with pytest.raises(MapError, match="symbolic link"):
        StoredMap(folder)
    file.unlink()
    os.mkfifo(file)
    with pytest.raises(MapError, match="not a plain file"):
        StoredMap(folder)


def test_writing_to_a_strangers_map_touches_nothing_outside(folder):
    outside = folder.parent / "outside"
    outside.mkdir()
    (outside / "precious").write_text("mine")
    (folder / ".dmt-loc-scratch").symlink_to(outside)
    (folder / "0123456789abcdef.graph").symlink_to(outside / "precious")
    write_map(folder, random_keyframes(1, run=1), append=True)
    (folder / ".dmt-loc-lock").symlink_to(outside / "new")
    with pytest.raises(MapError):
        write_map(folder, random_keyframes(1))
    assert files_of(outside) == {"precious": b"mine"}


def test_a_pickle_in_place_of_the_heads_is_not_run(folder):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(folder / "ran"),)

    forge_file(folder, "heads", pickle.dumps(Payload()))
    with pytest.raises(MapError, match="damaged"):
        StoredMap(folder).heads()
    assert not (folder / "ran").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda links: {"neighbours": links.neighbours + 60}, "does not exist"),
        (lambda links: {"neighbours": np.full_like(links.neighbours, links.levels.argmin())}, "level that it lacks"),
        (lambda links: {"neighbours": links.neighbours[:-1]}, "number of links"),
        (lambda links: {"counts": links.counts + 40}, "too long"),
        (lambda links: {"levels": links.levels[:-1]}, "wrong levels"),
        (lambda links: {"entry": 60}, "wrong entry"),
        (lambda links: {"entry": links.levels.argmin()}, "wrong entry"),
        (lambda links: {"degree": 1}, "degree"),
    ],
)
def test_a_forged_graph_never_reaches_hnswlib(folder, change, message):
    links = StoredMap(folder).load_graph().links()
    forge_file(folder, "graph", replace(links, **change(links)).encode())
    with pytest.raises(MapError, match=message):
        StoredMap(folder)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda contents: contents["segments"][0].update(keyframes=10**12), "limit is 1,000,000"),
        (lambda contents: contents["segments"][0].update(keyframes=999_999), "bytes instead of"),
        (lambda contents: contents.update(token_size=10**9), "token_size"),
        (lambda contents: contents.update(segments=contents["segments"] * 2), "named twice"),
        (lambda contents: contents.update(tables={"copy": contents["heads"]}), "named twice"),
        (lambda contents: contents.update(history=[contents | {"history": [dict(contents)]}]), "history of its own"),
        (lambda contents: contents.update(unused_rows=1), "wrong arrays"),
        (lambda contents: contents.update(unused_rows=60), "no keyframes"),
        (lambda contents: contents["info"]["runs"][0].update(cameras=[]), "cameras"),
        (lambda contents: contents["info"].update(runs=[]), "run that does not exist"),
        (
            lambda contents: contents["info"].update(look_alikes=[LOOK_ALIKE | {"other": 10**6}]),
            "keyframe that does not exist",
        ),
        (
            lambda contents: contents["info"].update(look_alikes=[LOOK_ALIKE | {"pose": [0] * 7}]),
            "not a rigid transform",
        ),
    ],
)
def test_false_claims_are_refused_before_memory_is_spent(folder, change, message):
    forge(folder, change)
    with pytest.raises(MapError, match=message):
        StoredMap(folder)


def keyframe_table(ids, cameras):
    return {"ids": np.array(ids, np.uint32), "cameras": np.array(cameras, np.uint32)}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (keyframe_table(range(59), [0] * 59), "wrong arrays"),
        (keyframe_table(range(60), [0] * 60) | {"ids": np.arange(60.0)}, "wrong arrays"),
        (keyframe_table([0] * 60, [0] * 60), "repeated"),
        (keyframe_table(range(1, 61), [0] * 60), "out of order"),
        (keyframe_table(range(60), [1] * 60), "camera that does not exist"),
        (keyframe_table(range(60), [0] * 60) | {"pose": np.zeros((60, 7))}, "not a rigid transform"),
    ],
)
def test_a_forged_keyframe_table_is_refused(folder, table, message):
    forge_file(folder, "table", pack(table))
    with pytest.raises(MapError, match=message):
        StoredMap(folder)


@pytest.mark.parametrize("parser", ["map", "version1", "journal"])
def test_a_short_fuzz_gives_only_clear_errors(parser):
    fuzz = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "fuzz_maps.py"))["fuzz"]
    outcomes = fuzz(parser, seconds=120, cases=400)
    assert outcomes["read"] and len(outcomes) > 4
    assert [outcome for outcome in outcomes if outcome.startswith("FAILED")] == []


def test_a_map_too_large_is_refused_under_a_cap_on_memory_and_time(folder):
    def claim(keyframes):
        forge(
            folder, lambda c: (c["segments"][0].update(keyframes=keyframes, table_offset=0), c.update(token_size=512))
        )
        os.truncate(next(folder.glob("*.segment")), keyframes * row_type(512).itemsize)  # Sparse: it takes no room.
        caps = ["prlimit", f"--data={2**29}", "--cpu=20"]
        command = [*caps, sys.executable, "-m", "dmt_loc_ros", "info", folder]
        threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        result = subprocess.run(command, capture_output=True, text=True, env=os.environ | threads, check=False)
        assert result.returncode == 1 and len(result.stderr.splitlines()) == 1
        return result.stderr

    assert "the limit is 1,000,000" in claim(1_000_001)
    assert "does not fit in memory" in claim(1_000_000)
