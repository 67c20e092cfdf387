"""The source and the tables of each pass, for one plan and exponent. Nothing here needs a device."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scops.compiler.source import Source
from scops.fft.code import enum, function
from scops.fft.digits import evaluate, expression, odd_part, place_values, size
from scops.fft.generator import generate
from scops.fft.local_layout import LocalLayout
from scops.mersenne.engine.two_pass.interleaved.plan import SIDE, InterleavedPlan, team_needs
from scops.mersenne.engine.two_pass.occupancy import register_cap
from scops.mersenne.engine.two_pass.plan import SquaringPass
from scops.mersenne.engine.two_pass.programs import column_sources, ownership_lines, row_sources
from scops.runtime.limits import Limits

_CONJUGATED, _TWIN, _OFFSET_FLAGS = 1, 2, 4  # as in interleaved_rows.cl


def row_pass(plan: InterleavedPlan, limits: Limits, factoring: bool) -> SquaringPass:
    first = plan.row_transform.stages[0].layout
    along_row = {digit: plan.memory_weights[digit] for digit in plan.column_bits}
    lines = [
        # The sizes of the arrays in a `Pair`.
        enum(COLUMNS=plan.columns, SHIFTS=len(plan.shift_exponents), FINE_BITS=plan.fine_bits, WAYS=plan.twiddle_ways),
        # WALKERS teams share the PAIRS of rows, and each takes up to RUN of them.
        enum(PAIRS=plan.pairs, WALKERS=plan.row_teams, RUN=plan.row_run),
        # Whether two teams each read half of the same cache lines.
        enum(SHARES_LINES=plan.line_columns == 1),
        # The row and the first column that work-item t loads.
        function("uint side_of(uint t)", expression("t", first.threads, {SIDE: 1})),
        function("uint column_of(uint t)", expression("t", first.threads, place_values(plan.column_bits))),
        # The point in its register j lies at the sum of these two from the start of the row.
        function("uint thread_offset(uint t)", expression("t", first.threads, along_row)),
        function("uint register_offset(uint j)", expression("j", first.registers, along_row)),
    ]
    generated = generate(plan.row_layout, plan.stored_points, limits.subgroup_width)
    sources, tables = row_sources(plan, generated.headers, lines, factoring), (_pair_table(plan), generated.twiddles)
    return _pass(sources, tables, plan.row_local_memory, plan.row_layout, limits)


def column_pass(plan: InterleavedPlan, exponent: int, limits: Limits, factoring: bool) -> SquaringPass:
    generated = generate(plan.column_layout, plan.stored_points, limits.subgroup_width)
    sources = column_sources(plan, exponent, generated.headers, _column_lines(plan), factoring)
    tables = (generated.twiddles, plan.arithmetic.weight_table(plan, exponent))
    return _pass(sources, tables, plan.column_local_memory, plan.column_layout, limits)


def _pass(
    sources: tuple[Source, ...], tables: tuple[NDArray[Any], ...], nbytes: int, local: LocalLayout, limits: Limits
) -> SquaringPass:
    registers = register_cap(team_needs(local), limits)
    return SquaringPass(sources, tables, nbytes, local.transform.team_size, local.staging.teams, registers)


def _column_lines(plan: InterleavedPlan) -> list[str]:
    transform, memory = plan.column_transform, plan.memory_weights
    first, last = transform.stages[0], transform.stages[-1]
    pair, low = first.digits[1:], plan.low_frequency_bits
    sums = sum(total + 1 << 2 * j for j, total in enumerate(plan.mirror_sums))
    kept = round((plan.kept_share or 0) * transform.points[-1])
    kept_registers = f"j < {kept} ? CACHE_KEEP : CACHE_DROP"
    return [
        *ownership_lines(plan, plan.column_bits, plan.run_bits, first.layout.threads, odd_part(plan.carry_radix)),
        *plan.arithmetic.weight_constants(plan),
        # The butterflies of a work-item in the last stage.
        enum(LAST_BATCH=size(last.batch_digits)),
        # Work-item t of the last stage continues this register of the first stage, and has these low frequency bits.
        function("uint first_register_of(uint t)", expression("t", last.layout.threads, place_values(first.digits))),
        function("uint low_frequency(uint t)", expression("t", last.layout.threads, place_values(low))),
        # A point's offset in `data` is a sum: for its column, output pair, low frequency bits, side and rank.
        function("uint column_offset(uint c)", expression("c", plan.column_bits, memory)),
        function("uint pair_offset(uint s)", expression("s", pair, memory)),
        function("uint low_offset(uint f)", expression("f", low, memory)),
        enum(SIDE_OFFSET=memory[SIDE], RANK_OFFSET=memory[plan.frequency_bits[len(low)]]),
        # Where the work-item with row_number() n stashes its digits.
        function("uint number_offset(uint n)", expression("n", (SIDE, *plan.frequency_bits[:-1]), memory)),
        # The output pairs from this one on are folded. In their register j, mirror images add up to mirror_sum(j).
        enum(FIRST_FOLDED_PAIR=size(pair) - len(plan.mirror_sums) // 2),
        function("int mirror_sum(uint j)", f"(int)({sums}u >> 2 * j & 3) - 1"),
        # The cache is asked to keep the points of the lowest ranks j for the row pass.
        function("int load_hint(void)", "CACHE_NORMAL" if plan.kept_share is None else "CACHE_DROP"),
        function("int store_hint(int j)", "CACHE_NORMAL" if plan.kept_share is None else kept_registers),
    ]


def _pair_table(plan: InterleavedPlan) -> NDArray[Any]:
    """The `Pair`s of interleaved_rows.cl, as [team][step]. Neighbouring teams get neighbours in memory."""
    start, conjugated = _row_offsets(plan)
    rows = np.arange(plan.rows)
    mirrors = plan.field.conjugating_power % plan.rows * rows % plan.rows
    u = rows[rows <= mirrors]
    u = np.where(conjugated[u], mirrors[u], u)  # of the two, prefer one that is stored as it is
    u = u[np.argsort(start[u])]
    v = mirrors[u]
    v_flags = np.where(conjugated[v], 0, _CONJUGATED) + np.where(u == v, _TWIN, 0)
    flags = np.stack([np.where(conjugated[u], _CONJUGATED, 0), v_flags], axis=1)
    offsets = np.zeros((plan.pairs, plan.field.entry.itemsize // 4), np.uint32)
    offsets[:, :2] = _OFFSET_FLAGS * np.stack([start[u], start[v]], axis=1) + flags
    pairs = np.hstack([*_pair_twiddles(plan, u), offsets.view(plan.field.entry)])
    return pairs.take(np.arange(plan.row_teams)[:, None] + plan.row_teams * np.arange(plan.row_run), 0, mode="clip")


def _pair_twiddles(plan: InterleavedPlan, rows: NDArray[np.int64]) -> list[NDArray[Any]]:
    order, exponents, fine = plan.rows * plan.columns, np.outer(rows, plan.twiddle_exponents), 1 << plan.fine_bits
    parts = [np.outer(rows, plan.shift_exponents), *[exponents] * (plan.twiddle_ways - 1)]
    back = exponents % order * (-plan.field.conjugating_power % order)  # the kernel conjugates them
    scaled = plan.arithmetic.normalising_roots(back[:, -fine:], order)
    return [plan.field.roots(np.hstack([*parts, back[:, :-fine]]), order), scaled]


def _row_offsets(plan: InterleavedPlan) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Where the column pass leaves column 0 of each row, and whether it leaves the conjugate."""
    transform = plan.column_transform
    digits = tuple(digit for stage in transform.stages for digit in stage.digits)
    register = evaluate(digits, place_values(transform.stages[0].digits))
    exists = register < plan.carry_radix
    side = register[exists] % 2
    # The row's number is known mod the odd factor of `rows` and mod its even one.
    even = plan.rows & -plan.rows
    odd = plan.rows // even
    mod_odd = np.array(plan.first_outputs)[register[exists]]
    mod_even = (1 - 2 * side) * transform.frequencies(digits, len(transform.stages))[exists]
    order = np.argsort((mod_odd * even * pow(even, -1, odd) + mod_even * odd * pow(odd, -1, even)) % plan.rows)
    return _folded_offsets(plan).ravel()[exists][order], side[order] == 1


def _folded_offsets(plan: InterleavedPlan) -> NDArray[np.int64]:
    """`offsets_of` of interleaved_tiles.cl in column 0, as [frequency][register of the first stage]."""
    memory, first = plan.memory_weights, plan.column_transform.stages[0].digits
    of_frequency, of_register = evaluate(plan.frequency_bits, memory), evaluate(first, memory)
    offsets, half = of_frequency[:, None] + of_register, of_frequency.size // 2
    for register, total in enumerate(plan.mirror_sums, of_register.size - len(plan.mirror_sums)):
        side = register % 2
        own = of_frequency[half * side :][:half] + of_register[register - side]
        offsets[:, register] = np.concatenate([own, own[(total - np.arange(half)) % half] + memory[SIDE]])
    return offsets
