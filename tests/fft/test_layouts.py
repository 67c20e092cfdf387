from itertools import pairwise

import numpy as np
import pytest
from cards import H100_CUDA
from hypothesis import given, settings
from hypothesis import strategies as st

from scops.fft.cells import Packing, arrange_cells, stays_in_subgroup
from scops.fft.digits import Digit, evaluate, expression
from scops.fft.fields import FP64
from scops.mersenne.two_pass import planner
from scops.mersenne.two_pass.plan import SIDE, Plan

RECORD_SIZE = Plan(FP64, 1920, 2048, 15, 16, 16, 2, 4)
FOUR_STAGES = Plan(FP64, 2048, 1024, 8, 8, 8, 2, 4)
transforms = pytest.mark.parametrize(
    "transform",
    [transform for plan in (RECORD_SIZE, FOUR_STAGES) for transform in (plan.row_transform, plan.column_transform)],
)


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


@transforms
@pytest.mark.parametrize("packing", Packing)
def test_three_stages_have_no_bank_conflicts_and_four_have_few(transform, packing):
    layouts = [stage.layout for stage in transform.stages]
    cells = arrange_cells(layouts, packing, SIDE, FP64.point_bytes)
    banks = 128 // cells.cell_bytes
    extra_accesses = sum(
        max(
            np.bincount(np.unique(together) % banks).max() - 1
            for together in cells_of(layout, cells)[:, 0].reshape(-1, banks)
        )
        for layout in layouts
    )
    assert extra_accesses <= (0 if len(layouts) == 3 else 2)


@settings(max_examples=40)
@given(st.sampled_from(planner.LENGTHS[:140]), st.integers(0, 99), st.sampled_from(Packing))
def test_an_exchange_skips_the_barrier_only_if_no_cell_passes_between_warps(words, number, packing):
    plans = list(planner.plans(FP64, words, H100_CUDA))
    plan = plans[number % len(plans)]
    for transform in (plan.row_transform, plan.column_transform):
        layouts = [stage.layout for stage in transform.stages]
        cells = arrange_cells(layouts, packing, SIDE, FP64.point_bytes)
        for pair in (pair for pair in pairwise(layouts) if stays_in_subgroup(*pair, cells, 32)):
            users = {
                (cell, t // 32) for layout in pair for t, own in enumerate(cells_of(layout, cells)) for cell in own
            }
            assert len(users) == len({cell for cell, _ in users})


@transforms
def test_the_last_exchange_needs_no_barrier(transform):
    layouts = [stage.layout for stage in transform.stages]
    assert stays_in_subgroup(*layouts[-2:], arrange_cells(layouts, Packing.SPLIT, SIDE, FP64.point_bytes), 32)
