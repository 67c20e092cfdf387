"""What real programs write beyond the standard: GNU's and clang's extensions, and the vendors' own."""

import numpy as np
import pytest

import scops
from scops.base.errors import CompileError
from scops.compiler.cuda import compile_for_cuda
from scops.compiler.hip import compile_for_hip
from scops.compiler.source import Source
from scops.compiler.translate import translate


def test_statement_expressions_give_values_and_may_be_left_by_a_jump(agree):
    agree(
        """
        int n = in[3]; float2 v = (float2)(n, 2);
        PUT(LARGER(n++, 2) + LARGER(0.5f, LARGER(n, 1))); PUT(n); PUT2(({ v.x += 1; v.yx; })); PUT(({ n < 9; }) - 2);
        ({ switch (n) { case 4: n += 10; break; default: n = 0; } }); PUT(n);
        for (int i = 0; i < 9; i++) { if (i != 4) SKIP_ODD(i); else ({ break; }); PUT(i); }
        PUT(first_above(in, 7)); PUT(in[0] ?: n++); PUT(n++ ?: 0.5); PUT(n); PUT(*(in + 2 ?: in));
        __typeof__(n < 2) truth = 5; __typeof__(v.x) lane = 2.5; __typeof__(uchar[2]) pair = {1, 255};
        __auto_type sum = pair[0] + pair[1]; PUT(truth + lane + sum); PUT((__typeof__(pair[0]))(n * 100));
        for (int i = -2; i < 5; i++) switch (i) { case -1 ... 1: PUT(i); break; case 3 ... 3: PUT(30); }
        """,
        """
        #define LARGER(a, b) ({ const __typeof__(a) a_ = (a); __typeof__(b) b_ = (b); a_ > b_ ? a_ : b_; })
        #define SKIP_ODD(i) ({ if (i % 2) continue; })
        int first_above(global const int *p, int least) {
          for (;; p++) (void)({ if (*p > least) return *p; 0; });
        }
        """,
    )


def test_a_static_assertion_may_stand_wherever_a_declaration_may(agree):
    agree(
        '_Static_assert(sizeof(Pair) == 8, "in a " "function"); Pair pair = {in[1], in[2]}; PUT(pair.a - pair.b);',
        """
        _Static_assert(sizeof(long) == 8, "at the top");
        typedef struct { int a; _Static_assert(sizeof(int) == 4, "in a struct"); int b; } Pair;
        """,
    )


def test_a_false_static_assertion_is_an_error_with_its_message():
    with pytest.raises(CompileError, match=r":2: error: .*four lanes"):
        translate(Source('kernel void test() {\n_Static_assert(vec_step(int2) == 4, "four lanes"); }'))


def test_enums_may_be_wider_or_narrower_than_an_int(agree):
    agree(
        """
        Mode mode = in[1] | TOP; PUT(TOP); PUT(mode); PUT(NEXT); PUT(mode & TOP ? -1 : 1); PUT(TOP >> 31);
        switch (mode) { case NEXT: PUT(1); break; case LOW: PUT(2); }
        enum Wide wide = HUGE; PUT(wide); PUT(MINUS); PUT(sizeof wide); wide++; PUT(wide);
        enum Small small[2] = {in[1], LAST}; PUT(small[1] - 300); PUT(((uchar *)small)[1]); PUT(LAST);
        """,
        """
        typedef enum { LOW = 1, TOP = 0x80000000, NEXT } Mode;
        enum Wide { MINUS = -1, HUGE = 1L << 40 };
        enum __attribute__((packed)) Small { FIRST, LAST = 200 };
        """,
    )


def test_overloads_are_chosen_as_in_opencl(agree):
    agree(
        """
        int own = 5; Pair pair = {1, 2};
        PUT(kind(own)); PUT(kind(1.f)); PUT(kind((char)1)); PUT(kind(own < 9)); PUT(kind(&own)); PUT(kind(in));
        PUT(kind((float2)1)); PUT(max(pair));
        """,
        """
        #define OVERLOAD __attribute__((overloadable))
        typedef struct { int a, b; } Pair;
        OVERLOAD int kind(float x);
        OVERLOAD int kind(int x) { return 1; }
        int OVERLOAD kind(float x) { return 2; }
        OVERLOAD int kind(bool x) { return 3; }
        OVERLOAD int kind(const int *x) { return 4; }
        OVERLOAD int kind(global const int *x) { return 5; }
        OVERLOAD int kind(float2 x) { return 6; }
        OVERLOAD int max(Pair p) { return p.b; }
        """,
    )


def test_packed_structs_and_flexible_members_have_opencls_layout(agree):
    agree(
        """
        Tight tight[2] = {{1, (int2)(2, 3), {4, 5, 6, 7}}}; Tight *p = tight + in[1]; *p = tight[0];
        p->pair += tight[0].pair.yx; p->four.zx = convert_float2(p->pair); p->four.y++; tight[0].four = 2 * p->four;
        PUT2(p->pair); PUT4(tight[0].four); PUT4(fabs(-p->four)); PUT(((char *)tight)[26]);
        Even even[2] = {{1, 2.5, 3}, {4, 5.5, (int4)in[6]}}; PUT(even[in[1]].d); PUT4(even[1].v);
        PUT((char *)&even[1].v - (char *)even); Plain plain[2]; PUT((char *)&plain[1].d - (char *)plain);
        global const List *list = (global const List *)in; PUT(list->items[2]); PUT(*(list + 1)->items);
        PUT(__builtin_offsetof(Even, v)); PUT(((global const Old *)in)->items[in[1]].y);
        """,
        """
        typedef struct __attribute__((packed)) { char tag; int2 pair; float4 four; } Tight;
        #pragma pack(push, 2)
        typedef struct { char c; double d; int4 v; } Even;
        #pragma pack(pop)
        typedef struct { char c; double d; } Plain;
        typedef struct { char count; long items[]; } List;
        typedef struct { int count; int2 items[]; } Old;
        """,
    )


def test_more_c_that_is_not_cpp_is_accepted(agree):
    agree(
        """
        global const void *p = in; p += 4; p++; p = 3 + p + 8; PUT(*(global const int *)(p - 4));
        PUT(p - (global const void *)in);
        const int unset; struct { const int a; } holder;
        volatile Item kept; Item item = {in[2], (float2)(3, 4)}; kept = item; item.n = 0; item = kept; PUT(item.n);
        PUT2(item.v); Four four = in[5]; PUT4(four.wzyx + (int4)1);
        if (__builtin_expect(in[1] == 1, 1)) PUT(__builtin_clz(in[5]) - __builtin_ctzl(in[8]) - __builtin_popcountl(7));
        #if __has_builtin(__builtin_assume) && __has_attribute(overloadable) && !__has_builtin(nothing)
        __builtin_assume(in[1] > 0); PUT(__builtin_fmaf(2, 3, in[4]) + __builtin_types_compatible_p(Four, int4));
        #endif
        """,
        """
        typedef struct { char n; float2 v; } Item;
        typedef int Four __attribute__((ext_vector_type(4)));
        """,
    )


def test_a_define_may_take_parameters(both_ways):
    source = Source("kernel void test(global int *x) { *x = F(3, 4); }", options=["-D", "F(a, b)=a * b"])
    assert [side.tolist() for side in both_ways(source.flattened(), np.zeros(1, np.int32))[0]] == [[12], [12]]


VENDORS = """kernel void test(global uint *x) {
    #ifdef __NV_CL_C_VERSION
      asm volatile("mov.u32 %0, %%laneid;" : "=r"(x[0]));
    #else
      asm("v_mov_b32 %0, %1" : "=v"(x[0]) : "v"(x[1]) : "vcc");
      _Static_assert(sizeof(local int *) == 8, "C++ has only generic pointers");
    #endif
    }"""


def test_a_source_finds_nvidias_macro_and_assembly_through_cuda(nvrtc):
    assert "%%laneid" in translate(Source(VENDORS), "nvidia").text
    assert "test" in compile_for_cuda(Source(VENDORS, options="-O3 -cl-nv-verbose"), nvrtc, 90).kernels


def test_amds_assembly_passes_through_hip(hiprtc):
    assert "test" in compile_for_hip(Source(VENDORS), hiprtc, "gfx90a").kernels


def test_an_option_that_the_translator_lacks_is_named_and_a_driver_decides_for_itself(cpu):
    text = "kernel void test(global int *x) { *x = __OPENCL_C_VERSION__; }"
    with pytest.raises(CompileError, match=r"option '-cl-std=CLC\+\+'.*OpenCL driver"):
        translate(Source(text, options="-cl-std=CLC++"))
    x = cpu.zeros(1, np.int32)
    cpu.compile(text, options="-cl-std=CL2.0 -cl-uniform-work-group-size")["test"](x, global_size=1)
    assert x.get() == 200
    with pytest.raises(CompileError):
        cpu.compile(text, options="-cl-no-such-option")


def test_ctz_counts_the_trailing_zeros_of_every_size_of_integer(both_ways):
    text = """
        kernel void test(global long4 *out, global const long *in) {
          const long x = in[get_global_id(0)];
          out[get_global_id(0)] = (long4)(ctz((char)x), ctz((ushort2)(x)).y, ctz((int3)(x)).z, ctz(x));
        }"""
    numbers = [0, -1, -(2**63), *(5 << shift for shift in (0, 7, 8, 15, 16, 31, 32, 60))]
    arrays = np.zeros(4 * len(numbers), np.int64), np.array(numbers, np.int64)
    out, _ = both_ways(text, *arrays, global_size=len(numbers), options="-cl-std=CL2.0", alone=True)
    zeros = [(x & -x).bit_length() - 1 if x else 64 for x in numbers]
    assert out[0].tolist() == [min(count, bits) for count in zeros for bits in (8, 16, 32, 64)]


def test_opencl_2_has_generic_pointers_global_variables_and_c11_atomics(both_ways):
    text = """
        global int calls = 5;
        void add(int *to, int n) { *to += n; }
        int space(int *p) { return (to_global(p) != 0) + 2 * (to_local(p) != 0) + 4 * (to_private(p) != 0); }
        kernel void test(global int *out, global atomic_uint *counts, local int *cells) {
          const int me = get_local_linear_id();
          int own = 0, *p = me % 2 ? (int *)&own : cells + me;
          cells[me] = 0, add(p, me), add(out + get_global_linear_id(), 100 * space(p) + 1000 * space(out) + calls);
          work_group_barrier(CLK_LOCAL_MEM_FENCE);
          out[get_global_linear_id()] += own + cells[me ^ 1] + 10000 * ctz(me);
          atomic_fetch_add_explicit(counts, me, memory_order_relaxed, memory_scope_device);
          atomic_fetch_max(counts + 1, me);
          for (uint seen = atomic_load(counts + 2); !atomic_compare_exchange_weak(counts + 2, &seen, seen + 3);) {}
        }"""
    arrays = np.zeros(16, np.int32), np.zeros(3, np.uint32)
    sizes = {"global_size": (4, 4), "local_size": (4, 2)}
    out, counts = both_ways(text, *arrays, 32, **sizes, options="-cl-std=CL2.0", alone=True)
    zeros = [32, 0, 1, 0, 2, 0, 1, 0]
    expected = [1005 + (400 + me + me - 1 if me % 2 else 200) + 10000 * zeros[me] for me in range(8)]
    assert out[0].tolist() == expected * 2
    assert counts[0].tolist() == [56, 7, 48]


WITH_GLOBALS = """float taps[2][2] = {{1, 2}, {3, 4}}; struct { int n, row[2]; } sizes = {5, {6, 7}}; int count = 8;
    kernel void other(read_only image2d_t image) {}
    kernel void test(global float *out) { %s; }"""


def test_global_variables_that_are_only_read_may_stand_beside_images(both_ways):
    text = WITH_GLOBALS % "*out = (taps[(int)*out])[1] + 10 * sizes.row[1] + 100 * count + sizes.n * sizeof taps"
    [(out, _)] = both_ways(text, np.float32([1]), options="-cl-std=CL2.0", alone=True)
    assert out.tolist() == [4 + 70 + 800 + 5 * 16]


@pytest.mark.parametrize("use", ["count++", "taps[0][1] = 2", "sizes.row[0] += 1", "out = taps[1]", "out = &**taps"])
def test_one_that_may_change_is_refused_as_each_format_of_an_image_has_its_own_build(use):
    with pytest.raises(CompileError, match=r":3: error: .*global variable that may change.*through OpenCL"):
        translate(Source(WITH_GLOBALS % use, options="-cl-std=CL2.0"))


CLOCKS = """kernel void test(global ulong *out) {
    for (int i = 0; i < 1000; i++, out += 6) {
      out[0] = clock_read_device(), out[1] = as_ulong(clock_read_hilo_device());
      out[2] = clock_read_work_group(), out[3] = as_ulong(clock_read_hilo_work_group());
      out[4] = clock_read_sub_group(), out[5] = as_ulong(clock_read_hilo_sub_group());
    } }"""


def test_a_device_reads_the_common_timer_and_a_group_its_cycles(nvrtc):
    ptx = compile_for_cuda(Source(CLOCKS.replace("1000", "1")), nvrtc, 90).ptx
    assert (ptx.count(b"%globaltimer"), ptx.count(b"%clock64")) == (2, 4)


def test_the_clocks_compile_for_hip(hiprtc):
    assert "test" in compile_for_hip(Source(CLOCKS), hiprtc, "gfx1100").kernels


@pytest.mark.gpu
def test_the_clocks_of_a_card_advance():
    device = scops.device(api="cuda")
    out = device.zeros((1000, 3, 2), np.uint64)
    device.compile(CLOCKS)["test"](out, global_size=1)
    for readings in out.get().swapaxes(0, 1).reshape(3, -1):
        assert (readings[1:] >= readings[:-1]).all()
        assert readings[-1] > readings[0]


def test_a_shuffle_is_refused_as_part_of_a_sub_group_may_call_it():
    text = "kernel void k(global int *x) { if (get_sub_group_local_id() < 2) x[0] = sub_group_shuffle_xor(x[1], 1u); }"
    with pytest.raises(CompileError, match=r"'sub_group_shuffle_xor'.*through OpenCL"):
        translate(Source(text))


@pytest.mark.parametrize("type", ["int", "double"])
def test_sub_groups_share_values_even_when_the_last_is_short(both_ways, type):
    calls = {
        "get_sub_group_local_id() + 100 * get_sub_group_size()": lambda v: np.arange(len(v)) + 100 * len(v),
        "sub_group_reduce_add(v)": lambda v: [v.sum()] * len(v),
        "sub_group_scan_inclusive_min(v)": np.minimum.accumulate,
        "sub_group_scan_exclusive_add(v)": lambda v: v.cumsum() - v,
        "max(sub_group_scan_exclusive_max(v), (T)-99)": lambda v: [-99, *np.maximum.accumulate(v)[:-1]],
        "sub_group_broadcast(v, 3)": lambda v: [v[3]] * len(v),
        "sub_group_any(v > 40) + 2 * sub_group_all(v > -45)": lambda v: [any(v > 40) + 2 * all(v > -45)] * len(v),
    }
    stores = "".join(f"out[{row} * 80 + i] = {call};" for row, call in enumerate(calls))
    text = f"""typedef {type} T; kernel void test(global double *out, global double *in) {{
        const int i = get_global_id(1) * 8 + get_global_id(0);
        T v = in[i]; sub_group_barrier(CLK_LOCAL_MEM_FENCE); {stores} }}"""
    values = np.random.default_rng(0).integers(-50, 50, 80).astype(float)
    sizes = {"global_size": (8, 10), "local_size": (8, 5)}
    (out, _), _ = both_ways(text, np.zeros((len(calls), 80)), values, **sizes, alone=True)
    for row, (call, expected) in zip(out, calls.items(), strict=True):
        assert row.tolist() == [x for part in np.split(values, [32, 40, 72]) for x in expected(part)], call
