"""Errors that users can expect. Each message names the cause and, where there is one, the fix."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # A launch file imports this module in the system's Python.
    from pydantic import ValidationError


class DmtLocError(Exception):
    """Base of every expected error. Front ends print it as one message, without a traceback."""


class SettingsError(DmtLocError):
    """A setting is unknown, out of range or contradicts another."""


class SourceError(DmtLocError):
    """A recording or a live input cannot be used."""


class ImageError(SourceError):
    """One image cannot be used. Its neighbours may be fine."""


class MapError(DmtLocError):
    """A map is missing, damaged, in use, or cannot be built or written."""


class ModelError(DmtLocError):
    """A backbone's code or weights are missing, or do not fit the map."""


def first_problem(error: "ValidationError") -> str:
    problem = error.errors()[0]
    return f"{'.'.join(map(str, problem['loc']))!r:.80}: {problem['msg']}" if problem["loc"] else problem["msg"]
