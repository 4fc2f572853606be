"""Fuzz the map or the journal parser. Anything but a clear error or a sound result is a failure.

    python benchmarks/fuzz_maps.py map --minutes 10
    python benchmarks/fuzz_maps.py version1 --minutes 1
    python benchmarks/fuzz_maps.py journal --minutes 10

Most cases repair the checksums after the damage, as a stranger could, so that the code behind them is reached.
"""

import argparse
import json
import random
import re
import shutil
import sys
import tempfile
import time
import traceback
import warnings
import zlib
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.errors import DmtLocError, MapError
from dmt_loc_ros.core.frame import Frame
from dmt_loc_ros.core.transforms import planar_pose
from dmt_loc_ros.maps.blocks import pack, unpack
from dmt_loc_ros.maps.contents import Finding, Keyframe, LookAlike, MapInfo, Run, RunCamera
from dmt_loc_ros.maps.edits import Edits, Similarity
from dmt_loc_ros.maps.files import Damage
from dmt_loc_ros.maps.journal import JournalSource, JournalWriter, frame_record
from dmt_loc_ros.maps.journal_entry import Entry
from dmt_loc_ros.maps.manifest import encode_manifest, read_manifest
from dmt_loc_ros.maps.segment import row_type
from dmt_loc_ros.maps.stored import StoredMap
from dmt_loc_ros.maps.writer import MapWriter

TOKEN_SIZE = 4
CAMERA = Camera(width=8, height=6, fx=7, fy=7, cx=4, cy=3)
ODD_VALUES = [None, True, -1, 0, 1, 2, 2**31, 2**64, 1e308, float("nan"), "", "../x", "/x", "\0", [], {}, [[]], [0] * 7]


def damage_bytes(data: bytes, rng: random.Random, resize: bool = True) -> bytes:
    out = bytearray(data)
    for _ in range(rng.choice([1, 1, 1, 2, 8])):
        at, span = rng.randrange(len(out) or 1), rng.choice([1, 1, 2, 4, 8])
        pieces = [rng.randbytes(span), b"\0" * span, b"\xff" * span, bytes([rng.choice(b'0123456789-e"[{')]) * span]
        if resize and rng.random() < 0.3:
            out[at : at + rng.choice([0, span, len(out)])] = rng.choice([b"", *pieces])
        else:
            out[at : at + span] = rng.choice(pieces)[: len(out) - at]
    return bytes(out)


def damage_json(node: Any, rng: random.Random) -> Any:
    if isinstance(node, (dict, list)) and node and rng.random() < 0.93:
        key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if rng.random() < 0.08:
            del node[key]
        else:
            node[key] = damage_json(node[key], rng)
        return node
    return node + rng.choice([-1, 1, 1000]) if type(node) is int and rng.random() < 0.5 else rng.choice(ODD_VALUES)


def damage_arrays(block: bytes, rng: random.Random) -> bytes:
    arrays = dict(sorted(unpack(block).items()))
    name = rng.choice(list(arrays))
    array = arrays.pop(name)
    scribbled, shuffled = array.copy(), np.array(rng.sample(array.ravel().tolist(), array.size), array.dtype)
    scribbled.reshape(-1)[rng.randrange(array.size)] = rng.choice([0, 1, 2, 17, 33, 59, 255, rng.randrange(60)])
    reshaped = [array.ravel()[:-1], array.ravel()[:0], array[None], array.astype(rng.choice(["i1", "f4", "u8"]))]
    replacement = rng.choice([scribbled] * 6 + [shuffled.reshape(array.shape), *reshaped, None])
    return pack(arrays if replacement is None else arrays | {name: replacement})


def signed_manifest(contents: Any, version: int) -> bytes:
    rest = json.dumps(contents).encode() + b"}"
    return b'{"format": "dmt-loc-map", "version": %d, "crc32": %d, "map":' % (version, zlib.crc32(rest)) + rest


class MapTarget:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "map"
        runs: tuple[Run, ...] = ()
        cameras = (RunCamera(frame="front", given=CAMERA, refined=CAMERA), RunCamera(frame="rear", given=None))
        for run in range(2):
            finding = Finding(kind="weak_stretch", message="weak", keyframes=(1, 2))
            runs += (Run(name="drive", keyframes=30, cameras=cameras, findings=(finding,)),)
            hashes = {"backbone_sha256": "", "tokenizer_sha256": ""}
            with MapWriter(self.path, append=run > 0) as writer:
                if run:
                    writer.edit(Edits(np.arange(30) < 29, similarity=Similarity(planar_pose(1, 2, 3))))
                for i, token in enumerate(np.random.default_rng(run).normal(size=(30, TOKEN_SIZE))):
                    pose = planar_pose(i, run, i)
                    unit = token / np.linalg.norm(token)
                    writer.add(Keyframe(run, i, pose, pose, unit, {"layout": token}, camera=i % 2))
                pairs = (LookAlike(keyframe=1, other=20, pose=(20, 0, 0, 0, 0, 0, 1)),)
                info = MapInfo(kind="default", frame_id="map", network={}, runs=runs, look_alikes=pairs, **hashes)
                writer.commit(info, {"w": token}, {"features": {"basis": token}})
        self.files = {file.name: file.read_bytes() for file in self.path.iterdir()}
        manifest = StoredMap(self.path).manifest
        self.names = ["manifest.json", manifest.graph.name, *(entry.name for entry in manifest.tables.values())]
        self.names += [manifest.heads.name, *(entry.name for entry in manifest.segments)]

    def run(self, rng: random.Random) -> str:
        files, name, signed = dict(self.files), rng.choice(self.names + self.names[:2]), rng.random() < 0.85
        files.update(self._forge(name, rng) if signed else {name: damage_bytes(files[name], rng)})
        for name, data in files.items():
            (self.path / name).write_bytes(data)
        stored = StoredMap(self.path)
        stored.verify()
        assert signed or files == self.files, "damage went unnoticed"
        tokens = stored.tokens(np.arange(len(stored)))
        assert np.isfinite(stored.poses).all() and np.isfinite(stored.given_poses).all() and np.isfinite(tokens).all()
        graph = stored.load_graph()
        graph.insert(tokens[::3])
        for token in tokens[::9]:
            assert len(stored.nearest(token, 10)[0]) == 10
            found = graph.search(token, 10)
            assert found is None or found[0].max() < len(graph)
        encode_manifest(stored.manifest)
        if stored.manifest.previous:
            StoredMap(self.path, earlier="").verify()
        return "read"

    def _forge(self, name: str, rng: random.Random) -> dict[str, bytes]:
        manifest, data = json.loads(self.files["manifest.json"])["map"], self.files[name]
        if name == "manifest.json":
            manifest = damage_json(manifest, rng)
        elif name.endswith("segment"):
            [entry] = [entry for entry in manifest["segments"] if entry["name"] == name]
            blocks, table = data[: entry["table_offset"]], data[entry["table_offset"] :]
            if rng.random() < 0.5:
                table = damage_bytes(table, rng, resize=False)
            else:
                blocks, rows = (
                    damage_bytes(blocks, rng, resize=False),
                    np.frombuffer(table, row_type(TOKEN_SIZE)).copy(),
                )
                size = len(blocks) // len(rows)
                rows["block_crc32"] = [zlib.crc32(blocks[at : at + size]) for at in range(0, len(blocks), size)]
                table = rows.tobytes()
            data, entry["table_crc32"] = blocks + table, zlib.crc32(table)
        else:
            data = rng.choice([damage_bytes, damage_arrays, damage_arrays])(data, rng)
            entries = manifest["graph"], manifest["heads"], *manifest["tables"].values()
            next(entry for entry in entries if entry["name"] == name).update(size=len(data), crc32=zlib.crc32(data))
        return {name: data, "manifest.json": signed_manifest(manifest, 3)}


class Version1Target:
    """The manifest is all that differs. What is read must be fit to write as the present version."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.text = (Path(__file__).parents[1] / "test/released/v1/manifest_with_twin.json").read_text()

    def run(self, rng: random.Random) -> str:
        contents = damage_json(json.loads(self.text)["map"], rng)
        (self.folder / "manifest.json").write_bytes(signed_manifest(contents, 1))
        try:
            encode_manifest(read_manifest(self.folder))
        except Damage as damage:
            raise MapError(str(damage)) from None
        return "read"


class JournalTarget:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "map.journal"
        self.image = np.random.default_rng(0).integers(0, 256, (6, 8, 3), dtype=np.uint8)
        pose = planar_pose(1, 2, 3)
        self.frame = Frame(1.0, lambda: self.image, CAMERA, lambda: np.ones((6, 8), np.float32), pose, pose, pose)
        JournalWriter(self.path).close()
        self.header, self.payload = self.path.read_bytes(), Entry.of(self.frame, np.ones(4)).encode()

    def run(self, rng: random.Random) -> str:
        signed, record = rng.random() < 0.75, frame_record(self.payload)
        if signed:
            self.path.write_bytes(self.header + record + frame_record(self._forge(rng)) + record)
        else:
            self.path.write_bytes(damage_bytes(self.header + record * 3, rng))
        source = JournalSource(self.path)
        assert not signed or source.count == 3 or (source.count == 2 and source.warnings), "neighbours were lost"
        if rng.random() < 0.1:
            with JournalWriter(self.path) as writer:
                writer.add(self.frame)
            assert JournalSource(self.path).count == source.count + 1
        for frame in source.frames():
            image = frame.read_image()
            assert image.shape[2] == 3 and np.isfinite(frame.map_from_camera).all()
            assert frame.read_depth is None or frame.read_depth().ndim == 2
            assert signed or np.array_equal(image, self.image), "damage went unnoticed"
        return "read, with a warning" if source.warnings else "read"

    def _forge(self, rng: random.Random) -> bytes:
        arrays, part = unpack(self.payload), rng.choice(["facts", "image", "depth", "arrays", "bytes"])
        if part in ("arrays", "bytes"):
            return (damage_arrays if part == "arrays" else damage_bytes)(self.payload, rng)
        data = arrays[part].tobytes()
        if part == "facts":
            data = json.dumps(damage_json(json.loads(data), rng)).encode()
        else:
            header = b"IHDR" + damage_bytes(data[16:29], rng, resize=False)
            resigned = data[:12] + header + zlib.crc32(header).to_bytes(4, "big") + data[33:]
            data = rng.choice([resigned, damage_bytes(data, rng)])
        return pack(arrays | {part: np.frombuffer(data, np.uint8)})


def fuzz(kind: str, seconds: float, first_seed: int = 0, cases: int = 2**62) -> Counter[str]:
    """How often each outcome was seen. Failures start with FAILED, and name their seed."""
    outcomes: Counter[str] = Counter()
    folder, deadline = Path(tempfile.mkdtemp()), time.monotonic() + seconds
    target = {"map": MapTarget, "version1": Version1Target, "journal": JournalTarget}[kind](folder)
    for seed in range(first_seed, first_seed + cases):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("error", RuntimeWarning)
                outcomes[target.run(random.Random(seed))] += 1
        except DmtLocError as error:
            message = re.sub(r"/\S+|\w{16}\.|\(.*\)|'.*'|-?\d[\d,]*", "_", str(error))
            outcomes[re.split(r"\. [A-Z]|: _", message)[0][:110]] += 1
        except Exception:
            outcomes[f"FAILED with seed {seed}: {traceback.format_exc(-2)}"] += 1
        if time.monotonic() > deadline:
            break
    shutil.rmtree(folder)
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parser", choices=["map", "version1", "journal"])
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    outcomes = fuzz(arguments.parser, arguments.minutes * 60, arguments.seed)
    for outcome, count in outcomes.most_common():
        print(f"{count:8} {outcome}")
    failures = sum(outcome.startswith("FAILED") for outcome in outcomes)
    print(f"{outcomes.total()} cases in {time.process_time():.0f} s of CPU, {failures} failures")
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
