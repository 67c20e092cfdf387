"""Where a joined folder stands with PrimeNet, for `scops status` and `scops results`. It needs no lock."""

import time
from dataclasses import asdict, dataclass
from pathlib import Path

from scops.base.errors import DamagedFile
from scops.gimps.files import result_lines, submission
from scops.gimps.primenet import account
from scops.gimps.primenet.account import DAY_SECONDS, Ledger, RefusedResult

_RECENT_SECONDS, _MOST_NAMED = 30 * DAY_SECONDS, 5  # of the refusals that count as problems


@dataclass(frozen=True)
class Standing:
    """The attributes are keys of the commands' JSON."""

    user: str
    computer: str
    credit: float  # GHz-days
    accepted: int
    refused: list[RefusedResult]
    unsent_proofs: int
    problems: list[str]

    def as_json(self) -> dict[str, object]:
        return asdict(self)


def read(folder: Path) -> Standing | None:
    """None unless the folder has joined. Raises StorageError."""
    if not (joined := account.read(folder)):
        return None
    ledger = _ledger(folder)
    recent = [each for each in ledger.refused if time.time() - each.time < _RECENT_SECONDS]
    problems = [*ledger.problems, *(describe(folder, each) for each in recent[-_MOST_NAMED:])]
    proofs = len(submission.held_proofs(folder)) + len(submission.proofs_in(folder / submission.RELEASED_PROOFS))
    return Standing(joined.user, joined.computer, ledger.credit, ledger.accepted, ledger.refused, proofs, problems)


def refusals(folder: Path) -> list[RefusedResult]:
    """They stay after the folder has left. Raises StorageError."""
    return _ledger(folder).refused


def _ledger(folder: Path) -> Ledger:
    try:
        return account.read_ledger(folder)
    except DamagedFile as error:
        return Ledger(problems=[str(error)])


def describe(folder: Path, refused: RefusedResult) -> str:
    if not (fields := result_lines.decode(refused.line)):
        return f"a proof was refused, and is kept as {folder / (refused.proof or '')}: {refused.reason}"
    proof = f", and so is its proof, as {folder / refused.proof}" if refused.proof else ""
    result = f"the {fields.get('worktype')} result of M{fields.get('exponent')}"
    return f"{result} was refused, with {refused.reason}. Its line is kept{proof}"
