"""Finds the API and the plan for the first stage: the fastest known that passes its check."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest

from scops.base.errors import CheckFailed, CompileError, DeviceError, InputError
from scops.base.progress import Reporter
from scops.base.stop import Stop
from scops.fft.large.plan import FftPlan
from scops.fft.large.transforms import work_bytes
from scops.runtime import discovery
from scops.runtime.device import Device
from scops.runtime.tuning import autotune
from scops.runtime.tuning.autotune import Rules, Stopwatch
from scops.runtime.tuning.cache import Choice, Slot
from scops.science.pulsar.grid import Grid, Ranges
from scops.science.pulsar.pairs import Pairs
from scops.science.pulsar.photons import Spin
from scops.science.pulsar.simulation import SEVEN_YEARS, simulated
from scops.science.pulsar.trials import Trials, plans

_RULES = Rules(budget_seconds=12, turn_seconds=0.05)
_TIMING_PAYS = 10**11  # points of FFTs for each compute unit: a minute or more on any card
_WINDOW, _POINTS_A_PAIR, _MOST_TIMED = 2.0**21, 32, 4096  # of the made-up search that is timed

Way = tuple[Device, FftPlan]


def ready(devices: list[Device], pairs: Pairs, grid: Grid, ranges: Ranges, reporter: Reporter, stop: Stop) -> Trials:
    """Through one of a card's APIs. A way that cannot run gives place to the next, but a wrong answer ends it."""
    obstacles: dict[Way, str] = {}
    for device, plan in _ways(devices, grid, reporter, stop):
        stop.check()
        if (device, plan) in obstacles:
            continue
        try:
            trials = Trials(device, plan, pairs, grid, ranges)
            trials.self_test()
        except (CompileError, DeviceError, InputError) as error:
            obstacles[device, plan] = f"{plan} failed on {device}: {str(error).splitlines()[0]}"
        else:
            for line in obstacles.values():
                reporter.notice(line)
            return trials
    raise DeviceError("; ".join(obstacles.values()))


def _ways(devices: list[Device], grid: Grid, reporter: Reporter, stop: Stop) -> Iterator[Way]:
    """In the order to try them. The best guess of every API comes before any second one."""
    lists = [[(device, plan) for plan in plans(grid.length, device.limits)] for device in devices]
    ways = [way for rank in zip_longest(*lists) for way in rank if way]
    entries = {Entry(grid.length, device.id, device.api, plan): (device, plan) for device, plan in ways}
    slot, card = slot_for(grid.length, devices), devices[0]
    if choice := slot.recall():
        yield from ((device, plan) for device, plan in ways if choice == Choice(device.api, str(plan)))
    elif len(ways) > 1 and _pays(grid, card):
        reporter.notice(f"first search of this kind on {card.name}: timing up to {len(ways)} plans")
        outcome = autotune.hold(list(entries), card, 2 * work_bytes(ways[0][1], 1), _RULES, stop)
        for entry, error in outcome.failures.items():
            if entry in outcome.wrong:
                raise CheckFailed(error)
        if winner := next(iter(outcome.seconds), None):
            slot.keep(Choice(winner.api, str(winner.plan)), outcome.doubt, reporter)
        yield from (entries[entry] for entry in outcome.seconds)
    yield from ways


def _pays(grid: Grid, card: Device) -> bool:
    return card.kind == "gpu" and grid.trials * grid.length >= _TIMING_PAYS * card.limits.compute_units


def slot_for(length: int, devices: list[Device]) -> Slot:
    return Slot(f"pulsar {length}", devices)


@dataclass(frozen=True)
class Entry:
    """A plan through one API, in a form that another process can take up."""

    length: int
    device_id: str
    api: str
    plan: FftPlan

    def prepare(self) -> Stopwatch:
        device = discovery.exact_device(self.device_id, self.api)
        photons = simulated(math.isqrt(int(self.length / _POINTS_A_PAIR * SEVEN_YEARS / _WINDOW)), Spin(10.0))
        grid = Grid(_WINDOW, self.length, 20.0, self.length // 2, 1, 0.0, 1e-15, _MOST_TIMED)
        trials = Trials(device, self.plan, Pairs.of(photons, _WINDOW, Reporter()), grid)
        trials.self_test()
        each = math.inf

        def seconds_per_trial(seconds: float) -> float:
            nonlocal each
            sweep = trials.sweep
            count = min(sweep.capacity, sweep.batch * (1 + int(seconds / each / sweep.batch)))
            began = device.mark()
            sweep.start(0, count)
            each = device.mark().seconds_since(began) / count
            return each

        return seconds_per_trial
