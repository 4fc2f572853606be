"""Small random pictures that furnish the textures. Each paints into a view of a larger image."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.random import Generator

from dmt_loc_ros.core.arrays import Array, Image

Colour = tuple[int, ...]
_LETTERS = list("ABCDEFGHKLMNPRSTUVWXYZ23456789")


def colour(rng: Generator, low: int = 20, high: int = 235) -> Colour:
    """A muted colour, of a brightness between the bounds."""
    return tuple(np.clip(rng.uniform(low, high) + rng.normal(0, 32, 3), 0, 255).astype(int).tolist())


def mottle(rng: Generator, shape: tuple[int, ...], cell: tuple[float, float]) -> Array:
    """Smooth noise of about unit spread, with blobs of `cell` (wide, high) texels."""
    coarse = rng.standard_normal((int(shape[0] / cell[1]) + 2, int(shape[1] / cell[0]) + 2), dtype=np.float32)
    return cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


def shade(image: Image, change: Array) -> None:
    image[:] = np.clip(image + change[..., None], 0, 255)


def spans(rng: Generator, length: int, shortest: int, longest: int, gap: int = 0) -> Iterator[slice]:
    """Consecutive stretches of random length."""
    start = gap
    while length - gap - start >= shortest:
        stop = min(start + int(rng.integers(shortest, longest + 1)), length - gap)
        yield slice(start, stop)
        start = stop + gap


def somewhere(rng: Generator, image: Image, width: int, height: int) -> Image:
    """A random window of at most this size."""
    top, left = rng.integers(0, np.maximum(np.subtract(image.shape[:2], (height, width)), 0) + 1)
    return image[top : top + height, left : left + width]


def lettering(rng: Generator, image: Image, line_height: int, ink: Colour) -> None:
    for baseline in range(line_height, image.shape[0], line_height + 3):
        word = "".join(rng.choice(_LETTERS, int(rng.integers(3, 9))))
        origin = (int(rng.integers(1, 6)), baseline)
        cv2.putText(image, word, origin, cv2.FONT_HERSHEY_SIMPLEX, line_height / 28, ink, 1, cv2.LINE_AA)


def label(rng: Generator, image: Image) -> None:
    image[:] = colour(rng, 200, 250)
    if rng.random() < 0.5:
        lettering(rng, image, int(rng.integers(9, 18)), colour(rng, 0, 60))
    else:
        shapes(rng, image, 5)


def shapes(rng: Generator, image: Image, count: int) -> None:
    """Overlapping ellipses and polygons, large to small."""
    size = np.array(image.shape[1::-1])
    for radius in np.geomspace(max(size.min() / 2.5, 4), 3.5, count):
        centre = rng.random(2) * size
        if rng.random() < 0.4:
            axes = (rng.uniform(0.8, 2, 2) * radius).tolist()
            cv2.ellipse(image, (centre.tolist(), axes, rng.uniform(0, 180)), colour(rng), -1, cv2.LINE_AA)
        else:
            outline = centre + rng.normal(0, radius, (int(rng.integers(3, 6)), 2))
            cv2.fillPoly(image, [outline.astype(np.int32)], colour(rng), cv2.LINE_AA)


def landscape(rng: Generator, image: Image) -> None:
    """Ridges under a sky, with houses."""
    height, width = image.shape[:2]
    image[:] = colour(rng, 170, 240)
    for level in np.linspace(0.25, 0.8, 4):
        ridge = level * height + np.cumsum(rng.normal(0, 1.8, width))
        image[np.arange(height)[:, None] > ridge] = colour(rng, 40, 190)
    for _ in range(width * height // 900):
        house = somewhere(rng, image[height // 3 :], *rng.integers(6, 20, 2))
        house[:] = colour(rng)
        somewhere(rng, house, 4, 5)[:] = colour(rng)
    shade(image, 12 * mottle(rng, image.shape, (5, 5)))


def poster(rng: Generator, image: Image) -> None:
    image[:] = colour(rng)
    split = image.shape[0] * 3 // 4
    shapes(rng, image[:split], 12 + image.size // 900)
    label(rng, image[split:])


def noticeboard(rng: Generator, image: Image) -> None:
    image[:] = colour(rng, 70, 140)
    for _ in range(3 + image.size // 3500):
        label(rng, somewhere(rng, image, *rng.integers(16, 44, 2)))


def framed_picture(rng: Generator, image: Image) -> None:
    image[:] = colour(rng, 10, 90)
    (landscape, poster, noticeboard)[rng.integers(3)](rng, image[4:-4, 4:-4])
