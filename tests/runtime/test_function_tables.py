import numpy as np
import pytest

import scops
from scops.base.errors import InputError

DECLARATION = "float apply(int which, const float a, float b)"
SOURCE = f"""{DECLARATION};
static float mine(float a, float b) {{ return a - 2 * b; }}
kernel void run(global const int *which, float a, float b, global float *out) {{
  out[get_global_id(0)] = apply(which[get_global_id(0)], a, b);
}}"""


def test_each_work_item_calls_the_function_of_its_index(device):
    table = scops.FunctionTable(DECLARATION, ["a % b", "mine", "fmax", "b", "pi", "a < b"])
    which, out = device.array(np.int32([0, 1, 2, 3, 4, 5, 6, -1])), device.empty(8, np.float32)
    device.compile(SOURCE + table.source)["run"](which, -7, 4, out, global_size=8)
    np.testing.assert_array_equal(out.get(), np.float32([-7 % 4, -15, 4, 4, np.pi, 1, np.nan, np.nan]))
    assert (len(table), table.index("fmax")) == (6, 2)


def test_tables_share_a_program_and_take_pointers(device):
    power = scops.FunctionTable("int power(uchar which, int n)", ["n ** 3", "3 ** n"])
    other = scops.FunctionTable("int other(unsigned int which, int const n)", ["n ** 4"])
    act = scops.FunctionTable("void act(uint which, global int *x);", ["cube", "fourth"])
    source = """
    int power(uchar, int); int other(uint, int); void act(uint, global int *);
    void cube(global int *x) { *x = power(0, *x) + power(2, *x); }
    void fourth(global int *x) { *x = other(0, *x); }
    kernel void run(global int *x) { act(get_global_id(0), x + get_global_id(0)); }"""
    x = device.array(np.int32([5, 5, 5]))
    device.compile(source + power.source + other.source + act.source)["run"](x, global_size=3)
    assert x.get().tolist() == [125, 625, 5]


def test_an_unknown_function_is_a_compile_error_in_the_table(cpu):
    with pytest.raises(scops.CompileError, match=r"<table apply>.*absent"):
        cpu.compile(SOURCE + scops.FunctionTable(DECLARATION, ["absent"]).source)


@pytest.mark.parametrize(
    ("declaration", "functions", "message"),
    [
        (DECLARATION, [], "1 to 1,024"),
        (DECLARATION, "a + b", "a list"),
        (DECLARATION, ["a; return b"], "does not parse"),
        (DECLARATION, ["a + c"], "no scalar parameter c"),
        (DECLARATION, ["which"], "no scalar parameter which"),
        (DECLARATION, ["apply"], "no recursion"),
        ("int f(char which, int n)", ["n"] * 129, "cannot reach 129"),
        ("int f(int which)", ["2**40"], "does not fit int32"),
        (DECLARATION, [3], "is text"),
        ("int f(int which, int n)", ["n / 2"], "gives float64"),
        ("float2 f(int which, float a)", ["a + 1"], "returns float2"),
        ("float f(float a)", ["a"], "must be an integer"),
        ("float f(int, float)", ["sin"], "named parameters"),
        ("float f(int a, int a)", ["a"], "named parameters"),
        ("float f(int which) { return 0; }", ["1"], "cannot read"),
    ],
)
def test_a_bad_table_is_refused_with_the_reason(declaration, functions, message):
    with pytest.raises(InputError, match=message):
        scops.FunctionTable(declaration, functions)
