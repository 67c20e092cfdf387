"""Sources that NVIDIA's compiler got wrong, run as its real PTX on the host and on a card."""

import numpy as np
import pytest

import scops
from generated import answer
from host_cuda import aligned
from host_ptx import PtxProgram


@pytest.fixture(params=["ptx", pytest.param("cuda", marks=pytest.mark.gpu)])
def run(request):
    """Launches the kernel `test` on one array, and gives that array."""

    def launch(text, data, items=1):
        if request.param == "ptx":
            PtxProgram(text).launch("test", [data := aligned(data)], items, 1)
            return data
        device = scops.device(api="cuda")
        device.compile(text)["test"](array := device.array(data), global_size=items)
        return array.get()

    return launch


SWAP_NEIGHBOURS = """
    #define EACH(j, n) for (int j = 0; j < n; j++)
    void fetch(T *to, global T *from) { T held[4]; EACH(j, 4) held[j] = from[j]; EACH(j, 4) to[j] = held[j]; }
    kernel void test(global T *x) {
      T first[4], second[4];
      fetch(first, x);
      EACH(j, 4) second[j] = first[j];
      EACH(h, 2) {
        T *pair = second + 2 * h, spare[4];
        EACH(j, 2) spare[j] = pair[1 - j];
        EACH(j, 2) pair[j] = spare[j];
        EACH(j, 2) x[2 * h + j] = pair[j];
      }
    }"""


@pytest.mark.parametrize(
    ("record", "size"),
    [
        ("struct { float4 a; float2 b; }", 32),
        ("struct { int2 a[2]; char b; }", 24),
        ("union { float4 a; int b[5]; }", 32),
        ("struct { struct { double2 a; } inner; short b; }", 32),
        ("struct { int a; struct { float4 b; int c; } inner; }", 48),
        ("struct { float2 a; } __attribute__((aligned(32)))", 32),
    ],
)
def test_no_copy_of_a_record_with_a_vector_and_tail_padding_is_lost(run, record, size):
    records = np.arange(4, dtype=np.uint8).repeat(size)
    assert run(f"typedef {record} T;{SWAP_NEIGHBOURS}", records)[::size].tolist() == [1, 0, 3, 2]


@pytest.mark.parametrize("seed", [341, 785, 1040, 1546])
def test_no_byte_of_a_struct_is_loaded_after_a_store_that_overwrites_it(seed):
    assert answer(seed, "ptx") == answer(seed, "reference")


@pytest.mark.parametrize("literal", ["(T){x[1].a, x[1].b}", "(T){.b = x[1].b, .a = x[1].a}", "*&(T){x[1].a, x[1].b}"])
def test_what_a_compound_literal_leaves_out_is_zero_in_a_branch_of_a_conditional(run, literal):
    text = f"""
        typedef struct {{ short2 a; ulong4 b; int2 rest[2]; }} T;
        kernel void test(global T *x) {{ x[0] = x[1].a.x > 0 ? {literal} : x[1]; }}"""
    assert run(text, np.full(48, 7, np.int32))[14:20].tolist() == [7, 7, 0, 0, 0, 0]


def test_padding_takes_no_value_from_an_initialiser_without_inner_braces(run):
    text = """
        typedef struct { int2 a; int b; } Inner;
        typedef struct { Inner first; union { int2 c; int d[3]; }; int e; } Outer;
        kernel void test(global int *x) {
          Outer all[2] = {(int2)(1), 2, (int2)(3), 4, (int2)(5), 6};
          x[0] = all[0].first.b, x[1] = all[0].c.y, x[2] = all[0].e, x[3] = all[1].first.b;
        }"""
    assert run(text, np.zeros(4, np.int32)).tolist() == [2, 3, 4, 6]


@pytest.mark.parametrize(
    ("holder", "pointer"),
    [
        ("constant struct { int n; constant int *p; } h = {3, primes};", "h.p"),
        ("constant struct { struct { constant int *p[2]; } in[1]; } h = {{{{zeros, primes}}}};", "h.in[0].p[x[i]]"),
        ("constant union { constant int *p; long bits; } h = {&primes[0]};", "h.p"),
        ("constant int *constant h[] = {zeros, primes};", "h[x[i]]"),
    ],
)
@pytest.mark.parametrize("is_in_kernel", [False, True])
def test_a_pointer_in_constant_memory_reaches_its_table(run, holder, pointer, is_in_kernel):
    outside, inside = ("", holder) if is_in_kernel else (holder, "")
    text = f"""
        constant int zeros[3] = {{0}}, primes[3] = {{2, 3, 5}};
        {outside}
        kernel void test(global int *x) {{ {inside} const int i = get_global_id(0); x[i] = {pointer}[i]; }}"""
    assert run(text, np.ones(3, np.int32), items=3).tolist() == [2, 3, 5]


def test_an_array_in_a_packed_struct_is_not_taken_to_be_aligned(run):
    text = """
        typedef struct { int n; } Cell;
        typedef struct __attribute__((packed)) { char tag; int words[1]; Cell cells[1]; } Packed;
        kernel void test(global Packed *p) { *p->words += p->cells->n; }"""
    data = np.array([(7, 1000, 234)], [("tag", "i1"), ("words", "i4"), ("cells", "i4")])
    assert run(text, data).tolist() == [(7, 1234, 234)]


@pytest.mark.parametrize(("real", "dtype"), [("float", np.float32), ("double", np.float64)])
def test_max_and_min_ignore_a_nan(run, real, dtype):
    text = f"""
        kernel void test(global {real} *x) {{
          const {real} n = x[0], two = x[1];
          x[0] = max(n, two), x[1] = max(two, n), x[2] = min(n, two), x[3] = min(({real}2)two, n).y;
        }}"""
    assert run(text, np.array([np.nan, 2, 0, 0], dtype)).tolist() == [2, 2, 2, 2]
