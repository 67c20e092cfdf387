"""Sources that an OpenCL driver gets wrong on its own, against NumPy and the specification."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import differential
import scops
from builtin_cases import every_case
from generated import answer
from random_programs import generate
from scops.runtime.backends.opencl import intel, struct_arrays, workarounds

X = np.random.default_rng(0).random(64, np.float32)


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("-x[i]", "t", -X),
        ("-(float)i", "t", -np.arange(64)),
        ("exp(-x[i])", "t", np.exp(-X)),
        ("2 - x[i] * x[i]", "3 - x[i] * t", 3 - X * (2 - X * X)),
        ("fma(-x[i], 2, 1)", "fma(-x[i], t, 1)", 1 - X * (1 - 2 * X)),
        ("as_float(as_uint(x[i]) ^ 1u << 31)", "t", -X),
        ("x[i] * (1 - 2)", "t", -X),
        ("x[i] / -1.0f", "t", -X),
        ("x[i] * (char)255", "t", -X),
        ("x[i] * (0 < (int4)(1)).x", "t", -X),
        ("x[i] * (FLT_MIN_EXP + 124)", "t", -X),
        ("mad(x[i], -1, 0)", "t", -X),
        ("(float)-x[i]", "t", -X),
    ],
)
def test_a_negated_float_keeps_its_value_across_a_barrier(device, before, after, expected):
    text = f"""
        kernel void test(global const float *restrict x, global float *y) {{
          const int i = get_global_id(0);
          const float t = y[i] = {before};
          barrier(CLK_GLOBAL_MEM_FENCE);
          y[i + 64] = {after};
        }}"""
    y = device.zeros(128, np.float32)
    device.compile(text)["test"](device.array(X), y, global_size=64, local_size=64)
    assert_allclose(y.get()[64:], expected, atol=1e-5)


@pytest.mark.parametrize(
    "text",
    [
        "kernel void k(global float *x) { x[0] = -x[1]; } // no barrier()",
        "kernel void k(global int *x) { barrier(1); x[0] = -x[1]; }",
        '#line 1 "a-b.cl"\nkernel void k(global float *x) { barrier(1); x[0] += x[1]; } /* work-item */',
        "kernel void k(global float *x, int n) { barrier(1); x[(n + 15 - 1) / 16 - n] -= x[n--] - x[0] * -.5f; }",
    ],
)
def test_a_source_that_cannot_meet_that_fault_is_still_optimised(text):
    assert not intel.may_negate_before_barrier(text)


@pytest.mark.parametrize(
    "code",
    [
        "return -x;",
        "(real) - x",
        "a - -x",
        "a---x",
        "#define N -x",
        "#define R return\nR -x",
        "#pragma OPENCL FP_CONTRACT ON",
    ],
)
def test_a_minus_that_may_be_unary_counts_as_a_negation(code):
    assert intel.may_negate_before_barrier(f"barrier(1); float x;\n{code}")


@pytest.mark.parametrize("options", ["", "-cl-mad-enable", "-cl-fast-relaxed-math"])
def test_a_difference_keeps_its_value_across_a_barrier_under_any_options(cpu, options):
    text = """
        constant float THIRD = 1.0f / 3.0f;
        kernel void test(global const float *restrict x, global float *y) {
          const int i = get_global_id(0);
          const float t = y[i] = 2 - x[i] * x[i], u = y[i + 64] = (0 - x[i]) * THIRD;
          barrier(CLK_GLOBAL_MEM_FENCE);
          y[i + 128] = u + 3 - x[i] * t;
        }"""
    program, y = cpu.compile(text, options=options), cpu.zeros(192, np.float32)
    program["test"](cpu.array(X), y, global_size=64, local_size=64)
    assert_allclose(y.get()[128:], 3 - X / 3 - X * (2 - X * X), atol=1e-5)
    assert options or "without optimisation" not in program.log


def test_the_cpus_faulty_built_in_functions_give_what_the_specification_says():
    faulty = re.compile(r"(u?int|long) mad_sat|\w+ step|(u?long|double) shuffle\(|(float|double) convert_uint\d*_sat")
    cases = [case for case in every_case() if case.width in (1, 4) and faulty.match(f"{case.type} {case.expression}")]
    pairs = zip(cases, differential.answers(cases, "cpu"), strict=True)
    assert not [
        case for case, ours in pairs if differential._wrong(case, ours, differential._corrected(case, ours)).any()
    ]


def test_a_saturated_conversion_to_uint_is_right_under_a_pasted_name(device):
    text = """
        #define CONVERT(type, x) convert_##type##_sat_rtp(x)
        kernel void test(global const float *x, global uint *y) {
          y[get_global_id(0)] = CONVERT(uint, x[get_global_id(0)]);
        }"""
    x, y = np.float32([np.nan, -np.inf, -1.5, 1.25, 2**31, 2**32 - 256, 2**32, np.inf] * 4), device.zeros(32, np.uint32)
    device.compile(text)["test"](device.array(x), y, global_size=32)
    assert y.get().tolist() == [0, 0, 0, 2, 2**31, 2**32 - 256, 2**32 - 1, 2**32 - 1] * 4


def test_max_and_min_ignore_a_nan_on_either_side(device):
    text = """
        kernel void test(global float *x) {
          const float n = x[0], two = x[1];
          x[0] = max(n, two), x[1] = max(two, n), x[2] = min(two, n), x[3] = min((float4)two, n).y;
        }"""
    x = device.array(np.float32([np.nan, 2, 0, 0]))
    device.compile(text)["test"](x, global_size=1)
    assert x.get().tolist() == [2, 2, 2, 2]


def test_a_source_keeps_its_own_use_of_a_corrected_name(cpu):
    text = """
        #define max(a, b) 7
        kernel void step(global float *x) { x[0] = max(1, 2); }"""
    x = cpu.zeros(1, np.float32)
    cpu.compile(text)["step"](x, global_size=1)
    assert x.get()[0] == 7


def test_a_function_counts_as_named_through_a_macro_or_by_pasting_and_not_as_part_of_a_word():
    text = "#define F sign\n#define G(a, b) a##b\nG(tan, pi)(x) + my_fract(y) + steps(z)"
    assert workarounds.named(text, ["sign", "tanpi", "fract", "step"]) == ["sign", "tanpi"]


def test_a_function_that_is_not_to_be_inlined_gives_the_same_answer_with_the_cpus_optimiser():
    assert "noinline" in generate(26).text
    assert answer(26, "cpu") == answer(26, "reference")


def test_no_copy_within_a_private_array_of_structs_is_lost(device):
    text = """
        typedef struct { float a, b; } Pair;
        void fetch(Pair *to, global Pair *from) {
          Pair held[4];
          for (int j = 0; j < 4; j++) held[j] = from[3 - j];
          for (int j = 0; j < 4; j++) to[j] = held[(j + 1) % 4];
        }
        kernel void test(global Pair *x) {
          Pair first[4], second[4];
          fetch(first, x);
          for (int j = 0; j < 4; j++) second[j] = first[3 - j];
          for (int h = 0; h < 2; h++) {
            Pair *two = second + 2 * h, spare[4];
            for (int j = 0; j < 2; j++) spare[j] = two[1 - j];
            for (int j = 0; j < 2; j++) two[j] = spare[j];
          }
          for (int j = 0; j < 4; j++) x[j] = second[j];
        }"""
    x = device.array(np.arange(4, dtype=np.float32).repeat(2))
    device.compile(text)["test"](x, global_size=1)
    assert x.get()[::2].tolist() == [0, 3, 2, 1]


def test_only_private_arrays_of_structs_are_kept_in_memory_for_nvidias_opencl():
    text = """
        typedef struct { int a; } T; typedef T Alias; struct S { T member[2]; };
        constant T table[1] = {{1}};
        T f(T parameter[2], T other[2]) {
          T one[2] = {{1}, {table[0].a}}, value = g(1, parameter[0]), *pointer = one, two[3]; // T comment[2];
          const Alias three[1] = {value}; struct S four[2]; local T shared[4]; int numbers[4]; T *pointers[2];
        }"""
    kept = struct_arrays.kept_in_memory(text)
    assert re.findall(r"\(ulong\)(\w+)", kept) == ["one", "two", "three", "four"]
    assert kept.count("\n") == text.count("\n")


def test_an_image_is_read_on_pocl():
    try:
        pocl = scops.device(api="opencl:pocl")
    except scops.Error as error:
        pytest.skip(str(error))
    text = "kernel void k(read_only image2d_t a, global float4 *out) { *out = read_imagef(a, (int2)(1, 0)); }"
    out = pocl.zeros(4, np.float32)
    pocl.compile(text)["k"](pocl.image(np.arange(8, dtype=np.float32).reshape(1, 2, 4)), out, global_size=1)
    assert out.get().tolist() == [4, 5, 6, 7]
