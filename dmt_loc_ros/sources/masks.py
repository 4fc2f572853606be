"""Masks that users paint."""

from collections.abc import Callable
from pathlib import Path

import cv2

from dmt_loc_ros.core.errors import ImageError, SettingsError
from dmt_loc_ros.core.mask import LONGEST_SIDE, Mask
from dmt_loc_ros.sources.pictures import read_picture, same_shape


def read_masks(setting: str) -> Callable[[str], Mask | None]:
    """What gives the mask for a camera's frame. The setting is empty, one image for all, or a folder of FRAME.png."""
    path = Path(setting).expanduser()
    if not (setting and path.is_dir()):
        mask = read_mask(path) if setting else None
        return lambda frame: mask
    masks = {file.stem: read_mask(file) for file in path.glob("*.png")}
    if not masks:
        raise SettingsError(f"the folder {path} holds no mask: name each after its camera's frame, as FRAME.png")
    return lambda frame: masks.get(frame.replace("/", "_"))


def read_mask(path: Path) -> Mask:
    """Black is hidden, as in OpenCV and COLMAP."""
    try:
        grey = cv2.cvtColor(read_picture(path), cv2.COLOR_RGB2GRAY)
    except ImageError as error:
        raise SettingsError(f"the mask cannot be used: {error}") from None
    mask = Mask(grey <= min(grey.max() // 2, 16))  # JPEG's black is not quite black, and some masks hold 0 and 1.
    if mask.hidden.all():
        raise SettingsError(f"the mask {path} is all black: paint white, not transparent, where the scene shows")
    shrink = min(1.0, LONGEST_SIDE / max(grey.shape))
    return Mask(mask.at_size(*(max(round(side * shrink), 1) for side in grey.shape[::-1])))


def require_fit(mask: Mask, size: tuple[int, int]) -> None:
    """`size` is the width and height of the images."""
    height, width = mask.hidden.shape
    if not same_shape((width, height), size):
        raise SettingsError(
            f"the mask has another shape than the {size[0]}x{size[1]} images: paint it over one of the camera's own"
        )
