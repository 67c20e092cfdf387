"""Runs trial factoring over a range of levels, and builds its result."""

import contextlib
import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from scops.base.job import JobContext
from scops.mersenne.tf.audit import Unreliable
from scops.mersenne.tf.checkpoints import LevelStates, TfCheckpoint
from scops.mersenne.tf.finder import Finder
from scops.mersenne.tf.request import TfRequest
from scops.mersenne.tf.runner import TfPeer, TfRunner
from scops.runtime.discovery import DeviceRequest


@dataclass(frozen=True)
class TfResult:
    """The attributes are the keys of the command's JSON: docs/reference/trial-factoring.md describes them."""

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
class TfExtras:
    """What a search that has a folder can do beside finding factors."""

    patience: float = 0  # seconds to wait for another process to let go of the exponent
    peer: TfPeer | None = None
    enough_seconds: float = math.inf  # the search ends with the level that takes it past these
    # Takes charge of the levels that were searched, and of their checkpoint. It is told if a factor ended the search.
    deliver: Callable[[LevelStates, bool], None] | None = None
    kept_levels: Collection[int] = ()  # that stay in the checkpoint at the end, for other work that needs them
    banned: Mapping[str, str] = field(default_factory=dict)  # why each of these devices may search nothing, by its id
    ban: Callable[[str, str, str], None] | None = None  # takes the id and name of one that fails its audit, and why


def run_search(
    request: TfRequest,
    device_request: DeviceRequest,
    folder: Path | None,
    context: JobContext,
    extras: TfExtras = TfExtras(),
) -> TfResult:
    """A search of one class touches no file, so that it can never pass for a whole level."""
    checkpoint = (
        TfCheckpoint(folder, request.exponent, context.reporter) if folder and request.only_class is None else None
    )
    with checkpoint.reserved(extras.patience) if checkpoint else contextlib.nullcontext():
        finder = Finder(request.exponent, device_request, context, extras.banned)
        runner = TfRunner(request, finder, checkpoint, extras.peer, context)
        try:
            runner.run(extras.enough_seconds)
        except Unreliable as error:
            if extras.ban and finder.device_id not in extras.banned:
                context.wait_for_disk(partial(extras.ban, finder.device_id, finder.device_name, str(error)))
            raise
        result = _result(request, runner, finder)
        if checkpoint and extras.deliver:
            runner.secure()
            try:
                context.wait_for_disk(partial(extras.deliver, runner.searched, runner.has_stopped_at_factor))
            except BaseException:
                runner.save_if_possible()
                raise
        elif checkpoint:
            if extras.kept_levels:
                runner.secure()
                context.wait_for_disk(runner.save)
            checkpoint.finish(request.low, max(runner.searched), result.as_json(), extras.kept_levels)
        return result


def _result(request: TfRequest, runner: TfRunner, finder: Finder) -> TfResult:
    states = runner.searched.values()
    return TfResult(
        exponent=request.exponent,
        low=request.low,
        high=max(runner.searched),
        only_class=request.only_class,
        factors=sorted({prime for state in states for prime in state.factors}),
        complete=request.high in runner.searched and not any(state.left for state in states),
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
