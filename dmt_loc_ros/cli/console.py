"""Messages and progress bars. They go to standard error, and never read a user's text as markup."""

from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress as bars
from rich.console import Console

from dmt_loc_ros.core.progress import Progress

console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """One bar per stage. Where standard error is no terminal, one line as each stage starts."""
    name = bars.TextColumn("{task.description}", markup=False)
    columns = name, bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeElapsedColumn()
    tasks: dict[str, bars.TaskID] = {}
    with bars.Progress(*columns, console=console, disable=not console.is_terminal) as display:

        def report(stage: str, done: int, total: int | None) -> None:
            if stage not in tasks:
                tasks[stage] = display.add_task(stage, total=total)
                if not console.is_terminal:
                    console.print(f"{stage}...")
            display.update(tasks[stage], completed=done, total=total)

        yield report
