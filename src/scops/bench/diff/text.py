"""A comparison in words and tables."""

import statistics
from collections.abc import Iterator

from scops.bench.diff.comparison import Comparison, Difference
from scops.bench.sensitivity import can_tell
from scops.bench.wording import change, counted, listed, number, one_line

Table = list[list[str]]

_MOST_NOTES = 5
_TITLES = {"card": "Card-bound", "host": "Host-bound", "unknown": "Not known to be either"}
_CAUSES = {
    "clock": "Down to the clock",
    "card": "Down to the card or its driver",
    "host": "Down to the host (its processor, memory, bus or driver)",
    "unknown": "Of unknown cause",
}


def sources(comparison: Comparison) -> Iterator[str]:
    for place, (letter, source) in enumerate((("A", comparison.a), ("B", comparison.b))):
        facts = list(dict.fromkeys(filter(None, (source.name, source.device))))
        core, memory = [row.core_mhz for row in comparison.compared], [row.memory_mhz for row in comparison.compared]
        for name, clocks in (("core", core), ("memory", memory)):
            if any(clocks):
                facts.append(f"{name} {statistics.median(both[place] for both in clocks if both):,.0f} MHz")
        yield one_line(f"{letter}: {', '.join(facts)}")
        yield from (one_line(f"   {note[:500]}") for note in source.notes[:_MOST_NOTES])


def findings(comparison: Comparison) -> Iterator[str]:
    """The changes are in speed, from the first side to the second."""
    rows, left_out = comparison.compared, len(comparison.not_compared)
    if not rows:
        yield "Nothing can be compared: no test has a figure on both sides, with the same version and arguments."
        return
    causes = dict(_CAUSES)
    if any(row.cause == "card" and not row.core_mhz for row in rows):
        causes["card"] = "Down to the card, its clocks or its driver"
    for cause, words in causes.items():
        largest: dict[str, float] = {}  # of each test's APIs
        for row in sorted(rows, key=lambda row: -max(row.ratio, 1 / row.ratio)):
            if row.cause == cause:
                largest.setdefault(row.test, row.ratio)
        if largest:
            yield one_line(f"{words}: {listed([f'{test} ({change(ratio)})' for test, ratio in largest.items()])}.")
    if same := sum(row.cause == "none" for row in rows):
        yield f"No difference beyond 1% or the noise: {same} of {counted(len(rows), 'figure')}."
    if lone := sum(not row.has_scatter and row.cause != "none" for row in rows):
        yield f"The scatter of {counted(lone, 'figure')} is not known, so a change of a few percent there may be noise."
    if left_out:
        yield f"Not compared: {counted(left_out, 'figure')}."


def advice(comparison: Comparison) -> Iterator[str]:
    rows = [row for row in comparison.compared if row.bound != "host"]
    if rows and not any(row.scaled_by for row in rows):
        yield "The clocks are not known, so nothing is scaled by them. Give them in MHz with --clock A,B."
    elif rows and not comparison.same_model:
        yield "There is no sensitivity, because the cards are of different models."
    elif any(all(mhz and can_tell(mhz) for mhz in (r.core_mhz, r.memory_mhz)) and not r.sensitivity for r in rows):
        yield "Where both clocks changed there is no sensitivity: change one at a time."


def tables(comparison: Comparison) -> Iterator[Table]:
    for bound, title in _TITLES.items():
        if rows := [row for row in comparison.compared if row.bound == bound]:
            head = [title, "api", "A", "B", "unit", "B's speed", "clock", "per clock", "cause"]
            yield _table(head, [_cells(row) for row in rows])
    sensitivities = [
        [row.test, row.api or "", row.sensitivity.describe(row.changed_clock)]
        for row in comparison.compared
        if row.sensitivity and row.changed_clock
    ]
    if sensitivities:
        yield _table(["Sensitivity", "api", ""], sensitivities)
    if rest := [[row.test, row.api or "", row.reason] for row in comparison.not_compared]:
        yield _table(["Not compared", "api", "reason"], rest)


def _cells(row: Difference) -> list[str]:
    scaled = [f"{row.scaled_by} {change(row.ratio / row.per_clock)}", change(row.per_clock)] if row.per_clock else []
    figures = [number(row.a), number(row.b), row.unit, change(row.ratio)]
    cause = "no difference" if row.cause == "none" else row.cause
    return [row.test, row.api or "", *figures, *(scaled or ["", ""]), cause]


def _table(head: list[str], rows: Table) -> Table:
    """A table without the columns that are empty."""
    used = [place for place in range(len(head)) if not place or any(row[place] for row in rows)]
    return [[one_line(row[place][:200]) for place in used] for row in (head, *rows)]
