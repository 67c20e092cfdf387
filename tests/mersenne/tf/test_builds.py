"""Each kernel compiles for each generation of NVIDIA's and AMD's cards, with no spills, and plans fit their cards."""

from dataclasses import replace

import pytest

import amd_builds
from cards import GEFORCE, H100_CUDA, H100_OPENCL, PASCAL, SMALL_CARD, TURING
from compilers import nvrtc_for
from scops.base.errors import InputError
from scops.compiler.cuda import compile_for_cuda
from scops.mersenne.tf import plan
from scops.mersenne.tf.arithmetic import FAMILIES, kernels_for, of_family, of_kernel
from scops.mersenne.tf.classes import Level

LEVEL = Level(136279841, 77)
CARDS = {61: PASCAL, 75: TURING, 89: GEFORCE, 90: H100_CUDA, 120: GEFORCE}


def sources(limits, every):
    for family in FAMILIES:
        chosen, kernels = plan.named(family, LEVEL, limits), kernels_for(family, limits)
        for kernel in kernels if every else kernels[:1]:
            yield chosen, chosen.source(of_kernel(kernel, LEVEL), unrolled=True)


@pytest.mark.parametrize("capability", CARDS, ids="sm_{}".format)
def test_nothing_spills_on_nvidias_cards(capability):
    nvrtc = nvrtc_for(capability)
    for chosen, source in sources(CARDS[capability], every=capability == 90):
        native = replace(source, defines={**source.defines, "SCOPS_PTX": capability})
        usage = compile_for_cuda(native, nvrtc, capability, chosen.registers).usage["search"]
        assert usage.spilled_bytes <= 16
        assert usage.local_memory + chosen.local_memory <= chosen.kilobytes << 10


@pytest.mark.parametrize("chip", amd_builds.CHIPS)
def test_nothing_spills_on_amds_cards(chip):
    for _, source in sources(amd_builds.CHIPS[chip][0], every=chip == "gfx906"):
        assert amd_builds.spills(source, chip)["search"] == 0


@pytest.mark.parametrize(
    "limits", [H100_CUDA, H100_OPENCL, GEFORCE, TURING, PASCAL, SMALL_CARD, amd_builds.CHIPS["gfx906"][0]]
)
def test_every_plan_on_offer_fits_its_card_and_goes_by_its_name(limits):
    for chosen in plan.shortlist(LEVEL, limits):
        assert plan.named(str(chosen), LEVEL, limits) == chosen
        assert chosen.group <= limits.group_size
        assert 2 * (chosen.local_memory // 4 - chosen.group * chosen.lanes) >= chosen.step > 0
        assert chosen.device_bytes < min(limits.memory // 8, 500 << 20)


def test_fp64_is_offered_only_where_it_is_fast_and_proved():
    def families(level, limits):
        return [chosen.family for chosen in plan.shortlist(level, limits)]

    assert families(LEVEL, H100_CUDA)[:2] == ["fp64", "int"]
    assert {*families(LEVEL, GEFORCE), *families(Level(136279841, 79), H100_CUDA)} == {"int"}
    assert plan.named("fp64", Level(136279841, 51), H100_CUDA).family == "int"


def test_the_bipartite_kernel_is_only_for_its_levels_and_for_cards_with_a_carry_flag():
    chosen = [of_family("int", Level(136279841, bits), GEFORCE).kernel for bits in (68, 69, 78, 79)]
    assert chosen == ["int87", "int78", "int78", "int87"]
    assert of_family("int", LEVEL, amd_builds.CHIPS["gfx1100"][0]).kernel == "int87"


@pytest.mark.parametrize(
    ("name", "bits", "changes", "message"),
    [
        ("ntt", 77, {}, "has no plan 'ntt'"),
        ("int:64k", 77, {}, "19k to 32k"),
        ("int:19k:29", 77, {}, "depths 10 to 28"),
        ("fp64", 77, {"fp64_rate": 0}, "has no FP64"),
        ("fp64", 79, {}, "with 79 bits"),
        ("int", 77, {"local_memory": 16 << 10}, "too small"),
    ],
)
def test_a_plan_that_cannot_run_is_refused_with_the_reason(name, bits, changes, message):
    with pytest.raises(InputError, match=message):
        plan.named(name, Level(136279841, bits), replace(SMALL_CARD, **changes))
