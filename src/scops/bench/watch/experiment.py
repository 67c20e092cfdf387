"""The deciding experiment: the user has changed one clock, and timed a task before and after."""

import re
from dataclasses import dataclass
from typing import Literal

from scops.base.errors import InputError
from scops.bench.sensitivity import sensitivity

Clock = Literal["core", "memory"]

_NUMBER = r"(?:\d{1,12}(?:\.\d{0,12})?|\.\d{1,12})"
_CLOCK = re.compile(rf"({_NUMBER})\s*(?:mhz)?")
_TIME = re.compile(rf"((?:\d{{1,6}}:){{0,2}}{_NUMBER})\s*s?")
_SMALL_CHANGE, _WIDEST_RANGE = 0.04, 100


@dataclass(frozen=True)
class Outcome:
    """These fields are the keys of the JSON. The changes are fractions."""

    clock: Clock
    clock_change: float
    time_change: float
    sensitivity: float
    limit: Literal["core", "memory", "mixed"] | None
    evidence: list[str]


def decide(clock: Clock, clocks: str, times: str) -> Outcome:
    """Each text is BEFORE,AFTER. A time is in seconds, or as BOINC shows it: 1:02:03. Raises InputError."""
    found = sensitivity(
        _pair(clocks, _CLOCK, f"--{clock}-clock takes two clocks in MHz, such as 7000,6500"),
        _pair(times, _TIME, "--times takes two times, such as 612,618 or 10:12,10:18"),
    )
    if not 1 / _WIDEST_RANGE < 1 + found.clock_change < _WIDEST_RANGE:
        raise InputError(f"no clock changes as much as {clocks.strip()}: give both in MHz")
    other = "memory" if clock == "core" else "core"
    meaning = {
        "follows": f"A faster {clock} clock shortens tasks nearly in proportion.",
        "partly": f"Try the {other} clock too: what follows neither clock is spent on the host or the bus.",
        "independent": f"A lower {clock} clock may save power at little cost. Try the {other} clock next.",
        "other_cause": "Compare like tasks with nothing else running, and watch that the clock really held.",
    }[found.dependence]
    evidence = [f"{found.describe(clock).capitalize()}.", meaning]
    if abs(found.clock_change) < _SMALL_CHANGE:
        evidence.append("So small a change is easily lost in the spread of task times: average several tasks.")
    limit: Literal["core", "memory", "mixed"] | None = None
    if found.dependence in ("follows", "partly"):
        limit = clock if found.dependence == "follows" else "mixed"
    return Outcome(clock, found.clock_change, found.time_change, found.value, limit, evidence)


def _pair(text: str, form: re.Pattern[str], wanted: str) -> tuple[float, float]:
    matches = [form.fullmatch(part.strip().lower()) for part in text.split(",")]
    values = [sum(float(n) * 60**place for place, n in enumerate(reversed(m[1].split(":")))) for m in matches if m]
    if not len(values) == len(matches) == 2:
        raise InputError(f"{wanted}, not {text.strip()[:80]!r}")
    return values[0], values[1]
