"""The programs of each pass, and the constants that the column kernels of every arithmetic share."""

from collections.abc import Mapping

from scops.compiler.source import Source
from scops.fft.code import enum, function
from scops.fft.digits import Digits, expression, place_values
from scops.mersenne.engine.two_pass.plan import TwoPassPlan

HAND_OVER_BYTES = 80  # the most local memory that the column kernels declare themselves


def row_sources(plan: TwoPassPlan, headers: Mapping[str, str], lines: list[str], factoring: bool) -> tuple[Source, ...]:
    """`lines` make up rows.h."""
    names = ["squaring_rows.cl", "factoring_rows.cl"] if factoring else ["squaring_rows.cl"]
    return plan.arithmetic.sources(names, {**headers, "rows.h": "\n".join(lines)})


def column_sources(
    plan: TwoPassPlan, exponent: int, headers: Mapping[str, str], lines: list[str], factoring: bool
) -> tuple[Source, ...]:
    """`lines` are the arithmetic's part of columns.h."""

    def sources(names: list[str], carry_bytes: int) -> tuple[Source, ...]:
        shared = [
            f"#define P {exponent}u",
            f"typedef {'long' if carry_bytes == 8 else 'int'} Carry;",
            enum(ROWS=plan.rows, COLUMNS=plan.columns, TILE_COLUMNS=plan.tile_columns),
            enum(RUN=plan.run, SKEW=plan.skew, HAND_OVER=plan.hand_over),
        ]
        return plan.arithmetic.sources(names, {**headers, "columns.h": "\n".join(shared + lines)})

    squaring = sources(["squaring_columns.cl", "convert.cl"], plan.arithmetic.carry_bytes(plan.words, exponent))
    return squaring + sources(["factoring_columns.cl"], 8) if factoring else squaring


def ownership_lines(plan: TwoPassPlan, columns: Digits, runs: Digits, threads: Digits, spacing: int) -> list[str]:
    """Which words a work-item holds at the carries.

    `columns` are the bits of a column's number. `runs` are those that number the teams, and `threads` spell a
    work-item's number. Neighbouring work-items of a column hold rows that are `spacing` apart.
    """
    row_step, column = plan.rows // plan.carry_radix, place_values(columns)
    number, register = next(
        (number, register)
        for number in range(row_step)
        for register in range(plan.carry_radix)
        if (spacing * number + row_step * register + 1) % plan.rows == 0
    )
    return [
        # The last row, whose carry goes to row 0, is in this register of the work-item with this row_number().
        enum(ABOVE_NUMBER=number, ABOVE_REGISTER=register),
        # The first column of team g is the first of these, and work-item t adds the second.
        function("uint run_column(uint g)", expression("g", runs, column)),
        function("uint lane_column(uint t)", expression("t", threads, column)),
    ]
