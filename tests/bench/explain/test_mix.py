import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scops.bench.explain.mix import operation_mix

TYPED = """
#if defined(WIDE) && WIDE > 1
typedef double real;
#else
typedef float real;
#endif
kernel void k(global real *x) { real y = x[0]; for (int i = 0; i < 10; i++) y = y * y; }
"""
DECLARING = "#define START(T, v) T##4 v\n#define STEP(v) v = v * v\nvoid other(float x) {}\n"
DOUBLING = "#define m0 x\n" + "".join(f"#define m{n + 1} m{n} + m{n}\n" for n in range(40))


@pytest.mark.parametrize(
    ("source", "counts"),
    [
        ("kernel void k(global float *a, global float *b) { a[2 * i + 1] = b[i] * 2.0f; }", {"fp32": 1, "access": 2}),
        (TYPED, {"fp32": 10, "access": 1}),
        (f"#define WIDE 2\n{TYPED}", {"fp64": 10, "access": 1}),
        ("kernel void k(float x) { x = x * 0.5; }", {"fp64": 1}),
        ("uint f(uint v) { return v ^ v >> 3; } kernel void k(float x) { x = f(1) * x; }", {"integer": 2, "fp32": 1}),
        ("#define T double\n#define SQ(v) v * v\nkernel void k(T x) { x = SQ(x); }", {"fp64": 1}),
        (
            "#define N 5\n#define R for (int i = 0; i < N; i++)\nkernel void k(int x) { R { x += 3; } }",
            {"integer": 5},
        ),
        ("kernel void k(float x) { /* x = x * x; */ x = fma(x, x, x); // x + x\n }", {"fp32": 2}),
        ("#define MAKE(name) kernel void name(int x) { x += 1; }\nMAKE(k)", {"integer": 1}),
        (f"{DECLARING}kernel void k() {{ START(double, x); STEP(x); }}", {"fp64": 1}),
        (f"{DECLARING}kernel void k() {{ START(uint, x); STEP(x); }}", {"integer": 1}),
        ('kernel void k(int x) { _Pragma("unroll") for (int i = 0; i < 5; i++) x += 3; }', {"integer": 5}),
        ("enum { A = 1, N = 3 }; kernel void k(int x) { for (int i = 0; i < N; ++i) x += 3; }", {"integer": 3}),
        ("kernel void k(int x) { for (int i = 0; i < 1000; i += 100) x += 3; }", {"integer": 10}),
        ("kernel void k(int x, int by) { for (int i = 0; i < 1000000; i += by) x += 3; }", {"integer": 64}),
        ("kernel void f(double x) { x *= x; } kernel void k(float f) { f = f * f; }", {"fp32": 1}),
        ("kernel void k(global int *a, int i) { i = (a + 4)[i]; }", {"integer": 1, "access": 1}),
        ("#if (2 + 3) * 2 == 10\n#define T double\n#endif\nkernel void k(T x) { x = x * x; }", {"fp64": 1}),
        ("#error no\nkernel void k(int x) { x += 1; }", {}),
        (f"{DOUBLING}kernel void k(int x) {{ x = m40; }}", {}),
    ],
)
def test_operations_are_counted_by_type_through_loops_macros_and_calls(source, counts):
    assert operation_mix(source, "k") == counts


WORDS = [*"k(){}[];,=*.x", "kernel", "void", "for", "do", "else", "1.5", "float", "global", "typedef", "##"]
LINES = ["\n#define x", "\n#define k(x)", "\n#if x\n", "\n#else\n", "\n#endif\n", "\n", "/*", '"']


@settings(max_examples=150)
@given(st.lists(st.sampled_from(WORDS + LINES), max_size=30))
def test_any_text_gets_an_estimate(words):
    mix = operation_mix(f"kernel void k(global float *x) {{ {' '.join(words)} }}", "k")
    assert all(count > 0 for count in mix.values())
