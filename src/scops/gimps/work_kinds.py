"""The kinds of work that a card can be set to, and which lines each of them takes."""

import contextlib
from collections.abc import Collection

from scops.base.errors import InputError
from scops.base.quantities import parse_integer

# By the kind of a task: the names, and PrimeNet's work preferences, that ask for it.
_ASKED_BY = {
    "double-check": ("double-check", "101", "106", "151", "155", "156"),
    "first-test": ("first-test", "record", "100", "102", "104", "150", "152", "153", "154"),
    "cofactor": ("cofactor", "160", "161"),
    "pm1": ("pm1", "4"),
    "tf": ("tf", "1", "2", "12"),
}
_SERVERS_CHOICE = "0"
_TASK_KINDS = {word: kind for kind, words in _ASKED_BY.items() for word in words}
NAMES = [word for word in _TASK_KINDS if not word.isdigit()]


def parse(text: str, label: str) -> str:
    """A kind's name, or PrimeNet's number for it as text. Raises InputError."""
    word = "-".join(text.lower().replace("_", " ").split()).replace("p-1", "pm1")
    with contextlib.suppress(InputError):
        word = str(parse_integer(word, label))
    if word not in _TASK_KINDS and word != _SERVERS_CHOICE:
        raise InputError(f"{label} takes {', '.join(NAMES)} or PrimeNet's number for one of them, not {text[:80]!r}")
    return word


def takes(own: str | None, task_kind: str, every_card: Collection[str | None]) -> bool:
    """Whether a card that is set to `own` takes such a task. Any card takes what none is set to, so nothing starves."""
    return _suits(own, task_kind) or not any(_suits(other, task_kind) for other in every_card)


def is_factoring(kind: str | None) -> bool:
    return _TASK_KINDS.get(kind or _SERVERS_CHOICE) in ("tf", "pm1")


def _suits(own: str | None, task_kind: str) -> bool:
    if (wanted := _TASK_KINDS.get(own or _SERVERS_CHOICE)) is None:
        return True
    return wanted != "tf" if task_kind == "cert" else wanted == task_kind
