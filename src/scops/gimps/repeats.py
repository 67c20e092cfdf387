"""Lines whose assignments already have results. An editor that still had the old file open can bring one back."""

import contextlib
import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from scops.gimps import result_lines, submission, tasks
from scops.gimps.tasks import Task

Results = list[Mapping[str, Any]]


class Reported:
    """A task without an ID is left alone: its user may well want it run again."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @functools.cached_property
    def _results(self) -> dict[tuple[str, str, str], Results]:
        found: dict[tuple[str, str, str], Results] = {}
        for fields in (entry.fields for entry in submission.entries(self._folder) if entry.fields.get("aid")):
            key = str(fields["aid"]), str(fields.get("exponent")), str(fields.get("worktype"))
            found.setdefault(key, []).append(fields)
        return found

    def rest_of(self, line: str, task: Task) -> str | None:
        """The line without the work that has been reported, or None if that is all of it."""
        with contextlib.suppress(ValueError, KeyError, TypeError):  # someone has altered a result
            if task.test == "tf":
                return _rest_of_range(line, task, self._of(task))
            if any(_answers(result, task) for result in self._of(task)):
                return None
            if results := self._of(task.pm1_first):
                return None if any(result["status"] == "F" for result in results) else tasks.with_pm1_done(line)
        return line

    def _of(self, task: Task | None) -> Results:
        if not (task and task.aid):
            return []
        found = self._results.get((task.aid, str(task.exponent), result_lines.WORK_TYPES[task.test]), [])
        return [result for result in found if tuple(map(int, result.get("known-factors", []))) == task.factors]


def reported_factors(folder: Path, exponent: int) -> set[int]:
    """Those in scops's results there, of any kind of work."""
    found: set[int] = set()
    for fields in (entry.fields for entry in submission.entries(folder) if entry.fields.get("exponent") == exponent):
        with contextlib.suppress(ValueError, TypeError):  # someone has altered a result
            found.update(map(int, fields.get("factors", [])))
    return found


def _answers(result: Mapping[str, Any], task: Task) -> bool:
    if task.test == "pm1" and task.pm1 and result["status"] != "F":
        return bool(result["b1"] >= (task.pm1.b1 or 0) and result.get("b2", result["b1"]) >= (task.pm1.b2 or 0))
    return int(result.get("squarings", 0)) == task.squarings


def _rest_of_range(line: str, task: Task, results: Results) -> str | None:
    is_complete, low = {result["bithi"]: result["rangecomplete"] for result in results}, task.low
    while low + 1 in is_complete:
        low += 1
        if low == task.high or not is_complete[low]:
            return None
    return line if low == task.low else tasks.with_low(line, low)
