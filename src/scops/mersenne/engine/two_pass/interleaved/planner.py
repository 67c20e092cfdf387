"""Chooses the shapes of an interleaved transform, from a device's limits alone."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product

from scops.fft.digits import odd_part, size
from scops.fft.exchange_buffer import Packing
from scops.fft.generator import MOST_STAGES
from scops.fft.local_layout import LocalLayout, Staging
from scops.mersenne.engine.two_pass.interleaved.plan import FieldArithmetic, InterleavedPlan, team_needs
from scops.mersenne.engine.two_pass.occupancy import is_too_crowded, local_memory_share, spill_cost, teams_per_unit
from scops.mersenne.engine.two_pass.programs import HAND_OVER_BYTES
from scops.runtime.limits import Limits

_POINTS = (4, 8, 16, 32)
_RUNS = (32, 16, 8, 4, 2, 1)
_LONGEST_ROW_RUN = 16
# As shares of the cache: an array that is seldom missed there, one that stays there between passes, one that mostly
# does, and what can be kept of any larger one while the rest streams through.
_CACHE_EASILY_HOLDS, _CACHE_HOLDS, _CACHE_NEARLY_HOLDS, _CACHE_KEEPS = 0.62, 0.66, 0.75, 0.3
_FULL_WAVES = 0.95  # of the compute units' time, when each gets a fixed share of the row pairs
_BUSY_UNITS = 0.8  # the least share of the compute units that must get a run
_LARGEST_PAIRED_ODD = 15  # a larger odd radix leaves no registers for what two teams need


def plans(arithmetic: FieldArithmetic, words: int, limits: Limits) -> Iterator[InterleavedPlan]:
    """Every shape of this length that the device can run, the most promising first."""
    runnable = (_scheduled(plan, limits) for plan in _shapes(arithmetic, words) if _threads_fit(plan, limits))
    ranked = sorted(runnable, key=lambda plan: _cost(plan, limits))
    return filter(None, (_staged(plan, limits) for plan in ranked))


def _shapes(arithmetic: FieldArithmetic, words: int) -> Iterator[InterleavedPlan]:
    points = words // 2
    radices = arithmetic.carry_radices(odd_part(points))
    widths = [1 << shift for shift in range(3, 14) if points / 8 <= 1 << 2 * shift <= points * 8]
    for columns, radix, column_points, row_points, tile in product(widths, radices, _POINTS, _POINTS, (2, 1)):
        rows = points // columns
        similar = column_points // 2 < radix <= 2 * column_points
        if similar and rows % radix == 0 and rows >= 2 * radix and columns >= row_points:
            yield InterleavedPlan(arithmetic, rows, columns, radix, column_points, row_points, tile, run=1)


def _threads_fit(plan: InterleavedPlan, limits: Limits) -> bool:
    return all(
        local.transform.team_size <= limits.group_size
        and len(local.transform.stages) <= MOST_STAGES
        and not is_too_crowded(team_needs(local), limits)
        for local in (plan.row_layout, plan.column_layout)
    )


def _scheduled(plan: InterleavedPlan, limits: Limits) -> InterleavedPlan:
    """Makes runs so long that their groups fill the device just once: fewer runs mean fewer run boundaries."""
    tiles = plan.columns // plan.tile_columns
    resident = limits.compute_units * teams_per_unit(team_needs(plan.column_layout), limits)
    longest = max(1, min(max(_RUNS), tiles // plan.row_points // 2))  # leaves the row pass whole cache lines
    run = min(longest, 1 << (math.ceil(tiles / resident) - 1).bit_length())
    if tiles // run < _BUSY_UNITS * limits.compute_units:  # shorter runs then share out better
        steps = {n: math.ceil(tiles / n / limits.compute_units) * (n + 0.5) for n in _RUNS if n <= run}
        run = min(steps, key=steps.__getitem__)
    return replace(plan, run=run, hand_over=limits.coherent_groups and run > 1)


def _cost(plan: InterleavedPlan, limits: Limits) -> float:
    """A rough time for one squaring, good only for ranking shapes of one length."""
    rows = _pass_cost(plan.row_layout, plan.pairs, limits)
    columns = _pass_cost(plan.column_layout, plan.runs, limits) * (plan.run + 0.5)
    return plan.arithmetic.shape_cost(plan, rows, columns)


def _pass_cost(local: LocalLayout, groups: int, limits: Limits) -> float:
    """A stage costs its points and a fixed part, for each warp on the unit and for five more in each wave."""
    transform, per_unit = local.transform, math.ceil(groups / limits.compute_units)
    together = min(per_unit, teams_per_unit(team_needs(local), limits))
    warps = (math.ceil(size(stage.layout.threads) / 32) for stage in transform.stages)
    waves = math.ceil(per_unit / together)
    cost = sum((n + 4) * (per_unit * w + 5 * waves) for n, w in zip(transform.points, warps, strict=True))
    cost *= spill_cost(team_needs(local), limits)
    return cost * (1.2 if together == 1 and transform.team_size > 128 else 1)  # no other group fills its barriers


def _staged(plan: InterleavedPlan, limits: Limits) -> InterleavedPlan | None:
    """Adds the best use of caches and local memory, or returns None if the plan does not fit."""
    array = plan.field.point_bytes * plan.rows * plan.columns
    filled = array / max(1, limits.cache) if plan.arithmetic.is_bound_by_memory else 0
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
    stagings = _stagings(plan.column_layout, prefetch and plan.run > 1, may_pair, streams, limits)
    options = (replace(staged, column_staging=staging) for staging in stagings)
    return _first_fitting(((p, p.column_layout, p.column_local_memory + HAND_OVER_BYTES) for p in options), limits)


def _with_staged_rows(plan: InterleavedPlan, prefetch: bool, streams: bool, limits: Limits) -> InterleavedPlan | None:
    """To prefetch, teams must stay for a run of pairs. Within the cache that pays only if the pairs share out well."""
    resident = limits.compute_units * teams_per_unit(team_needs(plan.row_layout), limits)
    walkers = resident * math.ceil(plan.pairs / resident / _LONGEST_ROW_RUN)
    shares_out = plan.pairs >= _FULL_WAVES * walkers * math.ceil(plan.pairs / walkers)
    prefetch = prefetch and plan.pairs > resident and (streams or shares_out)
    stagings = _stagings(plan.row_layout, prefetch, walkers % 2 == 0, False, limits)
    options = (replace(plan, row_staging=s, row_walkers=walkers if s.prefetches else 0) for s in stagings)
    return _first_fitting(((p, p.row_layout, p.row_local_memory) for p in options), limits)


def _stagings(local: LocalLayout, prefetch: bool, may_pair: bool, tables: bool, limits: Limits) -> Iterator[Staging]:
    """The fastest first."""
    if prefetch and may_pair and _can_pair_teams(local, limits):
        for factored in (False, True):
            yield Staging(Packing.WHOLE, local_tables=True, prefetches=True, factored=factored, teams=2)
    if prefetch:
        for packing, factored in product((Packing.WHOLE, Packing.SPLIT), (False, True)):
            yield Staging(packing, local_tables=True, prefetches=True, factored=factored)
    for packing in Packing:
        if tables and packing is Packing.SPLIT:
            yield Staging(packing, local_tables=True)
        yield Staging(packing)


def _can_pair_teams(local: LocalLayout, limits: Limits) -> bool:
    fits = 2 * local.transform.team_size <= limits.group_size and teams_per_unit(team_needs(local), limits) % 2 == 0
    return limits.partial_barriers and fits and local.has_whole_warp_buffers


def _first_fitting(
    options: Iterable[tuple[InterleavedPlan, LocalLayout, int]], limits: Limits
) -> InterleavedPlan | None:
    """The first whose local memory lets it share the compute unit as planned, or else the last if that fits at all."""
    for plan, local, needed in options:
        if needed <= local_memory_share(team_needs(local), limits):
            return plan
    return plan if needed <= limits.local_memory else None
