"""The two-pass engine with the operations of P-1, whose kernels no other work has to compile."""

import contextlib

import numpy as np

from scops.base.errors import OutOfMemory
from scops.mersenne.engine.two_pass.engine import TwoPassEngine, array_sizes, batch_sizes, device_bytes
from scops.mersenne.engine.two_pass.plan import TwoPassPlan
from scops.runtime.device import Device
from scops.runtime.launch.batch import Batch
from scops.runtime.limits import Limits
from scops.runtime.memory.array import Array

_BATCH_SIZES = (64, 8, 1)  # squarings, whose bits of the exponent fit one word
_PRODUCTS_PER_MARKER = 32


def factoring_bytes(plan: TwoPassPlan, exponent: int) -> int:
    """What the engine allocates with its first slot, leaving out its small tables."""
    return device_bytes(plan, exponent) + 8 * _carry_count(plan)


def _carry_count(plan: TwoPassPlan) -> int:
    return plan.words // 2 // plan.run


class TwoPassFactoringEngine(TwoPassEngine):
    """A slot holds a whole transform, so a product with it is one row pass and one column pass."""

    def __init__(self, exponent: int, plan: TwoPassPlan, device: Device, limits: Limits) -> None:
        super().__init__(exponent, plan, device, limits, factoring=True)
        self.slot_bytes = array_sizes(plan, exponent).spectrum
        self._slots = [self._spectrum]
        self._wide_carries = device.zeros(_carry_count(plan), np.int64)
        self._bits = device.zeros(1, np.uint64)
        self._powers: dict[tuple[int, int, bool], Batch] = {}
        self._products: dict[tuple[object, ...], Batch] = {}
        self._unmarked_products = 0

    def power(self, register: int, bits: int, count: int, careful: bool = False) -> None:
        for length in batch_sizes(count, _BATCH_SIZES):
            count -= length
            if (key := (register, length, careful)) not in self._powers:
                self._powers[key] = self._record_power(*key)
            self._bits.fill((bits >> count) % (1 << length))
            self._powers[key].run()
            self._pace(length)

    def reserve(self, slots: int) -> int:
        self._products.clear()  # they keep their slots alive
        del self._slots[slots:]
        with contextlib.suppress(OutOfMemory):
            while len(self._slots) < slots:
                self._slots.append(self._device.zeros(self._spectrum.size, self._plan.arithmetic.spectrum_point))
        return len(self._slots)

    def store(self, slot: int, register: int) -> None:
        self._rows.launch("transform_rows", self._plan.row_teams, self._registers[register], self._slots[slot])

    def multiply_stored(self, register: int, slot: int) -> None:
        self._product("multiply_rows", register, slot)

    def store_and_multiply(self, slot: int, register: int, factor_slot: int) -> None:
        self._product("store_and_multiply_rows", register, factor_slot, slot)

    def multiply_difference(self, register: int, slot: int, subtracted_slot: int) -> None:
        self._product("multiply_rows_by_difference", register, slot, subtracted_slot)

    def _product(self, kernel: str, register: int, slot: int, *second: int) -> None:
        """Each kind of product is recorded, because a replay takes the host a fraction of the time of its launches."""
        if (batch := self._products.get(key := (kernel, register, slot, *second))) is None:
            data = self._registers[register]
            with self._device.record() as batch:
                seconds = (self._slots[number] for number in second)
                self._rows.launch(kernel, self._plan.row_teams, *seconds, data, self._slots[slot])
                self._carry_product(kernel, data)
            self._products[key] = batch
        batch.run()
        self._unmarked_products = (self._unmarked_products + 1) % _PRODUCTS_PER_MARKER
        if not self._unmarked_products:
            self._pace(_PRODUCTS_PER_MARKER)

    def _carry_product(self, kernel: str, data: Array) -> None:
        self._column_pass(data, careful=True)

    def _record_power(self, register: int, length: int, careful: bool) -> Batch:
        """Every second squaring takes in two bits, so the others are as fast as a test's.

        The last squaring of the longest batch is always careful.
        """
        data = self._registers[register]
        with self._device.record() as batch:
            for place in reversed(range(length)):
                self._row_pass("square_rows", data)
                if place % 2:
                    self._column_pass(data, careful)
                else:
                    is_sample = place == 0 and length == _BATCH_SIZES[0]
                    self._scaling_column_pass(data, careful or is_sample, self._bits, place)
        return batch

    def _scaling_column_pass(self, data: Array, careful: bool, bits: Array, place: int) -> None:
        runs, common = self._plan.runs, (self._wide_carries, self._arrivals, data)
        if careful:
            self._columns.launch("triple_columns_carefully", runs, self._round_off, bits, place, *common)
        else:
            self._columns.launch("triple_columns", runs, bits, place, *common)
        if not self._plan.hand_over:
            self._columns.launch("fix_up_wide_carries", runs, *common)
