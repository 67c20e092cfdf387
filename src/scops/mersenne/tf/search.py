"""`scops.trial_factor`: runs a search, and words the result."""

import contextlib
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from scops.base.job import JobContext
from scops.mersenne.choice import Wishes
from scops.mersenne.primality import Folder
from scops.mersenne.tf.checkpoints import Checkpoint, Standings
from scops.mersenne.tf.finder import Finder
from scops.mersenne.tf.request import Request
from scops.mersenne.tf.runner import Peer, Runner
from scops.runtime.device import Device
from scops.runtime.discovery import Which


@dataclass(frozen=True)
class Result:
    """The attributes are the keys of the command's JSON: docs/trial-factoring.md describes them."""

    exponent: int
    low: int
    high: int
    only_class: int | None
    factors: list[int]
    complete: bool
    ghz_days: float
    ghz_days_per_day: float
    seconds: float
    device: str
    api: str
    plan: str
    errors: int
    near_misses: int
    expected_near_misses: float

    def as_json(self) -> dict[str, Any]:
        """Other languages would round a factor that is written as a number."""
        return asdict(self) | {"factors": [str(factor) for factor in self.factors]}


@dataclass(frozen=True)
class Extras:
    """What a search that has a folder can do beside finding factors."""

    patience: float = 0  # seconds to wait for another process to let go of the exponent
    peer: Peer | None = None
    enough_seconds: float = math.inf  # the search ends with the level that takes it past these
    # Takes charge of the levels that were searched, and of their checkpoint. It is told if a factor ended the search.
    deliver: Callable[[Standings, bool], None] | None = None


_NO_EXTRAS = Extras()


def trial_factor(
    exponent: int,
    low: int,
    high: int,
    device: Device | Which = None,
    *,
    only_class: int | None = None,
    stop_after_factor: str = "never",
    dir: Folder = None,
) -> Result:
    """Finds the prime factors of 2^exponent - 1 between 2^low and 2^high. `dir` keeps checkpoints.

    `only_class` narrows the search to the factors 2kp + 1 with that k mod 4620. `stop_after_factor` may be "level" or
    "class", to end with the bit level or the class that has the first.
    """
    return run_search(Request(exponent, low, high, only_class, stop_after_factor), Wishes(device), dir, JobContext())


def run_search(
    request: Request, wishes: Wishes, folder: Folder, context: JobContext, extras: Extras = _NO_EXTRAS
) -> Result:
    """A search of one class touches no file, so that it can never pass for a whole level."""
    is_kept = folder is not None and request.only_class is None
    checkpoint = Checkpoint(Path(folder or ""), request.exponent, context.reporter) if is_kept else None
    with checkpoint.reserved(extras.patience) if checkpoint else contextlib.nullcontext():
        finder = Finder(request.exponent, wishes, context)
        runner = Runner(request, finder, checkpoint, extras.peer, context)
        runner.run(extras.enough_seconds)
        result = _result(request, runner, finder)
        if checkpoint and extras.deliver:
            runner.secure()
            try:
                context.wait_for_disk(partial(extras.deliver, runner.searched, runner.has_stopped_at_factor))
            except BaseException:
                runner.save_if_possible()
                raise
        elif checkpoint:
            checkpoint.finish(request.low, max(runner.searched), result.as_json())
        return result


def _result(request: Request, runner: Runner, finder: Finder) -> Result:
    standings = runner.searched.values()
    return Result(
        exponent=request.exponent,
        low=request.low,
        high=max(runner.searched),
        only_class=request.only_class,
        factors=sorted({prime for standing in standings for prime in standing.factors}),
        complete=request.high in runner.searched and not any(standing.left for standing in standings),
        ghz_days=runner.meter.ghz_days,
        ghz_days_per_day=runner.meter.ghz_days_per_day,
        seconds=runner.meter.seconds,
        device=finder.device_name,
        api=finder.api,
        plan=finder.plan,
        errors=finder.errors,
        near_misses=finder.near_misses,
        expected_near_misses=finder.expected_near_misses,
    )
