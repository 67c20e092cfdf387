"""The source and the tables of each pass, for one plan and exponent. Nothing here needs a device."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scops.compiler.source import Source
from scops.fft.chip import Chip
from scops.fft.code import enum, function, kernel_files, table
from scops.fft.digits import evaluate, expression, odd_part, place_values, size
from scops.fft.fields import NTT, folded
from scops.fft.generator import generate
from scops.fft.roots import roots_of_two, unit_roots
from scops.mersenne.two_pass.occupancy import register_cap
from scops.mersenne.two_pass.plan import SIDE, Plan
from scops.runtime.limits import Limits

_CONJUGATED, _TWIN, _PLACE_FLAGS = 1, 2, 4  # as in rows.cl


@dataclass(frozen=True)
class Pass:
    sources: tuple[Source, ...]
    tables: tuple[NDArray[Any], ...]  # in the order of the kernels' parameters
    local_memory: int  # for the `memory` parameter
    chip: Chip
    limits: Limits

    @property
    def team_size(self) -> int:
        return self.chip.transform.team_size

    @property
    def teams(self) -> int:
        """In a group."""
        return self.chip.staging.teams

    @property
    def registers(self) -> int | None:
        return register_cap(self.chip, self.limits)


def row_pass(plan: Plan, limits: Limits, factoring: bool = False) -> Pass:
    """With `factoring`, here and below, the last source has the kernels that only P-1 needs."""
    transform, memory = plan.row_transform, plan.memory_weights
    first = transform.stages[0].layout
    along_row = {digit: memory[digit] for digit in plan.column_bits}
    lines = [
        enum(COLUMNS=plan.columns, SHIFTS=len(plan.shift_exponents), FINE_BITS=plan.fine_bits, WAYS=plan.twiddle_ways),
        enum(PAIRS=plan.pairs, WALKERS=plan.row_teams, RUN=plan.row_run, SHARES_LINES=plan.line_columns == 1),
        function("uint side_of(uint t)", expression("t", first.threads, {SIDE: 1})),
        function("uint column_of(uint t)", expression("t", first.threads, place_values(plan.column_bits))),
        function("uint thread_place(uint t)", expression("t", first.threads, along_row)),
        function("uint register_place(uint j)", expression("j", first.registers, along_row)),
    ]
    generated = generate(plan.row_chip, plan.stored_points, limits.subgroup_width)
    names = ["squaring_rows.cl", *["factoring_rows.cl"] * factoring]
    sources = _sources(plan, names, generated.headers | {"rows.h": "\n".join(lines)})
    tables = (_pair_table(plan), generated.twiddles)
    return Pass(sources, tables, plan.row_local_memory, plan.row_chip, limits)


def column_pass(plan: Plan, exponent: int, limits: Limits, factoring: bool = False) -> Pass:
    generated = generate(plan.column_chip, plan.stored_points, limits.subgroup_width)

    def headers(carry_bytes: int) -> dict[str, str]:
        return generated.headers | {"columns.h": "\n".join(_column_lines(plan, exponent, carry_bytes))}

    sources = _sources(plan, ["squaring_columns.cl", "convert.cl"], headers(plan.carry_bytes(exponent)))
    if factoring:
        sources += _sources(plan, ["factoring_columns.cl"], headers(carry_bytes=8))
    tables = (generated.twiddles, _weight_table(plan, exponent))
    return Pass(sources, tables, plan.column_local_memory, plan.column_chip, limits)


def _sources(plan: Plan, names: list[str], headers: dict[str, str]) -> tuple[Source, ...]:
    chosen = {f"chosen_{part}.h": f'#include "{plan.field.name}_{part}.cl"' for part in ("pairs", "words")}
    files = kernel_files("scops.mersenne.two_pass") | headers | chosen
    return tuple(Source(files[name], name, headers=files) for name in names)


def _column_lines(plan: Plan, exponent: int, carry_bytes: int) -> list[str]:
    transform, memory, radix = plan.column_transform, plan.memory_weights, plan.carry_radix
    first, last = transform.stages[0], transform.stages[-1]
    column = place_values(plan.column_bits)
    slot, low = first.digits[1:], plan.low_frequency_bits
    odd, row_step = odd_part(radix), plan.rows // radix
    above_number, above_register = next(
        (number, register)
        for number in range(row_step)
        for register in range(radix)
        if (odd * number + row_step * register + 1) % plan.rows == 0
    )
    offsets = sum(offset + 1 << 2 * j for j, offset in enumerate(plan.mirror_offsets))
    kept = round((plan.kept_share or 0) * transform.points[-1])
    kept_registers = f"j < {kept} ? CACHE_KEEP : CACHE_DROP"
    return [
        f"#define P {exponent}u",
        f"typedef {'long' if carry_bytes == 8 else 'int'} Carry;",
        enum(ROWS=plan.rows, COLUMNS=plan.columns, TILE_COLUMNS=plan.tile_columns, RUN=plan.run),
        enum(LAST_SPECTATORS=size(last.spectators)),
        enum(ABOVE_NUMBER=above_number, ABOVE_REGISTER=above_register, HAND_OVER=plan.hand_over),
        *_weight_constants(plan),
        function("uint run_column(uint g)", expression("g", plan.run_bits, column)),
        function("uint lane_column(uint t)", expression("t", first.layout.threads, column)),
        function("uint first_register_of(uint t)", expression("t", last.layout.threads, place_values(first.digits))),
        function("uint column_place(uint c)", expression("c", plan.column_bits, memory)),
        function("uint slot_place(uint s)", expression("s", slot, memory)),
        function("uint low_frequency(uint t)", expression("t", last.layout.threads, place_values(low))),
        function("uint low_place(uint f)", expression("f", low, memory)),
        function("uint number_place(uint n)", expression("n", (SIDE, *plan.frequency_bits[:-1]), memory)),
        function("int mirror_offset(uint j)", f"(int)({offsets}u >> 2 * j & 3) - 1"),
        enum(FIRST_FOLDED_SLOT=size(slot) - len(plan.mirror_offsets) // 2),
        enum(SIDE_PLACE=memory[SIDE], RANK_PLACE=memory[plan.frequency_bits[len(low)]]),
        function("int load_hint(void)", "CACHE_NORMAL" if plan.kept_share is None else "CACHE_DROP"),
        function("int store_hint(int j)", "CACHE_NORMAL" if plan.kept_share is None else kept_registers),
    ]


def _weight_constants(plan: Plan) -> list[str]:
    if plan.field is NTT:
        return [
            enum(BIG_ROOT=pow(plan.words, -1, 61), SMALL_ROOT=pow(plan.words, -1, 31)),
            f"#define BIG_OVER_ROWS {folded(pow(plan.rows, -1, 2**61 - 1))}L",
            f"#define SMALL_OVER_ROWS {pow(plan.rows, -1, 2**31 - 1)}u",
        ]
    steps = np.arange(plan.carry_radix)
    return [
        table("double", name, roots_of_two(sign * steps, steps.size))
        for name, sign in (("ROOT", 1), ("INVERSE_ROOT", -1))
    ]


def _weight_table(plan: Plan, exponent: int) -> NDArray[Any]:
    """Weights and their inverses for each work-item's first row, and then for row 0: see fp64_words.cl."""
    if plan.field is NTT:
        return np.zeros(1, NTT.entry)
    odd = odd_part(plan.carry_radix)
    first_rows = odd * np.arange(plan.rows // plan.carry_radix)
    starts = evaluate(plan.tile_bits + plan.run_bits, place_values(plan.column_bits)).reshape(plan.runs, 1, -1)
    columns = ((starts + np.arange(plan.run + 1)[:, None]) % plan.columns).ravel()
    words = np.concatenate([2 * plan.columns * first_rows, (2 * columns[:, None] + [0, 1]).ravel()])
    halves = 2 * (-exponent * words % plan.words) + (np.arange(words.size) >= first_rows.size)
    # Kernels force the exponent of each product, so an inverse may be off by a factor of two.
    return np.asarray(roots_of_two(halves, 2 * plan.words) + 1j * roots_of_two(-halves, 2 * plan.words), np.complex128)


def _pair_table(plan: Plan) -> NDArray[Any]:
    """The `Pair`s of rows.cl, as [team][step]. Neighbouring teams get pairs that are neighbours in memory."""
    place, conjugated = _row_places(plan)
    rows = np.arange(plan.rows)
    mirrors = plan.field.conjugating_power % plan.rows * rows % plan.rows
    u = rows[rows <= mirrors]
    u = np.where(conjugated[u], mirrors[u], u)  # of the two, prefer one that is stored as it is
    u = u[np.argsort(place[u])]
    v = mirrors[u]
    flags = np.stack([_CONJUGATED * conjugated[u], _CONJUGATED * ~conjugated[v] + _TWIN * (u == v)], axis=1)
    places = np.zeros((plan.pairs, plan.field.entry.itemsize // 4), np.uint32)
    places[:, :2] = _PLACE_FLAGS * np.stack([place[u], place[v]], axis=1) + flags
    pairs = np.hstack([*_pair_twiddles(plan, u), places.view(plan.field.entry)])
    return pairs.take(np.arange(plan.row_teams)[:, None] + plan.row_teams * np.arange(plan.row_run), 0, mode="clip")


def _pair_twiddles(plan: Plan, rows: NDArray[np.int64]) -> list[NDArray[Any]]:
    order, exponents, fine = plan.rows * plan.columns, np.outer(rows, plan.twiddle_exponents), 1 << plan.fine_bits
    parts = [np.outer(rows, plan.shift_exponents), *[exponents] * (plan.twiddle_ways - 1)]
    back = exponents % order * (-plan.field.conjugating_power % order)  # the kernel conjugates them
    if plan.field is NTT:
        scaled = NTT.roots(back[:, -fine:], order, divisor=order)
    else:  # see the half in the weights of fp64_words.cl
        scaled = unit_roots(back[:, -fine:], order, float(roots_of_two(-1, 2 * plan.words)) / 2 / order)
    return [plan.field.roots(np.hstack([*parts, back[:, :-fine]]), order), scaled]


def _row_places(plan: Plan) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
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
    return _folded_places(plan).ravel()[exists][order], side[order] == 1


def _folded_places(plan: Plan) -> NDArray[np.int64]:
    """`places_of` of tiles.cl in column 0, as [frequency][register of the first stage]."""
    memory, first = plan.memory_weights, plan.column_transform.stages[0].digits
    of_frequency, of_register = evaluate(plan.frequency_bits, memory), evaluate(first, memory)
    places, half = of_frequency[:, None] + of_register, of_frequency.size // 2
    for register, offset in enumerate(plan.mirror_offsets, of_register.size - len(plan.mirror_offsets)):
        side = register % 2
        own = of_frequency[half * side :][:half] + of_register[register - side]
        places[:, register] = np.concatenate([own, own[(offset - np.arange(half)) % half] + memory[SIDE]])
    return places
