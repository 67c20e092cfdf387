"""The base of the arithmetics that share the interleaved planner and kernels."""

from collections.abc import Iterator
from typing import ClassVar

from scops.mersenne.engine.two_pass.interleaved import passes, planner
from scops.mersenne.engine.two_pass.interleaved.plan import FieldArithmetic, InterleavedPlan
from scops.mersenne.engine.two_pass.plan import SquaringPass
from scops.runtime.limits import Limits


class InterleavedArithmetic(FieldArithmetic):
    kernels: ClassVar[dict[str, str]] = {"rows": "interleaved_rows.cl", "tiles": "interleaved_tiles.cl"}

    def plans(self, words: int, limits: Limits) -> Iterator[InterleavedPlan]:
        return planner.plans(self, words, limits)

    def row_pass(self, plan: InterleavedPlan, exponent: int, limits: Limits, factoring: bool = False) -> SquaringPass:
        return passes.row_pass(plan, limits, factoring)

    def column_pass(
        self, plan: InterleavedPlan, exponent: int, limits: Limits, factoring: bool = False
    ) -> SquaringPass:
        return passes.column_pass(plan, exponent, limits, factoring)
