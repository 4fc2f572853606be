"""Tells the user when one query after another finds the camera's calibration wrong."""

from collections import deque

from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.estimate import Estimate
from dmt_loc_ros.geometry.lens import difference

_REMEMBERED = 20


class LensWatch:
    def __init__(self) -> None:
        self._recent: deque[tuple[Camera, Camera | None]] = deque(maxlen=_REMEMBERED)

    def see(self, camera: Camera | None, estimate: Estimate) -> None:
        """`camera` is the calibration that the query was made with."""
        if camera and (estimate.accepted or estimate.calibration):
            self._recent.append((camera, estimate.calibration))

    @property
    def warning(self) -> str:
        """Empty unless a third of the recent queries had to correct it."""
        wrong = sorted(((given, better) for given, better in self._recent if better), key=lambda pair: pair[1].fx)
        if 3 * len(wrong) < max(len(self._recent), 1):
            return ""
        return (
            f"the calibration does not fit the images, which show about {difference(*wrong[len(wrong) // 2])}. "
            "Each query corrects it where it can, at a cost in time and precision: calibrate the camera again"
        )
