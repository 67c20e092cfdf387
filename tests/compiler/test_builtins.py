"""The built-in functions that work on memory or in groups give what a real OpenCL driver gives."""

import ctypes
import re
import sys
from dataclasses import replace

import numpy as np
import pytest

from host_cuda import HostProgram
from scops.base.errors import CompileError
from scops.compiler.cuda import compile_for_cuda
from scops.compiler.source import Source
from scops.compiler.translate import translate


def test_constants_have_opencls_values(agree):
    names = "M_E M_LOG2E M_LOG10E M_LN2 M_LN10 M_PI M_PI_2 M_PI_4 M_1_PI M_2_PI M_2_SQRTPI M_SQRT2 M_SQRT1_2"
    limits = "DIG MANT_DIG MAX_10_EXP MAX_EXP MIN_10_EXP MIN_EXP MAX MIN EPSILON"
    constants = [name + suffix for name in names.split() for suffix in ("", "_F")]
    constants += [f"{type}_{limit}" for type in ("FLT", "DBL") for limit in limits.split()]
    constants += [f"{type}_{end}" for type in ("CHAR", "SCHAR", "SHRT", "INT", "LONG") for end in ("MIN", "MAX")]
    constants += ["UCHAR_MAX", "USHRT_MAX", "UINT_MAX", "ULONG_MAX", "MAXFLOAT", "INFINITY", "HUGE_VAL", "isnan(NAN)"]
    body = "".join(f"PUT({name}); PUT(sizeof({name}));\n" for name in constants)
    agree(body + "PUT(LIMITS[in[0]]);", "constant float LIMITS[] = {-INFINITY, FLT_MAX};")


def test_atomics_count_every_work_item_once(both_ways):
    text = """
        kernel void test(global int *out, volatile global uint *bits, global float *last) {
          local int count;
          const int t = get_global_id(0);
          if (!get_local_id(0)) count = 0;
          barrier(CLK_LOCAL_MEM_FENCE);
          atomic_add(out, atomic_inc(&count)), atomic_sub(out + 1, t), atomic_dec(out + 2), atom_add(out + 3, 2);
          atomic_max(out + 4, t - 70), atomic_min(out + 5, 9 - t), atomic_max(bits, t - 9), atomic_or(bits + 1, t);
          atomic_xor(bits + 2, t * t), atomic_and(bits + 3, ~t), atomic_xchg(last, 2.5f);
          atomic_add(out + 7, atomic_cmpxchg(out + 6, -99, 5) + atomic_xchg(out + 8, 1));
        }"""
    arrays = np.full(9, -99, np.int32), np.full(4, 1000, np.uint32), np.zeros(1, np.float32)
    for ours, theirs in both_ways(text, *arrays, global_size=64, local_size=16):
        assert ours.tolist() == theirs.tolist()


def test_64_bit_atomics_count_every_work_item_once(both_ways):
    text = """
        #pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
        #pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
        kernel void test(global long *out, global ulong *bits) {
          local long count;
          const long t = get_global_id(0) << 33;
          if (!get_local_id(0)) count = 1L << 40;
          barrier(CLK_LOCAL_MEM_FENCE);
          atom_add(out, atom_inc(&count)), atom_sub(out + 1, t), atom_dec(out + 2), atom_max(out + 3, t - (1L << 36));
          atom_min(out + 4, -t), atom_add(out + 5, atom_cmpxchg(out + 6, -99L, 1L << 50) + atom_xchg(out + 7, -1L));
          atom_max(bits, (ulong)-t), atom_or(bits + 1, (ulong)t), atom_xor(bits + 2, (ulong)t * 7);
          atom_and(bits + 3, (ulong)~t), atom_min(bits + 4, (ulong)t - 1);
        }"""
    arrays = np.full(8, -99, np.int64), np.full(5, 3 << 37, np.uint64)
    for ours, theirs in both_ways(text, *arrays, global_size=64, local_size=16):
        assert ours.tolist() == theirs.tolist()


def test_a_group_copies_between_global_and_local_memory_with_and_without_strides(both_ways):
    text = """
        kernel void test(global int *out, global const int *in) {
          local int3 wide[5];
          local int picked[11];
          const int group = get_group_id(0);
          prefetch(in, 4);
          event_t events[2] = {async_work_group_copy(wide, (global const int3 *)in + group, 5, 0)};
          events[1] = async_work_group_strided_copy(picked, in + group, 11, 3, 0);
          wait_group_events(2, events);
          picked[get_local_id(1) * 2 + get_local_id(0)] += 100 * wide[4 - get_local_id(0)].z;
          barrier(CLK_LOCAL_MEM_FENCE);
          event_t done = async_work_group_strided_copy(out + group, picked, 11, 2, 0);
          wait_group_events(1, &done);
        }"""
    given, group = np.arange(1, 41, dtype=np.int32), np.arange(2)
    expected = np.array([given[group + 3 * i] + 100 * given[4 * (group + 4 - i % 2) + 2] * (i < 6) for i in range(11)])
    sizes = {"global_size": (4, 3), "local_size": (2, 3)}
    (ours, _), _ = both_ways(text, np.zeros(22, np.int32), given, **sizes, alone=True)  # PoCL 5.0 aborts on it
    assert ours.tolist() == expected.ravel().tolist()


@pytest.mark.skipif(sys.platform == "win32", reason="it flushes the C library that the process was linked with")
def test_printf_prints_what_opencl_prints(both_ways, cpu, capfd):
    text = r"""
        kernel void test(global int *out) {
          *out = printf("%d|%5.2f|%-4s|%c|%#x|%lu|%hhd|%e|100%%" "\t%+04hd\n",
                        *out, 2.5f, "ab", 'z', 255, ULONG_MAX, 200, 1e300, (short)-3);
          printf("%v4hlf %2v3hhx %v2ld %v2lg %d\n", (float4)(1, 2, 3, 4), (uchar3)(1, 171, 255), (long2)(-1, 1L << 40),
                 (double2)(0.5), 1 < 2);
          printf("<%v16hhd|%v16hhd|%.1F>\n", (char16)1, (char16)2, 3.f);
          printf("end\n");
        }"""
    alone = "PoCL" in cpu.software  # which prints 1e300 as inf
    [(status, _)] = both_ways(text, np.full(1, 7, np.int32), alone=alone)
    ctypes.CDLL(None).fflush(None)
    assert status == 0  # as the specification says. Intel's driver gives the length
    assert capfd.readouterr().out.splitlines() == (2 - alone) * [
        "7| 2.50|ab  |z|0xff|18446744073709551615|-56|1.000000e+300|100%\t-003",
        "1.000000,2.000000,3.000000,4.000000  1,ab,ff -1,1099511627776 0.5,0.5 1",
        f"<{'1,' * 15}1|{'2,' * 15}2|3.0>",
        "end",
    ]


OFFSETS = """
    size_t place(uint axis) { return get_global_id(axis) - get_global_offset(axis); }
    ulong4 facts(void) { return (ulong4)(get_global_id(0), get_global_id(1), get_global_offset(2), get_work_dim()); }
    kernel void test(global ulong *out) { vstore4(facts(), place(1) * get_global_size(0) + place(0), out); }"""


def test_global_offsets_and_the_number_of_axes_reach_every_function():
    out = np.zeros((2, 4, 4), np.uint64)
    HostProgram(Source(OFFSETS, offsets=True), optimise=False).launch("test", [out], (4, 2), (2, 1), (2**33, 5))
    assert out.tolist() == [[[2**33 + x, 5 + y, 0, 2] for x in range(4)] for y in range(2)]


def test_a_program_gets_only_the_parts_of_the_library_that_it_uses():
    plain = translate(Source("kernel void test(global float *x) { x[get_global_id(0)] = sin(*x); }"))
    assert re.findall(r'#line 1 "<(\w+)\.h>"', plain.text) == ["vector", "builtins"]
    assert not plain.takes_launch
    assert not plain.prints


def test_build_options_define_names_and_change_constants_and_warnings(nvrtc):
    text = "kernel void test(global double *out) { out[0] = 0.1, out[1] = N + ONE + __FAST_RELAXED_MATH__; }"
    out = np.zeros(2)
    options = '-cl-single-precision-constant -D N="2 * 3" -DONE -cl-fast-relaxed-math'
    HostProgram(Source(text, options=options), optimise=False).launch("test", [out], 1)
    assert out.tolist() == [float(np.float32(0.1)), 8]
    doubtful = "kernel void test(global char *out) { *out = 1000; }"
    assert "warning" in translate(Source(doubtful)).warnings
    assert not translate(Source(doubtful, options="-w")).warnings
    with pytest.raises(CompileError, match=r"^<source>:1: error: implicit conversion"):
        translate(Source(doubtful, options="-Werror"))


RELAXED, ROUNDED = "-cl-fast-relaxed-math", "-cl-fp32-correctly-rounded-divide-sqrt"


def float_instructions(nvrtc, value, **settings):
    source = Source(f"kernel void test(global float *x, float a, float b) {{ *x = {value}; }}", **settings)
    ptx = compile_for_cuda(source, replace(nvrtc, architectures=(90,)), 100).image.decode()
    return " ".join(re.findall(r"^\t(?!ld|st|mov)([\w.]+)\.f32", ptx, re.M))


@pytest.mark.parametrize(
    ("value", "options", "instructions"),
    [  # those of NVIDIA's own OpenCL compiler
        ("sqrt(a / b)", "", "div.full sqrt.approx"),
        ("sqrt(a / b)", ROUNDED, "div.rn sqrt.rn"),
        ("a / b", "-cl-denorms-are-zero", "div.full.ftz"),
        ("a / b", "-cl-unsafe-math-optimizations", "div.approx.ftz"),
        ("sin(log2(a))", RELAXED, "lg2.approx.ftz sin.approx.ftz"),
        ("exp(a)", RELAXED, "mul.ftz ex2.approx.ftz"),
    ],
)
def test_build_options_choose_the_precision_of_a_users_kernel(nvrtc, value, options, instructions):
    assert float_instructions(nvrtc, value, options=options, from_user=True) == instructions


def test_relaxed_maths_keeps_a_full_pow_and_may_keep_an_exact_division(nvrtc):
    assert "lg2" not in float_instructions(nvrtc, "pow(a, b)", options=RELAXED)
    assert float_instructions(nvrtc, "cos(a / b)", options=[RELAXED, ROUNDED]) == "div.rn.ftz cos.approx.ftz"


def test_scopss_own_kernels_divide_and_take_roots_exactly(nvrtc):
    assert float_instructions(nvrtc, "sqrt(a / b)") == "div.rn sqrt.rn"
