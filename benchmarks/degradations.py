"""What can spoil a camera's image. Each function takes and gives RGB bytes, and `seed` settles what is random."""

import io

import cv2
import numpy as np
import PIL.Image
from scipy import ndimage

from dmt_loc_ros.core.arrays import Array, Image

_LIGHT = np.linspace(0, 1, 256, dtype=np.float32) ** 2.2
"""Of each grey level."""
_WHITE_ELECTRONS, _READ_ELECTRONS = 4000, 3


def exposed(image: Image, light: Array | float) -> Image:
    """Under that many times the light, which may differ from pixel to pixel."""
    return _levels(_LIGHT[image] * light)


def low_light(image: Image, exposure: float, seed: int) -> Image:
    """The camera's gain makes up for the light, and leaves the noise of a small sensor."""
    rng, white = np.random.default_rng(seed), exposure * _WHITE_ELECTRONS
    return _levels(rng.normal(rng.poisson(white * _LIGHT[image]), _READ_ELECTRONS) / white)


def lamp(image: Image, seed: int) -> Image:
    """A dark room with one warm lamp, which burns out the middle of what it lights."""
    height, width = image.shape[:2]
    (across, down), (rows, columns) = np.random.default_rng(seed).uniform(0.2, 0.8, 2), np.ogrid[:height, :width]
    slant = np.arctan(np.hypot(columns - across * width, rows - down * height) / (width / 5))
    return low_light(exposed(image, np.multiply.outer(3 * np.cos(slant) ** 4 + 1 / 50, [1, 0.8, 0.5])), 1, seed)


def shadows(image: Image, seed: int) -> Image:
    """Half of the image gets an eighth of the light, in patches with hard edges."""
    height, width = image.shape[:2]
    hills = ndimage.gaussian_filter(np.random.default_rng(seed).random((48, 48 * width // height)), 2.5)
    hills = cv2.resize(hills, (width, height))
    return exposed(image, ndimage.uniform_filter(8.0 ** -(1.0 * (hills < np.median(hills))), 3)[..., None])


def motion_blur(image: Image, pixels: int, seed: int) -> Image:
    """Along a line of that length, within 30° of the horizontal."""
    side = 2 * (pixels // 2 + 2) + 1
    streak = np.zeros((side, side))
    streak[side // 2] = (pixels / 2 + 0.5 - np.abs(np.arange(side) - side // 2)).clip(0, 1)
    return _blurred(image, ndimage.rotate(streak, np.random.default_rng(seed).uniform(-30, 30), reshape=False, order=1))


def defocus(image: Image, radius: int) -> Image:
    return _blurred(image, 1.0 * (np.hypot(*np.ogrid[-radius : radius + 1, -radius : radius + 1]) <= radius))


def jpeg(image: Image, quality: int) -> Image:
    PIL.Image.fromarray(image).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.array(PIL.Image.open(file))


def occlude(image: Image, other: Image, share: float, seed: int) -> Image:
    """That share is hidden behind things that stand on the floor, and look like `other`."""
    rng, (height, width) = np.random.default_rng(seed), image.shape[:2]
    tops = np.full(width, height)
    while (short := share - 1 + tops.mean() / height) > 0.005:
        columns = max(int(width * min(short, rng.uniform(0.12, 0.3))), 1)
        behind = tops[(first := rng.integers(width - columns + 1)) : first + columns]
        behind[:] = behind.clip(max=rng.integers(0.3 * height))
    return np.where((np.arange(height)[:, None] >= tops)[..., None], _sized(other, width, height), image)


def poster(image: Image, picture: Image, share: float, seed: int) -> Image:
    """The middle of `picture` hangs somewhere in the view, not quite straight, and fills that share of it."""
    rng, size = np.random.default_rng(seed), np.array(image.shape[1::-1])
    shown = crop(_sized(picture, *size), np.sqrt(share))
    frame = np.float32([[0, 0], [1, 0], [1, 1], [0, 1]] * np.array(shown.shape[1::-1]))
    hung = frame + rng.random(2) * (size - frame[2]) + size * rng.uniform(-0.02, 0.02, frame.shape)
    warp = cv2.getPerspectiveTransform(frame, np.float32(hung))
    return cv2.warpPerspective(shown, warp, size.tolist(), dst=image.copy(), borderMode=cv2.BORDER_TRANSPARENT)


def roll(image: Image, degrees: int) -> Image:
    """Anticlockwise. Only quarter turns change the image's shape."""
    return np.array(PIL.Image.fromarray(image).rotate(degrees, PIL.Image.BILINEAR, expand=degrees % 90 == 0))


def shrink(image: Image, factor: int) -> Image:
    return _sized(image, image.shape[1] // factor, image.shape[0] // factor)


def crop(image: Image, side: float) -> Image:
    """To that share of each side, about the middle."""
    margins = np.rint(np.multiply(image.shape[:2], (1 - side) / 2)).astype(int)
    return image[tuple(map(slice, margins, image.shape[:2] - margins))].copy()


def _sized(image: Image, width: int, height: int) -> Image:
    return cv2.resize(image, (int(width), int(height)), interpolation=cv2.INTER_AREA)


def _blurred(image: Image, kernel: Array) -> Image:
    return cv2.filter2D(image, cv2.CV_8U, kernel / kernel.sum())


def _levels(light: Array) -> Image:
    return np.searchsorted((_LIGHT[1:] + _LIGHT[:-1]) / 2, light).astype(np.uint8)
