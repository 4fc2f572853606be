"""Feeds mutated input to a reader. Anything but a result or a SourceError is a fault.

python benchmarks/fuzz.py TARGET --minutes 10
"""

import argparse
import contextlib
import itertools
import json
import random
import re
import resource
import shutil
import signal
import sqlite3
import struct
import sys
import tempfile
import time
import traceback
import warnings
import zlib
from collections import Counter
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import PIL.Image
from mcap.writer import CompressionType
from rosbags.typesys import Stores

from dmt_loc_ros.core.errors import ImageError, SourceError
from dmt_loc_ros.sources.images import decode_depth, decode_image
from dmt_loc_ros.sources.opening import open_source

sys.path.append(str(Path(__file__).parents[1] / "test"))
from support import formats, recordings

Case = Callable[[random.Random], None]

CASE_CPU_S = 10
EXTRA_MEMORY_BYTES = 2 * 2**30
WORDS = [
    *b"nan inf -inf 1e999 1e-999 -1 0 1e19 1e308 99999999999999999999999 0x10 1_0 , ; | \" ' # [ ] { } : - .".split(),
    *b"&a *a !!python/object null ../ / \\ \xef\xbb\xbf \xff \xc2\xb2 \xd9\xa3 timestamp filename".split(),
    *(b"\0", b"\t", b"\r", b"\n", b" ", b"", b"[" * 2000, b"9" * 5000, b"a" * 300),
]
INTEGERS = [0, 1, 2, 3, 127, 255, 256, 65_535, 2**31 - 1, 2**32 - 1]
FLOATS = [0.0, -1.0, 1e-320, 1e-9, 1e9, 1e308, float("nan"), float("inf")]
NAMES = ["", "/", "map", "odom", "base_link", "optical", "camera_link", "/map", "x", "equidistant", "16UC1", "32FC1"]
NAMES += ["mono8", "mono16", "rgba16", "yuyv", "bayer_rggb8", "bayer_gbrg16", "png", "32FC1; compressedDepth"]
NAMES += ["nv12", "nv24", "zstd", "h264", "hevc;yuv420p;bayer_rggb8;bayer_rggb8"]


class Hang(BaseException):
    """Not an Exception, so that no reader can swallow it."""


def mutate_bytes(data: bytes, rng: random.Random) -> bytes:
    for _ in range(rng.choice([1, 1, 2, 4, 16])):
        reach = rng.choice([len(data), len(data), min(len(data), 200)])
        start = rng.randint(0, reach) if rng.random() < 0.8 else len(data) - rng.randint(0, reach)
        piece = rng.choice([rng.randbytes(1), rng.randbytes(4), struct.pack("<I", rng.choice(INTEGERS)), bytes(64)])
        edit = rng.random()
        if edit < 0.85:
            data = data[:start] + piece + data[start + len(piece) :]
        else:
            data = data[:start] + rng.choice([b"", data[start + rng.randint(1, 50) :], piece + data[start:]])
    return data


def mutate_text(data: bytes, rng: random.Random) -> bytes:
    words = re.split(rb"([\s,\[\]]+)", data)
    for _ in range(rng.choice([1, 1, 2, 4, 16])):
        index, new = rng.randrange(len(words)), rng.choice(rng.choice([WORDS, WORDS, words]))
        words[index] = rng.choice([new, new, words[index] + new, new + words[index]])
    data = b"".join(words)
    if rng.random() < 0.2:
        data = data.replace(rng.choice([b" ", b".", b"\n", b"0"]), rng.choice(WORDS)[:20])
    return mutate_bytes(data, rng) if rng.random() < 0.2 else data


def mutate_json(data: bytes, rng: random.Random) -> bytes:
    """Mostly one value at any depth, so that it stays JSON."""
    if rng.random() < 0.2:
        return mutate_text(data, rng)
    parent = document = json.loads(data)
    while True:
        key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        if not isinstance(parent[key], dict | list) or rng.random() < 0.1:
            break
        parent = parent[key]
    parent[key] = rng.choice([*FLOATS, *INTEGERS, 10**400, None, [], {}, rng.choice(WORDS).decode("latin-1")])
    return json.dumps(document).encode()


def mutate_field(message: Any, rng: random.Random) -> None:
    """Changes one field at any depth, and keeps its type."""
    name = rng.choice([name for name in vars(message) if not name.startswith("_")])
    value = getattr(message, name)
    if isinstance(value, list):
        mutate_field(rng.choice(value), rng)
    elif isinstance(value, np.ndarray) and value.dtype == np.uint8:
        setattr(message, name, np.frombuffer(mutate_bytes(value.tobytes(), rng), np.uint8))
    elif isinstance(value, np.ndarray):
        value[rng.randrange(len(value))] = rng.choice(FLOATS)
    elif isinstance(value, int):
        most = {"is_bigendian": 1, "do_rectify": 1, "sec": 2**31 - 1}.get(name, 2**32 - 1)
        setattr(message, name, min(abs(rng.choice([*INTEGERS, value + 1, value - 4, value // 2, value * 2])), most))
    elif isinstance(value, float | str):
        setattr(message, name, rng.choice(NAMES if isinstance(value, str) else FLOATS))
    else:
        mutate_field(value, rng)


def read_source(path: Path, rng: random.Random) -> None:
    """Whatever is read must be fit for use."""
    poses = rng.random() < 0.7
    for frame in open_source(path, poses=poses).frames():
        assert np.isfinite(frame.stamp) and (frame.map_from_camera is not None) == poses
        for pose in (frame.map_from_camera, frame.base_from_camera, frame.odom_from_camera):
            assert pose is None or (np.isfinite(pose).all() and abs(np.linalg.det(pose[:3, :3]) - 1) < 1e-6)
        if rng.random() < 0.2:
            with contextlib.suppress(ImageError):
                height, width, _ = frame.read_image().shape
                assert frame.read_depth is None or frame.read_depth().shape == (height, width)
                if frame.camera:
                    assert (frame.camera.width, frame.camera.height) == (width, height)
                    assert np.isfinite(frame.camera.normalize(np.array([[0.0, 0.0], [width, height]]))).all()


def file_case(choices: list[tuple[Path, Path]]) -> Case:
    """Each choice is a file to damage and the source that holds it."""

    def case(rng: random.Random) -> None:
        file, source = rng.choice(choices)
        original = file.read_bytes()
        mutate = mutate_text if file.suffix in (".txt", ".yaml", ".nvm", ".csv") else mutate_bytes
        file.write_bytes((mutate_json if file.suffix == ".json" else mutate)(original, rng))
        try:
            read_source(source, rng)
        finally:
            file.write_bytes(original)

    return case


def folder(scratch: Path) -> Case:
    root = recordings.write_folder(scratch / "folder")
    return file_case([(file, root) for file in sorted(root.glob("*.txt"))])


def calibration(scratch: Path) -> Case:
    root = recordings.write_folder(scratch / "folder")
    lens = recordings.CAMERA.model_copy(update={"distortion": (-0.2, 0.05, 1e-3, 1e-3, 0.0)})
    (root / "camera.yaml").write_text(recordings.calibration_text(lens))
    chained = recordings.write_folder(scratch / "chained")
    (chained / "camera.yaml").write_text(
        "cam0:\n  camera_model: pinhole\n  intrinsics: [30.0, 31.0, 15.2, 11.7]\n  resolution: [32, 24]\n"
        "  distortion_model: radtan\n  distortion_coeffs: [-0.2, 0.05, 0.001, 0.001]\n  rostopic: /cam0/image_raw\n"
    )
    return file_case([(root / "camera.yaml", root), (chained / "camera.yaml", chained)])


def datasets(scratch: Path) -> Case:
    chess, college = recordings.write_seven_scenes(scratch / "chess"), recordings.write_cambridge(scratch / "college")
    packed = Path(shutil.make_archive(str(chess / "seq-10"), "zip", chess, "seq-10"))
    shutil.rmtree(chess / "seq-10")
    split, listing = chess / "TrainSplit.txt", college / "dataset_test.txt"
    choices = [(file, split) for file in (split, packed, chess / "seq-01/frame-000001.pose.txt")]
    return file_case([*choices, (listing, listing), (college / "reconstruction.nvm", listing)])


def bags(scratch: Path) -> Case:
    """Damage to the files. Without checksums and compression it reaches the messages."""
    ros1, times = Stores.ROS1_NOETIC, [0.25, 0.45, 0.65]
    drive = recordings.Messages().drive(times, 1.0)
    files = [
        recordings.write_mcap(scratch / "zstd.mcap", drive),
        recordings.write_mcap(scratch / "plain.mcap", drive, compression=CompressionType.NONE, enable_crcs=False),
        recordings.write_bag(scratch / "old.bag", recordings.Messages(ros1).drive(times, 1.0), store=ros1),
    ]
    choices = [(file, file) for file in files]
    for storage, compression in [("sqlite3", None), ("sqlite3", "message"), ("mcap", "file")]:
        bag = recordings.write_bag(scratch / f"{storage}-{compression}", drive, storage, compression=compression)
        choices += [(file, bag) for file in sorted(bag.iterdir())]
    return file_case(choices)


def messages(scratch: Path) -> Case:
    """Intact bags whose messages hold wild values."""
    make = recordings.Messages()
    drive = make.drive([0.25, 0.45, 0.65], 1.0)
    drive += [recordings.Entry("/odom", t, make.odometry(t)) for t in (0.0, 0.4, 0.8)]
    drive += [recordings.Entry("/amcl_pose", t, make.amcl(t, np.eye(4))) for t in (0.1, 0.5)]
    topics = sorted({entry.topic for entry in drive})

    def case(rng: random.Random) -> None:
        entries = deepcopy(recordings.without(drive, *rng.sample(topics, rng.choice([0, 0, 1, 2]))))
        for _ in range(rng.choice([1, 2, 4, 16])):
            topic = rng.choice(sorted({entry.topic for entry in entries}))
            mutate_field(rng.choice([entry for entry in entries if entry.topic == topic]).message, rng)
        read_source(recordings.write_mcap(scratch / "input.mcap", entries), rng)

    return case


def images(scratch: Path) -> Case:
    make, colour = recordings.Messages(), recordings.picture(0)
    counts = colour[..., 0].astype(np.uint16) * 99
    seeds = [make.image(0, colour), make.image(0, colour[..., :2], "yuv422"), make.image(0, counts, "bayer_grbg16")]
    seeds += [make.depth(0, 900), make.image(0, counts.astype(np.float32), "32FC1")]
    seeds += [
        make.compressed(0, recordings.encoded(colour, form)) for form in ("JPEG", "PNG", "BMP", "PPM", "TIFF", "WEBP")
    ]
    seeds += [make.compressed(0, recordings.encoded(counts), "bayer_rggb16; png compressed")]
    planes = make.image(0, colour[..., 0], "nv12")
    seeds += [planes, *(make.compressed(0, recordings.zstd_packed(raw), "zstd") for raw in (planes, seeds[3]))]
    for kind in ("16UC1", "32FC1"):
        data = struct.pack("<iff", 0, 10100.0, -1009.0) + recordings.encoded(counts)
        seeds.append(make.compressed(0, data, f"{kind}; compressedDepth png"))

    def case(rng: random.Random) -> None:
        message = SimpleNamespace(
            **{name: value for name, value in vars(rng.choice(seeds)).items() if name != "header"}
        )
        for _ in range(rng.choice([1, 1, 2, 3])):
            mutate_field(message, rng)
        if rng.random() < 0.4:
            depth = decode_depth(message)
            assert depth.ndim == 2 and depth.dtype == np.float32 and np.isfinite(depth).all() and depth.min() >= 0
        else:
            image = decode_image(message)
            assert image.ndim == 3 and image.shape[2] == 3 and image.dtype == np.uint8

    return case


def video(scratch: Path) -> Case:
    """Damaged, missing and mislabelled packets."""
    make, times = recordings.Messages(), [0.25 + 0.1 * number for number in range(6)]
    pictures = [recordings.picture(number, (64, 48)) for number in range(6)]
    streams = [recordings.encoded_video(pictures, encoder, 4, 1) for encoder in ("libx264", "libx265")]
    rest = recordings.without(make.drive(times, 1.0), recordings.IMAGE)

    def case(rng: random.Random) -> None:
        sent = [(times[number], data) for number, data in rng.choice(streams) if rng.random() < 0.8]
        entries = [
            recordings.Entry("/camera/video", 0.3 + 0.1 * turn, make.video(t, data))
            for turn, (t, data) in enumerate(sent)
        ]
        for entry in rng.choices(entries, k=rng.choice([1, 2, 8])) if entries else []:
            mutate_field(entry.message, rng)
        read_source(recordings.write_mcap(scratch / "input.mcap", rest + entries), rng)

    return case


def written_by(write: Callable[..., Path], scratch: Path) -> Case:
    """Every file of one of the other tools' formats, but its pictures."""
    drive = list(open_source(recordings.write_folder(scratch / "drive")).frames())[:4]
    source = write(scratch / "written", drive)
    files = sorted(file for file in (scratch / "written").rglob("*.*") if file.suffix != ".png")
    return file_case([(file, source) for file in files])


def rtabmap_fields(scratch: Path) -> Case:
    """An intact database with one damaged blob."""
    drive = list(open_source(recordings.write_folder(scratch / "drive")).frames())[:2]
    intact = [
        formats.write_rtabmap(scratch / "rvl", drive),
        formats.write_rtabmap(scratch, drive, formats.packed_floats),
    ]
    fields = [("Admin", "opt_ids"), ("Admin", "opt_poses"), *(("Data", c) for c in ("image", "depth", "calibration"))]

    def case(rng: random.Random) -> None:
        path, (table, column) = Path(shutil.copy(rng.choice(intact), scratch / "input.db")), rng.choice(fields)
        with contextlib.closing(sqlite3.connect(path)) as database, database:
            (blob,) = database.execute(f"SELECT {column} FROM {table}").fetchone()
            if table == "Admin" and rng.random() < 0.7:
                damaged = zlib.compress(mutate_bytes(zlib.decompress(blob[:-12]), rng)) + blob[-12:]
            else:
                damaged = mutate_bytes(blob, rng)
            database.execute(f"UPDATE {table} SET {column} = ?", [damaged])
        read_source(path, rng)

    return case


def photos(scratch: Path) -> Case:
    exif = PIL.Image.Exif()
    exif[0x0112], exif.get_ifd(0x8769)[0xA405] = 6, 26
    files = [scratch / f"photo.{form.lower()}" for form in ("JPEG", "PNG", "WEBP")]
    for file in files:
        file.write_bytes(recordings.encoded(recordings.picture(0), file.suffix[1:].upper(), exif=exif.tobytes()))
    return file_case([(file, file) for file in files])


TARGETS: dict[str, Callable[[Path], Case]] = {
    target.__name__: target
    for target in (folder, calibration, images, video, bags, messages, datasets, photos, rtabmap_fields)
}
TARGETS |= {f"{name}_files": partial(written_by, write) for name, write in formats.WRITERS.items()}


def fuzz(target: str, seeds: range, minutes: float) -> Counter[str]:
    """A case depends on its seed alone, so `--seed N --cases 1` repeats it."""
    outcomes: Counter[str] = Counter()
    reported: set[tuple[str, int | None]] = set()
    deadline = time.monotonic() + 60 * minutes
    with tempfile.TemporaryDirectory() as scratch:
        case = TARGETS[target](Path(scratch))
        for seed in itertools.takewhile(lambda _: time.monotonic() < deadline, seeds):
            signal.setitimer(signal.ITIMER_PROF, CASE_CPU_S)
            try:
                case(random.Random(seed))
                outcomes["read"] += 1
            except SourceError:
                outcomes["refused"] += 1
            except (Exception, Hang) as error:
                outcomes["faults"] += 1
                where = traceback.extract_tb(error.__traceback__)[-1]
                if (where.filename, where.lineno) not in reported:
                    reported.add((where.filename, where.lineno))
                    print(f"seed {seed}: {traceback.format_exc(-4)}", flush=True)
    signal.setitimer(signal.ITIMER_PROF, 0)
    return outcomes


def _hang(*_: object) -> None:
    raise Hang


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--minutes", type=float, default=10.0)
    parser.add_argument("--seed", type=int, default=0, help="The first case.")
    parser.add_argument("--cases", type=int, default=10**9, help="Stop after this many.")
    arguments = parser.parse_args()

    signal.signal(signal.SIGPROF, _hang)
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + EXTRA_MEMORY_BYTES,) * 2)
    warnings.simplefilter("error", RuntimeWarning)
    outcomes = fuzz(arguments.target, range(arguments.seed, arguments.seed + arguments.cases), arguments.minutes)
    tally = ", ".join(f"{outcomes[name]} {name}" for name in ("read", "refused", "faults"))
    print(f"{arguments.target}: {outcomes.total()} cases in {time.process_time():.0f} s of CPU: {tally}")
    sys.exit(1 if outcomes["faults"] else 0)


if __name__ == "__main__":
    main()
