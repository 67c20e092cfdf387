"""Where OpenCL C and C++ differ, the translation gives what a real OpenCL driver gives."""

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from scops.compiler.source import Parameter, Source
from scops.compiler.translate import translate


def test_vector_literals_splats_and_initialisers_fill_the_same_lanes(agree):
    agree(
        """
        const int a = in[3], b = in[5];
        PUT2((float2)(a, b)); PUT2((float2)(a)); PUT2((float2)a); PUT2((int2)((2.75f)));
        PUT4((int4)((int2)(a, b), 7.9, a < b)); PUT4((real4)(1, (double2)(a), 4));
        PUT((int2)(a, b).y); PUT((int2)(a).y + 1); PUT2(PAIR(long)(b, -a)); PUT2((const uint2)(-1, a));
        float4 listed = {a, 2, 3.5, b}, zero = 0; PUT4(listed); PUT4(zero);
        int2 rows[3] = {{1, 2}, (int2)(a, b)}; PUT2(rows[0]); PUT2(rows[1]); PUT2(rows[2]);
        int2 bare[] = {1, 2, 3, 4}; PUT(sizeof bare); PUT2(bare[1]);
        volatile int2 kept = a; kept = kept + rows[0]; kept.y++; PUT2(kept);
        PUT2(twice(a)); PUT2(a > b ? rows[0] : 9); PUT2(TABLE[in[1]]); PUT2(TABLE[0]);
        """,
        """
        typedef double4 real4;
        #define PAIR(T) (T##2)
        constant double2 TABLE[] = {(double2)(1, 2), (double2)(0x1.8p-1)};
        float2 twice(float2 v) { return 2 * v; }
        """,
    )


def test_swizzles_read_and_write_the_same_lanes(agree):
    agree(
        """
        int4 v = (int4)(in[1], in[2], in[3], in[4]), *p = &v;
        PUT4(v.wzyx); PUT4(v.xxyy); PUT2(v.s31); PUT2(v.even); PUT2(p->odd); PUT(p->hi.x); PUT((v + 1).zw.y);
        v.xy = v.yx; PUT4(v);
        v.hi.y = 9; (v.lo).x += 5; p->wx.yx *= (int2)(2, 3); PUT4(v);
        v.odd = 6; v.xz <<= 33; v.zw++; --p->s1; PUT4(v);
        int2 assigned = (v.yz = v.xw); PUT2(assigned);
        int16 wide = (int16)(v, -v, (int8)(v.wzyx, v * v)); PUT4(wide.sF0a7); PUT2(wide.hi.even.lo);
        float3 three = (float3)(1, 2, in[3]); three.hi.x = 8; PUT(three.z); PUT2(three.lo);
        Fields fields = {1, 2, v}; fields.v.lo = fields.xy; PUT(fields.lo); PUT4(fields.v);
        """,
        "typedef struct { int lo, xy; int4 v; } Fields;",
    )


def test_vector_operators_wrap_and_compare_as_in_opencl(agree):
    agree(
        """
        int2 a = (int2)(in[7], -in[2]), b = (int2)(in[2], 0);
        PUT2(a + b); PUT2(a - 1); PUT2(3 * a); PUT2(a / 2); PUT2(a % 4); PUT2(-a); PUT2(~a ^ b | a & 5);
        PUT2(a < b); PUT2(a >= 7); PUT2(a != b); PUT2(a && b); PUT2(b || 0); PUT2(!b);
        PUT2(a < b ? a : b); PUT2(a ? 1 : b); PUT2(a < 0 ? b ? a : -a : (int2)(5));
        int2 old = a++; PUT2(old); a -= b; a *= 2; a >>= b; PUT2(a);
        uchar2 small = (uchar2)(200, in[9]); PUT2(small + small); PUT2(small << 9); PUT2(small > (uchar)100);
        double2 x = (double2)(in[1], -2.5); x /= 4; x += x.yx; PUT2(x); PUT2(x < 0.0); PUT(sizeof(x < 0.0));
        """
    )


def test_shift_counts_are_taken_modulo_the_width(agree):
    agree(
        """
        int n = in[33], x = in[5];
        PUT(x << n); PUT(-x >> n); PUT(1 << 33); PUT(1L << n); PUT(1UL << n + 32); PUT(1u << -in[1]);
        PUT((char)x << in[9]); PUT(x << (long)n); PUT(1 << (n >> n)); PUT2((long2)(x) << 65); PUT2((uint2)(x) >> n);
        uchar c = 3; c <<= n; PUT(c); long wide = 1; wide <<= n; PUT(wide); x >>= n = 34; PUT(x);
        """
    )


def test_sizes_layouts_and_enums_are_those_of_c(agree):
    agree(
        """
        char c = in[1]; Padded padded[2];
        PUT(sizeof(c < 2)); PUT(sizeof('a')); PUT(sizeof(c ? c : c)); PUT(vec_step(float3)); PUT('\\xff');
        PUT((char *)&padded[1] - (char *)padded); PUT((char *)&padded[0].wide - (char *)padded); PUT(sizeof padded);
        PUT((char *)&padded[0].spaced - (char *)padded); PUT((char)(in[2] * 100));
        PUT(4294967295L + 1); PUT(1lu - 2 > 0);
        Colour colour = in[0]; PUT(colour - 1 < 0); PUT(RED - 1 < 0); PUT(BEFORE < 0); PUT(min(GREEN, in[9]));
        colour = -in[1]; PUT((long)colour); PUT(colour); PUT(as_int(c < 2)); PUT(max(c < 2, 0));
        union { float f; uint u; } pun = {1.5}; PUT(pun.u); bool truth = in[2]; PUT(truth + true);
        """,
        """
        typedef struct {
          char c; float3 three; short s; double4 wide; char d, spaced __attribute__((aligned(8)));
        } Padded;
        typedef enum { RED, GREEN = 3 } Colour;
        enum { ONE = 1u, BEFORE = ONE - 2 };
        """,
    )


def test_c_that_is_not_cpp_is_accepted(agree):
    agree(
        """
        int new = in[4], class[2][2] = {{new, 1.5 * new}, {-1u}}; PUT(class[0][1] + class[1][0] + class[1][1]);
        const float narrowed[] = {new, 0.1}; PUT(narrowed[0] + narrowed[1]);
        void *untyped = class; int *restrict typed = untyped; PUT(typed[1]); PUT(typed == NULL); PUT(!untyped);
        struct this item = (struct this){new, 2}; PUT(item.template + item.or);
        global const uint *other = (global const void *)in; PUT(other[6]); PUT((size_t)in % 4);
        volatile int counter = 0; counter += new; PUT(counter);
        constant short inner[] = {5, 6}; PUT(inner[in[1]] + sum(GRID[in[1]], 3) + SCALAR); PUT(norm(new) + threadIdx);
        switch (new) { case 1 << 2: PUT(1); default: PUT(2); }
        """,
        """
        struct this { double template; unsigned long int or; };
        __constant const unsigned char GRID[2][3] = {{1, 2, 3}, {4, 5, 6}};
        static constant int SCALAR = 7, threadIdx = 8;;
        static int sum(constant uchar row[], int n);
        __attribute__((noinline, unused)) static int sum(constant uchar row[], int n) {
          int total = 0;
          #define TIMES 2
          #pragma unroll TIMES
          for (int i = 0; i < n; i++) total += row[i];
          return total;
        }
        int norm(int x) { return x * x; }
        """,
    )


def test_macros_leave_numbers_and_signs_whole(agree):
    agree(
        """
        int x = in[6];
        PUT(1E+2); PUT(0x1p-1f); PUT(1.E-1); PUT(-N); PUT(x-N); PUT(+PLUS x); PUT(1.f);
        x ^= 3; PUT(x); PUT(JOIN(1, e2)); PUT(x JOIN(<, <) 2); PUT(FIRST(4, 5, 6)); PUT(CHOSEN);
        """,
        """
        #define E 3
        #define f 4
        #define p 5
        #define N -1
        #define PLUS +
        #define JOIN(a, b) a /* joined */ ## \\
                           b
        #define FIRST(a, ...) a
        #if defined(cl_khr_fp64) && __OPENCL_VERSION__ >= 120 && (N ^ 1) == -2 && !UNDEFINED && 0x10UL >> 4
        #define CHOSEN 1
        #else
        #error "isn't chosen"
        #endif
        """,
    )


def test_the_file_macro_names_the_file_in_which_it_is_expanded(agree):
    agree(
        """
        PUT_TEXT(EARLY); PUT_TEXT(LATE); PUT_TEXT(__FILE__); PUT_TEXT(HERE()); PUT_TEXT(QUOTED(__FILE__));
        if (in[0]) printf("%s\\n", __FILE__);
        """,
        r"""
        #define PUT_TEXT(text) for (int i = 0; i < sizeof(text); i++) PUT((text)[i])
        #define HERE() __FILE__ ":" QUOTED(__LINE__)
        #define QUOTED(x) SPELT(x)
        #define SPELT(x) #x
        #line 7 "first.cl"
        constant char EARLY[] = HERE();
        #line 12 "kernels/other.cl"
        constant char LATE[] = HERE();
        #line 14 "last.cl"
        """,
    )


def test_the_line_macro_in_a_call_of_several_lines_is_as_in_opencl(agree):
    agree(
        """
        PUT(__LINE__ +
            100 * LINE +
            10000 * AT(0,
                       __LINE__
            ));
        PUT(ALIAS(LINE,
                  AT(1, 2)
        )); PUT(__LINE__);
        """,
        """
        #define LINE __LINE__
        #define AT(a, b) (a + 3 * b + 7 * __LINE__ + 11 * LINE)
        #define ALIAS AT
        """,
    )


def test_conditions_of_the_preprocessor_have_true_and_divide_as_in_c(agree):
    conditions = ["ON", "OFF", "true + true == 2", "defined(true)", "0 && 1 / 0", "1 || 1 % 0", "2 * 7 / 2 % 4 == 3"]
    conditions += ["-7 % 2 == -1", "7 % -2 == 1", "-7 / 2 == -3", "-7 / -2 == 3", "-7 % 2U == 1", "-8 / 2U > 0"]
    conditions += ["0x7fffffffffffffff / 3 == 0x2aaaaaaaaaaaaaaa", "0xffffffffffffffffU / 1 == 0xffffffffffffffffU"]
    body = "".join(f"\n#if {condition}\nPUT(1);\n#else\nPUT(0);\n#endif\n" for condition in conditions)
    agree(body, "#define ON true\n#define OFF false")


def test_digraphs_are_brackets_and_a_dollar_may_be_in_text_or_a_macros_name(agree):
    agree(
        """
        int pair<:2:> = <%in<:3:>, 4%>; if (in[1]) <% PUT(pair<:0:> % pair<:1:>); %>
        PUT(sizeof SPELT(<:)); PUT(US$); PUT('$'); PUT("a$"[in[1]]);
        """,
        "#define SPELT(x) #x\n#define US$ 5",
    )


def test_local_arguments_and_arrays_are_shared_by_a_group_and_do_not_overlap(both_ways):
    text = """
        void put(local int *to, int value) { *to = value; }
        kernel __attribute__((reqd_work_group_size(4, 2, 1)))
        void test(global int *out, local char *bytes, float scale, local double2 pairs[]) {
          local int cells[2][4], flag;
          const int x = get_local_id(0), y = get_local_id(1), t = 4 * y + x;
          local int *mine = &cells[y][x];
          put(mine, get_global_id(0) + 100 * get_group_id(1)), bytes[t] = -t, pairs[t] = (double2)(t, scale);
          if (!t) flag = get_num_groups(0) * get_global_size(1) + get_local_size(2) + get_global_id(3);
          barrier(CLK_LOCAL_MEM_FENCE);
          mem_fence(CLK_GLOBAL_MEM_FENCE);
          out[get_global_id(1) * 12 + get_global_id(0)] = cells[1 - y][3 - x] + 1000 * bytes[7 - t] + 10000 * flag
              + pairs[t ^ 1].x * pairs[0].y + *(local int *)((uintptr_t)cells + 4 * x);
        }"""
    out = np.zeros(48, np.int32)
    [(ours, theirs)] = both_ways(text, out, 8, 3.0, 128, global_size=(12, 4), local_size=(4, 2))
    assert ours.tolist() == theirs.tolist()
    assert len(set(ours.tolist())) == 48


def test_kernels_are_described_with_typedefs_resolved():
    translation = translate(
        Source("""
        typedef double2 cx;
        typedef struct { int a; } Pair;
        kernel void later(int n);
        void helper(void) {}
        kernel __attribute__((reqd_work_group_size(2 * 8, 4, 1)))
        void first(global const cx *a, constant Pair *b, local uint c[], global void *d, unsigned long e, Pair f) {}
        kernel void later(int n) {}""")
    )
    assert translation.kernels == {
        "first": (
            Parameter("a", "global", "double2"),
            Parameter("b", "constant", "struct"),
            Parameter("c", "local", "uint"),
            Parameter("d", "global", "void"),
            Parameter("e", "scalar", "ulong"),
            Parameter("f", "scalar", "struct"),
        ),
        "later": (Parameter("n", "scalar", "int"),),
    }
    assert translation.group_sizes == {"first": (16, 4, 1)}


INTEGERS = ["char", "uchar", "short", "ushort", "int", "uint", "long", "ulong"]
LEAVES = st.sampled_from([*(f"{name}_" for name in INTEGERS), "1", "33", "65u", "3000000000", "0xffffffff", "7L"])


def _grow(operand):
    """Sums and products are unsigned and divisors positive, so that every expression has a defined value."""
    return st.one_of(
        st.builds("({} {} {})".format, operand, st.sampled_from([">>", "&", "|", "^", "<", "==", "&&"]), operand),
        st.builds("((ulong){} {} {})".format, operand, st.sampled_from(["+", "-", "*", "<<"]), operand),
        st.builds("((uint){} {} (short){})".format, operand, st.sampled_from(["+", "-", "*", "<<"]), operand),
        st.builds("({} {} ({} & 63 | 1))".format, operand, st.sampled_from("/%"), operand),
        st.builds("({} ? {} : {})".format, operand, operand, operand),
        st.builds("({}{})".format, st.sampled_from(["~", "!", "sizeof ", *(f"({t})" for t in INTEGERS)]), operand),
        st.builds("{}({})".format, st.sampled_from(["clz", "popcount", "convert_short"]), operand),
        st.builds(
            "{0}(({1}){2}, ({1}){3})".format,
            st.sampled_from(["min", "max", "mul_hi", "rotate"]),
            st.sampled_from(INTEGERS),
            operand,
            operand,
        ),
    )


EXPRESSIONS = st.lists(_grow(st.recursive(LEAVES, _grow, max_leaves=6)), min_size=60, max_size=60, unique=True)


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=3, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
@given(expressions=EXPRESSIONS)
def test_random_integer_expressions_have_the_values_opencl_gives_them(both_ways, expressions):
    variables = "".join(f"const {name} {name}_ = in[8 * t + {i}];\n" for i, name in enumerate(INTEGERS))
    stores = "".join(f"out[32 * {i} + t] = {expression};\n" for i, expression in enumerate(expressions))
    text = f"kernel void test(global long *out, global long *in) {{ int t = get_global_id(0); {variables}{stores} }}"
    random = np.random.default_rng(1)
    inputs = random.integers(-(2**63), 2**63, 256) >> random.integers(0, 64, 256)
    (ours, theirs), _ = both_ways(text, np.zeros((len(expressions), 32), np.int64), inputs, global_size=32)
    assert not [expression for expression, a, b in zip(expressions, ours, theirs, strict=True) if (a != b).any()]
