"""A view with all that a map has computed of it. Each part is computed when it is first needed, and only once."""

import functools
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace

from dmt_loc_ros.core.camera import Camera
from dmt_loc_ros.core.glance import Glance
from dmt_loc_ros.core.view import View
from dmt_loc_ros.features.features import MIN_FEATURES, Features
from dmt_loc_ros.features.kind import FeatureKind
from dmt_loc_ros.networks.network import Description


class Detection:
    """The features of one view before a map has described them, so that every floor can use them."""

    def __init__(self, view: View, kind: FeatureKind, beside: Executor | None) -> None:
        self.kind_name, self._view, self._kind, self._beside = kind.name, view, kind, beside
        self._stages: dict[bool, Callable[[], Features]] = {}

    def upright(self, quick: bool) -> Callable[[], Features]:
        """What waits for those of that stage. With a thread `beside` this one, they are detected from now on."""
        if quick not in self._stages:
            assert self._view.camera is not None
            detect = functools.partial(self._kind.detect, self._view.image, self._view.camera, quick)
            self._stages[quick] = self._beside.submit(detect).result if self._beside else functools.cache(detect)
        return self._stages[quick]

    @functools.cached_property
    def floor(self) -> Features | None:
        return on_the_floor(self._view, self._kind)


@dataclass(frozen=True)
class DescribedView:
    view: View
    description: Description
    features: Callable[[], Features] | None
    """Waits for them. None without a calibration, and for a tokens-only map."""
    quick: "DescribedView | None" = None
    """The same with fewer features."""
    detection: Detection | None = None
    drawn: bool = False
    """Only its features were kept, and its image is a drawing of those."""

    @functools.cached_property
    def glance(self) -> Glance:
        return self.quick.glance if self.quick else Glance.at(self.view.image)

    @property
    def telling(self) -> bool:
        return (
            self.features is not None and (self.drawn or not self.glance.flat) and len(self.features()) >= MIN_FEATURES
        )

    def through(self, camera: Camera) -> "DescribedView":
        assert self.features is not None
        features = self.features().through(camera).with_rays(camera)
        return replace(self, view=replace(self.view, camera=camera), features=lambda: features, quick=None)


def on_the_floor(view: View, kind: FeatureKind) -> Features | None:
    if view.camera is None or view.ground_from_camera is None:
        return None
    return kind.detect_floor(view.image, view.camera, view.ground_from_camera[2, :3])
