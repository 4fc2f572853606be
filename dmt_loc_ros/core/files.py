"""Writing results: whole or not at all, and never in place of anything but an earlier result of the same kind."""

import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

from dmt_loc_ros.core.errors import SettingsError

_START_BYTES = 4096
_STDOUT = 1


class ResultKind(NamedTuple):
    name: str
    """Completes 'the path is not ...'."""
    recognises: Callable[[Path], bool]
    """Whether what exists at a path is such a result."""


def starts_like(pattern: bytes) -> Callable[[Path], bool]:
    """Recognises a file by a regular expression for its start. An empty file or a stream has nothing to lose."""

    def recognises(path: Path) -> bool:
        if _is_stream(path):
            return True
        if not path.is_file():
            return False
        with path.open("rb") as file:
            start = file.read(_START_BYTES)
        return not start or re.match(pattern, start) is not None

    return recognises


def require_replaceable(path: Path, kind: ResultKind) -> None:
    """Call this before the slow work. A link is judged by what it leads to."""
    try:
        path.stat()
    except FileNotFoundError:
        return
    except OSError as error:
        raise SettingsError(f"cannot write {path}: {error.strerror}") from None
    if not kind.recognises(path):
        raise SettingsError(
            f"this would overwrite {path}, which exists already and is not {kind.name}: choose another path"
        )


def put_in_place(draft: Path, path: Path) -> None:
    """Rename a finished file or folder, so that after a kill or a power cut, `path` is the old one or the whole new."""
    for part in (*(draft.iterdir() if draft.is_dir() else ()), draft):
        sync(part)
    draft.replace(path)
    sync(path.parent)


def sync(path: Path) -> None:
    """Make a file's bytes, or a folder's names, survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_atomically(path: Path, data: bytes) -> None:
    with drafting(path) as draft:
        draft.write_bytes(data)


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Where to make a file or a folder. It moves to `path`, or to where that leads, if the block raises nothing."""
    target = Path(os.path.realpath(path))
    with ExitStack() as stack:
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix=".dmt-loc-draft-", dir=target.parent))
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None
        yield (draft := Path(scratch) / target.name)
        put_in_place(draft, target)


@contextmanager
def replacing(path: Path, kind: ResultKind, mode: str = "w") -> Iterator[IO[Any]]:
    """Open a result file, which takes its place once it is complete and on disk. A stream is written directly."""
    require_replaceable(path, kind)
    encoding = None if "b" in mode else "utf-8"
    if _is_stream(path):
        # Opening standard output anew would empty the file that the shell appends it to.
        descriptor = os.dup(_STDOUT) if _is_stdout(path) else os.open(path, os.O_WRONLY)
        with os.fdopen(descriptor, mode, encoding=encoding) as stream:
            yield stream
        return
    with drafting(path) as draft:
        with draft.open(mode, encoding=encoding) as file:
            yield file
        require_replaceable(path, kind)  # Something may have been put there meanwhile.


def _is_stream(path: Path) -> bool:
    return path.is_fifo() or path.is_char_device() or _is_stdout(path)


def _is_stdout(path: Path) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(_STDOUT))
    except OSError:
        return False
