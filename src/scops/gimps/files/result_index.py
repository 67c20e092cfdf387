"""What the results files of a folder hold, kept in memory so that only their new lines are read for each task."""

import contextlib
import functools
import json
import os
import re
import sys
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

from scops.base import store
from scops.gimps import text_files
from scops.gimps.compat import mfaktc
from scops.gimps.files import result_lines

_NAME = re.compile(r"results(?:_sent)?(-[0-9]+)?(?:\.json)?\.txt", re.IGNORECASE)  # as on Windows
_KEPT = ("worktype", "status", "bithi", "rangecomplete", "b1", "b2", "squarings", "known-factors")
_TAIL_BYTES = 4096  # if so many are where they were, a file that has grown is taken to have been appended to


def numbers(folder: Path) -> list[str]:
    """What follows `results` in the names there."""
    return sorted({match[1] or "" for match in map(_NAME.fullmatch, store.names(folder)) if match})


def results_paths(folder: Path, number: str) -> list[Path]:
    """The files that share a list of sent results."""
    return [folder / f"results{number}.txt", *([] if number else [folder / mfaktc.RESULTS])]


def results_path(folder: Path, number: str, test: str) -> Path:
    """The file that a new result goes to."""
    return results_paths(folder, number)[-1 if test == "tf" and mfaktc.is_its_folder(folder) else 0]


def sent_path(folder: Path, number: str) -> Path:
    return folder / f"results_sent{number}.txt"


def current(folder: Path) -> "ResultIndex":
    """The folder's index, brought up to date. Raises StorageError."""
    index = _index(folder.absolute(), folder, threading.get_ident())
    index.refresh()
    return index


@functools.lru_cache(4)
def _index(absolute: Path, as_named: Path, thread: int) -> "ResultIndex":
    return ResultIndex(as_named)


class ResultIndex:
    """An index of scops's own result lines. Lines and assignments are held as 64-bit hashes, to keep it small."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._groups: dict[str, _FileGroup] = {}

    def refresh(self) -> None:
        folder = self._folder
        self._groups = {number: self._groups.get(number) or _FileGroup(folder, number) for number in numbers(folder)}
        for group in self._groups.values():
            group.refresh()

    def copies(self, line: str, number: str) -> int:
        """The most copies of the line in any one file with that number."""
        group = self._groups.get(number)
        return max(file.counts[hash(line)] for file in group.files) if group else 0

    def is_sent(self, line: str) -> bool:
        return any(hash(line) in group.sent.counts for group in self._groups.values())

    def of_assignment(self, aid: str, exponent: int) -> list[dict[str, Any]]:
        """The fields that say which work the results cover."""
        key = hash((aid, str(exponent)))
        return [json.loads(kept) for file in self._files() for kept in file.assignments.get(key, ())]

    def factors(self, exponent: int) -> set[int]:
        return {factor for file in self._files() for factor in file.factors.get(exponent, ())}

    def has_proof_of(self, exponent: int) -> bool:
        return any(exponent in file.proofs for file in self._files())

    def sent_proofs(self, exponent: int) -> set[str]:
        """The MD5s of the proofs whose results have been sent."""
        return {md5 for group in self._groups.values() for md5 in group.sent.proofs.get(exponent, ())}

    @property
    def sent_proof_count(self) -> int:
        return sum(group.sent.proof_lines for group in self._groups.values())

    @property
    def unsent_count(self) -> int:
        return sum(len(group.unsent) for group in self._groups.values())

    @property
    def oldest_unsent(self) -> str | None:
        """The timestamp of the oldest unsent result."""
        return min(filter(None, (group.oldest for group in self._groups.values())), default=None)

    def _files(self) -> Iterator["_IndexedFile"]:
        return (file for group in self._groups.values() for file in group.files)


class _FileGroup:
    """The results files with one number, and their list of sent results."""

    def __init__(self, folder: Path, number: str) -> None:
        self.sent = _IndexedFile(sent_path(folder, number))
        self._written = [*map(_IndexedFile, results_paths(folder, number))]
        self.files = [*self._written, self.sent]
        self.unsent: dict[int, str] = {}  # the timestamps
        self.oldest: str | None = None

    def refresh(self) -> None:
        for file in self.files:
            file.refresh()
        if any(file.is_rewritten for file in self.files):
            self.unsent, self.oldest = {}, None
            for file in self._written:
                file.new = [*file.timestamps]
        gone = {self.unsent.pop(key) for key in self.sent.new if key in self.unsent}
        new = {key: file.timestamps[key] for file in self._written for key in file.new if key not in self.sent.counts}
        self.unsent |= new
        candidates = self.unsent.values() if self.oldest in gone else (self.oldest, *new.values())
        self.oldest = min(filter(None, candidates), default=None)
        for file in self.files:
            file.new, file.is_rewritten = [], False


class _IndexedFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._clear()

    def _clear(self) -> None:
        self.counts: Counter[int] = Counter()
        self.timestamps: dict[int, str] = {}
        self.assignments: dict[int, tuple[str, ...]] = {}
        self.factors: dict[int, tuple[int, ...]] = {}
        self.proofs: dict[int, tuple[str, ...]] = {}
        self.proof_lines = 0
        self.new: list[int] = []  # this and the next are for the group, which resets them
        self.is_rewritten = True
        self._read_to, self._tail = 0, b""
        self._status: os.stat_result | None = None

    def refresh(self) -> None:
        if not text_files.read_with(self._path, self._read) and self._status:  # the file has been deleted
            self._clear()

    def _read(self, file: BinaryIO, size: int) -> os.stat_result:
        status = os.fstat(file.fileno())
        if not self._is_continued(file, status):
            self._clear()
        self._status, start = status, self._read_to
        try:
            for span in text_files.stream(file, start, status.st_size) if start < status.st_size else ():
                if fields := result_lines.decode(span.text):
                    self._enter(hash(span.text), fields)
                if fields or span.end < status.st_size:  # else the rest of the line may be to come
                    self._read_to = span.after
            if self._read_to > start:
                count = min(self._read_to, _TAIL_BYTES)
                self._tail = text_files.read_at(file, self._read_to - count, count)
        except OSError:
            self._clear()
            raise
        return status

    def _is_continued(self, file: BinaryIO, status: os.stat_result) -> bool:
        if not ((last := self._status) and os.path.samestat(last, status)):
            return False
        if status.st_size == last.st_size and status.st_mtime_ns != last.st_mtime_ns:
            return False
        return text_files.read_at(file, self._read_to - len(self._tail), len(self._tail)) == self._tail

    def _enter(self, key: int, fields: Mapping[str, Any]) -> None:
        self.counts[key] += 1
        self.new.append(key)
        timestamp = str(fields.get("timestamp"))
        self.timestamps[key] = sys.intern(timestamp) if timestamp[:1].isdigit() else ""
        exponent = fields.get("exponent")
        if aid := fields.get("aid"):
            assignment = hash((str(aid), str(exponent)))
            kept = sys.intern(json.dumps({name: fields[name] for name in _KEPT if name in fields}))
            if kept not in (others := self.assignments.get(assignment, ())):
                self.assignments[assignment] = (*others, kept)
        if not isinstance(exponent, int):
            return
        if isinstance(proof := fields.get("proof"), dict) and (md5 := proof.get("md5")):
            self.proofs[exponent] = (*{*self.proofs.get(exponent, ()), str(md5)},)
            self.proof_lines += 1
        with contextlib.suppress(ValueError, TypeError):  # someone has altered a result
            if factors := fields.get("factors"):
                self.factors[exponent] = (*{*self.factors.get(exponent, ()), *map(int, factors)},)
