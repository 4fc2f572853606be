"""zstd_image_transport's CompressedImage: the fields of an Image, then its packed pixels."""

import struct
import zlib
from typing import Any

import zstandard

from dmt_loc_ros.core.errors import ImageError
from dmt_loc_ros.sources.limits import MAX_MESSAGE_BYTES

_FIELDS = struct.Struct("<IIBII")
_LONGEST_ENCODING = 64
_MOST_PLANES = 3


class ZstdImage:
    """Reads like the Image that was sent. Only `data` unpacks anything."""

    def __init__(self, message: Any) -> None:
        start = bytes(message.data[: _FIELDS.size + _LONGEST_ENCODING]).ljust(_FIELDS.size, b"\0")
        self.height, self.width, self.is_bigendian, self.step, length = _FIELDS.unpack_from(start)
        self.encoding = start[_FIELDS.size : _FIELDS.size + length].decode(errors="replace")
        self._packed = memoryview(message.data)[_FIELDS.size + length :]
        self._pixels: bytes | None = None

    @property
    def data(self) -> bytes:
        if self._pixels is None:
            self._pixels = self._unpack(min(_MOST_PLANES * self.step * self.height, MAX_MESSAGE_BYTES) + 1)
        return self._pixels

    def _unpack(self, most_bytes: int) -> bytes:
        """Despite its name, the released plugin writes gzip."""
        packed = bytes(self._packed)
        try:
            if packed.startswith(zstandard.FRAME_HEADER):
                return zstandard.ZstdDecompressor().stream_reader(packed).read(most_bytes)
            return zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(packed, most_bytes)
        except (zlib.error, zstandard.ZstdError) as error:
            raise ImageError(f"the zstd image is damaged: {error}") from None
