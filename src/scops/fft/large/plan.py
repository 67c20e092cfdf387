"""How a long FFT is cut into passes, and which cuts suit a device."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

from scops.base.errors import InputError
from scops.fft.digits import log2
from scops.runtime.limits import Limits

SHORTEST, LONGEST = 1 << 8, 1 << 26
_TILES = ((4096, 16), (8192, 16), (8192, 32), (4096, 32), (16384, 32), (2048, 16))  # points of a group and of an item
_PADDING = 1.125  # at most, of the exchange buffer
_REGISTERS_A_POINT = 4  # half of them hold the points
_USUAL_REGISTER_FILE = 65536
# Guesses that only order the plans: what a pass costs if it moves runs of so many points, and not whole cache lines.
_SHORT_RUN_COST = {1: 4.0, 2: 2.2, 4: 1.25, 8: 1.05}
_LONE_GROUP_COST, _SPLIT_COST, _EXCHANGE_COST = 1.15, 1.03, 0.04


@dataclass(frozen=True)
class FftPlan:
    """In pass p a group transforms a tile: `tile / factors[p]` neighbouring columns of `factors[p]` points."""

    factors: tuple[int, ...]
    tile: int
    points: int  # of a work-item
    split: bool  # real and imaginary parts take turns in local memory, which halves it

    def __str__(self) -> str:
        suffix = ":split" if self.split else ""
        return f"{'x'.join(map(str, self.factors))}:{self.group_size}x{self.points}{suffix}"

    @property
    def length(self) -> int:
        return math.prod(self.factors)

    @property
    def group_size(self) -> int:
        return self.tile // self.points

    @property
    def groups(self) -> int:
        """The groups of each pass, for one transform."""
        return self.length // self.tile

    @property
    def registers(self) -> int:
        """The registers that a work-item needs. With a few more, a whole group fewer would fit."""
        return _REGISTERS_A_POINT * self.points

    @property
    def local_bytes(self) -> int:
        """An upper bound on a group's local memory."""
        return int(self.tile * (4 if self.split else 8) * _PADDING)


def shortlist(
    length: int, limits: Limits, batch: int = 1, *, natural_ends: bool = True, count: int = 4
) -> list[FftPlan]:
    """Valid plans, the most promising first. Raises InputError if there is none.

    Without `natural_ends`, the caller's own load and store do not go through arrays in natural order.
    """
    if length & (length - 1) or not SHORTEST <= length <= LONGEST:
        raise InputError(f"an FFT's length must be a power of two from {SHORTEST} to 2^{log2(LONGEST)}, not {length}")
    plans = sorted(_valid(length, limits), key=lambda plan: _cost(plan, limits, batch, natural_ends))
    if not plans:
        raise InputError(f"an FFT of {length} points needs larger groups or more local memory than this device has")
    # The guesses may be wrong about the number of passes, so the list ends with the best that has another.
    rival = next((plan for plan in plans if len(plan.factors) != len(plans[0].factors)), None)
    return [*plans[: count - 1], rival] if rival in plans[count:] and rival and count > 1 else plans[:count]


def _valid(length: int, limits: Limits) -> Iterator[FftPlan]:
    register_file = limits.registers or _USUAL_REGISTER_FILE
    shapes = dict.fromkeys((min(tile, length), points) for tile, points in _TILES)
    for (tile, points), passes in itertools.product(shapes, (1, 2, 3)):
        factors = tuple(1 << (log2(length) + number) // passes for number in range(passes))
        if points < factors[0] and factors[-1] <= tile and tile * _REGISTERS_A_POINT <= register_file:
            # Where a compute unit has room for two groups' registers, it should have it for their exchange buffers too.
            room = limits.local_memory // (2 if limits.local_memory > 64 << 10 and tile < 16384 else 1)
            plans = (FftPlan(factors, tile, points, split) for split in (False, True))
            fitting = (one for one in plans if one.local_bytes <= room and one.group_size <= limits.group_size)
            yield from itertools.islice(fitting, 1)


def _cost(plan: FftPlan, limits: Limits, batch: int, natural_ends: bool) -> float:
    columns = [plan.tile // factor for factor in plan.factors]
    between = columns[0] * columns[-1]
    runs = [] if len(columns) == 1 else [columns[0], columns[-1]] if natural_ends else [between]
    exchanges = sum((log2(factor) - 1) // log2(plan.points) for factor in plan.factors)
    cost = len(columns) + sum(_SHORT_RUN_COST.get(run, 1) - 1 for run in runs) + _EXCHANGE_COST * exchanges
    if limits.is_cpu:
        return cost * plan.points  # shorter butterflies compile sooner
    resident = (limits.registers or _USUAL_REGISTER_FILE) // (plan.tile * _REGISTERS_A_POINT)
    groups = batch * plan.groups
    filled = groups / (math.ceil(groups / limits.compute_units) * limits.compute_units)
    overlapped = resident > 1 and groups > limits.compute_units  # one group computes while another waits for memory
    return cost / filled * (1 if overlapped else _LONE_GROUP_COST) * (_SPLIT_COST if plan.split else 1)
