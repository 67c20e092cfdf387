"""Every built-in function and operator gives what a real OpenCL driver gives, within the specification's bounds."""

import os
import random
import re
from dataclasses import replace

import numpy as np
import pytest

import differential
import scops
from builtin_cases import Case, every_case, extension_cases
from differential import _wrong, all_cases, answers, compare_all, differences, load, options_for, program, reference
from scops.compiler.cuda import compile_for_cuda
from scops.compiler.hip import compile_for_hip
from scops.compiler.source import Source
from scops.compiler.translator.library import FUNCTIONS
from scops.runtime.backends.opencl import workarounds
from scops.runtime.backends.protocol import Module


def one_of_each(cases):
    """Each function and operator once, and each form of conversion, load and store, at a random type and width."""
    cases = list(cases)
    random.Random(1).shuffle(cases)
    details = re.compile(r"(convert|as)_[a-z]+\d*|(load|store|_half)\d+|\.x|\(u?(char|short|int|long)\)|\(global.*")
    kinds = {details.sub(r"\1\2", case.expression): case for case in cases}
    return sorted(kinds.values())


@pytest.fixture(scope="module")
def sample():
    return one_of_each(every_case())


def test_a_sample_of_halves_sub_groups_and_generic_pointers_agrees_on_the_host_and_compiles_for_cuda(intel, nvrtc):
    cases = one_of_each(case for case in extension_cases() if case.width in (1, 3) and case.type in ("half", "int"))
    assert not differences(cases, ["host"])
    text, kernels, _ = program(cases)
    binary = compile_for_cuda(Source(text, options=options_for(text)), replace(nvrtc, architectures=(90,)), 100)
    assert binary.image.count(b".entry") == len(kernels)


def test_a_sample_of_every_function_and_operator_agrees_on_the_host(sample):
    assert not differences(sample, ["host"])


def test_the_sample_compiles_for_cuda(sample, nvrtc):
    text, kernels, _ = program([case for case in sample if case.width <= 3])
    assert sorted(compile_for_cuda(Source(text), nvrtc, 90).usage) == sorted(kernels)


def test_the_sample_compiles_for_hip(sample, hiprtc):
    text, kernels, _ = program([case for case in sample if case.width <= 3])
    assert sorted(compile_for_hip(Source(text), hiprtc, "gfx90a").usage) == sorted(kernels)


def test_every_function_on_numbers_has_a_case():
    called = set(re.findall(r"(?:half_)?(\w+)\(", " ".join({case.expression for case in every_case()})))
    missing = {name for name, function in FUNCTIONS.items() if function.form != "whole"} - called
    assert missing == {"ctz"}  # it is not in OpenCL C 1.2, and has its test in test_extensions.py


def test_the_comparison_notices_a_wrong_digit_a_wrong_zero_and_a_lost_nan():
    ours, theirs = np.float32([[1, 1, 0.0, 1, np.nan], [1 + 2**-22, 1 + 2**-21, -0.0, np.nan, np.nan]])
    assert _wrong(Case("float", 1, "", "float", 1, ulps=1), ours, theirs).tolist() == [False, True, True, True, False]


def test_the_stand_ins_for_nvidias_functions_agree_with_a_real_driver(monkeypatch):
    corrected = re.compile(r"\w+ \(?(sign|fract|tanpi|lgamma_r|smoothstep|convert_u?long\d*_sat_rtn)|long mad_sat")
    cases = [
        case for case in every_case() if case.width in (1, 3) and corrected.match(f"{case.type} {case.expression}")
    ]
    expected, (text, *rest) = answers(cases, "cpu"), program(cases)
    names = workarounds.called(text)
    assert len(names) == 7
    monkeypatch.setattr(differential, "program", lambda _: (workarounds.prelude(names) + text, *rest))
    assert not differences(cases, ["cpu"], expected)


def test_the_stand_ins_leave_alone_the_conversions_that_are_macros_on_nvidia(cpu):
    """That driver refuses to have one defined again, as -Werror does here."""
    as_on_nvidia = "#define convert_int2_sat(x) (int2)(convert_int_sat((x).s0), convert_int_sat((x).s1))\n"
    text = "kernel void k(global int2 *out, float x) { *out = convert_int2_sat((float2)(NAN, x)); }"
    out = cpu.array(np.int32([1, 1]))
    cpu.compile(as_on_nvidia + workarounds.prelude(["convert"]) + text, options="-Werror")["k"](
        out, 1e30, global_size=1
    )
    assert out.get().tolist() == [0, 2**31 - 1]


OWN_SIGN = """
    float halve(float x) { return x / 2; }
    #define sign(x) halve(x)
    kernel void test(global float *x) { x[0] = sign(4.0f); x[1] = convert_long_sat(x[1]); }"""


def test_a_stand_in_that_clashes_with_the_source_is_the_only_one_left_out_and_the_log_names_it(cpu):
    def build(text):
        cpu.compile(text, options="-Werror")
        return Module(None, {}, " ".join(re.findall(r"#define SCOPS_FIX_(\w+)", text)))

    warning, kept = workarounds.build_corrected(OWN_SIGN, build).log.splitlines()
    assert ("correction of sign" in warning, kept) == (True, "convert")
    with pytest.raises(scops.CompileError, match="absent"):
        workarounds.build_corrected(OWN_SIGN.replace("4.0f", "absent"), build)


@pytest.mark.gpu
def test_a_source_may_have_its_own_function_of_a_corrected_name(gpu):
    out = gpu.array(np.float32([0, np.nan]))
    gpu.compile(OWN_SIGN, options="-Werror")["test"](out, global_size=1)
    assert out.get().tolist() == [2, 0]


@pytest.mark.gpu
def test_every_case_agrees_on_a_card(gpu, cpu):
    cases, stored = all_cases(), os.environ.get("SCOPS_TEST_ANSWERS")
    if not stored and cpu._route.usable_offer().driver != "intel":
        pytest.skip("needs the cpu extra, or SCOPS_TEST_ANSWERS to name a file from `differential.py --save`")
    found = list(compare_all(cases, [gpu.api], load(stored) if stored else reference(cases)))
    assert not found, "\n".join(found)
