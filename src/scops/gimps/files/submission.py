"""Which results have been submitted, and the proofs that wait for that.

A result counts as sent once its line is in `results_sent.txt`, as it does for AutoPrimeNet, so the two never both send
one. AutoPrimeNet uploads whatever is in `proof/`, and a proof must not reach the server before its result.
"""

import contextlib
import errno
import re
import textwrap
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO, TypeVar

from scops.base import store
from scops.base.errors import InputError, StorageError
from scops.base.locks import Taken, exclusive
from scops.base.progress import duration
from scops.gimps import lck, text_files
from scops.gimps.files import in_place, journal, result_index, result_lines, worktodo
from scops.gimps.files.result_index import ResultIndex, results_paths, sent_path
from scops.gimps.files.shown import Listings, Viewer
from scops.gimps.text_files import LineSpan
from scops.mersenne.primality import new_primes
from scops.mersenne.proof import file as proof_file

FORM = "https://www.mersenne.org/manual_result/"
LARGE_FORM, LARGE_EXPONENT = "https://www.mersenne.ca/submit-results.php", 10**9  # from there on PrimeNet takes none
HELD_PROOFS, RELEASED_PROOFS, REFUSED_PROOFS = "proof-held", "proof", "proof-refused"
ACCOUNT_NAME, AUTOPRIMENET_SETTINGS = "primenet.account", "prime.ini"
_PATIENCE_SECONDS = 10
_NAMED_CHARACTERS = 500  # of the list of the exponents that were marked

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class ResultEntry:
    """One of scops's lines in a results file."""

    number: str  # as in the name of the file
    line: str
    exponent: object
    timestamp: str

    @staticmethod
    def of(number: str, line: str) -> "ResultEntry | None":
        fields = result_lines.decode(line)
        return ResultEntry(number, line, fields.get("exponent"), str(fields.get("timestamp"))) if fields else None


def has_joined(folder: Path) -> bool:
    """Whether `scops work` sends the folder's results itself. Raises StorageError."""
    return bool(store.status(folder / ACCOUNT_NAME) and not store.status(folder / AUTOPRIMENET_SETTINGS))


class UnsentReader:
    """Finds the unsent results again and again, and reads each file only from the first of them on."""

    def __init__(self) -> None:
        self._starts: dict[Path, int] = {}

    def read(self, folder: Path) -> list[ResultEntry]:
        index = result_index.current(folder)
        if len(found := self._from_starts(folder, index)) != index.unsent_count:  # a file has been edited
            self._starts = {}
            found = self._from_starts(folder, index)
        return found

    def _from_starts(self, folder: Path, index: ResultIndex) -> list[ResultEntry]:
        found: dict[str, ResultEntry] = {}
        for number in result_index.numbers(folder):
            for path in results_paths(folder, number):
                spans = _lines(path, lambda span: span, self._starts.get(path, 0))
                new = (span for span in spans if not index.is_sent(span.text))
                own = {span: entry for span in new if (entry := ResultEntry.of(number, span.text))}
                found |= {entry.line: entry for entry in own.values()}
                if spans:
                    self._starts[path] = next(iter(own), spans[-1]).start
        return list(found.values())


def unsent(folder: Path) -> list[ResultEntry]:
    """The unsent results, in the order of their files. It reads those whole, so do not call it for each task."""
    found = []
    for number in result_index.numbers(folder):
        sent = set(_lines(sent_path(folder, number), lambda span: span.text))
        written = (line for path in results_paths(folder, number) for line in _lines(path, lambda span: span.text))
        found += [
            entry for line in dict.fromkeys(written) if line not in sent and (entry := ResultEntry.of(number, line))
        ]
    return found


def withdraw(folder: Path, number: str, lines: Collection[str]) -> None:
    """Removes the lines from the results files. Only the folder's holder may. Raises Locked, or StorageError."""
    unwanted = set(lines)
    for path in results_paths(folder, number):
        with lck.held(path):
            in_place.recover(path, lambda warning: None)
            if spans := _lines(path, lambda span: span if span.text in unwanted else None):
                in_place.cut_out(path, spans)


def instructions(waiting: Sequence[ResultEntry]) -> str:
    large = [isinstance(entry.exponent, int) and entry.exponent >= LARGE_EXPONENT for entry in waiting]
    if all(large):
        return f"Submit the lines above at {LARGE_FORM}"
    others = f", but submit those with exponents above {LARGE_EXPONENT:,} at {LARGE_FORM}" if any(large) else ""
    return f"Log in at {FORM} and paste the lines above{others}"


def describe(count: int, age: float | None) -> str:
    """A phrase for the results that wait. `age` is that of the oldest, in seconds."""
    awaiting = "1 result awaits" if count == 1 else f"{count:,} results await"
    return f"{awaiting} manual submission" + (
        "" if age is None else f", {'the oldest ' if count > 1 else ''}for {duration(age)}"
    )


def reminder(folder: Path) -> str | None:
    index = result_index.current(folder)
    if not index.unsent_count:
        return None
    if has_joined(folder):
        return f"`scops work{'' if folder == Path() else f' {folder}'}` sends the results that wait to PrimeNet"
    waiting = describe(index.unsent_count, _oldest_age([index.oldest_unsent or ""]))
    return f"{waiting}: see `scops results{'' if folder == Path() else f' {folder}'}`"


def _oldest_age(timestamps: Iterable[str]) -> float | None:
    """The seconds since the earliest valid timestamp."""
    for timestamp in sorted(timestamps):
        with contextlib.suppress(ValueError):
            written = datetime.strptime(timestamp, result_lines.TIME_FORMAT).replace(tzinfo=UTC)
            return max(0.0, (datetime.now(UTC) - written).total_seconds())
    return None


@dataclass(frozen=True)
class BatchPart:
    """A part of a batch of results. By default it is all of them."""

    exponents: Collection[int] | None = None
    first: int | None = None

    def among(self, entries: Iterable[ResultEntry]) -> list[ResultEntry]:
        return [entry for entry in entries if self.exponents is None or entry.exponent in self.exponents][: self.first]


@dataclass(frozen=True)
class Review:
    """What `scops results` has done in a folder, and what it has found there."""

    marked: Sequence[ResultEntry]
    released: Sequence[Path]
    waiting: Sequence[ResultEntry]
    listed: Sequence[ResultEntry]  # those of `waiting` that were asked for

    @property
    def oldest_seconds(self) -> float | None:
        return _oldest_age(entry.timestamp for entry in self.waiting)

    def as_json(self, folder: Path) -> dict[str, object]:
        return {
            "unsent": [entry.line for entry in self.listed],
            "oldest_seconds": self.oldest_seconds,
            "marked": [entry.line for entry in self.marked],
            "released_proofs": [*map(str, self.released)],
            "held_proofs": [*map(str, held_proofs(folder))],
        }


def review(folder: Path, selection: BatchPart, markers: Sequence[Viewer], notice: Callable[[str], None]) -> Review:
    """Marks what the `markers`, if any, have seen, releases the proofs of sent results, and finds what still waits."""
    worktodo.require_folder(folder)
    for line in new_primes.notices(folder):
        notice(line)
    marked, released = [], []
    if markers:
        marked = _mark_shown_as_sent(folder, markers, selection, notice)
    try:
        released = release_proofs(folder)
    except (StorageError, InputError) as error:
        if markers:
            raise
        notice(f"warning: {error}")
    for path in released:
        notice(f"{path} is released for upload.")
    for warning in stray_proof_warnings(folder):
        notice(warning)
    for path in journal.pending(folder):
        notice(f"The result in {path} is not in a results file yet: `scops work` writes it, or says what it waits for.")
    waiting = unsent(folder)
    return Review(marked, released, waiting, waiting if markers else selection.among(waiting))


def note_shown(folder: Path, viewer: Viewer, shown: Sequence[ResultEntry]) -> None:
    with _marking(folder):
        listings = Listings(folder)
        listings.add(viewer, [entry.line for entry in shown])
        listings.save()


def _mark_shown_as_sent(
    folder: Path, viewers: Sequence[Viewer], selection: BatchPart, notice: Callable[[str], None]
) -> list[ResultEntry]:
    """Marks what was shown to the first of the viewers that has seen any. A later result has not been submitted."""
    with _marking(folder):
        listings, index, numbers = Listings(folder), result_index.current(folder), result_index.numbers(folder)
        listings.forget_lines({line for line in listings.lines if index.is_sent(line)})
        is_selected = selection != BatchPart()
        viewer = next((viewer for viewer in viewers if listings.seen_by(viewer, is_selected)), viewers[0])
        seen = listings.seen_by(viewer, is_selected)
        is_doubtful = listings.doubt_if_unequal(viewer) or (listings.is_in_doubt(viewer) and not seen)
        # People empty the results file once they have pasted it, and the proofs must go all the same.
        entries = (ResultEntry.of(next((n for n in numbers if index.copies(line, n)), ""), line) for line in seen)
        marked = selection.among(filter(None, entries))
        for number in {entry.number for entry in marked}:
            text_files.append(sent_path(folder, number), *(entry.line for entry in marked if entry.number == number))
        listings.forget_lines({entry.line for entry in marked})
        if len(marked) == len(seen) and not is_doubtful:
            listings.forget_audiences(viewers)
        listings.save()
    exponents = textwrap.shorten(", ".join(dict.fromkeys(f"M{entry.exponent}" for entry in marked)), _NAMED_CHARACTERS)
    notice(f"{len(marked)} marked as sent: {exponents or 'only what `scops results` has shown to you can be'}.")
    if is_doubtful:
        notice("scops cannot tell which of several listings was yours. To mark more, add --first N or --only P,Q.")
    return marked


def held_proofs(folder: Path) -> list[Path]:
    return proofs_in(folder / HELD_PROOFS)


def proofs_in(place: Path) -> list[Path]:
    return sorted(place / name for name in store.names(place) if name.endswith(proof_file.SUFFIX))


def keep_refused_proof(folder: Path, line: str) -> Path | None:
    """Moves the result's proof, if it has one, to where nothing uploads it. Returns its path. Raises StorageError."""
    result = result_lines.decode(line) or {}
    if isinstance(proof := result.get("proof"), dict):
        for path in (
            path for name in (REFUSED_PROOFS, HELD_PROOFS, RELEASED_PROOFS) for path in proofs_in(folder / name)
        ):
            with store.trying_to(f"read {path}"):
                if path.name.startswith(f"{result.get('exponent')}-") and proof_file.md5(path) == proof.get("md5"):
                    return path if path.parent.name == REFUSED_PROOFS else keep_as_refused(path)
    return None


def keep_as_refused(proof: Path) -> Path:
    """Returns the proof's new path. Raises StorageError."""
    target = proof.parent.with_name(REFUSED_PROOFS) / proof.name
    with store.trying_to(f"move {proof} to {target.parent}"):
        if store.status(target):
            target = target.with_stem(f"{target.stem}-{(proof_file.md5(proof) or '')[:8]}")
        _move(proof, target)
    return target


def stray_proof_warnings(folder: Path) -> list[str]:
    """Warnings of the held proofs that nothing would ever release, as their lines have been deleted."""
    if not (held := held_proofs(folder)):
        return []
    index = result_index.current(folder)
    under_way = {name.partition("-prp")[0] for name in store.names(folder) if not name.endswith(".result")}
    return [
        f"warning: no results file has the line of {path}. If it was submitted, move that to {folder / RELEASED_PROOFS}"
        for path in held
        if not (exponent := path.name.partition("-")[0]).isdecimal()
        or not (index.has_proof_of(int(exponent)) or f"M{exponent}" in under_way)
    ]


def release_proofs(folder: Path) -> list[Path]:
    """Moves the proofs of sent results to where AutoPrimeNet looks. Returns their new paths."""
    if not (held := held_proofs(folder)):
        return []
    index, uploads, released = result_index.current(folder), folder / RELEASED_PROOFS, []
    for path in held:
        if not ((name := re.match(r"([0-9]+)-([0-9]+)", path.name)) and (wanted := index.sent_proofs(int(name[1])))):
            continue
        with store.trying_to(f"move {path} to {uploads}"), contextlib.suppress(Taken), _marking(folder):
            if (md5 := proof_file.md5(path)) and md5 in wanted:
                target = proof_file.place(uploads, int(name[1]), int(name[2]), md5)
                _move(path, target)
                released.append(target)
    return released


def _move(source: Path, target: Path) -> None:
    """Moves a proof. For another disk it is first copied, under a name that AutoPrimeNet passes over."""
    store.retrying(lambda: target.parent.mkdir(exist_ok=True))
    try:
        store.replace(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        store.remove_partial_files(target.parent, f"{target.name}.*")
        store.write_atomically(target, [store.retrying(source.read_bytes)])
        store.retrying(source.unlink)


def _marking(folder: Path) -> AbstractContextManager[None]:
    return exclusive(folder / "scops-results.lock", f"another scops is marking results in {folder}", _PATIENCE_SECONDS)


def _lines(path: Path, pick: Callable[[LineSpan], T | None], start: int = 0) -> list[T]:
    """What `pick` makes of each line from that offset on, where that is anything."""

    def picked(file: BinaryIO, size: int) -> list[T]:
        return [*filter(None, map(pick, text_files.stream(file, start, size)))]

    return text_files.read_with(path, picked) or []
