"""`scops doctor`: what a bug report needs to know of a machine and one of its cards, and nothing personal."""

import contextlib
import getpass
import importlib.metadata
import platform
import re
import threading
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from scops.base.errors import CheckFailed, Error, InputError, missing_extra
from scops.base.progress import Reporter, duration
from scops.base.stop import Stop, Stopped
from scops.base.version import VERSION
from scops.base.worker import CALLER, Deadline, Worker
from scops.bench.harness import setting
from scops.bench.watch.diagnosis import diagnose
from scops.bench.watch.observation import summarise
from scops.mersenne.engine import catalogue, validate
from scops.mersenne.engine.gerbicz import BLOCK
from scops.mersenne.engine.select import HEAVY_SPILL_BYTES, SquaringTunable
from scops.mersenne.selftest import selftest
from scops.mersenne.tf.choice import TfTunable
from scops.mersenne.tf.classes import Level
from scops.runtime import discovery
from scops.runtime.cards import inventory
from scops.runtime.device import Device
from scops.runtime.sensors import Reading, Sensors
from scops.runtime.tuning.autotune import Shortlist, Tunable

EXPONENTS = {"gpu": 136_279_841, "cpu": 756_839}
LEVEL = Level(136_279_841, 77)
LOAD_SECONDS = 20.0
_MOST_WATTS = 100_000
_PACKAGES = ("pyopencl", "cuda-bindings", "intel-opencl-rt", "amd-adlx", "pyzes")
_PAUSE_SECONDS, _HUNG_SECONDS = 0.2, 1800
_DAY_SECONDS, _KWH_JOULES = 86400, 3.6e6


@dataclass(frozen=True)
class PlanSpeed:
    job: str
    plan: str
    api: str
    speed: float
    unit: str


@dataclass(frozen=True)
class FullLoad:
    """The fastest squaring plan, run for a while under the Gerbicz check."""

    spilled_bytes: int
    readings: list[str]
    watts: float | None
    is_wall_meter: bool
    test_seconds: float  # of a whole PRP test
    test_kwh: float | None


@dataclass
class Checkup:
    """The attributes are the keys of the command's JSON: docs/reference/devices.md describes them."""

    software: str
    host: str
    devices: list[dict[str, Any]]
    device: str | None = None
    chip: str | None = None
    limits: dict[str, dict[str, Any]] = field(default_factory=dict)  # by API
    checks: int = 0  # of the self-test
    timings: list[PlanSpeed] = field(default_factory=list)  # each job's fastest first
    load: FullLoad | None = None
    failures: list[str] = field(default_factory=list)
    remedies: list[str] = field(default_factory=list)


def examine(
    which: discovery.Which, api: str | None, wall_watts: float | None, reporter: Reporter, stop: Stop
) -> dict[str, Any]:
    """A `Checkup` as JSON values. A failure or a stop is part of it, but a mistyped request raises InputError."""
    if wall_watts is not None and not 0 < wall_watts < _MOST_WATTS:
        raise InputError(f"--watts takes what a meter shows, such as 180, not {wall_watts:g}")
    found = _survey()
    try:
        devices = discovery.devices_of_card(which, api, lambda line: None)
    except InputError as error:
        if (which, api) != (None, None):
            raise
        advice = "\n".join(found.remedies)  # which has most of the reasons already
        found.failures.append("; ".join(p for p in str(error).split("; ") if p.split(": ", 1)[-1] not in advice))
    else:
        try:
            _Examination(found, devices, reporter, stop).run(api, wall_watts)
        except Stopped:
            found.failures.append("it was stopped before the end")
        except Error as error:
            found.failures.append(str(error).partition("\n")[0])
    return dict(anonymous(asdict(found)))


def anonymous(value: Any) -> Any:
    """JSON values without cards' ids, and without the user's and the computer's names in the paths of messages."""
    if isinstance(value, dict):
        return {key: anonymous(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [anonymous(each) for each in value]
    if not isinstance(value, str):
        return value
    names = {platform.node()}
    for name_of in (getpass.getuser, lambda: Path.home().name):
        with contextlib.suppress(OSError, KeyError, RuntimeError, ImportError):  # a container's user may have neither
            names.add(name_of())
    for name in sorted(filter(None, names), key=len, reverse=True):
        value = re.sub(rf"([\\/](?:[^\\/\s]*[-_.])?){re.escape(name)}(?![^\W_])", r"\1NAME", value, flags=re.I)
    return re.sub(r"\b(GPU|MIG)-[0-9a-f-]{8,}", r"\1-ID", value, flags=re.I)


def _survey() -> Checkup:
    listing = discovery.report()
    for entry, card in zip(listing["devices"], inventory().cards, strict=True):
        del entry["id"]
        for row, route in zip(entry["apis"], card.routes, strict=True):
            row["software"] = route.usable_offer().software() if row["usable"] else None
    installed = [f"{each.name} {each.version}" for name in _PACKAGES for each in _distributions(name)]
    software = ", ".join([f"scops {VERSION}", f"Python {platform.python_version()}", *installed])
    return Checkup(software, setting.host(), listing["devices"], remedies=listing["notes"])


def _distributions(name: str) -> list[importlib.metadata.Distribution]:
    return list(importlib.metadata.distributions(name=name))[:1]


class _Examination:
    """Fills in a checkup step by step, so that it keeps what was learnt before a failure."""

    def __init__(self, found: Checkup, devices: list[Device], reporter: Reporter, stop: Stop) -> None:
        self._found, self._devices, self._reporter, self._stop = found, devices, reporter, stop
        self._card, self._sensors = devices[0], Sensors.of(devices[0])

    def run(self, api: str | None, wall_watts: float | None) -> None:
        found, card = self._found, self._card
        found.device, found.chip = card.name, card.offer.hardware.chip.name if card.kind == "gpu" else None
        found.limits = {device.api: asdict(device.limits) for device in self._devices}
        if setting.is_busy(self._sensors.read()):
            found.remedies.append("Another program was using the card, so these timings are too slow. Close it.")
        tested = selftest(card.id, api, 0, self._reporter, self._stop)
        found.checks = len(tested.checks) + len(tested.factoring)
        found.failures += [f"M{c.exponent}, {c.plan} through {c.api}: {c.error}" for c in tested.checks if c.error]
        found.failures += [f"{c.method} through {c.api}: {c.error}" for c in tested.factoring if c.error]
        exponent = EXPONENTS[card.kind]
        best = self._time(SquaringTunable(exponent), f"PRP of M{exponent}", "µs/iteration")
        self._time(TfTunable(LEVEL), f"TF of M{LEVEL.exponent} to 2^{LEVEL.bits}", "GHz-days/day")
        if best:
            self._load(exponent, *best, wall_watts)
        if found.failures:
            found.remedies.append("If answers are wrong, undo any overclock, check the cooling, and update the driver.")

    def _time(self, tunable: Tunable[Any], job: str, unit: str) -> tuple[str, str, float] | None:
        """Tunes as a first run would. Returns the winner's API and plan, and the seconds of its step."""
        shortlist = Shortlist(tunable, self._devices)
        self._found.remedies += shortlist.refusals
        if not shortlist.candidates:
            return None
        self._stop.check()
        self._reporter.notice(f"timing {job}")
        ranked = shortlist.rank(tunable.budget, self._stop)
        shortlist.remember(ranked, self._reporter)
        for each, seconds in ranked.seconds.items():
            per_day = _DAY_SECONDS * LEVEL.ghz_days / LEVEL.candidates / seconds
            speed = per_day if isinstance(tunable, TfTunable) else 1e6 * seconds
            self._found.timings.append(PlanSpeed(job, str(each.plan), each.device.api, speed, unit))
        for each, error in ranked.failures.items():
            self._found.failures.append(f"{job}, {each.plan} through {each.device.api}: {error}")
        return next(((each.device.api, str(each.plan), seconds) for each, seconds in ranked.seconds.items()), None)

    def _load(self, exponent: int, api: str, plan: str, seconds_each: float, wall_watts: float | None) -> None:
        self._reporter.notice(f"running at full load for {duration(LOAD_SECONDS)}")
        started, deadline, readings = threading.Event(), Deadline(_HUNG_SECONDS), list[Reading]()
        with contextlib.closing(Worker(lambda message: started.set())) as worker:
            worker.submit(_square, exponent, self._card.id, api, plan, LOAD_SECONDS, seconds_each)
            while not worker.done(deadline):
                self._stop.check()
                time.sleep(_PAUSE_SECONDS)
                if started.is_set():
                    readings.append(self._sensors.read(thorough=True))
            spilled = worker.result()
        edge = len(readings) // 5  # the card ramps up, and at the end the host compares residues
        seen = summarise(self._card.name, LOAD_SECONDS, readings[edge : len(readings) - edge], [])
        watts, seconds, diagnosis = wall_watts or seen.watts, exponent * seconds_each, diagnose(seen)
        kwh = watts * seconds / _KWH_JOULES if watts else None
        self._found.load = FullLoad(spilled, diagnosis.evidence[1:], watts, bool(wall_watts), seconds, kwh)
        self._found.remedies += diagnosis.warnings
        if spilled >= HEAVY_SPILL_BYTES:
            self._found.remedies.append(f"The fastest plan spills registers: `scops tune {exponent}` tries more.")
        if not watts:
            self._found.remedies.append(self._power_remedy())

    def _power_remedy(self) -> str:
        hardware = self._card.offer.hardware
        library = "amd-adlx" if hardware.amd and platform.system() == "Windows" else None
        library = "pyzes" if hardware.chip.name.startswith("Intel") else library
        extra = f" {missing_extra('sensors', 'Its own sensor')}" if library and not _distributions(library) else ""
        return f"No sensor gave its power: read a wall meter under load, and give that as --watts.{extra}"


def _square(exponent: int, device_id: str, api: str, plan: str, seconds: float, seconds_each: float) -> int:
    """Runs in a process of its own. Returns the bytes that the kernels spill, or raises an Error."""
    device = discovery.exact_device(device_id, api)
    chosen = validate.checked(exponent, catalogue.named(plan, exponent, device.limits), device)
    block = validate.squarings_within(seconds / 10, seconds_each, most=BLOCK)
    first = validate.random_residue(exponent, seed=1)
    CALLER.send("started")
    if not validate.chain_holds(chosen.engine, first, block, max(2, round(seconds / seconds_each / block))):
        raise CheckFailed(f"{plan} through {api} failed the Gerbicz check at full load")
    return chosen.spilled_bytes
