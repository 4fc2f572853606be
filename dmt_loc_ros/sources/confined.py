"""The files that another file names. Such a file may come from a stranger, so they must lie in its own folder."""

import os
import re
from pathlib import Path

from dmt_loc_ros.core.errors import SourceError

_NO_NAME = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def inside(folder: Path, name: str, advice: str = "move or copy it there") -> Path:
    """The path of that name, which need not exist. No link may lead out of the folder, or to a pipe or a device."""
    if _NO_NAME.search(name):
        raise SourceError(f"{name!r:.80} is not the name of a file in {folder}")
    path = folder / name.replace("\\", "/")
    real = os.path.realpath(path)  # Unlike Path's methods, these raise nothing on an overlong name or a loop of links.
    if not Path(real).is_relative_to(os.path.realpath(folder)):
        raise SourceError(f"{name!r:.200} lies outside {folder}, and is not read: {advice}")
    if os.path.exists(real) and not (os.path.isfile(real) or os.path.isdir(real)):  # noqa: PTH110, PTH112, PTH113
        raise SourceError(f"{path} is not a regular file")
    return path
