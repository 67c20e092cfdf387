"""The part of a test that it is no great loss to give up, if its P-1 finds a factor."""

from pathlib import Path

from scops.gimps.compat import takeover
from scops.gimps.files.tasks import Task

_SHARE = 0.05


def iterations(test: Task) -> int:
    return int(_SHARE * test.exponent)


def is_past(folder: Path, test: Task) -> bool:
    return takeover.newest_iteration(folder, test.test, test.exponent) > iterations(test)
