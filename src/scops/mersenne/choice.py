"""Finds an engine for an exponent that the device can run and that proves to square correctly."""

import random
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from gmpy2 import mpz

from scops.base.errors import CheckFailed, CompileError, DeviceError, Error, InputError, OutOfMemory
from scops.base.progress import Reporter, duration
from scops.fft.cells import POINT_BYTES
from scops.mersenne import residues
from scops.mersenne.engine import Engine, GmpEngine
from scops.mersenne.prp import PRODUCT, RESIDUE, identity_holds
from scops.mersenne.supervisor import ROUND_OFF_LIMIT
from scops.mersenne.two_pass import planner
from scops.mersenne.two_pass.engine import TwoPassEngine, device_bytes
from scops.mersenne.two_pass.plan import Plan
from scops.runtime.device import Device
from scops.runtime.discovery import Which, candidates

SMALLEST_ON_DEVICE = 5000
_PLANS_TRIED = 3  # on one device through one API
_TRIAL_BLOCK = 2
_LONG_TEST_SECONDS = 600


@dataclass(frozen=True)
class Chosen:
    engine: Engine
    words: int
    seconds_per_squaring: float  # a first guess


class Chooser:
    def __init__(self, exponent: int, device: Device | Which, api: str | None, reporter: Reporter) -> None:
        self._exponent, self._device, self._api, self._reporter = exponent, device, api, reporter

    def has_longer(self, words: int) -> bool:
        return words > 0 and any(length > words for length in planner.lengths_for(self._exponent))

    def choose(self, longer_than: int = 0) -> Chosen:
        """The first way that works. What was passed over is reported, or else joined into the error's one line."""
        obstacles: list[str] = []
        if self._exponent < SMALLEST_ON_DEVICE:
            if self._device is not None or self._api is not None:
                next(self._devices(obstacles))  # a mistyped name is refused all the same
            return Chosen(GmpEngine(self._exponent), 0, 0.0)
        error_type: type[Error] = InputError
        for device in self._devices(obstacles):
            try:
                for plan in self._plans(device, longer_than):
                    try:
                        chosen = self._try(plan, device)
                    except OutOfMemory:
                        raise InputError(
                            _short_of_memory(device, plan, self._exponent, "less than that free")
                        ) from None
                    except (CompileError, DeviceError, CheckFailed) as error:
                        obstacles.append(f"{plan} failed on {device}: {str(error).splitlines()[0]}")
                        error_type = CheckFailed
                    else:
                        self._announce(chosen, device, obstacles)
                        return chosen
            except InputError as error:
                obstacles.append(str(error))
        raise error_type("; ".join(obstacles))

    def _devices(self, obstacles: list[str]) -> Iterator[Device]:
        if isinstance(self._device, Device):
            return iter([self._device])
        return candidates(self._device, self._api, obstacles.append)

    def _plans(self, device: Device, longer_than: int) -> list[Plan]:
        limits = device.limits
        if not limits.fp64_rate:
            raise InputError(f"{device} has no double precision (FP64), which the test needs: choose another --device")
        lengths = (words for words in planner.lengths_for(self._exponent) if words > longer_than)
        plans = list(islice((plan for words in lengths for plan in planner.plans(words, limits)), _PLANS_TRIED))
        if not plans:
            raise InputError(
                f"{device} allows {limits.group_size} work-items and {limits.local_memory} bytes of local memory in a "
                f"group, which is too little for M{self._exponent}"
            )
        if device_bytes(plans[0], self._exponent) > limits.memory:
            raise InputError(_short_of_memory(device, plans[0], self._exponent, f"{limits.memory >> 20:,} MB"))
        if POINT_BYTES * plans[0].stored_points > limits.largest_array:
            limit = f"a limit of {limits.largest_array >> 20:,} MB for one array"
            raise InputError(_short_of_memory(device, plans[0], self._exponent, limit))
        return plans

    def _try(self, plan: Plan, device: Device) -> Chosen:
        """A short Gerbicz chain from a random number runs every kernel but one, and shows up a miscompiled one."""
        engine = TwoPassEngine(self._exponent, plan, device, device.limits)
        first = residues.reduce(residues.from_bytes(random.Random(0).randbytes(self._exponent // 8)), self._exponent)
        engine.load(RESIDUE, first)
        engine.copy(PRODUCT, RESIDUE)
        engine.square(RESIDUE, _TRIAL_BLOCK)
        engine.multiply(PRODUCT, RESIDUE)
        device.wait()
        began = time.perf_counter()
        engine.square(RESIDUE, _TRIAL_BLOCK)
        device.wait()
        seconds = (time.perf_counter() - began) / _TRIAL_BLOCK
        if not identity_holds(engine, mpz(first), _TRIAL_BLOCK, engine.square):
            raise CheckFailed("it gave a wrong answer")
        if not (distance := engine.round_off()) <= ROUND_OFF_LIMIT:
            raise CheckFailed(f"its round-off reached {distance:.2f}")
        return Chosen(engine, plan.words, seconds)

    def _announce(self, chosen: Chosen, device: Device, obstacles: list[str]) -> None:
        for line in obstacles:
            self._reporter.notice(line)
        whole_test = chosen.seconds_per_squaring * self._exponent
        if device.kind == "cpu" and self._device is None and whole_test > _LONG_TEST_SECONDS:
            self._reporter.notice(
                f"warning: no GPU can be used, so M{self._exponent} runs on the CPU, where a complete test takes about "
                f"{duration(whole_test)}. `scops devices` says why"
            )


def _short_of_memory(device: Device, plan: Plan, exponent: int, available: str) -> str:
    return f"M{exponent} needs {device_bytes(plan, exponent) >> 20:,} MB of memory, and {device} has {available}"
