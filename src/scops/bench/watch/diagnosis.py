"""What an observation shows, what it only suggests, and what sensors cannot tell. A pure function of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from scops.bench.watch.observation import CardObservation

State = Literal["idle", "starved", "underused", "busy", "unknown"]
Cause = Literal["host", "transfers", "memory", "core"]

_IDLE, _BUSY = 0.03, 0.85  # loads
_SATURATED = 0.8  # of a core
_BUSY_CONTROLLER, _QUIET_CONTROLLER, _BUSY_BUS = 0.6, 0.3, 0.35
_RAMPED_CORE, _RAMPED_MEMORY = 0.7, 0.98  # of the highest clock, which for the core is beyond a usual boost
_OFTEN, _AT_POWER_LIMIT = 0.1, 0.97
_EXPERIMENT = (
    "Time five tasks, change only the {0} clock by 5 to 10% with your card's own tool, time five like tasks, and run: "
    "scops watch --{0}-clock BEFORE,AFTER --times BEFORE,.../AFTER,..."
)
_REMEDIES = {
    "power limit": "a higher limit would raise the clocks, at more joules for each task",
    "temperature": "look at the fans, dust and airflow",
    "hardware slowdown": "the card is protecting itself from heat or a weak power supply",
    "power brake": "look at the power supply and its cables",
    "clock setting": "a setting holds the clocks down",
}


@dataclass(frozen=True)
class Diagnosis:
    state: State
    limit: Cause | None  # where the sensors show it
    suspect: Cause | None  # where they only suggest it
    evidence: list[str]
    warnings: list[str]
    cannot_tell: list[str]
    next_step: str


def diagnose(seen: CardObservation) -> Diagnosis:
    state, limit, suspect, conclusion, next_step = _conclude(seen)
    warnings = [] if state in ("idle", "unknown") else list(_warnings(seen, state))
    return Diagnosis(state, limit, suspect, [conclusion, *_facts(seen)], warnings, list(_blind_spots(seen)), next_step)


def _conclude(seen: CardObservation) -> tuple[State, Cause | None, Cause | None, str, str]:
    is_saturated = bool(seen.feeders) and seen.feeders[0].busiest_thread >= _SATURATED
    if seen.load is None:
        lacking = f"{seen.device} has no load sensor that scops can read, so its limit is not available."
        return "unknown", None, None, lacking, _EXPERIMENT.format("core")
    if seen.load >= _BUSY:
        spinning = " A saturated thread is then only spinning while it waits." if is_saturated else ""
        suspect, hint = _suspect_on_card(seen)
        next_step = _EXPERIMENT.format("core" if suspect == "core" else "memory")
        return "busy", None, suspect, f"The card has work nearly all the time.{spinning} {hint}", next_step
    if (seen.bus_load or 0) >= _BUSY_BUS:  # a thread that waits for a copy spins too
        conclusion = "The card often waits, while its bus is busy: transfers hold it back."
        return "starved", "transfers", None, conclusion, "Use a faster or wider slot, or run two tasks at once."
    if is_saturated and not (seen.load < _IDLE and seen.feeders[0].is_guess):  # a guessed one may feed another card
        conclusion = "The card often waits, while a thread that feeds it fills a core: the host holds it back."
        next_step = "Leave that thread a core of its own, or run two tasks at once, and watch again."
        return "starved", "host", None, conclusion, next_step
    if seen.load < _IDLE:
        return "idle", None, None, "The card is idle.", "Start a task, let it get past its set-up, and watch again."
    cause = "no thread fills a core: it may sleep, wait for a disk or share a core"
    conclusion = f"The card often waits, and {cause if seen.feeders else 'its feeder could not be measured'}."
    return "underused", None, "host", conclusion, "Pause other work on the CPU, or run two tasks, and watch again."


def _suspect_on_card(seen: CardObservation) -> tuple[Cause | None, str]:
    if seen.memory_load is not None and seen.memory_load >= _BUSY_CONTROLLER:
        return "memory", "Its memory controller is busy too, which suggests a memory limit and does not prove one."
    if seen.memory_load is not None and seen.memory_load <= _QUIET_CONTROLLER:
        return "core", "Its memory controller is quiet, which suggests arithmetic, caches or latency."
    return None, "The sensors favour neither its cores nor its memory."


def _facts(seen: CardObservation) -> Iterator[str]:
    if seen.load is not None or seen.watts is not None or seen.core_mhz is not None:
        yield (
            f"Load {_figure(seen.load, '{:.0%}')}, memory controller {_figure(seen.memory_load, '{:.0%}')}, "
            f"bus {_figure(seen.bus_load, '{:.0%}')}."
        )
        yield (
            f"Core clock {_figure(seen.core_mhz, '{:.0f} MHz', seen.most_core_mhz)}, "
            f"memory clock {_figure(seen.memory_mhz, '{:.0f} MHz', seen.most_memory_mhz)}, "
            f"power {_figure(seen.watts, '{:.0f} W', seen.limit_watts)}, "
            f"temperature {_figure(seen.celsius, '{:.0f} C')}."
        )
    for each in seen.feeders[:4]:
        yield (
            f"Process {each.pid} ({each.name}): its busiest thread uses {each.busiest_thread:.0%} of a core, "
            f"and all together {each.all_threads:.0%}."
        )


def _warnings(seen: CardObservation, state: State) -> Iterator[str]:
    causes = {cause: share for cause, share in (seen.throttling or {}).items() if share >= _OFTEN}
    for cause, share in causes.items():
        yield f"Throttled {share:.0%} of the time by {cause}: {_REMEDIES[cause]}."
    is_at_limit = bool(seen.watts and seen.limit_watts and seen.watts >= _AT_POWER_LIMIT * seen.limit_watts)
    if is_at_limit and "power limit" not in causes:
        yield f"The card is at its power limit: {_REMEDIES['power limit']}."
    why = "look at the driver's power mode" if state == "busy" else "the driver sees too little load to raise it"
    if not causes and not is_at_limit and _is_below(seen.core_mhz, seen.most_core_mhz, _RAMPED_CORE):
        yield f"The core clock fails to ramp up, at {seen.core_mhz:.0f} of {seen.most_core_mhz:.0f} MHz: {why}."
    if _is_below(seen.memory_mhz, seen.most_memory_mhz, _RAMPED_MEMORY):
        why += " (GeForce cards compute in a state, P2, with slightly slower memory)" if state == "busy" else ""
        yield f"The memory clock fails to ramp up, at {seen.memory_mhz:.0f} of {seen.most_memory_mhz:.0f} MHz: {why}."
    if _is_below(seen.link_width, seen.most_link_width, 1):
        yield f"The card has {seen.link_width:.0f} of its {seen.most_link_width:.0f} lanes, which slows transfers."


def _blind_spots(seen: CardObservation) -> Iterator[str]:
    yield "FP32 from FP64 or integer work: no sensor of a consumer card tells them apart."
    if seen.load is None:
        return
    yield "How full the card is: its load counts any moment at which a kernel runs, however small."
    yield "Whether memory is the limit: a controller can be busy while the task waits for something else."
    if seen.throttling is None:
        yield "Why clocks drop: this driver does not report throttling."
    if not seen.feeders:
        yield "Whether a feeder thread is saturated: none was found. On Linux, name its process with --pid."
    elif seen.feeders[0].is_guess:
        yield "Which process uses this card: the driver named none that is visible here, so it is a guess. Give --pid."
    elif len(seen.feeders) > 1:
        yield "Each process's part of the load: the sensors cover all programs on the card."


def _is_below(value: float | None, most: float | None, share: float) -> bool:
    return bool(value and most and value < share * most)


def _figure(value: float | None, form: str, most: float | None = None) -> str:
    return "not available" if value is None else form.format(value) + (f" of {most:.0f}" if most else "")
