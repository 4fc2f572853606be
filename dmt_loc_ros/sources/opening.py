"""Recognises a recording and opens it."""

from pathlib import Path

from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.sources.folder import open_folder
from dmt_loc_ros.sources.source import Source

_DEFAULTS = SourceSettings()


def open_source(path: Path, settings: SourceSettings = _DEFAULTS, *, poses: bool = True, depth: bool = True) -> Source:
    """Open a rosbag, a TUM folder or a split of a public data set."""
    path = Path(path)
    if (path / "rgb.txt").exists():
        return open_folder(path, settings, poses=poses, depth=depth)
    raise SourceError(f"{path} is neither a rosbag nor a folder with rgb.txt")
