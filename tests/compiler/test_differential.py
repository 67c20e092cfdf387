"""Every built-in function and operator gives what a real OpenCL driver gives, within the specification's bounds."""

import random
import re

import numpy as np
import pytest
from builtin_cases import Case, every_case
from differential import _wrong, compare_all, differences, program

from scops.compiler.cuda import compile_for_cuda
from scops.compiler.hip import compile_for_hip
from scops.compiler.source import Source
from scops.compiler.translator.library import FUNCTIONS


@pytest.fixture(scope="module")
def sample():
    """Each function and operator once, and each form of conversion, load and store, at a random type and width."""
    cases = list(every_case())
    random.Random(1).shuffle(cases)
    details = re.compile(r"(convert|as)_[a-z]+\d*|(load|store|_half)\d+|\.x|\(u?(char|short|int|long)\)|\(global.*")
    kinds = {details.sub(r"\1\2", case.expression): case for case in cases}
    return sorted(kinds.values())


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
    assert not {name for name, function in FUNCTIONS.items() if function.form != "whole"} - called


def test_the_comparison_notices_a_wrong_digit_a_wrong_zero_and_a_lost_nan():
    ours, theirs = np.float32([[1, 1, 0.0, 1, np.nan], [1 + 2**-22, 1 + 2**-21, -0.0, np.nan, np.nan]])
    assert _wrong(Case("float", 1, "", "float", 1, ulps=1), ours, theirs).tolist() == [False, True, True, True, False]


@pytest.mark.gpu
def test_every_case_agrees_on_a_card(gpu):
    assert not list(compare_all(list(every_case()), [gpu.api]))
