"""Tables of text, shown alike in a terminal and on a page."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import rich.box
import rich.table
from rich.console import Console

from dmt_loc_ros.core.arrays import Array


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    """Empty for a list of names and values."""
    rows: Sequence[Sequence[str]]
    note: str = ""


def print_tables(tables: Iterable[Table]) -> None:
    """To standard output. Text from a map or a recording is never read as markup or as terminal codes."""
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200
    for table in tables:
        grid = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_header=bool(table.header), show_edge=False)
        for name in table.header or ("", ""):
            grid.add_column(name, overflow="fold")
        for row in table.rows:
            grid.add_row(*map(printable, row))
        console.print(table.title, style="bold")
        console.print(grid)
        console.print(f" {table.note}\n" if table.note else "", style="dim")


def printable(text: str) -> str:
    """Without terminal codes or line breaks."""
    return "".join(one if one.isprintable() else "?" for one in text)


def spot(position: Sequence[float] | Array) -> str:
    return f"({position[0]:.1f}, {position[1]:.1f})"


def percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}%"


def length(metres: float | None) -> str:
    if metres is None:
        return "-"
    return f"{100 * metres:.1f} cm" if metres < 1 else f"{metres:.2f} m"


def offset(metres: float | None, degrees: float | None) -> str:
    return "-" if metres is None or degrees is None else f"{length(metres)}, {degrees:.2f}°"
