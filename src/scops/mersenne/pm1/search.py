"""One P-1 search, and its two halves for a caller that has other work for the device while the host takes the GCD.

Such a caller takes these steps:
    task = Pm1Task(exponent, b1, b2)                   # `best_bounds` finds good bounds
    run_stages(task, folder, device_request, context)  # returns at once if only the GCD is left
    result = conclude(task, folder)                    # in any process, such as a Worker
    Pm1Checkpoints(folder, task, reporter).discard()   # once the result is safe
"""

import contextlib
import math
import numbers
import time
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from gmpy2 import mpz

from scops.base.errors import CheckFailed, CompileError, DeviceError, InputError, StorageError
from scops.base.job import JobContext
from scops.base.progress import Reporter
from scops.base.stop import Stop, Stopped
from scops.mersenne.engine.recovery import run_with_recovery
from scops.mersenne.numbers import factors
from scops.mersenne.pm1 import gcd, polynomial, stage1, stage2
from scops.mersenne.pm1.bounds import Bounds, estimate
from scops.mersenne.pm1.checkpoints import Pm1Checkpoints
from scops.mersenne.pm1.choice import FactoringChooser
from scops.mersenne.pm1.monitor import Pm1Monitor
from scops.mersenne.pm1.state import Pm1State
from scops.mersenne.pm1.state import Pm1Task as Pm1Task
from scops.runtime.discovery import DeviceRequest

_WORTH_KEEPING_SECONDS = 60
_FAULTS_BEFORE_PAIRING = 4  # in a row


@dataclass(frozen=True)
class Pm1Result:
    """The attributes are the keys of the command's JSON: docs/reference/pm1.md describes them."""

    exponent: int
    factors: list[int]  # new ones, each confirmed, ascending
    b1: int
    b2: int  # as far as stage 2 is complete; b1 if there was none, or if a factor from stage 1 ended it
    b2_start: int  # b1, unless stage 2 left out the primes up to this
    device: str
    api: str
    plan: str
    fft_length: int  # in words; 0 for GMP
    errors: dict[str, int]
    round_off: float

    def as_json(self) -> dict[str, object]:
        return asdict(self) | {"factors": [str(factor) for factor in self.factors]}


def memory_bytes(gigabytes: float | None) -> int | None:
    if gigabytes is not None and not (isinstance(gigabytes, numbers.Real) and 1e-9 <= gigabytes < math.inf):
        raise InputError(f"the memory must be a number of GB above 0, not {gigabytes!r}")
    return None if gigabytes is None else int(min(gigabytes, 1e6) * 1e9)


def describe(exponent: int, bounds: Bounds) -> str:
    """A line to show before the work begins."""
    chance = _chance(bounds)
    return f"M{exponent}: P-1 with B1 = {bounds.b1:,} and B2 = {bounds.b2:,}, whose chance of a factor is {chance}"


def _chance(bounds: Bounds) -> str:
    return f"{100 * bounds.chance:.2g}%" if bounds.chance >= 1e-4 else "under 0.01%"


def search(
    task: Pm1Task,
    folder: Path | None,
    device_request: DeviceRequest,
    context: JobContext,
    memory: int | None = None,
    keep: bool = False,
    preface: str = "",
) -> Pm1Result:
    """Runs both halves. `memory` is in bytes. `keep` leaves the last checkpoint, to raise B2 later.

    `preface` is shown when the work begins, so that a refusal stands alone.
    """
    checkpoints, began = None if folder is None else Pm1Checkpoints(folder, task, context.reporter), time.monotonic()
    with checkpoints.reserved() if checkpoints else contextlib.nullcontext():
        monitor = _run(task, checkpoints, device_request, context, memory, preface)
        monitor.save_if_possible()
        result = _result(task, monitor.base, _factors_unless_stopped(monitor, context.stop))
        if checkpoints:
            is_worth_keeping = monitor.is_resumed or time.monotonic() - began >= _WORTH_KEEPING_SECONDS
            checkpoints.finish(result.as_json() if is_worth_keeping else None, keep)
        return result


def run_stages(
    task: Pm1Task,
    folder: Path,
    device_request: DeviceRequest,
    context: JobContext,
    memory: int | None = None,
    patience: float = 0,
) -> None:
    """The device's half: runs or resumes both stages, and leaves their residues in the folder.

    `memory` is in bytes, and `patience` the seconds to wait for another process to let go of the search. Raises
    Stopped, or StorageError if the last checkpoint cannot be written.
    """
    checkpoints = Pm1Checkpoints(folder, task, context.reporter)
    with checkpoints.reserved(patience):
        monitor = _run(task, checkpoints, device_request, context, memory)
        monitor.secure("P-1 is done but for its GCD")
        context.wait_for_disk(monitor.save)


def conclude(task: Pm1Task, folder: Path) -> Pm1Result:
    """The host's half, which needs no device and changes no file. It cannot be interrupted: run it in a Worker."""
    state = Pm1Checkpoints(folder, task, Reporter()).peek()
    if state is None or not state.is_complete(task):
        raise StorageError(f"{folder} has no checkpoint from the end of P-1 on M{task.exponent}")
    arguments = _last_gcd(task, state)
    return _result(task, state, gcd.factors_in(*arguments) if arguments else [])


def _run(
    task: Pm1Task,
    checkpoints: Pm1Checkpoints | None,
    device_request: DeviceRequest,
    context: JobContext,
    memory: int | None,
    preface: str = "",
) -> Pm1Monitor:
    """Goes on from the newest checkpoint. The monitor's base is then complete, and the device is free."""
    saved = checkpoints.load() if checkpoints else None
    monitor = Pm1Monitor(task, saved or stage1.start(task), checkpoints, context)
    if saved:
        monitor.notice(f"resuming {saved.place(task)}, from the checkpoint in {monitor.folder}")
    if not monitor.base.is_complete(task):
        slots = stage2.FIRST_BABY + 1 if monitor.base.stage_2_from(task) < monitor.base.stage_2_to(task) else 2
        chooser = FactoringChooser(task.exponent, monitor.base.bits_left, device_request, context, memory, slots)
        with contextlib.closing(monitor):
            run_with_recovery(partial(_attempt, monitor, chooser), monitor, chooser, "P-1", preface)
    return monitor


def _attempt(monitor: Pm1Monitor, chooser: FactoringChooser) -> None:
    if monitor.base.bits_left:
        stage1.run(monitor)
        monitor.notice("stage 1 is complete")
    if not monitor.base.is_complete(monitor.task):
        monitor.start_gcd()
        if not monitor.is_cut_short():
            monitor.save_if_possible()
            _stage_2(monitor, chooser)


def _stage_2(monitor: Pm1Monitor, chooser: FactoringChooser) -> None:
    """Pairing takes over from a polynomial that keeps failing. A polite run pairs too, as a correlation is long."""
    if monitor.is_polite or monitor.faults_in_a_row >= _FAULTS_BEFORE_PAIRING:
        chooser.layout = None
        monitor.aim_at(0)
    elif not chooser.layout:
        monitor.aim_at(_move_to_polynomial(monitor, chooser))
    if chooser.layout:
        polynomial.run(monitor, chooser.layout)
    elif not monitor.base.is_complete(monitor.task):
        stage2.run(monitor, chooser.most_slots)


def _move_to_polynomial(monitor: Pm1Monitor, chooser: FactoringChooser) -> int:
    """Changes the engine if a polynomial pays. Returns the B2 that is chosen for it, or else 0."""
    task, (low, _), words = monitor.task, monitor.stage_2_range, monitor.words
    if not (choice := chooser.polynomial_choice(task, low)):
        return 0
    monitor.release_engine()
    try:
        monitor.use(chooser.choose_polynomial(task, low, choice))
    except (CheckFailed, CompileError, DeviceError, InputError) as error:
        obstacle = str(error)
    else:
        monitor.notice(f"stage 2 moves to {monitor.engine.plan}, for a polynomial")
        if task.stakes and choice.b2 > task.b2:
            raised = estimate(task.exponent, task.stakes.trial_factored_bits, task.b1, choice.b2)
            monitor.notice(f"B2 rises to {raised.b2:,}, and the chance of a factor to {_chance(raised)}")
        return choice.b2
    monitor.stop_if_asked()  # Ctrl-C also ends a driver's helper processes, which looks like a failure
    monitor.notice(f"stage 2 cannot use a polynomial: {obstacle}")
    monitor.use(chooser.choose(longer_than=words - 1))
    return 0


def _last_gcd(task: Pm1Task, state: Pm1State) -> tuple[mpz, int, int, int] | None:
    """The arguments of `factors_in`, unless stage 1's GCD is all that there is to know."""
    if state.product is not None and not state.is_cut_short(task):
        return state.product, task.exponent, task.b1, state.covered
    return (state.residue - 1, task.exponent, task.b1, task.b1) if state.factors is None else None


def _factors_unless_stopped(monitor: Pm1Monitor, stop: Stop) -> list[int]:
    if not (arguments := _last_gcd(monitor.task, monitor.base)):
        return []
    with contextlib.closing(gcd.start(*arguments)) as running:
        if not running.done():
            monitor.notice("the device is free, and the host takes the GCD")
        try:
            return running.result(stop)
        except Stopped:
            monitor.stop_if_asked()  # which saves, and says where
            raise


def _result(task: Pm1Task, state: Pm1State, found: list[int]) -> Pm1Result:
    """Confirms every factor, wherever it came from."""
    confirmed = {prime for f in (*found, *(state.factors or ())) for prime in factors.split(task.exponent, f)}
    has_stage_2 = state.product is not None and not state.is_cut_short(task)
    return Pm1Result(
        exponent=task.exponent,
        factors=task.new(confirmed),
        b1=task.b1,
        b2=state.covered if has_stage_2 else task.b1,
        b2_start=state.b2_start if has_stage_2 else task.b1,
        device=state.engine.device,
        api=state.engine.api,
        plan=state.engine.plan,
        fft_length=state.engine.words,
        errors=dict(state.errors),
        round_off=state.round_off,
    )
