"""Visual relocalization for ROS 2. The names here are the public Python API; every submodule is internal."""

import importlib
from typing import TYPE_CHECKING, Any

from dmt_loc_ros.core.errors import DmtLocError, ImageError, MapError, ModelError, SettingsError, SourceError

if TYPE_CHECKING:
    from dmt_loc_ros.core.camera import Camera
    from dmt_loc_ros.core.estimate import Estimate, Reason
    from dmt_loc_ros.core.settings import BuildSettings, QuerySettings, RuntimeSettings, SourceSettings
    from dmt_loc_ros.localization.localizer import Localizer
    from dmt_loc_ros.mapping.builder import build_map

__all__ = [
    "BuildSettings",
    "Camera",
    "DmtLocError",
    "Estimate",
    "ImageError",
    "Localizer",
    "MapError",
    "ModelError",
    "QuerySettings",
    "Reason",
    "RuntimeSettings",
    "SettingsError",
    "SourceError",
    "SourceSettings",
    "build_map",
]

# Imported on first use and in this order, so that nothing waits for what it does not need.
_HOMES = "core.settings", "core.camera", "core.estimate", "localization.localizer", "mapping.builder"


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    modules = (importlib.import_module(f"{__name__}.{home}") for home in _HOMES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))
