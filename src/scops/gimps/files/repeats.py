"""Lines whose assignments already have results. An editor that still had the old file open can bring one back."""

import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from scops.gimps.files import result_index, result_lines, tasks
from scops.gimps.files.result_index import ResultIndex
from scops.gimps.files.tasks import Task

Results = Sequence[Mapping[str, Any]]


def rest_of(line: str, task: Task, index: ResultIndex) -> str | None:
    """The line without the work that has been reported, or None if that is all of it.

    A task without an ID is left alone: its user may well want it run again.
    """
    if not (task.aid and (reported := index.of_assignment(task.aid, task.exponent))):
        return line
    with contextlib.suppress(ValueError, KeyError, TypeError):  # someone has altered a result
        if task.test == "tf":
            return _rest_of_range(line, task, _of(task, reported))
        if any(_answers(result, task) for result in _of(task, reported)):
            return None
        if (pm1 := task.pm1_first) and (results := _of(pm1, reported)):
            return None if any(result["status"] == "F" for result in results) else tasks.with_pm1_done(line)
    return line


def reported_factors(folder: Path, exponent: int) -> set[int]:
    """Those in scops's results there, of any kind of work."""
    return result_index.current(folder).factors(exponent)


def _of(task: Task, reported: Results) -> Results:
    found = (result for result in reported if result.get("worktype") == result_lines.WORK_TYPES[task.test])
    return [result for result in found if tuple(map(int, result.get("known-factors", []))) == task.factors]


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
