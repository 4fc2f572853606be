"""Checked reads and durable writes."""

import os
import stat
import weakref
import zlib
from pathlib import Path
from typing import BinaryIO

_SEARCHED_AT_ONCE = 2**16


class Damage(Exception):
    """Stored bytes are not what was written. Callers turn this into a message that names the map."""


class OpenFile:
    """It outlives the file's name, so a rebuild cannot take it from a reader.

    It is not mapped into memory: a copy over the file cuts it short for a moment, which would kill the process.
    """

    def __init__(self, path: Path) -> None:
        self.name = path.name
        if path.is_symlink():
            raise Damage(f"{self.name} is a symbolic link, which a map may not hold (`cp -rL` copies without links)")
        self._descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        weakref.finalize(self, os.close, self._descriptor)
        status = os.fstat(self._descriptor)
        if not stat.S_ISREG(status.st_mode) or status.st_size == 0:
            raise Damage(f"{self.name} is empty or not a plain file")
        self._size = status.st_size

    def __len__(self) -> int:
        """When it was opened."""
        return self._size

    def require_size(self, size: int) -> None:
        if len(self) != size:
            raise Damage(f"{self.name} has {len(self)} bytes instead of {size}")

    def read(self, offset: int, size: int, crc32: int | None = None) -> bytes:
        if offset + size > len(self) or len(data := os.pread(self._descriptor, size, offset)) < size:
            raise Damage(f"{self.name} is cut short")
        if crc32 is not None and zlib.crc32(data) != crc32:
            raise Damage(f"{self.name} fails its checksum in bytes {offset} to {offset + size}")
        return data

    def find(self, marker: bytes, start: int) -> int:
        """The offset of the next `marker`, or -1."""
        for offset in range(start, len(self), _SEARCHED_AT_ONCE):
            data = os.pread(self._descriptor, min(_SEARCHED_AT_ONCE + len(marker), len(self) - offset), offset)
            if (found := data.find(marker)) >= 0:
                return offset + found
        return -1


def write_all(file: BinaryIO, data: bytes | bytearray) -> None:
    """Write to an unbuffered file, which may take only a part at a time."""
    rest = memoryview(data)
    while rest:
        rest = rest[file.write(rest) :]
