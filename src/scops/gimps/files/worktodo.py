"""`worktodo.txt` and `worktodo-N.txt`, which people and other programs change while scops runs.

A line is removed by overwriting it with blanks, which costs the same in a file of any length. Such filler lines are
then moved to the end and cut off: at once in a short file, and from time to time in a long one.
"""

import bisect
import contextlib
import functools
import math
import operator
import re
import stat
import time
from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from scops.base import store
from scops.base.errors import InputError, StorageError
from scops.gimps import lck, text_files
from scops.gimps.files import in_place, tasks
from scops.gimps.files.in_place import Activity, BeingWritten
from scops.gimps.files.tasks import Task
from scops.gimps.text_files import Encoding, LineSpan

_NAME = re.compile(r"\.?worktodo(-[0-9]+)?\.(txt|add|add\.txt|add\.taken)", re.IGNORECASE)  # as on Windows
_FILLER, _SHORTEST_FILLER = re.compile(rb"(\t ){2,}\t?"), 8  # no person types such a blank line
_MOST_LINES = 500_000
_REMEMBERED_LINES = 2**15  # as `peek` reads the same ones again and again
_SHORT_BYTES = 16_000  # a longer file is compacted once in as many seconds as it has multiples of this
_COMPARE_SECONDS = 5.0  # between readings of a long file whose size and time are the same
_start = operator.attrgetter("span.start")  # orders lines


@dataclass(eq=False, slots=True)
class Line:
    """A line of a work file, with its task or else the reason why scops cannot run it."""

    span: LineSpan
    task: Task | None
    reason: str = ""

    @property
    def text(self) -> str:
        return self.span.text


def require_folder(folder: Path) -> None:
    if not ((status := store.status(folder)) and stat.S_ISDIR(status.st_mode)):
        hint = f": name the folder that holds it, {folder.parent}" if status else ""
        raise InputError(f"there is no folder {folder}{hint}")


def numbers(folder: Path) -> list[str]:
    """What follows `worktodo` in the names there: "" for the plain file, and "-0" and so on for PRPLL's."""
    matches = map(_NAME.fullmatch, store.names(folder))
    return sorted({match[1] or "" for match in matches if match}, key=lambda number: (len(number), number))


def with_exponent(folder: Path, number: str, exponent: int) -> dict[Line, Task]:
    """The file's lines for the exponent, as they are at this moment. It needs no lock. Raises StorageError."""
    spans = text_files.spans(text_files.read(WorkFile(folder, number).path))
    lines = (Line(span, *_parsed(span.text)) for span in spans)
    return {line: line.task for line in lines if line.task and line.task.exponent == exponent}


def peek(folder: Path, number: str) -> list[Line]:
    """The lines of a work file and then of its drop boxes, as they are now. It needs no lock. Raises StorageError."""
    path = WorkFile(folder, number).path
    spans = [*text_files.spans(text_files.read(path))]
    present = {span.text for span in spans}
    for box in drop_box_paths(path):
        spans += [span for span in text_files.spans(text_files.read(box)) if span.text not in present]
    return [Line(span, *_parsed(span.text)) for span in spans if span.text]


def drop_box_paths(path: Path) -> tuple[Path, Path, Path]:
    """The drop boxes of a work file, beginning with the name that one has while it is moved."""
    return path.with_name(f".{path.stem}.add.taken"), path.with_suffix(".add"), path.with_suffix(".add.txt")


def add(folder: Path, number: str, lines: Sequence[str], notice: Callable[[str], None]) -> None:
    """Appends the lines that are not there yet. Only the folder's holder may. Raises Locked, or StorageError."""
    file = opened(folder, number)
    with lck.held(file.path):
        file.load(notice)
        file.add(lines)
        file.compact()


def opened(folder: Path, number: str) -> "WorkFile":
    """The work file with that number. It is the same object each time, so that only changes are parsed."""
    return _files(folder.absolute(), folder).setdefault(number, WorkFile(folder, number))


def forget_all() -> None:
    """Forgets the parsed files. Call it when the folder is released."""
    _files.cache_clear()


@functools.lru_cache(1)
def _files(absolute: Path, as_named: Path) -> dict[str, "WorkFile"]:
    return {}


class WorkFile:
    """One work file. Hold its `.lck` for `load` and for every change, and `load` first. All raise StorageError."""

    def __init__(self, folder: Path, number: str) -> None:
        self.number, self.path = number, folder / f"worktodo{number}.txt"
        self.unfinished: BeingWritten | None = None  # why more may be to come. A line without its end is left out
        self.activity = Activity(self.path)
        self._data, self._encoding = bytearray(), Encoding()
        self._compared_at, self._compacted_at = -math.inf, time.monotonic()
        self._clear()

    def _clear(self) -> None:
        self.lines: list[Line] = []  # those with a task
        self.certs: list[Line] = []
        self.unusable: list[Line] = []
        self.unchecked: list[Line] = []  # with an ID, and not yet looked for among the results
        self.prp_exponents: Counter[int] = Counter()
        self._by_work: dict[Hashable, list[Line]] = {}
        self._fillers: list[LineSpan] = []
        self._parsed_to, self._ends_line = 0, True

    def alike(self, task: Task) -> Sequence[Line]:
        """The lines that ask for the same work, in their order."""
        return self._by_work.get(task.work, ())

    def ended_by_factor(self, exponent: int) -> list[Line]:
        """The lines that a factor of that number makes pointless."""
        return self._by_work.get(exponent, [])

    def needs_loading(self) -> bool:
        """Whether `load` has work to do. It needs no lock. Content counts too, as an edit may keep size and time."""
        if in_place.is_interrupted(self.path) or self.activity.look():
            self._compared_at = -math.inf
        elif self._is_comparison_due and math.isfinite(self._compared_at):
            self._compared_at = time.monotonic() if text_files.read(self.path) == self._data else -math.inf
        return math.isinf(self._compared_at) or bool(self.unfinished) or self._is_compaction_due

    def load(self, notice: Callable[[str], None]) -> None:
        if in_place.is_interrupted(self.path):
            self._compared_at = -math.inf
            in_place.recover(self.path, notice)
        if self.activity.look() or self._is_comparison_due:
            self._compared_at = -math.inf
            self._take(text_files.read(self.path))
            self._compared_at = time.monotonic()
        elif not self.unfinished:
            return
        is_unended = any(span.text for span in self._encoding.spans(self._data, self._parsed_to))
        self.unfinished = self.activity.unfinished(ends_line=not is_unended, is_open_ended=True)
        compared_at, self._compared_at = self._compared_at, -math.inf
        if self.activity.look():
            self.unfinished = self.unfinished or BeingWritten(self.path)
            return
        self._compared_at = compared_at
        if not self.unfinished:
            self._parse(with_unended=True)

    def edit(self, changes: Mapping[Line, str | None]) -> None:
        """Replaces each line, or removes it for None. Raises BeingWritten if the file is no longer as it was loaded."""
        new = {line: self._replacement(line, changed) for line, changed in changes.items()}
        start = min(line.span.start for line in new)
        is_same_size = all(len(raw) == line.span.end - line.span.start for line, raw in new.items())
        if not is_same_size:
            added = sum(len(raw) - (line.span.end - line.span.start) for line, raw in new.items())
            end = self._make_room(added)
        else:
            end = max(line.span.after for line in new)  # so that a line that has got longer is noticed
        parts, position = [], start
        for line in sorted(new, key=_start):
            parts += [bytes(self._data[position : line.span.start]), new[line]]
            position = line.span.end
        content = b"".join([*parts, self._data[position:end]])
        if is_same_size:
            self._overwrite(start, content)
        else:  # a line that grows cannot wait for a reader, which may never leave
            self._overwrite(start, self._filled(content, len(self._data) - start), only_if_alone=added < 0)
        if is_same_size and len(new) == 1 and next(iter(new)).task:
            self._replace(*new)
        else:
            self._parse_again(with_unended=not self.unfinished)

    def add(self, lines: Sequence[str]) -> None:
        """Appends the lines that are not there yet, so that it can be repeated. Raises BeingWritten."""
        present = {span.text for span in self._encoding.spans(self._data, len(self._encoding.mark))}
        if not (lines := [line for line in lines if line not in present]):
            return
        like = None if self._encoding.wide else self._data
        end = self._encoding.line_end(self._data)
        content = self._encoding.encode("".join(line + end for line in lines), like)
        start = self._make_room(len(content))
        self._overwrite(start, self._filled(content, len(self._data) - start))
        if self._ends_line:
            self._parse(with_unended=True)
        else:
            self._parse_again()

    def compact(self, at_once: bool = False) -> None:
        """Removes the fillers if that is due. They do no harm, so it gives up on any obstacle."""
        if not (self._is_compaction_due or (at_once and self._fillers)) or self.unfinished:
            return
        self._compacted_at = time.monotonic()
        fillers, data = sorted(self._fillers), self._data
        kept = in_place.without(data, fillers)
        blanks = b"".join(data[filler.start : filler.after] for filler in fillers)
        size = fillers[0].start + len(kept)
        if size == len(self._encoding.mark):  # else what a shell appends would follow a mark for another encoding
            size, blanks = 0, self._encoding.mark + blanks
        with contextlib.suppress(BeingWritten, StorageError):
            if in_place.has_writer(self.path) or self.activity.look():
                self._compared_at = -math.inf
                return
            if kept and in_place.is_open_elsewhere(self.path):
                return
            try:
                if kept:
                    self._overwrite(fillers[0].start, kept + blanks, only_if_alone=True)
                compared_at, self._compared_at = self._compared_at, -math.inf
                if in_place.truncate(self.path, size, blanks, self.activity.is_quiet):
                    del self._data[size:]
                    self.activity.note_own_change(size)
                    self._compared_at = compared_at
            finally:
                self._parse_again()

    @property
    def has_fillers(self) -> bool:
        return bool(self._fillers)

    @property
    def _is_comparison_due(self) -> bool:
        return len(self._data) <= _SHORT_BYTES or time.monotonic() - self._compared_at >= _COMPARE_SECONDS

    @property
    def _is_compaction_due(self) -> bool:
        lengths = len(self._data) // _SHORT_BYTES
        return bool(self._fillers) and time.monotonic() - self._compacted_at >= lengths

    def _replacement(self, line: Line, changed: str | None) -> bytes:
        old = self._data[line.span.start : line.span.end]
        if changed is None:
            return self._filler(len(old), is_wide=b"\0" in old)
        new = self._encoding.encode(changed, old)
        # While another program has the file open, the lines after this one must stay where they are.
        if len(new) < len(old) and (in_place.has_writer(self.path) or in_place.is_open_elsewhere(self.path)):
            space = self._encoding.encode(" ", old)
            return new + space * ((len(old) - len(new)) // len(space))
        return new

    def _filler(self, size: int, is_wide: bool = True) -> bytes:
        is_wide = is_wide and size % len(self._encoding.encode(" ")) == 0
        return self._encoding.encode("\t " * size, None if is_wide else b"")[:size]

    def _filled(self, content: bytes, size: int) -> bytes:
        """The content, and a filler line that brings it to that size."""
        spare = size - len(content)
        is_wide = spare % len(self._encoding.encode(" ")) == 0
        end = self._encoding.encode("\n", None if is_wide else b"")
        return content + self._filler(spare - len(end), is_wide) + end

    def _make_room(self, size: int) -> int:
        """Appends a filler line that has so many bytes to spare. Returns where that starts."""
        if self.unfinished:
            raise self.unfinished
        end = b"" if self._ends_line else self._encoding.encode(self._encoding.line_end(self._data))
        blanks = self._filled(end, len(end) + max(size, 0) + len(self._encoding.encode(" " * _SHORTEST_FILLER)))
        start, compared_at, self._compared_at = len(self._data), self._compared_at, -math.inf
        in_place.extend(self.path, start, blanks)
        self._data += blanks
        self._compared_at = compared_at
        return start + len(end)

    def _overwrite(self, start: int, content: bytes, only_if_alone: bool = False) -> None:
        compared_at, self._compared_at = self._compared_at, -math.inf  # if this fails, the file is read again
        in_place.overwrite(self.path, start, bytes(self._data[start : start + len(content)]), content, only_if_alone)
        self._data[start : start + len(content)] = content
        with contextlib.suppress(StorageError):
            self.activity.note_own_change(len(self._data))
            self._compared_at = compared_at

    def _take(self, data: bytes) -> None:
        """Adopts the file's new content. If lines have only been appended, only those are parsed."""
        if data == self._data:
            return
        if max(data.count(b"\n"), data.count(b"\r")) > _MOST_LINES:
            raise StorageError(f"{self.path} has over {_MOST_LINES:,} lines, the most that scops reads")
        has_grown = self._ends_line and self._parsed_to and data.startswith(self._data)
        self._data = bytearray(data)
        if has_grown:
            self._parse(with_unended=False)
        else:
            self._parse_again(with_unended=False)

    def _parse_again(self, with_unended: bool = True) -> None:
        known = {line.text: line for line in (*self.lines, *self.unusable)}
        unchecked = {line.text for line in self.unchecked}
        self._clear()
        self._encoding = Encoding.of(self._data)
        self._parsed_to = len(self._encoding.mark)
        self._parse(with_unended, known)
        self.unchecked = [line for line in self.unchecked if line.text in unchecked or line.text not in known]

    def _parse(self, with_unended: bool, known: Mapping[str, Line] | None = None) -> None:
        for span in self._encoding.spans(self._data, self._parsed_to):
            if span.end == span.after and not with_unended:
                break
            self._enter(span, known.get(span.text) if known else None)
            self._parsed_to, self._ends_line = span.after, span.end < span.after

    def _enter(self, span: LineSpan, known: Line | None = None) -> None:
        if not span.text:
            if _FILLER.fullmatch(self._data[span.start : span.end].replace(b"\0", b"")):
                self._fillers.append(span)
            return
        line = Line(span, *((known.task, known.reason) if known else _parsed(span.text)))
        if line.reason:
            self.unusable.append(line)
        if task := line.task:
            for listed in self._lists(task):
                bisect.insort(listed, line, key=_start)
            if task.aid:
                self.unchecked.append(line)
            if task.test == "prp":
                self.prp_exponents[task.exponent] += 1

    def _replace(self, line: Line) -> None:
        """Parses a line again after its bytes have been overwritten."""
        assert line.task
        for listed in self._lists(line.task):
            del listed[bisect.bisect_left(listed, line.span.start, key=_start)]
        if line.task.test == "prp":
            self.prp_exponents[line.task.exponent] -= 1
            if not self.prp_exponents[line.task.exponent]:
                del self.prp_exponents[line.task.exponent]
        self.unchecked = [other for other in self.unchecked if other is not line]
        self._enter(next(self._encoding.spans(self._data, line.span.start)))

    def _lists(self, task: Task) -> list[list[Line]]:
        lists = [self._by_work.setdefault(step.work, []) for step in (task, task.pm1_first) if step]
        if task.is_ended_by_factor:
            lists.append(self._by_work.setdefault(task.exponent, []))
        return [self.lines, *lists, *([self.certs] if task.test == "cert" else [])]


@functools.lru_cache(_REMEMBERED_LINES)
def _parsed(line: str) -> tuple[Task | None, str]:
    try:
        return tasks.parse(line), ""
    except InputError as error:
        return None, str(error)
