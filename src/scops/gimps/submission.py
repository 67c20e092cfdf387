"""Which results have been submitted, and the proofs that wait for that.

A result counts as sent once its line is in `results_sent.txt`, as it does for AutoPrimeNet, so the two never both send
one. AutoPrimeNet uploads whatever is in `proof/`, and a proof must not reach the server before its result.
"""

import contextlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from scops.base.errors import DamagedFile, StorageError
from scops.base.locks import exclusive
from scops.base.progress import duration
from scops.base.store import Format, Record, remove, replace
from scops.gimps import mfaktc, result_lines, text
from scops.mersenne import proof_file

FORM = "https://www.mersenne.org/manual_result/"
LARGE_FORM, LARGE_EXPONENT = "https://www.mersenne.ca/submit-results.php", 10**9  # from there on PrimeNet takes none
HELD_PROOFS, RELEASED_PROOFS = "proof-held", "proof"
SHOWN = Format("shown", 1)
_NAME = re.compile(r"results(?:_sent)?(-[0-9]+)?(?:\.json)?\.txt", re.IGNORECASE)  # as on Windows
_SHOWN_NAME = "scops.shown"
_PATIENCE_SECONDS = 10


@dataclass(frozen=True)
class Entry:
    """One of scops's lines in a results file."""

    number: str  # as in the name of the file
    line: str
    fields: Mapping[str, Any]
    is_sent: bool

    @property
    def proof_md5(self) -> object:
        proof = self.fields.get("proof")
        return proof.get("md5") if isinstance(proof, dict) else None


def results_paths(folder: Path, number: str) -> list[Path]:
    """The files that share a list of sent results."""
    return [folder / f"results{number}.txt", *([] if number else [folder / mfaktc.RESULTS])]


def results_path(folder: Path, number: str, test: str) -> Path:
    """Where a new result goes."""
    return results_paths(folder, number)[-1 if test == "tf" and mfaktc.is_its_folder(folder) else 0]


def sent_path(folder: Path, number: str) -> Path:
    return folder / f"results_sent{number}.txt"


def entries(folder: Path) -> list[Entry]:
    """Also those that are left only in the list of sent ones."""
    matches = (_NAME.fullmatch(path.name) for path in folder.glob("results*"))
    found = []
    for number in sorted({match[1] or "" for match in matches if match}):
        sent = dict.fromkeys(text.read(sent_path(folder, number)).cleaned())
        written = (line for path in results_paths(folder, number) for line in text.read(path).cleaned())
        for line in sent | dict.fromkeys(written):
            if fields := result_lines.decode(line):
                found.append(Entry(number, line, fields, line in sent))
    return found


def unsent(folder: Path) -> list[Entry]:
    return [entry for entry in entries(folder) if not entry.is_sent]


def instructions(waiting: Sequence[Entry]) -> str:
    large = [isinstance(p := entry.fields.get("exponent"), int) and p >= LARGE_EXPONENT for entry in waiting]
    if all(large):
        return f"Submit the lines above at {LARGE_FORM}"
    others = f", but submit those with exponents above {LARGE_EXPONENT:,} at {LARGE_FORM}" if any(large) else ""
    return f"Log in at {FORM} and paste the lines above{others}"


def describe(waiting: Sequence[Entry]) -> str:
    """Their count and age."""
    count = "1 result awaits" if len(waiting) == 1 else f"{len(waiting):,} results await"
    age = oldest_age(waiting)
    return f"{count} manual submission" + (
        "" if age is None else f", {'the oldest ' * (len(waiting) > 1)}for {duration(age)}"
    )


def reminder(folder: Path) -> str | None:
    waiting = unsent(folder)
    return f"{describe(waiting)}: see `scops results{'' if folder == Path() else f' {folder}'}`" if waiting else None


def oldest_age(waiting: Sequence[Entry]) -> float | None:
    """In seconds."""
    for timestamp in sorted(str(entry.fields.get("timestamp")) for entry in waiting):
        with contextlib.suppress(ValueError):
            written = datetime.strptime(timestamp, result_lines.TIME_FORMAT).replace(tzinfo=UTC)
            return max(0.0, (datetime.now(UTC) - written).total_seconds())
    return None


def note_shown(folder: Path, shown: Sequence[Entry]) -> None:
    if shown:
        SHOWN.write(folder / _SHOWN_NAME, Record({"lines": [entry.line for entry in shown]}))


def mark_shown_as_sent(folder: Path) -> list[Entry]:
    """Only those: a result that came in while the user was at the form has not been submitted."""
    path, busy = folder / _SHOWN_NAME, f"another scops is marking results in {folder}"
    with exclusive(folder / "scops-results.lock", busy, _PATIENCE_SECONDS):
        shown: dict[str, None] = {}
        with contextlib.suppress(DamagedFile):
            shown = dict.fromkeys(SHOWN.read(path).fields["lines"] if path.exists() else [])
        known = entries(folder)
        marked = [entry for entry in known if not entry.is_sent and entry.line in shown]
        # People empty the results file once they have pasted it, and the proofs must go all the same.
        kept = {entry.line for entry in known}
        marked += [Entry("", line, result_lines.decode(line) or {}, False) for line in shown if line not in kept]
        for number in {entry.number for entry in marked}:
            text.append(sent_path(folder, number), *(entry.line for entry in marked if entry.number == number))
        remove(path)
    return marked


def held_proofs(folder: Path) -> list[Path]:
    return sorted((folder / HELD_PROOFS).glob(f"*{proof_file.SUFFIX}"))


def stray_proof_warnings(folder: Path) -> list[str]:
    """For the held proofs that nothing would ever release, as their lines have been deleted."""
    held = held_proofs(folder)
    exponents = {str(entry.fields.get("exponent")) for entry in entries(folder)} if held else set()
    return [
        f"warning: no results file has the line of {path}. If it was submitted, move that to {folder / RELEASED_PROOFS}"
        for path in held
        if (exponent := path.name.partition("-")[0]) not in exponents
        and not (exponent.isdigit() and any(folder.glob(f"M{exponent}-prp*")))  # else the line is yet to come
    ]


def release_proofs(folder: Path) -> list[Path]:
    """Moves the proofs of sent results to where AutoPrimeNet looks. Returns their new paths."""
    held, released = held_proofs(folder), []
    sent = [entry for entry in entries(folder) if entry.is_sent and entry.proof_md5] if held else []
    for path in held:
        name = re.match(r"([0-9]+)-([0-9]+)", path.name)
        wanted = [entry.proof_md5 for entry in sent if name and entry.fields.get("exponent") == int(name[1])]
        try:
            if name and wanted and (md5 := proof_file.md5(path)) and md5 in wanted:
                target = proof_file.place(folder / RELEASED_PROOFS, int(name[1]), int(name[2]), md5)
                target.parent.mkdir(exist_ok=True)
                replace(path, target)
                released.append(target)
        except OSError as error:
            if path.exists():  # else another scops has just moved it
                raise StorageError(f"cannot move {path} to {folder / RELEASED_PROOFS}: {error.strerror}") from error
    return released
