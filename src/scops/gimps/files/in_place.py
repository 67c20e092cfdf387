"""Changes to a file that other programs may append to, or save, at any moment and without a lock.

Replacing such a file by a rename would lose what is appended to the old one, and its owner, and fails on a bind mount.
So it is changed where it lies, and each step first checks that the file holds what its caller read. Between the check
and the change, other writers wait for a lease on Linux, and are refused on Windows. A change that could be torn is
stored in a journal first.
"""

import contextlib
import functools
import os
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

from scops.base import store
from scops.base.errors import DamagedFile
from scops.base.store import Format, Record
from scops.gimps import text_files
from scops.gimps.lck import Locked
from scops.gimps.text_files import LineSpan, read_at, write_all

if sys.platform == "win32":
    from scops.gimps.files.share_modes import open_exclusively

EDIT = Format("edit", 1)
_SECTOR_BYTES = 512  # a disk writes so many at once
_LINE_SECONDS = 5.0  # for a line without its end to get the rest
_PATIENCE_SECONDS = 30.0  # for a writer that the system cannot tell of, or that has stalled
_QUIET_SECONDS = 1.0  # an editor's save, or a burst of appends, is over by then
_NETWORK_TYPES = ("nfs", "cifs", "smb", "9p", "ceph", "fuse.", "virtiofs", "lustre", "afs")


class BeingWritten(Locked):
    """Another program is changing the file. Try again later."""

    def __init__(self, path: Path, is_stalled: bool = False) -> None:
        Exception.__init__(self, f"waiting for another program to finish writing {path}")
        self.is_stalled = is_stalled  # so that only `--wait` is worth waiting on


class Activity:
    """When other programs last changed a file, and whether one still has it open."""

    def __init__(self, path: Path) -> None:
        self._path, self._changed_at = path, 0.0
        self._version: tuple[int, ...] | None = None

    def look(self) -> bool:
        """Returns whether the file has changed since the last look. Raises StorageError."""
        status = store.status(self._path)
        if (version := _version(status)) == self._version:
            return False
        age = max(0.0, time.time() - status.st_mtime) if status and self._version is None else 0.0
        self._version, self._changed_at = version, time.monotonic() - age
        return True

    def note_own_change(self, size: int) -> None:
        """Accepts scops's own change, which left `size` bytes. Any other size counts as another program's change."""
        version = _version(store.status(self._path))
        inode = (self._version or version)[:1]
        if version[:2] == (*inode, size):
            self._version = version

    @property
    def is_quiet(self) -> bool:
        return self._age >= _QUIET_SECONDS

    def unfinished(self, ends_line: bool, is_open_ended: bool) -> BeingWritten | None:
        """Why more of the file may be to come. `is_open_ended` says that whole lines would not be lost if they did."""
        is_whole = ends_line and is_open_ended
        if is_open := has_writer(self._path):
            return BeingWritten(self._path, self._age >= (_LINE_SECONDS if is_whole else _PATIENCE_SECONDS))
        wait = 0.0 if is_whole else _PATIENCE_SECONDS if is_open is None else 0.0 if ends_line else _LINE_SECONDS
        return BeingWritten(self._path) if self._age < wait else None

    @property
    def _age(self) -> float:
        return time.monotonic() - self._changed_at


def has_writer(path: Path) -> bool | None:
    """Whether any program has the file open for writing, or None if the system does not tell."""
    try:
        is_alone = store.retrying(lambda: _is_alone(path, counts_readers=False))
    except OSError as error:
        return False if isinstance(error, FileNotFoundError) else None
    return None if is_alone is None else not is_alone


def is_open_elsewhere(path: Path) -> bool:
    """Whether the system tells that any program has the file open, if only to read it."""
    with contextlib.suppress(OSError):
        return _is_alone(path, counts_readers=True) is False
    return False


def overwrite(path: Path, offset: int, old: bytes, new: bytes, only_if_alone: bool = False) -> None:
    """Replaces bytes by as many others. After a crash, `recover` leaves `old` or `new`. Raises BeingWritten.

    `only_if_alone` is for a change that moves lines: a program that is reading the file would miss or splice some.
    """
    is_tearable = offset // _SECTOR_BYTES != (offset + len(new) - 1) // _SECTOR_BYTES
    if is_tearable:
        EDIT.write(_journal(path), Record({"offset": offset}, {"old": old, "new": new}))
    is_begun = False

    def change(file: BinaryIO, is_alone: bool | None) -> bool:
        nonlocal is_begun
        if only_if_alone and is_alone is False and not is_begun:
            return False
        found = read_at(file, offset, len(old))
        if found != old and not (is_begun and _is_between(found, old, new)):
            return False
        is_begun = True
        file.seek(offset)
        write_all(file, new)
        return True

    is_done = _changed(path, "r+b", change)  # after an error the journal stays
    if is_tearable:
        store.remove(_journal(path))
    if not is_done:
        raise BeingWritten(path)


def extend(path: Path, size: int, blanks: bytes) -> None:
    """Adds bytes of which a part does no harm, if the file has `size` bytes. Raises BeingWritten."""

    def change(file: BinaryIO, is_alone: bool | None) -> bool:
        found = os.fstat(file.fileno()).st_size
        if found < size or not blanks.startswith(read_at(file, size, found - size)):
            return False
        write_all(file, blanks[found - size :])
        return True

    if has_writer(path) or not _changed(path, "a+b", change):
        raise BeingWritten(path)


def truncate(path: Path, size: int, blanks: bytes, is_quiet: bool) -> bool:
    """Cuts the blanks off if they still end the file. Unless scops is alone, only a file that `is_quiet` is cut."""

    def change(file: BinaryIO, is_alone: bool | None) -> bool:
        if may_cut := (is_alone or is_quiet) and read_at(file, size, len(blanks) + 1) == blanks:
            file.truncate(size)
        return may_cut

    return _changed(path, "r+b", change)


def is_interrupted(path: Path) -> bool:
    return store.status(_journal(path)) is not None


def recover(path: Path, notice: Callable[[str], None]) -> None:
    """Completes an `overwrite` that a crash or an error tore, if there is one."""
    if not is_interrupted(path):
        return
    journal = _journal(path)
    try:
        record = EDIT.read(journal)
        offset, old, new = record.fields["offset"], record.blobs["old"], record.blobs["new"]
        if not _is_between(found := _read_from(path, offset)[: len(old)], old, new):
            raise DamagedFile(f"scops was interrupted while it rewrote {path}, which has been edited since")
    except DamagedFile as damage:
        notice(f"warning: {damage}. Check its lines: those that it had are in {store.set_aside(journal, damage)}")
        return
    if found not in (old, new):
        overwrite(path, offset, found, new)
    store.remove(journal)


def cut_out(path: Path, lines: Sequence[LineSpan]) -> None:
    """Removes the lines, which are in their order, from a file that others change only under its `.lck`."""
    start = lines[0].start
    old = _read_from(path, start)
    kept = without(old, lines, start)
    overwrite(path, start, old, kept + (blanks := bytes(len(old) - len(kept))))
    truncate(path, start + len(kept), blanks, is_quiet=True)


def without(data: bytes | bytearray, lines: Sequence[LineSpan], offset: int = 0) -> bytes:
    """What follows the first of the lines, less the others. `data` begins at that offset in the file."""
    ends = [*(line.start - offset for line in lines[1:]), len(data)]
    return b"".join(data[line.after - offset : end] for line, end in zip(lines, ends, strict=True))


def _read_from(path: Path, offset: int) -> bytes:
    return text_files.read_with(path, lambda file, size: read_at(file, offset, size - offset)) or b""


def _changed(path: Path, mode: str, change: Callable[[BinaryIO, bool | None], bool]) -> bool:
    """Repeats the change after a passing error. Returns whether it was made. Raises StorageError."""

    def attempt() -> bool:
        file, is_known_alone = _opened(path, mode)
        with file:
            with _leased(file, counts_readers=True) as is_alone:
                is_made = change(file, is_known_alone if is_alone is None else is_alone)
            os.fsync(file.fileno())
            return is_made and os.path.samestat(os.fstat(file.fileno()), path.stat())

    with store.trying_to(f"write {path}"), contextlib.suppress(FileNotFoundError):
        try:
            return store.retrying(attempt)
        except PermissionError:
            if sys.platform == "win32":  # there it mostly means that another program has the file open
                raise
            _take_over(path.resolve())
            return store.retrying(attempt)
    return False


def _opened(path: Path, mode: str) -> tuple[BinaryIO, bool | None]:
    """The file, and on Windows whether scops has it alone. There other writers are refused until it is closed."""
    is_alone = None
    if sys.platform == "win32":
        has_readers, is_alone = is_open_elsewhere(path), False
        if exclusive := open_exclusively(path, mode, allows_readers=True):
            return exclusive, not has_readers
    return path.open(mode, buffering=0), is_alone  # type: ignore[return-value]


def _take_over(path: Path) -> None:
    """Replaces a file that this user may not write, such as one that another user's program has saved, by a copy."""
    with path.open("rb") as old:
        store.write_atomically(path, [old.read()])
        path.chmod(os.fstat(old.fileno()).st_mode & 0o777 | 0o600)
        with path.open("ab") as new:
            new.write(old.read())  # what was appended meanwhile


def _is_alone(path: Path, counts_readers: bool) -> bool | None:
    if sys.platform == "win32":
        if exclusive := open_exclusively(path, "rb", allows_readers=not counts_readers):
            exclusive.close()
        return exclusive is not None
    with path.open("rb") as file, _leased(file, counts_readers) as is_alone:
        return is_alone


@contextlib.contextmanager
def _leased(file: BinaryIO, counts_readers: bool) -> Iterator[bool | None]:
    """Yields True if other programs' opens now wait, False if one has the file open, and None without leases.

    Without `counts_readers`, only programs that write count.
    """
    if sys.platform != "linux" or _is_on_network(os.fstat(file.fileno()).st_dev):
        yield None
        return
    import fcntl

    try:
        fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)  # which is ignored, where the usual SIGIO would kill
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK if counts_readers else fcntl.F_RDLCK)
    except OSError as error:
        refusal = error
    else:
        try:
            yield True
        finally:
            with contextlib.suppress(OSError):  # the system ends a lease that keeps another program waiting too long
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_UNLCK)
        return
    yield False if isinstance(refusal, BlockingIOError) else None


@functools.cache
def _is_on_network(device: int) -> bool:
    """Whether it is a network share, where a lease says nothing of other computers and may be refused for nothing."""
    if sys.platform != "linux":
        return False
    number = f"{os.major(device)}:{os.minor(device)}"
    with contextlib.suppress(OSError):
        mounts = Path("/proc/self/mountinfo").read_text("utf-8", "replace").splitlines()
        return any(m.split()[2] == number and m.partition(" - ")[2].startswith(_NETWORK_TYPES) for m in mounts)
    return False


def _is_between(found: bytes, old: bytes, new: bytes) -> bool:
    if len(found) != len(old):
        return False
    return found in (old, new) or all(byte in pair for byte, *pair in zip(found, old, new, strict=True))


def _journal(path: Path) -> Path:
    return path.with_name(f".{path.name}.edit")


def _version(status: os.stat_result | None) -> tuple[int, ...]:
    return (status.st_ino, status.st_size, status.st_mtime_ns) if status else ()
