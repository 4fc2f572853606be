"""One line of the doctor's report."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["ok", "skipped", "warning", "error"]


@dataclass(frozen=True)
class Check:
    status: Status
    subject: str
    message: str
    """What was seen and, unless all is well, what to change."""
