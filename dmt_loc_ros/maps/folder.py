"""A map's folder as its one writer sees it: the lock, the commit, and which of its files are ours to delete."""

import fcntl
import os
import re
import secrets
import shutil
import zlib
from contextlib import suppress
from pathlib import Path

from dmt_loc_ros.core.errors import MapError
from dmt_loc_ros.core.files import put_in_place, sync
from dmt_loc_ros.maps import limits
from dmt_loc_ros.maps.files import Damage
from dmt_loc_ros.maps.manifest import DATA_FILE, MANIFEST, FileEntry, Manifest, encode_manifest, read_manifest

LOCK = ".dmt-loc-lock"
SCRATCH = ".dmt-loc-scratch"
CHECKPOINTS = "checkpoints"


class LockedFolder:
    """The kernel holds the lock for the process, so a kill never leaves a stale one."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.scratch = path / SCRATCH
        self.committed = False
        _require_ours(path)
        self._created = not path.exists()
        self._lock = _take_lock(path)

    def prepare(self) -> None:
        """Clear what a killed writer left, but for its checkpoints."""
        self._sweep(resumable=True)
        (self.scratch / CHECKPOINTS).mkdir(parents=True, exist_ok=True)

    def manifest(self) -> Manifest | None:
        """The one on disk, if it can be read."""
        try:
            return read_manifest(self.path)
        except (Damage, FileNotFoundError):
            return None

    def new_file(self, suffix: str) -> Path:
        return self.scratch / f"{secrets.token_hex(8)}.{suffix}"

    def stage(self, suffix: str, data: bytes) -> FileEntry:
        """A new file, in the scratch folder."""
        path = self.new_file(suffix)
        entry = FileEntry(name=path.name, size=len(data), crc32=zlib.crc32(data))
        path.write_bytes(data)
        return entry

    def commit(self, manifest: Manifest) -> None:
        """Move in the staged files, then switch to the manifest by one rename. The old one joins its history."""
        encoded = encode_manifest(manifest.replacing(self.manifest()))
        if len(encoded) > limits.MAX_MANIFEST_BYTES:
            raise MapError(f"The description of {self.path} passes the limit of {limits.MAX_MANIFEST_BYTES} bytes.")
        (draft := self.scratch / MANIFEST).write_bytes(encoded)
        for name in manifest.own_file_names & {file.name for file in self.scratch.iterdir()}:
            put_in_place(self.scratch / name, self.path / name)
        sync(self.path.resolve().parent)
        try:
            put_in_place(draft, self.path / MANIFEST)
        finally:
            self.committed = not draft.exists()

    def release(self, resumable: bool = False) -> None:
        try:
            with suppress(OSError, MapError):  # The next writer tries again.
                self._sweep(resumable)
            with suppress(OSError):
                (self.path / LOCK).unlink()
                if self._created:
                    self.path.rmdir()  # Succeeds only if nothing was committed.
        finally:
            os.close(self._lock)

    def _sweep(self, resumable: bool) -> None:
        """The manifest on disk decides what stays, so this is right wherever a commit was interrupted."""
        if resumable and _is_folder(self.scratch) and _is_folder(self.scratch / CHECKPOINTS):
            for path in set(self.scratch.iterdir()) - {self.scratch / CHECKPOINTS}:
                _delete(path)
        else:
            _delete(self.scratch)
        manifest = self.manifest()
        if manifest is None and not self._created:
            return  # Someone may yet restore the manifest that these files belong to.
        needed = manifest.file_names if manifest else set()
        for file in self.path.iterdir():
            if re.fullmatch(DATA_FILE, file.name) and file.name not in needed:
                file.unlink()


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _delete(path: Path) -> None:
    if _is_folder(path):
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _require_ours(path: Path) -> None:
    """Accept nothing, an empty folder, a map (damaged or not), or what a killed first build left."""
    if not path.exists():
        return
    if path.is_dir():
        names = {file.name for file in path.iterdir()} - {LOCK, SCRATCH}
        if not names or any(re.fullmatch(DATA_FILE, name) for name in names):
            return
        with suppress(Damage, FileNotFoundError):
            read_manifest(path)
            return
    raise MapError(f"{path} exists and is not a map (it has no valid {MANIFEST}). Choose another path, or remove it.")


def _take_lock(folder: Path) -> int:
    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder / LOCK, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK, 0o666)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # The writer before us deletes the file as it leaves, and a lock on a deleted file excludes nobody.
        if os.path.samestat(os.fstat(descriptor), (folder / LOCK).stat()):
            return descriptor
    except (BlockingIOError, FileNotFoundError):
        pass
    except OSError:
        os.close(descriptor)
        raise
    os.close(descriptor)
    raise MapError(f"Another process is writing the map {folder}. Wait for it to finish, or choose another path.")
