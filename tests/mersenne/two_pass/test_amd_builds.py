"""Record-size plans compile for AMD's cards with clang and hipRTC, and keep their points in registers."""

from dataclasses import replace

import pytest

import amd_builds
from real_cards import CARDS
from scops.compiler import hiprtc
from scops.compiler.hip import compile_for_hip
from scops.compiler.rtc import NoCompiler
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
    assert max(spills.values()) < 16


@pytest.mark.parametrize("name", [name for name, card in CARDS.items() if "hip" in card.apis])
def test_a_radeons_first_plan_spills_next_to_nothing_through_hip(name):
    try:
        compiler = hiprtc.find()
    except NoCompiler as error:
        pytest.skip(str(error))
    limits, usage = CARDS[name].limits("hip"), {}
    for one in passes_of(catalogue.shortlist(EXPONENT, limits, 1)[0], EXPONENT, limits):
        source = replace(one.sources[0], defines={**one.sources[0].defines, "SCOPS_PTX": 0})
        usage |= compile_for_hip(source, compiler, CARDS[name].chip, one.registers).usage
    assert {"square_rows", "carry_columns"} <= usage.keys()
    assert not {kernel: used for kernel, used in usage.items() if used.spilled_bytes >= 64}
