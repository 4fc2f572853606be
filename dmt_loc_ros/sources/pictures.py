"""Picture files (JPEG, PNG and the like), on disk or inside a message."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps

from dmt_loc_ros.core.arrays import Array, Depth, Image
from dmt_loc_ros.core.errors import ImageError
from dmt_loc_ros.sources.limits import MAX_IMAGE_PIXELS, check_image_size

File = Path | zipfile.Path

_FORMATS = ("JPEG", "PNG", "PPM", "BMP", "TIFF", "WEBP")
_NO_READING = 65_535
_WHITES = 2**10 - 1, 2**12 - 1, 2**16 - 1
_EXIF, _FOCAL_IN_35_MM, _ORIENTATION = 0x8769, 0xA405, 0x0112
_QUARTER_TURNS = {8: 1, 3: 2, 6: 3}

# Pillow warns of large pictures and of damaged metadata. The first we refuse, and the second we can do without.
warnings.filterwarnings("ignore", module=r"PIL\.")


@contextmanager
def _opened(picture: File | bytes) -> Iterator[PIL.Image.Image]:
    """Pillow, unlike OpenCV, gives the size before it allocates, and refuses a file that is cut short."""
    name = "the compressed image" if isinstance(picture, bytes) else str(picture)
    try:
        with (
            io.BytesIO(picture) if isinstance(picture, bytes) else picture.open("rb") as stream,
            PIL.Image.open(stream, formats=_FORMATS) as opened,
        ):
            check_image_size(*opened.size)
            yield opened
    except ImageError as error:
        raise ImageError(f"{name}: {error}") from None
    except FileNotFoundError:
        raise ImageError(f"{name} is missing") from None
    except PIL.UnidentifiedImageError:
        raise ImageError(f"{name} is damaged, or is none of {', '.join(_FORMATS)}") from None
    except PIL.Image.DecompressionBombError:
        raise ImageError(f"{name} is past the limit of {MAX_IMAGE_PIXELS // 2**20} megapixels: scale it down") from None
    except Exception as error:  # Pillow's decoders raise many types on damaged data.
        raise ImageError(f"{name} cannot be read: {error}") from None


def picture_size(picture: File | bytes) -> tuple[int, int]:
    """Width and height, from the header alone."""
    with _opened(picture) as opened:
        return opened.size


def read_pixels(picture: File | bytes, upright: bool = False) -> Array:
    """Grey (h, w) in 8 or 16 bits, or RGB (h, w, 3) in 8. Only `upright` heeds EXIF rotation."""
    with _opened(picture) as opened:
        opened = (upright and PIL.ImageOps.exif_transpose(opened)) or opened
        if opened.mode == "F":
            raise ImageError("floating-point pictures are not supported: save it with 8 or 16 bits")
        if opened.mode.startswith("I"):
            return np.asarray(opened).clip(0, _NO_READING).astype(np.uint16)
        opened.info.pop("transparency", None)
        return np.array(opened if opened.mode in ("L", "RGB") else opened.convert("RGB"))


def read_packed_floats(picture: bytes) -> Array | None:
    """The 32-bit floats that OpenCV has saved as blue, green, red and alpha. None for any other kind of picture."""
    with _opened(picture) as opened:
        return np.asarray(opened)[..., [2, 1, 0, 3]].copy().view("<f4")[..., 0] if opened.mode == "RGBA" else None


def quarter_turns(picture: File) -> int:
    """How often a viewer turns what `read_pixels` gives anticlockwise. Zero if it mirrors it too."""
    with suppress(ImageError), _opened(picture) as opened:
        if opened.format != "TIFF":  # Pillow turns those as it reads them.
            return _QUARTER_TURNS.get(opened.getexif().get(_ORIENTATION, 1), 0)
    return 0


def focal_in_35_mm(picture: File) -> float | None:
    """What the photo's EXIF data gives as its focal length on 35 mm film."""
    focal = None
    with suppress(ImageError), _opened(picture) as opened:
        focal = opened.getexif().get_ifd(_EXIF).get(_FOCAL_IN_35_MM)
    return float(focal) if isinstance(focal, int) and 8 <= focal <= 400 else None


def to_eight_bits(pixels: Array) -> Array:
    """Cameras of 10 and 12 bits may leave their values in the low bits of 16, and no message or file says so.

    An image that stays within those bits is scaled over their range. Over the full one, it would be all but black.
    """
    if pixels.dtype == np.uint8:
        return pixels
    brightest = pixels.max()
    return cv2.convertScaleAbs(pixels, alpha=255 / next(white for white in _WHITES if brightest <= white))


def to_rgb(pixels: Array) -> Image:
    pixels = to_eight_bits(pixels)
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.ndim == 2 else pixels


def to_metres(counts: Array, units_per_m: float) -> Depth:
    """16-bit depth. Sensors mark 'no reading' with zero or with the largest value."""
    if counts.dtype != np.uint16 or counts.ndim != 2:
        raise ImageError("a depth picture must have one channel of 16 bits: save it as a 16-bit PNG")
    return np.where(counts == _NO_READING, np.float32(0), counts / np.float32(units_per_m)).astype(np.float32)


def read_picture(picture: File | bytes, upright: bool = False) -> Image:
    return to_rgb(read_pixels(picture, upright))


def same_shape(a: tuple[int, int], b: tuple[int, int]) -> bool:
    """Whether one (width, height) is the other scaled, to within a pixel of rounding."""
    (small_width, small_height), (width, height) = sorted([a, b])
    return abs(height * small_width / width - small_height) < 1


def fit_depth(depth: Depth, size: tuple[int, int]) -> Depth:
    """Resample depth to its image's (width, height), without blending across edges."""
    height, width = depth.shape
    if (width, height) == size:
        return depth
    if not same_shape((width, height), size):
        raise ImageError(f"the depth image is {width}x{height} and not aligned to its {size[0]}x{size[1]} image")
    return cv2.resize(depth, size, interpolation=cv2.INTER_NEAREST_EXACT)
