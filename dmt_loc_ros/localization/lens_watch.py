"""Tells the user when one query after another finds the camera's calibration wrong, or has to do without one."""

from collections import deque
from statistics import median

from dmt_loc_ros.core.camera import CalibrationSource, Camera
from dmt_loc_ros.core.estimate import Estimate
from dmt_loc_ros.geometry.lens import difference

_REMEMBERED = 20


class LensWatch:
    def __init__(self) -> None:
        self._recent: deque[tuple[Camera, Camera | None]] = deque(maxlen=_REMEMBERED)
        self._from_the_map = 0
        self._focals: list[float] = []

    def see(self, camera: Camera | None, estimate: Estimate) -> None:
        """`camera` is the calibration that the query was made with."""
        if camera and (estimate.accepted or estimate.calibration):
            self._recent.append((camera, estimate.calibration))

    def see_unknown(self, estimate: Estimate) -> None:
        """Of an image that came without a calibration."""
        self._from_the_map += estimate.calibration_source is CalibrationSource.MAP
        if estimate.calibration_source is CalibrationSource.ESTIMATED and estimate.accepted and estimate.calibration:
            self._focals.append(estimate.calibration.fx)

    @property
    def assumptions(self) -> list[str]:
        notes = []
        if self._from_the_map:
            notes.append(f"the map's own camera was assumed for {_images(self._from_the_map)} without a calibration")
        if self._focals:
            notes.append(
                f"the focal length was estimated for {_images(len(self._focals))} without a calibration, as "
                f"{'a median of ' * (len(self._focals) > 1)}{median(self._focals):.0f} px. A calibration is more exact"
            )
        return notes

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


def _images(count: int) -> str:
    return f"{count} image{'s' * (count > 1)}"
