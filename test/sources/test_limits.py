"""Input past a limit is refused quickly, in a process that has little memory and time."""

import os
import struct
import subprocess
import sys
import zlib
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from support import recordings as r

from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.sources.limits import MAX_TABLE_LINES, MAX_TRANSFORM_DEPTH
from dmt_loc_ros.sources.opening import open_source
from dmt_loc_ros.sources.reconstructions.colmap_files import read_images
from dmt_loc_ros.sources.reconstructions.nvm import read_nvm
from dmt_loc_ros.sources.tables import read_text

make = r.Messages()
CAPPED = """
import resource, sys
from pathlib import Path
import psutil
from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.sources.opening import open_source

process = psutil.Process()
resource.setrlimit(resource.RLIMIT_AS, (process.memory_info().vms + 200 * 2**20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (int(sum(process.cpu_times()[:2])) + 10,) * 2)
for path in sys.argv[1:]:
    try:
        next(open_source(Path(path)).frames()).read_image()
        print("read")
    except SourceError as error:
        print(error)
"""


def png_claiming(width, height):
    data = bytearray(r.encoded(r.picture(0)))
    data[16:24] = struct.pack(">II", width, height)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    return bytes(data)


def drive_with_depth(links):
    """The mount, with more links above it, so that the camera hangs this many below the map."""
    names = ["base_link", *(f"link{index}" for index in range(links - 4)), "camera_link"]
    chain = [(parent, child, np.eye(4)) for parent, child in pairwise(names[:-1])]
    chain += [(names[-2], "camera_link", r.BASE_FROM_LINK), ("camera_link", "optical", r.LINK_FROM_OPTICAL)]
    return [*r.without(make.drive(), "/tf_static"), r.Entry("/tf_static", 0.0, make.tf(0.0, *chain))]


def test_transforms_at_the_limit(tmp_path):
    r.assert_is_the_drive(open_source(r.write_mcap(tmp_path / "a.mcap", drive_with_depth(MAX_TRANSFORM_DEPTH))))


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")
def test_refusals_under_a_cap(tmp_path):
    huge = make.image(1.0, r.picture(0))
    huge.width, huge.height, huge.step = 60_000, 60_000, 180_000
    pictures = [make.compressed(1.0, png_claiming(*size)) for size in [(9000, 9000), (60_000, 60_000), (20_000, 2)]]
    bags = [[*r.without(make.drive(), r.IMAGE), r.Entry(r.IMAGE, 1.0, image)] for image in [huge, *pictures]]
    bags += [drive_with_depth(MAX_TRANSFORM_DEPTH + 1), drive_with_depth(3000)]
    paths = [r.write_mcap(tmp_path / f"{index}.mcap", entries) for index, entries in enumerate(bags)]
    folder = r.write_folder(tmp_path / "folder")
    for file in (folder / "rgb").iterdir():
        file.write_bytes(png_claiming(12_000, 9000))
    paths.append(folder)
    for name in ("groundtruth.txt", "rgb.txt", "camera.yaml"):
        paths.append(r.write_folder(tmp_path / name))
        os.truncate(paths[-1] / name, 3 * 2**30)  # A sparse file, which takes no room.
    paths.append(r.write_folder(tmp_path / "lines"))
    (paths[-1] / "groundtruth.txt").write_text("1\n" * 2 * MAX_TABLE_LINES)
    result = subprocess.run([sys.executable, "-c", CAPPED, *paths], capture_output=True, text=True, check=True)
    expected = ["past the limit of 64 megapixels"] * 4 + ["more than 1000 links deep"] * 2 + ["past the limit"]
    expected += ["larger than 256 MiB"] * 2 + ["larger than 64 KiB", "limit of 2,000,000 lines"]
    for line, text in zip(result.stdout.splitlines(), expected, strict=True):
        assert text in line


@pytest.mark.parametrize(("read", "words"), [(read_images, "limit of 16 MiB"), (read_nvm, "not a VisualSFM")])
def test_a_line_without_an_end_is_refused(tmp_path, read, words):
    (path := tmp_path / "images.txt").touch()
    os.truncate(path, 3 * 2**30)
    with pytest.raises(SourceError, match=words):
        read(path)


def test_text_without_an_end_is_refused():
    with pytest.raises(SourceError, match="larger than 2 MiB"):
        read_text(Path("/dev/zero"), 2**21)
