"""Changes of light, blur and occlusion: what a second pass has and the first does not."""

import cv2
import numpy as np

from dmt_loc_ros.core.arrays import Array, Image


def change_appearance(image: Image, rng: np.random.Generator) -> Image:
    pixels = _relight(image.astype(np.float32) / 255, rng)
    if rng.random() < 0.4:
        pixels = _shake(pixels, rng)
    if rng.random() < 0.3:
        _occlude(pixels, rng)
    pixels += rng.uniform(0, 0.03) * rng.standard_normal(pixels.shape, dtype=np.float32)
    return (np.clip(pixels, 0, 1) * 255).astype(np.uint8)


def _relight(pixels: Array, rng: np.random.Generator) -> Array:
    """Exposure, colour and uneven light. One view in four is as harsh and grey as a night scene."""
    harshness = 1.0 if rng.random() < 0.25 else 0.3
    grey = pixels.mean(axis=2, keepdims=True)
    pixels = grey + (pixels - grey) * (1 - harshness * rng.random() ** 0.5)
    lamps = cv2.resize(rng.normal(0, 0.6 * harshness, (3, 4)), pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC)
    gain = np.exp(lamps[..., None] + rng.normal(0, 0.08, 3) + rng.normal(-0.3, 0.4) * harshness)
    return (np.maximum(pixels, 0) ** np.exp(rng.normal(0, 0.5 * harshness)) * gain).astype(np.float32)


def _shake(pixels: Array, rng: np.random.Generator) -> Array:
    radius = max(round(pixels.shape[1] * rng.uniform(0.003, 0.015)), 1)
    angle = rng.uniform(0, np.pi)
    x, y = round(radius * np.cos(angle)), round(radius * np.sin(angle))
    kernel = np.zeros((2 * radius + 1, 2 * radius + 1), dtype=np.float32)
    cv2.line(kernel, (radius - x, radius - y), (radius + x, radius + y), (1.0,))
    return cv2.filter2D(pixels, -1, kernel / kernel.sum())


def _occlude(pixels: Array, rng: np.random.Generator) -> None:
    """A blotchy box over up to a third of the image."""
    height, width = (np.array(pixels.shape[:2]) * rng.uniform([0.3, 0.15], [0.9, 0.37])).astype(int) + 1
    top, left = rng.integers(0, pixels.shape[0] - height + 1), rng.integers(0, pixels.shape[1] - width + 1)
    blotches = rng.random(3) * rng.uniform(0.4, 1.0, (5, 3, 1))
    pixels[top : top + height, left : left + width] = cv2.resize(blotches, (int(width), int(height)))
