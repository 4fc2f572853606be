"""The little that we read of H.264 and H.265 ourselves, in the byte stream format of their Annex B."""

import re
from collections.abc import Iterator

_START_CODE = re.compile(b"\0\0\1")
_HEAD_BYTES = 512
_H264_SLICE, _H264_IDR, _H264_SPS = 1, 5, 7
_HEVC_VPS = b"\x40\x01"
_PROFILES_WITH_CHROMA_FORMAT = {44, 83, 86, 100, 110, 118, 122, 128, 134, 135, 138, 139, 244}


def nal_units(packet: bytes) -> Iterator[bytes]:
    """The start of each, which may run on into the next."""
    for code in _START_CODE.finditer(packet):
        if head := packet[code.end() : code.end() + _HEAD_BYTES]:
            yield head


def codec_of(packet: bytes) -> str | None:
    """FFmpeg's name for it, if the packet holds the parameter sets with which decoding can start."""
    for unit in nal_units(packet):
        if unit.startswith(_HEVC_VPS):
            return "hevc"
        if unit[0] & 0x9F == _H264_SPS:
            return "h264"
    return None


class FrameNumbers:
    """H.264 numbers its reference pictures. FFmpeg hides a gap in them, and paints on over an older picture."""

    def __init__(self) -> None:
        self._bits = self._plane_bits = 0
        self._expected: int | None = None

    def skips(self, packet: bytes) -> bool:
        """Whether a picture that others refer to is missing between the previous packet and this one."""
        try:
            for unit in nal_units(packet):
                kind = unit[0] & 0x1F
                if kind == _H264_SPS:
                    self._read_sequence_parameters(_Bits(unit))
                elif kind in (_H264_SLICE, _H264_IDR) and self._bits:
                    number = self._frame_number(_Bits(unit))
                    skips = kind != _H264_IDR and self._expected not in (None, number)
                    self._expected = (number + bool(unit[0] & 0x60)) % 2**self._bits
                    return skips
        except ValueError:  # A damaged header, which the decoder will refuse.
            self._expected = None
        return False

    def _frame_number(self, bits: "_Bits") -> int:
        """Section 7.3.3: it follows the first macroblock, the slice's type and the id of its parameters."""
        for _ in range(3):
            bits.golomb()
        bits.read(self._plane_bits)
        return bits.read(self._bits)

    def _read_sequence_parameters(self, bits: "_Bits") -> None:
        """Section 7.3.2.1.1, as far as log2_max_frame_num_minus4."""
        profile = bits.read(24) >> 16
        bits.golomb()
        self._plane_bits = 0
        if profile in _PROFILES_WITH_CHROMA_FORMAT:
            full_chroma = bits.golomb() == 3
            self._plane_bits = 2 * bits.read(1) if full_chroma else 0
            bits.golomb()  # The bit depths, and the flag for lossless coding.
            bits.golomb()
            bits.read(1)
            for index in range((12 if full_chroma else 8) * bits.read(1)):
                if bits.read(1):
                    _skip_scaling_list(bits, 16 if index < 6 else 64)
        self._bits = min(bits.golomb() + 4, 16)


def _skip_scaling_list(bits: "_Bits", length: int) -> None:
    scale = 8
    for _ in range(length):
        code = bits.golomb()
        scale = (scale + ((code + 1) // 2 if code % 2 else -(code // 2))) % 256
        if not scale:
            return


class _Bits:
    """An H.264 unit's payload. Reading past its end raises ValueError."""

    def __init__(self, unit: bytes) -> None:
        payload = unit[1:].replace(b"\0\0\3", b"\0\0")
        self._left = 8 * len(payload)
        self._value = int.from_bytes(payload, "big")

    def read(self, count: int) -> int:
        self._left -= count
        if self._left < 0:
            raise ValueError("the unit is cut short")
        return (self._value >> self._left) % 2**count

    def golomb(self) -> int:
        """An unsigned Exp-Golomb number."""
        zeros = 0
        while not self.read(1):
            zeros += 1
        return 2**zeros - 1 + self.read(zeros)
