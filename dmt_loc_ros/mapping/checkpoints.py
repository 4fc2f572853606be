"""The results of a build's slow steps, from which a killed build resumes. They hold no images."""

import hashlib
import zlib
from collections.abc import Callable, Iterable, Mapping
from importlib.metadata import version
from pathlib import Path

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.files import write_atomically
from dmt_loc_ros.maps.blocks import pack, unpack

Arrays = dict[str, Array]


class Checkpoints:
    """Each is named after all its inputs, so a build of other recordings or settings cannot mistake it for its own."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._release = folder, version("dmt_loc_ros")

    def path(self, inputs: Iterable[object]) -> Path:
        return self._folder / hashlib.sha256("\n".join(map(str, [self._release, *inputs])).encode()).hexdigest()

    def result(self, inputs: Iterable[object], compute: Callable[[], Arrays]) -> Arrays:
        path = self.path(inputs)
        if path.exists():
            return unpack(path.read_bytes())
        write_atomically(path, pack(arrays := compute()))
        return arrays


def checksum(arrays: Mapping[str, Array]) -> int:
    return zlib.crc32(b"".join(arrays[name].tobytes() for name in sorted(arrays)))
