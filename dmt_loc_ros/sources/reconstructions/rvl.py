"""RVL, a lossless code for depth images (Wilson, 2017)."""

import numpy as np

from dmt_loc_ros.core.arrays import Array
from dmt_loc_ros.core.errors import ImageError
from dmt_loc_ros.sources.limits import check_image_size

_MOST_NIBBLES = 10


def decode_rvl(data: bytes, width: int, height: int) -> Array:
    """The code is a count of zeros, a count of readings, and each reading's step from the last, over and over."""
    check_image_size(width, height)
    numbers, pixels = _numbers(data), np.zeros(width * height, dtype=np.uint16)
    counts, is_step, known = numbers.tolist(), np.zeros(len(numbers), dtype=bool), np.zeros(len(pixels), dtype=bool)
    read = filled = 0
    while filled < len(pixels):
        zeros, readings = counts[read : read + 2] if read + 2 <= len(counts) else (len(pixels), 1)
        read, filled = read + 2 + readings, filled + zeros + readings
        if read > len(counts) or filled > len(pixels):
            raise ImageError("the RVL depth image is damaged")
        is_step[read - readings : read] = known[filled - readings : filled] = True
    steps = numbers[is_step]
    pixels[known] = np.cumsum((steps >> 1) ^ -(steps & 1))
    return pixels.reshape(height, width)


def _numbers(data: bytes) -> Array:
    """Each nibble holds three bits of a number, lowest first, and a fourth that is set where more follow."""
    words = np.frombuffer(data, "<u4", len(data) // 4)
    nibbles = (words[:, None] >> np.arange(28, -1, -4) & 15).ravel().astype(np.int64)
    if not len(ends := np.flatnonzero(nibbles < 8) + 1):
        return np.empty(0, dtype=np.int64)
    starts = np.concatenate([[0], ends[:-1]])
    places = np.arange(ends[-1]) - np.repeat(starts, ends - starts)
    return np.add.reduceat((nibbles[: ends[-1]] & 7) << 3 * np.minimum(places, _MOST_NIBBLES), starts)
