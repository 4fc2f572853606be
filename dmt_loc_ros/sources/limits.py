"""Stated limits on input, well above what robots produce."""

from dmt_loc_ros.core.errors import ImageError

MAX_IMAGE_SIDE = 16_384
MAX_IMAGE_PIXELS = 64 * 2**20
MAX_CALIBRATED_SIDE = 1_000_000
MAX_MESSAGE_BYTES = 2**30
MAX_TRANSFORM_DEPTH = 1_000
MAX_COORDINATE_M = 1e9
MAX_YAML_BYTES = 2**16
MAX_BAG_METADATA_BYTES = 2**22
MAX_JSON_BYTES = 2**28
MAX_TABLE_BYTES = 2**28
MAX_TABLE_LINES = 2_000_000
MAX_LINE_BYTES = 2**24
MAX_PHOTOS = 1_000_000


def check_image_size(width: int, height: int) -> None:
    """Call this before allocating any pixels."""
    if width <= 0 or height <= 0:
        raise ImageError(f"the image is empty ({width}x{height})")
    if max(width, height) > MAX_IMAGE_SIDE or width * height > MAX_IMAGE_PIXELS:
        raise ImageError(
            f"the image is {width}x{height}, past the limit of {MAX_IMAGE_PIXELS // 2**20} megapixels "
            f"and {MAX_IMAGE_SIDE} pixels a side: scale it down"
        )
