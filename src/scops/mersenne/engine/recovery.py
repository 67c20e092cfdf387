"""The recovery loop of a test and of P-1: a fault leads to a rollback, then a longer transform, and last a refusal."""

from collections.abc import Callable
from typing import Any, Protocol

from scops.base.errors import CheckFailed, InputError
from scops.base.stop import Stopped
from scops.mersenne.engine.monitor import ROUND_OFF, ArithmeticFault, RunMonitor
from scops.mersenne.engine.validate import Chosen

_FAULTS_BEFORE_LONGER = 4  # in a row; then the plan is more likely to blame than chance
_MOST_FAULTS = 6  # in a row


class EngineSource(Protocol):
    """Where a run gets its engine, and one with a longer transform."""

    def choose(self, longer_than: int = 0) -> Chosen: ...

    def has_longer(self, words: int) -> bool: ...


def run_with_recovery(
    attempt: Callable[[], None], monitor: RunMonitor[Any], engines: EngineSource, title: str, preface: str = ""
) -> None:
    """Gives the monitor an engine, and calls `attempt` until that raises no ArithmeticFault.

    Each attempt goes on from the monitor's base. `title` names the work, and `preface` is shown once it has an engine.
    Raises Stopped, or CheckFailed after too many faults in a row.
    """
    try:
        _choose(monitor, engines, title, longer_than=0)
        if preface:
            monitor.notice(preface)
        while fault := _fault_in(attempt):
            _recover(fault, monitor, engines, title)
    except Stopped:
        raise
    except BaseException:  # such as a lost device, or Ctrl-C in a library call
        monitor.save_if_possible()
        raise


def _fault_in(attempt: Callable[[], None]) -> ArithmeticFault | None:
    try:
        attempt()
    except ArithmeticFault as fault:
        return fault.with_traceback(None)  # the frames would keep an engine's memory allocated
    return None


def _recover(fault: ArithmeticFault, monitor: RunMonitor[Any], engines: EngineSource, title: str) -> None:
    what, place = monitor.describe(fault)
    round_off_repeats = fault.check == ROUND_OFF and monitor.careful
    monitor.roll_back(fault)
    if monitor.faults_in_a_row >= _MOST_FAULTS:
        intact = ". The checkpoints are intact" if monitor.folder else ""
        raise CheckFailed(
            f"{what}, the last of {monitor.faults_in_a_row} errors in a row on {monitor.engine.device_name}. "
            f"Check its cooling and overclock, or try another --api{intact}"
        )
    blames_plan = round_off_repeats or monitor.faults_in_a_row >= _FAULTS_BEFORE_LONGER
    if not (blames_plan and engines.has_longer(monitor.words)):
        monitor.notice(f"{what}. Going back to {place}")
        return
    monitor.notice(f"{what}. Going back to {place}, with a longer transform")
    monitor.save_if_possible()
    monitor.release_engine()
    try:
        _choose(monitor, engines, title, longer_than=monitor.words)
    except (InputError, CheckFailed) as error:  # such as too little free memory
        monitor.notice(f"no longer transform can be used: {error}")
        _choose(monitor, engines, title, longer_than=monitor.words - 1)


def _choose(monitor: RunMonitor[Any], engines: EngineSource, title: str, longer_than: int) -> None:
    try:
        chosen = engines.choose(longer_than=longer_than)
    finally:
        monitor.stop_if_asked()  # Ctrl-C also ends a driver's helper processes, which looks like a failure
    engine = chosen.engine
    where = f"on {engine.device_name} ({engine.api})," if chosen.words else "by"
    monitor.notice(f"M{engine.exponent}: {title} {where} {engine.plan}")
    monitor.use(chosen)
