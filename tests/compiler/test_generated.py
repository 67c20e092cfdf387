"""Random programs give the same results through NVIDIA's compiler as on the CPU's OpenCL driver."""

import pytest

from generated import answer
from host_ptx import PtxProgram
from random_programs import generate
from scops.compiler.translator import layout, variables


@pytest.mark.parametrize("seed", range(12))
def test_a_random_program_gives_the_references_answer_as_ptx(seed):
    assert answer(seed, "ptx") == answer(seed, "reference")


@pytest.mark.parametrize("seed", range(12, 16))
def test_a_random_program_gives_the_references_answer_on_each_device(device, seed):
    assert answer(seed, device.api if device.kind == "gpu" else "cpu") == answer(seed, "reference")


@pytest.mark.parametrize("seed", [-1, -7, -17])
@pytest.mark.parametrize("way", ["ptx", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_random_program_with_halves_sub_groups_and_generic_pointers_gives_the_references_answer(intel, way, seed):
    assert all(word in generate(seed).text for word in ("convert_half", "sub_group_", "generic"))
    assert answer(seed, way) == answer(seed, "reference")


def test_a_seed_always_gives_the_same_program_and_another_seed_another():
    assert generate(5).text == generate(5).text != generate(6).text


def finds_a_fault(seeds):
    def is_right(seed):
        try:
            return answer(seed, "ptx") == answer(seed, "reference")
        except AssertionError as error:
            assert "illegal address" in str(error)  # noqa: PT017
            return False

    return not all(map(is_right, seeds))


@pytest.mark.parametrize(
    ("module", "mend", "without"), [(layout, "tail_padding", ""), (variables, "keeps_addresses", False)]
)
def test_the_programs_find_each_known_fault_of_nvrtc_once_its_mend_is_taken_out(
    nvrtc, monkeypatch, module, mend, without
):
    if nvrtc.version != (12, 9):
        pytest.skip("the faults are known in NVRTC 12.9")
    monkeypatch.setattr(module, mend, lambda *_: without)
    assert finds_a_fault(range(40))


def test_an_instruction_that_the_host_does_not_know_is_not_passed_over():
    with pytest.raises(NotImplementedError, match="sqrt"):
        PtxProgram("kernel void k(global float *x) { *x = sqrt(*x); }")
