"""Checked reads and durable writes."""

import mmap
import os
import stat
import zlib
from pathlib import Path
from typing import BinaryIO

_MAPPED_AT_ONCE = 2**21
"""The kernel may map this many bytes around one that is touched."""


class Damage(Exception):
    """Stored bytes are not what was written. Callers turn this into a message that names the map."""


class MappedFile:
    """A read-only mapping, which outlives the file's name: a rebuild cannot take it from a reader."""

    def __init__(self, path: Path) -> None:
        self.name = path.name
        if path.is_symlink():
            raise Damage(f"{self.name} is a symbolic link, which a map may not hold (`cp -rL` copies without links)")
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode) or status.st_size == 0:
                raise Damage(f"{self.name} is empty or not a plain file")
            self._memory = mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ)
        finally:
            os.close(descriptor)

    def __len__(self) -> int:
        return len(self._memory)

    def require_size(self, size: int) -> None:
        if len(self) != size:
            raise Damage(f"{self.name} has {len(self)} bytes instead of {size}")

    def read(self, offset: int, size: int, crc32: int | None = None) -> bytes:
        """A copy of the bytes, so that what was checked cannot change afterwards."""
        # Touching a page that was cut off since the file was mapped would kill the process.
        if offset + size > min(len(self), self._memory.size()):
            raise Damage(f"{self.name} is cut short")
        data = self._memory[offset : offset + size]
        self._release(offset, size)
        if crc32 is not None and zlib.crc32(data) != crc32:
            raise Damage(f"{self.name} fails its checksum in bytes {offset} to {offset + size}")
        return data

    def find(self, marker: bytes, start: int) -> int:
        """The offset of the next `marker`, or -1."""
        return self._memory.find(marker, start, min(len(self), self._memory.size()))

    def _release(self, offset: int, size: int) -> None:
        """The pages stay in the kernel's cache, but no longer count as ours: a node's memory stays flat."""
        start = max(offset // _MAPPED_AT_ONCE - 1, 0) * _MAPPED_AT_ONCE
        self._memory.madvise(mmap.MADV_DONTNEED, start, offset + size + _MAPPED_AT_ONCE - start)


def write_all(file: BinaryIO, data: bytes | bytearray) -> None:
    """Write to an unbuffered file, which may take only a part at a time."""
    rest = memoryview(data)
    while rest:
        rest = rest[file.write(rest) :]
