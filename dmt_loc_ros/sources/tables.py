"""Text tables with a stamp in the first column, as tools, people and spreadsheets write them."""

import csv
import re
import statistics
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal, InvalidOperation
from itertools import pairwise
from pathlib import Path
from typing import IO, TypeVar

from dmt_loc_ros.core.errors import SourceError
from dmt_loc_ros.sources.limits import MAX_LINE_BYTES, MAX_TABLE_BYTES, MAX_TABLE_LINES

Value = TypeVar("Value")

_SYNONYMS = {"time": "timestamp", "stamp": "timestamp", "t": "timestamp", "x": "tx", "y": "ty", "z": "tz"}
_SYNONYMS |= {"file": "filename", "path": "filename", "image": "filename"}
_SYNONYMS |= {f"prsr{axis}": f"t{axis}" for axis in "xyz"} | {f"qrs{axis}": f"q{axis}" for axis in "wxyz"}  # EuRoC's.
_COMMENTS = ("#", "//", "%", "```")
_LONGEST_LINE = 8192
_ONLY_NUMBERS = re.compile(r"[-+\d.,eE\s]*")
_LAST_CELL = re.compile(r"\d[.,]\d|\.(png|jpe?g)$", re.IGNORECASE)
_STARTS_WITH_NUMBER = re.compile(r"""["'\s]*[-+]?\.?\d""")
_FIRST_SEPARATOR = re.compile(r"""^(?:"[^"]*"|[-+\d.eE]+(?:,\d+(?= *[;\t|]))?(?![^\s,;|])|[^\s,;|]*) *([,;\t|]?)""")


def read_text(path: Path, most_bytes: int = MAX_TABLE_BYTES) -> str:
    """A pipe has no size, so it is also measured as it is read."""
    blocks, size = list[str](), 0
    try:
        with path.open(encoding="utf-8-sig") as file:
            while max(size, path.stat().st_size) <= most_bytes:
                if not (block := file.read(2**20)):
                    return "".join(blocks)
                blocks.append(block)
                size += len(block)
        limit = f"{most_bytes // 2**20} MiB" if most_bytes >= 2**20 else f"{most_bytes // 2**10} KiB"
        raise SourceError(f"{path} is larger than {limit}, the limit for such a file: check that it is the right one")
    except UnicodeDecodeError:
        raise SourceError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except OSError as error:
        raise SourceError(f"cannot read {path}: {error.strerror}") from None


def read_lines(path: Path) -> list[str]:
    text = read_text(path)
    if text.count("\n") > MAX_TABLE_LINES:
        raise SourceError(f"{path} is past the limit of {MAX_TABLE_LINES:,} lines: thin it out, or split the recording")
    return text.split("\n")


def stream_lines(file: IO[str]) -> Iterator[str]:
    """For a reconstruction, which may be of any size."""
    while line := file.readline(MAX_LINE_BYTES):
        if len(line) == MAX_LINE_BYTES:
            raise SourceError(f"a line is past the limit of {MAX_LINE_BYTES // 2**20} MiB, so the file is damaged")
        yield line


def read_table(
    path: Path, columns: Sequence[str], parse: Callable[[list[str]], Value], warnings: list[str]
) -> list[tuple[float, Value]]:
    """Rows of (seconds, parsed other columns), sorted by time. A few broken rows are skipped with a warning."""
    stamps, values, broken = [], [], []
    for number, _, cells in _rows(path, columns):
        try:
            if len(cells) != len(columns):
                advice = "; if that is right, name them in a header" if len(cells) > len(columns) else ""
                raise ValueError(f"it has {len(cells)} columns{advice}")
            stamp, value = _stamp(cells[0]), parse(cells[1:])
        except ValueError as error:
            broken.append(f"line {number} is not '{' '.join(columns)}' ({error})")
            continue
        stamps.append(stamp)
        values.append(value)
    if len(broken) > len(stamps) or not stamps:
        raise SourceError(f"{path}: {broken[0]}" if broken else f"{path} has no rows of '{' '.join(columns)}'")
    if broken:
        warnings.append(f"{path}: skipped {len(broken)} of {len(broken) + len(stamps)} rows; {broken[0]}")
    return sorted(zip(in_seconds(stamps), values, strict=True), key=lambda row: row[0])


def in_seconds(stamps: list[Decimal]) -> list[float]:
    exponent = _unit_exponent(stamps)
    return [float(stamp.scaleb(exponent)) for stamp in stamps]


def column_names(path: Path, columns: Sequence[str]) -> list[str]:
    """The columns in the order of the file: as its header names them, or else as given."""
    return next((names for _, names, _ in _rows(path, columns)), list(columns))


def number(cell: str) -> float:
    """NaN for anything else. A comma that did not separate the columns is a decimal comma."""
    try:
        return float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return float("nan")


def _rows(path: Path, columns: Sequence[str]) -> Iterator[tuple[int, list[str], list[str]]]:
    """Each data row's number, names and cells. A header that names the columns decides which cells are taken.

    A comment with further words is either a header or a sentence. The next row tells, by its number of cells.
    """
    names, started = list(columns), False
    proposed: list[str] = []
    for line_number, line in enumerate(read_lines(path), start=1):
        line = re.sub(r"\s#\s.*", "", line[:_LONGEST_LINE].replace("\xa0", " ").strip()).rstrip(",;| \t")
        is_comment = line.lstrip('"').startswith(_COMMENTS)
        if header := _header(line, columns):
            names, proposed = (names, header) if is_comment and len(header) > len(columns) else (header, [])
        elif line.strip(',;|" \t') and not is_comment:
            if proposed and _STARTS_WITH_NUMBER.match(line):
                names, proposed = proposed if len(_cells(line, None)) == len(proposed) else names, []
            cells = _cells(line, len(names) if names[-1] == "filename" else None)
            if max(map(names.index, columns)) < len(cells) <= len(names):
                cells = [cells[names.index(column)] for column in columns]
            started = started or _is_data(cells, columns)
            if started:
                yield line_number, names, cells


def _is_data(cells: list[str], columns: Sequence[str]) -> bool:
    """Titles above the table are passed over in silence, but not a first row whose stamp is broken."""
    if cells and _STARTS_WITH_NUMBER.match(cells[0]):
        return True
    return len(cells) == len(columns) and bool(_LAST_CELL.search(cells[-1]))


def _header(line: str, columns: Sequence[str]) -> list[str] | None:
    """The names, if they include each column once. A label before them, as in 'Format: ...', names no column."""
    if _STARTS_WITH_NUMBER.match(line):
        return None
    text = re.sub(r"[\[(][^\[(]*?[\])]", "", line.lower().lstrip('#%/" '))
    text = text.rpartition(": ")[2] if line.startswith(_COMMENTS) else text
    separator = max(",;\t|", key=text.count)
    words = [re.sub(r"[\W_]", "", cell) for cell in text.split(separator if separator in text else None)]
    names = [_SYNONYMS.get(word, word) for word in words]
    return names if all(names.count(column) == 1 for column in columns) else None


def _cells(line: str, most: int | None) -> list[str]:
    """`most` lets a last column that is a file name hold spaces."""
    match = _FIRST_SEPARATOR.match(line)
    if not match or not match[1] or (match[1] == "\t" and _ONLY_NUMBERS.fullmatch(line)):
        return [cell.strip('"') for cell in line.split(maxsplit=most - 1 if most else -1)]
    cells = next(csv.reader([line.replace("\0", "?")], delimiter=match[1], skipinitialspace=True))
    return [cell.strip() for cell in cells if cell.strip() or match[1] != "\t"]


def _stamp(cell: str) -> Decimal:
    try:
        stamp = Decimal(cell.replace(",", "."))
        if stamp.is_finite() and stamp.copy_abs() < 10**20:
            return stamp
    except InvalidOperation:
        pass
    raise ValueError(f"'{cell[:40]}' is not a time")


def _unit_exponent(stamps: list[Decimal]) -> int:
    """Seconds, unless the size of the stamps or of their steps shows milli-, micro- or nanoseconds."""
    ordered = sorted(set(map(float, stamps)))
    size = statistics.median(ordered)
    step = statistics.median([later - earlier for earlier, later in pairwise(ordered)] or [0.0])
    if 1e15 <= size < 4e15 and step < 1e7:  # Microseconds since 1970.
        return -6
    if size >= 1e14 or (step >= 5e5 and len(ordered) > 2):
        return -9
    if size >= 1e11:
        return -9 if step >= 5e5 else -3
    return 0
