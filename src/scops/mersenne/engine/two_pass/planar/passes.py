"""The source and the tables of each pass, for one planar plan and exponent. Nothing here needs a device."""

from itertools import accumulate

from scops.fft.code import by_stage, enum, function
from scops.fft.digits import Digit, expression, log2, place_values, size, without
from scops.fft.planar.rings import nearest_shift
from scops.mersenne.engine.two_pass.occupancy import register_cap
from scops.mersenne.engine.two_pass.plan import SquaringPass
from scops.mersenne.engine.two_pass.planar import tables
from scops.mersenne.engine.two_pass.planar.plan import SIDE, PlanarPlan, column_team, row_team
from scops.mersenne.engine.two_pass.planar.pointwise import row_codelets
from scops.mersenne.engine.two_pass.programs import column_sources, ownership_lines, row_sources
from scops.runtime.limits import Limits


def row_pass(plan: PlanarPlan, limits: Limits, factoring: bool) -> SquaringPass:
    stages, memory, points = plan.row_stages, plan.memory_weights, plan.row_points
    low, first_digit = log2(stages.threads), log2(stages.strides[0])
    in_threads = plan.column_bits[:low]
    threads = (*(bit for bit in plan.piece_bits if bit in in_threads), *without(in_threads, plan.piece_bits))
    registers = plan.column_bits[first_digit:] + plan.column_bits[low:first_digit]
    lines_bits = without(plan.column_bits, plan.piece_bits)
    starts = [0, *accumulate(plan.middle_twiddles)]
    own_twiddles = [
        f"{start} + t / {stride} * {points}" for start, stride in zip(starts, stages.strides[1:], strict=True)
    ]
    later_tables = "".join(f" + (n >= {start} ? {points} : 0)" for start in starts[1:-1])
    lines = [
        enum(ROWS=plan.rows, COLUMNS=plan.columns, GROUPS_AHEAD=plan.groups_ahead, LEADING_GROUPS=plan.leading_groups),
        *_memory_lines(plan),
        # Work-item t begins with this column, and its register j lies at the sum of the two offsets in its row.
        function("uint first_column(uint t)", expression("t", threads, place_values(plan.column_bits))),
        function("uint thread_offset(uint t)", expression("t", threads, memory)),
        function("uint register_offset(uint j)", expression("j", registers, memory)),
        # A pair takes so many pieces of memory, and piece n lies at this offset.
        enum(LINES=size(lines_bits)),
        function("uint line_offset(uint n)", expression("n", lines_bits, memory)),
        # The middle stages have so many twiddles. Work-item t begins with this one, and twiddle n takes this shift.
        enum(MIDDLE=starts[-1]),
        by_stage("uint", "first_middle_twiddle", [0, *own_twiddles][:-1], ", uint t"),
        function("uint middle_shift(uint n)", f"n % {points}{later_tables}"),
        *row_codelets(points, plan.primes),
    ]
    headers = stages.headers(plan.primes, 0, limits.subgroup_width)
    arrays = tables.pair_table(plan), tables.row_twiddles(plan)
    sources, cap = row_sources(plan, headers, lines, factoring), register_cap(row_team(plan), limits)
    return SquaringPass(sources, arrays, plan.row_local_memory, stages.team_size, 1, cap)


def column_pass(plan: PlanarPlan, exponent: int, limits: Limits, factoring: bool) -> SquaringPass:
    stages, memory, (near, rank, far) = plan.column_stages, plan.memory_weights, plan.pair_digits
    frequency = stages.digits(len(stages.radices) - 1)
    *firsts, back, total = [0, *accumulate(plan.column_twiddles)]
    lines = [
        *ownership_lines(plan, plan.column_bits, plan.run_bits, (*plan.tile_bits, Digit("row", stages.threads)), 1),
        *_memory_lines(plan),
        enum(DROPPED_BITS=tables.dropped_bits(plan, exponent), DIGIT_SHIFT=_digit_shift(plan, exponent)),
        # Where the tables of each stage begin within a plane's twiddles.
        by_stage("int", "first_twiddle", firsts),
        enum(BACK_TWIDDLES=back, PLANE_TWIDDLES=total),
        # The lowest frequency of butterfly b of the last stage, and the inverse of that.
        function("uint frequency_of(uint b)", expression("b", frequency[::-1], place_values(frequency))),
        function("uint butterfly_with(uint f)", expression("f", frequency, place_values(frequency[::-1]))),
        # A point's offset in a plane is a sum: for its column, its butterfly of the last stage, its rank and its side.
        function("uint column_offset(uint c)", expression("c", plan.column_bits, memory)),
        function("uint butterfly_offset(uint b)", expression("b", (near, far), memory)),
        enum(RANK_OFFSET=memory[rank]),
        # Where the work-item with row_number() n stashes the digits of its register i.
        function("uint stash_offset(uint n, uint i)", _stash_offset(plan)),
    ]
    headers = stages.headers(plan.primes, plan.local_twiddles, limits.subgroup_width)
    arrays = tables.column_twiddles(plan, exponent), tables.weight_table(plan, exponent)
    sources, cap = column_sources(plan, exponent, headers, lines, factoring), register_cap(column_team(plan), limits)
    return SquaringPass(sources, arrays, plan.column_local_memory, stages.team_size, 1, cap)


def _digit_shift(plan: PlanarPlan, exponent: int) -> int:
    """Taking q for 2^shift errs by their difference for each multiple in a digit. 0 if that could pass 32 bits."""
    shift, largest = nearest_shift(plan.primes), 4 << exponent // plan.words
    error = ((largest >> shift) + 1) * max(abs((1 << shift) - prime.q) for prime in plan.primes)
    return shift if error + (1 << shift) < 2**31 else 0


def _stash_offset(plan: PlanarPlan) -> str:
    """Any one-to-one map onto a column's points serves. One that is a sum costs the fewest instructions."""
    near, rank, far = plan.pair_digits
    memory, threads = plan.memory_weights, plan.column_stages.threads
    beside = size((SIDE, near, rank))  # points of a column that lie near each other
    if threads % beside == 0:
        of_thread = expression("n", (SIDE, near, rank, far), memory)
        return f"{of_thread} + i * {threads // beside * memory[far]}"
    return expression(f"(n + {threads} * i)", (SIDE, near, rank, far), memory)


def _memory_lines(plan: PlanarPlan) -> list[str]:
    return [
        # Where pair n begins in a plane, and how far its V lies from its U.
        function("uint pair_offset(uint n)", expression("n", plan.pair_digits, plan.memory_weights)),
        enum(SIDE_OFFSET=plan.memory_weights[SIDE]),
        enum(STREAMS=plan.streams),
        "#define HINT (STREAMS ? CACHE_DROP : CACHE_NORMAL)",
    ]
