"""Record-size plans compile for each generation of NVIDIA's cards, and keep their points in registers."""

from dataclasses import replace

import pytest

import real_cards
from cards import GEFORCE
from compilers import nvrtc_for
from scops.compiler.cuda import compile_for_cuda
from scops.mersenne.engine import catalogue
from scops.mersenne.engine.two_pass.engine import passes_of
from scops.mersenne.engine.two_pass.polynomial import polynomial_sources

EXPONENT = 136279841
REAL = [card for card in (*real_cards.CARDS.values(), real_cards.H100) if "cuda" in card.apis]
CARDS = {card.capability: card.limits("cuda") for card in REAL} | {120: GEFORCE}


@pytest.mark.parametrize(("capability", "limits"), CARDS.items(), ids=[f"sm_{capability}" for capability in CARDS])
def test_the_kernels_of_a_squaring_spill_next_to_nothing(capability, limits):
    nvrtc = nvrtc_for(capability)
    plan, usage = catalogue.shortlist(EXPONENT, limits, 1)[0], {}
    factoring = capability in (89, 90)  # P-1's kernels too, once for each engine
    for one in passes_of(plan, EXPONENT, limits, factoring):
        for source in one.sources:
            native = replace(source, defines={"SCOPS_PTX": capability})
            usage |= compile_for_cuda(native, nvrtc, capability, one.registers).usage
    allowed = {"square_rows": 64, "carry_columns": 64, "fix_up_carries": 64}
    if factoring:
        allowed |= {"triple_columns": 64, "multiply_rows_by_difference": 64, "store_and_multiply_rows": 64}
    assert not {name: usage[name] for name in allowed if usage[name].spilled_bytes >= allowed[name]}


def test_the_kernels_of_a_polynomial_spill_little():
    limits, usage = CARDS[90], {}
    for source, registers in polynomial_sources(catalogue.named("fp64:8.5M", EXPONENT, limits), EXPONENT, limits):
        native = replace(source, defines={**source.defines, "SCOPS_PTX": 90})
        usage |= compile_for_cuda(native, nvrtc_for(90), 90, registers).usage
    assert usage["correlate"].spilled_bytes < 32
    assert max(used.spilled_bytes for used in usage.values()) < 128
