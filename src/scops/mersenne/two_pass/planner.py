"""Chooses transform lengths and shapes for an exponent, from a device's limits alone."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product

from scops.fft.cells import Packing
from scops.fft.chip import Chip, Staging
from scops.fft.digits import odd_part, size
from scops.fft.fields import FP64, NTT, Field
from scops.fft.generator import LARGEST_RADIX, MOST_STAGES
from scops.mersenne.two_pass.occupancy import local_memory_share, register_shortage, teams_per_unit
from scops.mersenne.two_pass.plan import Plan
from scops.runtime.limits import Limits

# Neighbouring lengths are at most 12.5% apart, and from 1M words on at most 7.2%. Beyond 32M words, a device
# may have no shape for some of them.
_COARSE = {factor << shift for shift in range(5, 24) for factor in range(8, 16)}
LENGTHS = tuple(sorted(_COARSE | {factor << shift for shift in range(16, 23) for factor in range(17, 28, 2)}))
# Its odd roots are real, so tiles.cl must fold every slot. It can where the carry radix is at most twice an odd number.
_NTT_LENGTHS = tuple(factor << shift for shift in range(5, 23) for factor in (8, 9, 12, 14))
_NTT_ODD_RADICES = {3: [6], 7: [7], 9: [9]}
_POINTS = (4, 8, 16, 32)
_WORST_SHORTAGE = 1.4  # of registers: only the very longest transforms have no better shape
_LONGEST_RUN = 32
_LONGEST_ROW_RUN = 16
_NOTES_BYTES = 64  # the local memory that the column kernels declare themselves
# As shares of the cache: an array that is seldom missed there, one that stays there between passes, one that mostly
# does, and what can be kept of any larger one while the rest streams through.
_CACHE_EASILY_HOLDS, _CACHE_HOLDS, _CACHE_NEARLY_HOLDS, _CACHE_KEEPS = 0.62, 0.66, 0.75, 0.3
_FULL_WAVES = 0.95  # of the compute units' time, when each gets a fixed share of the row pairs
_LARGEST_PAIRED_ODD = 15  # a larger odd radix leaves no registers for what two teams need


def bits_per_word(words: int) -> float:
    """The most that a length carries safely: docs/transform.md has the measurements."""
    odd = odd_part(words)
    discount = 0.09 if odd < 9 else 0.07 if odd == 9 else 0  # their carry stages have twiddles, which add error
    return 18.0 - 0.28 * math.log2(words / 7.5 / 2**20) - discount


def largest_exponent(field: Field, words: int) -> int:
    return int(words * (39.2 - 0.25 * math.log2(words / 2**22) if field is NTT else bits_per_word(words)))


def smallest_exponent(words: int) -> int:
    """Below this, two words cannot absorb the carry at a seam."""
    return math.ceil(max(8, 0.5 * math.log2(words) + 1) * words)


def lengths_for(field: Field, exponent: int) -> list[int]:
    lengths = _NTT_LENGTHS if field is NTT else LENGTHS
    return [words for words in lengths if smallest_exponent(words) <= exponent <= largest_exponent(field, words)]


def plans(field: Field, words: int, limits: Limits) -> Iterator[Plan]:
    """Every shape of this length that the device can run, the most promising first."""
    runnable = (_scheduled(plan, limits) for plan in _shapes(field, words) if _threads_fit(plan, limits))
    ranked = sorted(runnable, key=lambda plan: _cost(plan, limits))
    return filter(None, (_staged(plan, limits) for plan in ranked))


def _shapes(field: Field, words: int) -> Iterator[Plan]:
    points = words // 2
    odd = odd_part(points)
    radices = [odd << shift for shift in range(6) if 4 <= odd << shift <= LARGEST_RADIX]
    radices = _NTT_ODD_RADICES.get(odd, radices) if field is NTT else radices
    widths = [1 << shift for shift in range(3, 14) if points / 8 <= 1 << 2 * shift <= points * 8]
    for columns, radix, column_points, row_points, tile in product(widths, radices, _POINTS, _POINTS, (2, 1)):
        rows = points // columns
        similar = column_points // 2 < radix <= 2 * column_points
        if similar and rows % radix == 0 and rows >= 2 * radix and columns >= row_points:
            yield Plan(field, rows, columns, radix, column_points, row_points, tile, run=1)


def _threads_fit(plan: Plan, limits: Limits) -> bool:
    return all(
        chip.transform.team_size <= limits.group_size
        and len(chip.transform.stages) <= MOST_STAGES
        and register_shortage(chip, limits) <= _WORST_SHORTAGE
        for chip in (plan.row_chip, plan.column_chip)
    )


def _scheduled(plan: Plan, limits: Limits) -> Plan:
    """Makes runs so long that their groups fill the device just once: fewer runs mean fewer seams."""
    tiles = plan.columns // plan.tile_columns
    resident = limits.compute_units * teams_per_unit(plan.column_chip, limits)
    longest = max(1, min(_LONGEST_RUN, tiles // plan.row_points // 2))  # leaves the row pass whole cache lines
    run = min(longest, 1 << (math.ceil(tiles / resident) - 1).bit_length())
    return replace(plan, run=run, hand_over=limits.coherent_groups and run > 1)


def _cost(plan: Plan, limits: Limits) -> float:
    """A rough time for one squaring, good only for ranking shapes of one length."""
    rows = _pass_cost(plan.row_chip, plan.pairs, limits)
    columns = _pass_cost(plan.column_chip, plan.runs, limits) * (plan.run + 0.5)
    if plan.field is NTT:  # its code for more than 8 points outgrows the instruction cache, and compiles for minutes
        return rows * max(1, plan.row_points / 8) + columns * max(1, max(plan.column_transform.points) / 8)
    # Too few warps to hide latency, or an exchange that only brings the two rows together.
    rows *= 1.25 if plan.row_points > 16 or plan.row_transform.radices[-1] == 1 else 1
    columns *= 1.4 if max(plan.column_transform.points) > 21 else 1  # the carries do not fit beside so many points
    columns *= 1.12 if plan.carry_radix <= 10 < plan.column_points else 1  # a third of the warps idle after stage one
    return (rows + columns) * (1.5 if plan.tile_columns == 1 else 1)  # both passes then move pieces of 32 bytes


def _pass_cost(chip: Chip, groups: int, limits: Limits) -> float:
    """A stage costs its points and a fixed part, for each warp on the unit and for five more in each wave."""
    transform, per_unit = chip.transform, math.ceil(groups / limits.compute_units)
    together = min(per_unit, teams_per_unit(chip, limits))
    warps = (math.ceil(size(stage.layout.threads) / 32) for stage in transform.stages)
    waves = math.ceil(per_unit / together)
    cost = sum((n + 4) * (per_unit * w + 5 * waves) for n, w in zip(transform.points, warps, strict=True))
    cost *= 1 if register_shortage(chip, limits) == 1 else 2
    return cost * (1.2 if together == 1 and transform.team_size > 128 else 1)  # no other group fills its barriers


def _staged(plan: Plan, limits: Limits) -> Plan | None:
    """Adds the best use of caches and local memory, or returns None if the plan does not fit."""
    # The integer engine is bound by arithmetic, so it gains nothing from the care that a streaming array needs.
    filled = plan.field.point_bytes * plan.rows * plan.columns / max(1, limits.cache) if plan.field is FP64 else 0
    streams, prefetch = filled > _CACHE_NEARLY_HOLDS, filled > _CACHE_EASILY_HOLDS and limits.async_copies
    if prefetch and filled > _CACHE_HOLDS:  # such cards also take hints
        plan = replace(plan, kept_share=_CACHE_KEEPS / filled if streams else _CACHE_NEARLY_HOLDS)
    staged = _with_staged_rows(plan, prefetch, streams, limits)
    if staged is None:
        return None
    # Only one pass can have whole cache lines to itself. Rows that a lone team prefetches gain most from them.
    rows = staged.row_staging
    staged = replace(staged, line_columns=1 if rows.teams > 1 or (streams and not rows.prefetches) else 2)
    may_pair = plan.hand_over and plan.runs % 2 == 0 and odd_part(plan.rows) <= _LARGEST_PAIRED_ODD
    stagings = _stagings(plan.column_chip, prefetch and plan.run > 1, may_pair, streams, limits)
    options = (replace(staged, column_staging=staging) for staging in stagings)
    return _first_fitting(((p, p.column_chip, p.column_local_memory + _NOTES_BYTES) for p in options), limits)


def _with_staged_rows(plan: Plan, prefetch: bool, streams: bool, limits: Limits) -> Plan | None:
    """To prefetch, teams must stay for a run of pairs. Within the cache that pays only if the pairs share out well."""
    resident = limits.compute_units * teams_per_unit(plan.row_chip, limits)
    walkers = resident * math.ceil(plan.pairs / resident / _LONGEST_ROW_RUN)
    shares_out = plan.pairs >= _FULL_WAVES * walkers * math.ceil(plan.pairs / walkers)
    prefetch = prefetch and plan.pairs > resident and (streams or shares_out)
    stagings = _stagings(plan.row_chip, prefetch, walkers % 2 == 0, False, limits)
    options = (replace(plan, row_staging=s, row_walkers=walkers if s.prefetches else 0) for s in stagings)
    return _first_fitting(((p, p.row_chip, p.row_local_memory) for p in options), limits)


def _stagings(chip: Chip, prefetch: bool, may_pair: bool, tables: bool, limits: Limits) -> Iterator[Staging]:
    """The fastest first."""
    if prefetch and may_pair and _can_pair_teams(chip, limits):
        for factored in (False, True):
            yield Staging(Packing.WHOLE, tables_on_chip=True, prefetches=True, factored=factored, teams=2)
    if prefetch:
        for packing, factored in product((Packing.WHOLE, Packing.SPLIT), (False, True)):
            yield Staging(packing, tables_on_chip=True, prefetches=True, factored=factored)
    for packing in Packing:
        if tables and packing is Packing.SPLIT:
            yield Staging(packing, tables_on_chip=True)
        yield Staging(packing)


def _can_pair_teams(chip: Chip, limits: Limits) -> bool:
    fits = 2 * chip.transform.team_size <= limits.group_size and teams_per_unit(chip, limits) % 2 == 0
    return limits.partial_barriers and fits and chip.has_whole_docks


def _first_fitting(options: Iterable[tuple[Plan, Chip, int]], limits: Limits) -> Plan | None:
    """The first whose local memory lets it share the compute unit as planned, or else the last if that fits at all."""
    for plan, chip, needed in options:
        if needed <= local_memory_share(chip, limits):
            return plan
    return plan if needed <= limits.local_memory else None
