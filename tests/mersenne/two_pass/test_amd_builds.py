"""Record-size plans compile for AMD's cards with clang, and keep their points in registers. Nothing is run."""

import pytest

import amd_builds
from scops.mersenne.engine import catalogue
from scops.mersenne.engine.two_pass.engine import passes_of

EXPONENT = 136279841


@pytest.mark.parametrize("engine", catalogue.ARITHMETICS)
@pytest.mark.parametrize("chip", amd_builds.CHIPS)
def test_the_kernels_of_a_product_spill_next_to_nothing(chip, engine):
    limits, _ = amd_builds.CHIPS[chip]
    plan, spills = catalogue.starting_with(engine, EXPONENT, limits), {}
    factoring = chip == "gfx906"  # P-1's kernels too, on one chip
    passes = passes_of(plan, EXPONENT, limits, factoring)
    for source in (source for one in passes for source in one.sources if source.name != "convert.cl"):
        spills |= amd_builds.spills(source, chip)
    assert {"square_rows", "carry_columns", "fix_up_carries"} <= spills.keys()
    assert ({"triple_columns", "multiply_rows_by_difference"} <= spills.keys()) == factoring
    assert max(spills.values()) <= 16
