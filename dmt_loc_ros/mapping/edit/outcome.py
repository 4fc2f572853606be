"""What a merge or an update has done."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dmt_loc_ros.mapping.draft import Draft


@dataclass(frozen=True)
class Outcome:
    added: int
    retired: int
    retired_points: int
    warnings: tuple[str, ...]

    @classmethod
    def of(cls, draft: Draft, warnings: Sequence[str] = ()) -> "Outcome":
        notes = (note.message for run in draft.runs for note in run.notes)
        old, new = np.split(draft.kept, [draft.first_new])
        return cls(int(new.sum()), int(np.sum(~old)), len(draft.retired), (*warnings, *notes))

    @property
    def changed(self) -> bool:
        return bool(self.added or self.retired or self.retired_points)

    def __str__(self) -> str:
        return f"added {self.added} keyframes, and retired {self.retired} keyframes and {self.retired_points} points"
