from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from cards import H100_CUDA
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from scops.fft.cells import Packing
from scops.fft.chip import Staging
from scops.fft.digits import Digit, evaluate, expression
from scops.fft.fields import FP64
from scops.fft.generator import generate
from scops.mersenne.two_pass import planner
from scops.mersenne.two_pass.plan import Plan

RECORD_SIZE = Plan(FP64, 1920, 2048, 15, 16, 16, 2, 4)
FOUR_STAGES = Plan(FP64, 2048, 1024, 8, 8, 8, 2, 4)
chips = pytest.mark.parametrize(
    "chip", [chip for plan in (RECORD_SIZE, FOUR_STAGES) for chip in (plan.row_chip, plan.column_chip)]
)


@st.composite
def any_chip(draw):
    plans = planner.plans(FP64, draw(st.sampled_from(planner.LENGTHS[:140])), H100_CUDA)
    *_, plan = islice(plans, draw(st.integers(1, 100)))
    return draw(st.sampled_from([plan.row_chip, plan.column_chip]))


@given(st.lists(st.tuples(st.integers(1, 5), st.sampled_from([0, 1, 2, 4, 6, 17])), max_size=5))
def test_an_index_expression_is_the_weighted_sum_of_its_digits(sizes_and_weights):
    weights = {Digit(f"d{place}", size): weight for place, (size, weight) in enumerate(sizes_and_weights)}
    text = expression("t", tuple(weights), weights).replace("/", "//")
    spelled = np.ndindex(*[digit.size for digit in reversed(weights)])
    expected = [
        sum(value * weight for value, weight in zip(values[::-1], weights.values(), strict=True)) for values in spelled
    ]
    assert [eval(text, {"t": t}) for t in range(len(expected))] == expected
    assert evaluate(tuple(weights), weights).tolist() == expected


def cells_of(layout, cells):
    """As [work-item][register]."""
    return evaluate(layout.threads, cells.weights)[:, None] + evaluate(layout.registers, cells.weights)


@chips
@pytest.mark.parametrize("packing", Packing)
def test_three_stages_have_no_bank_conflicts_and_four_have_few(chip, packing):
    cells, banks = replace(chip, staging=Staging(packing)).cells, 128 // packing.cell_bytes
    extra_accesses = sum(
        max(
            np.bincount(np.unique(together) % banks).max() - 1
            for together in cells_of(layout, cells)[:, 0].reshape(-1, banks)
        )
        for layout in cells.layouts
    )
    assert extra_accesses <= (0 if len(cells.layouts) == 3 or packing is Packing.WHOLE else 2)


@settings(max_examples=60)
@given(any_chip(), st.sampled_from(Packing))
def test_an_exchange_skips_the_barrier_only_if_no_cell_passes_between_warps(chip, packing):
    cells = replace(chip, staging=Staging(packing)).cells
    for stage in range(len(cells.layouts) - 1):
        pair = cells.layouts[stage : stage + 2]
        users = {(cell, t // 32) for layout in pair for t, own in enumerate(cells_of(layout, cells)) for cell in own}
        assert len(users) == len({cell for cell, _ in users}) or not cells.stays_in_subgroup(stage, 32)


@chips
def test_the_last_exchange_needs_no_barrier(chip):
    assert chip.cells.stays_in_subgroup(len(chip.cells.layouts) - 2, 32)


@settings(max_examples=30)
@given(any_chip())
def test_with_two_teams_a_tile_lands_on_no_cell_that_another_warp_reads_last(chip):
    assume(chip.has_whole_docks)
    chip = replace(chip, staging=Staging(Packing.WHOLE, tables_on_chip=True, prefetches=True, teams=2))
    first = generate(chip, 1, 32).headers["stages.h"].partition("landing_of(uint t) { return ")[2].partition(";")[0]
    own = cells_of(chip.cells.layouts[chip.loading_stage], chip.cells)
    landings = np.array([eval(first.replace("/", "//"), {"t": t}) for t in range(len(own))])[:, None]
    landings = landings + 32 * np.arange(own.shape[1])
    assert np.unique(landings).size == landings.size
    assert landings.max() < chip.buffer
    users = {(cell, t // 32) for places in (own, landings) for t, cells in enumerate(places) for cell in cells}
    assert len(users) == len({cell for cell, _ in users})
