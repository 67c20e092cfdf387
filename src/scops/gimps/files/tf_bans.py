"""Cards that have failed the audit of trial factoring, and the "no factor" results that are then in doubt.

A result line does not name its card, so each card has a list of the levels that it searched. A banned card's list is
deleted once its results have been dealt with. So while a ban and a list exist together, `hold_back` has work to do.
"""

import contextlib
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from scops.base import store
from scops.base.errors import DamagedFile
from scops.base.store import Format, Record
from scops.gimps.files import journal, result_lines, submission, worktodo
from scops.mersenne.tf.finder import HOST

BAN = Format("tf-ban", 1)
HELD_BACK = Format("tf-held-back", 1)
_BAN_PREFIX, _LIST_PREFIX, _HELD_BACK_NAME = "tf-ban-", "tf-levels-", "tf-held-back"
_LIST_TITLE = "scops tf-levels 1\n"


def ban(folder: Path, card: str, name: str, reason: str) -> None:
    """Bans the card that has that device id. Raises StorageError."""
    with store.trying_to(f"write {_path(folder, _LIST_PREFIX, card)}"):
        store.retrying(lambda: _append(folder, card, ""))
    BAN.write(_path(folder, _BAN_PREFIX, card), Record({"card": card, "name": name, "reason": reason}))


def banned(folder: Path) -> dict[str, str]:
    """Why each card is refused, by its id, and also by its name, which earlier checkpoints have in place of the id."""
    found: dict[str, str] = {}
    for path in (folder / name for name in store.names(folder) if name.startswith(_BAN_PREFIX)):
        fields: Mapping[str, Any] = {"card": path.name.removeprefix(_BAN_PREFIX), "name": "a card"}
        with contextlib.suppress(DamagedFile):  # the ban stands
            fields = BAN.read(path).fields
        refusal = f"{fields['name']} has failed an audit of trial factoring. Once it is repaired, delete {path}"
        found |= dict.fromkeys((fields["card"], fields["name"]), refusal)
    return found


def note_result(folder: Path, cards: Iterable[str], result: Mapping[str, Any]) -> None:
    """Adds a result to its cards' lists. One that is in no list counts as every card's, so a failure does no harm."""
    for card in set(cards) - {HOST}:
        with contextlib.suppress(OSError):
            _append(folder, card, f"{_key(result)}\n")


def hold_back(folder: Path, notice: Callable[[str], None]) -> None:
    """Takes the unsent "no factor" results of banned cards out of the results files, and queues their levels again.

    Only the folder's holder may. Each step can be repeated. Raises Locked, or StorageError.
    """
    names = set(store.names(folder))
    lists = {name for name in names if name.startswith(_LIST_PREFIX)}
    if not (due := {name for name in lists if name.replace(_LIST_PREFIX, _BAN_PREFIX, 1) in names}):
        return
    contents = {name: store.read_bytes(folder / name) or b"" for name in lists}
    is_result_coming = any(path.stem.endswith("-tf") for path in journal.pending(folder))
    keys = {name: set(content.decode("ascii", "replace").splitlines()) for name, content in contents.items()}
    doubted, others = (set[str]().union(*(keys[name] for name in group)) for group in (due, lists - due))
    path = folder / _HELD_BACK_NAME
    queued, held = _read_held_back(path)
    for entry in submission.unsent(folder):
        result = result_lines.decode(entry.line) or {}
        if _is_from_a_card_without_a_factor(result) and (_key(result) in doubted or _key(result) not in others):
            held[entry.line] = entry.number
    if held:
        HELD_BACK.write(path, Record({"queued": queued, "to_queue": held}))
        for number in set(held.values()):
            lines = [line for line in held if held[line] == number]
            submission.withdraw(folder, number, lines)
            worktodo.add(folder, number, [_work_line(result_lines.decode(line) or {}) for line in lines], notice)
        HELD_BACK.write(path, Record({"queued": queued | held, "to_queue": {}}))
        notice(
            f'warning: the unsent "no factor" results of a card that failed its audit, {len(held):,} in all, are moved '
            f"to {path}. Do not submit them: their levels are in the queue again"
        )
    for name in due:
        if not is_result_coming and store.read_bytes(folder / name) == contents[name]:
            store.remove(folder / name)


def _read_held_back(path: Path) -> tuple[dict[str, str], dict[str, str]]:
    try:
        fields = HELD_BACK.read(path).fields if store.status(path) else {}
    except DamagedFile as error:
        store.set_aside(path, error)
        fields = {}
    return dict(fields.get("queued", {})), dict(fields.get("to_queue", {}))


def _is_from_a_card_without_a_factor(result: Mapping[str, Any]) -> bool:
    is_whole = all(isinstance(result.get(name), int) for name in ("exponent", "bitlo", "bithi"))
    return is_whole and result.get("status") == "NF" and result["program"].get("kernel") != "gmp"


def _key(result: Mapping[str, Any]) -> str:
    return f"{result['exponent']} {result['bithi']} {result.get('timestamp')}"


def _work_line(result: Mapping[str, Any]) -> str:
    return "Factor=" + ",".join(str(result[name]) for name in ("aid", "exponent", "bitlo", "bithi") if name in result)


def _append(folder: Path, card: str, text: str) -> None:
    with _path(folder, _LIST_PREFIX, card).open("a", encoding="ascii", newline="\n") as file:
        file.write(text if file.tell() else _LIST_TITLE + text)


def _path(folder: Path, prefix: str, card: str) -> Path:
    return folder / (prefix + re.sub("[^A-Za-z0-9-]", "_", card))
