"""Where a report may be written."""

from pathlib import Path

from dmt_loc_ros.core.errors import SettingsError


def check_report_name(report: Path | None, flag: str = "--report") -> None:
    """A slip in the order of the arguments must not put a page in place of a bag or a map's file."""
    if report and (report.is_dir() or (report.is_file() and report.suffix.lower() not in (".html", ".htm"))):
        raise SettingsError(f"{flag} would overwrite {report}, which is not a web page: give a name ending in .html")
