"""Opens a journal like any other recording."""

from pathlib import Path

from dmt_loc_ros.core.settings import SourceSettings
from dmt_loc_ros.maps.journal import JournalSource, is_journal
from dmt_loc_ros.sources.opening import open_source
from dmt_loc_ros.sources.source import Source


def open_recording(
    path: Path,
    settings: SourceSettings | None = None,
    *,
    poses: bool = True,
    depth: bool = False,
    odometry: bool = False,
) -> Source:
    """As `open_source`. A journal gives all that it holds."""
    if is_journal(path):
        return JournalSource(path)
    return open_source(path, settings or SourceSettings(), poses=poses, depth=depth, odometry=odometry)
