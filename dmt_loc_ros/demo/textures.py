"""Procedural textures that never repeat, one painter per style of surface."""

import cv2
import numpy as np
from numpy.random import Generator

from dmt_loc_ros.core.arrays import Image
from dmt_loc_ros.demo.artwork import colour, framed_picture, label, mottle, shade, shapes, somewhere, spans

TEXELS_PER_M = 160


def paint(style: str, seed: tuple[int, int], width: int, height: int) -> Image:
    rng = np.random.default_rng(seed)
    image = np.empty((height, width, 3), np.uint8)
    _PAINTERS[style](rng, image)
    shade(image, 5 * mottle(rng, image.shape, (70, 70)) + 2.5 * mottle(rng, image.shape, (6, 6)))
    return cv2.GaussianBlur(image, (3, 3), 0.6)


def _wall(rng: Generator, image: Image) -> None:
    image[:] = np.add(205, rng.integers(-22, 22, 3))
    image[-16:] = colour(rng, 60, 110)
    for columns in spans(rng, image.shape[1], 56, 150, gap=16):
        band = image[60:-36, columns]
        for rows in spans(rng, len(band), 56, 140, gap=12):
            cell = band[rows]
            height, width = (rng.uniform(0.75, 1.0, 2) * cell.shape[:2]).astype(int)
            framed_picture(rng, somewhere(rng, cell, width, height))


def _bare(rng: Generator, image: Image) -> None:
    """Paint and a skirting board, with a plain door every few metres."""
    image[:] = (212, 210, 200)
    image[-16:] = (90, 84, 78)
    for left in range(240, image.shape[1] - 200, 560):
        door = image[60:, left : left + 140]
        door[:], door[5:, 5:-5], door[160:166, 14:34] = (120, 116, 108), (172, 160, 140), (60, 60, 60)


def _clothes(rng: Generator, image: Image) -> None:
    image[:], image[: len(image) // 2] = colour(rng, 20, 110), colour(rng)
    shapes(rng, image[: len(image) // 2], 12)
    shade(image, 10 * mottle(rng, image.shape, (5, 30)))


def _lino(rng: Generator, image: Image) -> None:
    image[:] = (140, 146, 140)


def _shelves(rng: Generator, image: Image, widths: tuple[int, int]) -> None:
    image[:] = colour(rng, 110, 170)
    for rows in spans(rng, len(image), 44, 68, gap=5):
        shelf = image[rows, 4:-4]
        shelf[:] = (38, 32, 28)
        for columns in spans(rng, shelf.shape[1], *widths, gap=2):
            item = shelf[rng.integers(3, 22) :, columns]
            item[:] = colour(rng, 60, 210)
            for _ in range(2):
                label(rng, somewhere(rng, item, int(item.shape[1] * rng.uniform(0.4, 0.8)), int(rng.integers(6, 20))))


def _books(rng: Generator, image: Image) -> None:
    _shelves(rng, image, (6, 15))


def _stock(rng: Generator, image: Image) -> None:
    _shelves(rng, image, (22, 70))


def _cabinet(rng: Generator, image: Image) -> None:
    image[:] = (45, 35, 30)
    wood = colour(rng, 110, 190)
    for columns in spans(rng, image.shape[1], 28, 90, gap=2):
        for rows in spans(rng, len(image), 24, 60, gap=2):
            door = image[rows, columns]
            door[:] = wood
            shade(door, 9 * mottle(rng, door.shape, (3, 30)))
            label(rng, somewhere(rng, door, *rng.integers(12, 34, 2)))


def _carton(rng: Generator, image: Image) -> None:
    image[:] = np.add((176, 138, 96), rng.integers(-25, 25))
    shapes(rng, somewhere(rng, image, 50, 50), 6)
    for _ in range(2 + image.size // 9000):
        label(rng, somewhere(rng, image, *rng.integers(18, 48, 2)))


def _planks(rng: Generator, image: Image) -> None:
    image[:] = (112, 84, 58)
    for rows in spans(rng, len(image), 18, 26, gap=1):
        for columns in spans(rng, image.shape[1], 40, 220, gap=1):
            image[rows, columns] = np.multiply((165, 124, 84), rng.uniform(0.78, 1.18))
    shade(image, 7 * mottle(rng, image.shape, (36, 3)))


def _tiles(rng: Generator, image: Image) -> None:
    image[:] = (95, 95, 95)
    for rows in spans(rng, len(image), 48, 48, gap=2):
        for columns in spans(rng, image.shape[1], 48, 48, gap=2):
            image[rows, columns] = np.add((140, 146, 150), rng.integers(-25, 25))


def _terrazzo(rng: Generator, image: Image) -> None:
    image[:] = (150, 156, 148)
    for _ in range(image.size // 2500):
        shapes(rng, somewhere(rng, image, 16, 16), 1)


def _ceiling(rng: Generator, image: Image) -> None:
    image[:] = (226, 226, 220)
    image[::96], image[:, ::96] = 170, 170


_PAINTERS = {
    "wall": _wall,
    "bare": _bare,
    "picture": framed_picture,
    "clothes": _clothes,
    "lino": _lino,
    "books": _books,
    "stock": _stock,
    "cabinet": _cabinet,
    "carton": _carton,
    "planks": _planks,
    "tiles": _tiles,
    "terrazzo": _terrazzo,
    "ceiling": _ceiling,
}
