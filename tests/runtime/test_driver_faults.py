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
from scops.base.store import Record
from scops.compiler.source import Source
from scops.runtime.backends.opencl import intel, nvidia, workarounds
from scops.runtime.backends.protocol import Module, Resource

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


def test_no_copy_is_lost_when_structs_swap_in_pairs(device):
    text = """
        #define ARRAY(type, name, length) type name[length]
        typedef struct { float a; uint b; int c; } Item;
        inline Item same(Item item) { return item; }
        kernel void test(global Item *x) {
          ARRAY(Item, own, 4);
          ARRAY(Item, turned, 4);
          for (int j = 0; j < 4; j++) own[j] = x[j];
          for (int j = 0; j < 4; j++) turned[j] = own[(j + 1) % 4];
          for (int h = 0; h < 2; h++) {
            Item *two = turned + 2 * h, spare[2];
            for (int j = 0; j < 2; j++) spare[j] = two[1 - j];
            for (int j = 0; j < 2; j++) two[j] = spare[j];
          }
          for (int j = 0; j < 4; j++) x[j] = turned[3 - j];
          x[4] = same(x[0]);
        }"""
    x = device.array(np.arange(5, dtype=np.int32).repeat(3))
    device.compile(text)["test"](x, global_size=1)
    assert x.get().tolist() == np.repeat([3, 0, 1, 2, 3], 3).tolist()


def test_a_uint_converted_to_long_stays_positive_when_it_is_shifted(device):
    text = """
        kernel void test(global uint *x, global long *y) {
          y[0] = convert_long(x[0]) << 5, y[1] = convert_long_sat(x[1]) << 5;
          y[2] = convert_long2(vload2(1, x)).y << 5;
        }"""
    y = device.zeros(3, np.int64)
    device.compile(text)["test"](device.array(np.full(4, 2**31 + 1, np.uint32)), y, global_size=1)
    assert y.get().tolist() == [(2**31 + 1) << 5] * 3


# Each has what stands at file scope, what stands in the kernel, and an expression that is 10 if i is 1.
TABLES_OF_3_VECTORS = {
    "array": ("constant float3 t[] = {(float3)(1, 2, 3), (float3)(4, 5, 6)};", "", "t[i].x + t[i].z"),
    "braces": ("constant int3 t[2] = {{1, 2, 3}, {4, 5, 6}};", "", "t[i].x + t[i].z"),
    "private": ("", "uchar3 t[2] = {(uchar3)(1, 2, 3), (uchar3)(4, 5, 6)};", "t[i].x + t[i].z"),
    "in a kernel": ("", "constant int3 t[2] = {(int3)(1), (int3)(4, 5, 6)};", "t[i].x + t[i].z"),
    "pasted": ("#define V(T) T##3\nconstant V(short) t[2] = {(V(short))(1), (V(short))(5)};", "", "t[i].x + t[i].z"),
    "members": (
        """typedef struct { char c; char3 v[2]; int n; } S;
        constant S t[2] = {{1, {(char3)(2)}, 3}, {.v = {(char3)(9), (char3)(4)}, .n = 6}};
        constant S *constant first = t;""",
        "",
        "first[i].v[i].z + t[i].n",
    ),
    "packed": (
        """typedef struct __attribute__((packed)) { char c; short3 v; char n; } S;
        constant S t[2] = {{1, (short3)(2), 3}, {4, (short3)(5), 6}};""",
        "",
        "t[i].c + t[i].n",
    ),
}


def reading(top, inside, value):
    return f"{top}\nkernel void test(global int *x) {{ {inside} const int i = *x; *x = {value}; }}"


def read_with(device, text):
    x = device.array(np.int32([1]))
    device.compile(text)["test"](x, global_size=1)
    return x.get()[0]


def built_for_nvidia(text, ptx=""):
    """The options and the text that NVIDIA's driver would get, and the program's log."""
    source = Source(text, from_user=True)

    def build(source, text):
        return Module(Resource((source.flags, text)), {}, "", ptx=ptx.encode())

    module = nvidia.build_corrected(source, source.flattened(), "cl_khr_fp64", build)
    return *module.resource.handle, module.log


@pytest.mark.parametrize("table", TABLES_OF_3_VECTORS)
def test_a_table_of_3_vectors_holds_its_values(device, table):
    if table == "packed" and device.api in ("cuda", "hip"):
        pytest.skip("the translator refuses a vector in a packed struct")
    assert read_with(device, reading(*TABLES_OF_3_VECTORS[table])) == 10


@pytest.mark.parametrize("table", TABLES_OF_3_VECTORS)
def test_a_table_rewritten_for_nvidia_means_the_same(cpu, table):
    flags, text, _ = built_for_nvidia(reading(*TABLES_OF_3_VECTORS[table]))
    assert re.search(r"scops_padded_t|scops_nothing\(\)", text)
    assert not flags
    assert read_with(cpu, text) == 10


def test_a_source_rewritten_for_nvidia_keeps_the_drivers_own_constants():
    assert "CLK_FILTER_LINEAR" in built_for_nvidia(reading("constant int3 t[2] = {1, 2};", "", "CLK_FILTER_LINEAR"))[1]


@pytest.mark.parametrize(
    ("code", "copies"),
    [
        ("x[0] = x[1];", True),
        ("S s = *x;", True),
        ("take(*x);", True),
        ("x->a = make().a;", True),
        ("*x = (S){1, 2};", True),
        ("S a[1] = {x[0]};", True),
        ("\n#if defined __NV_CL_C_VERSION && !defined SCOPS_CUDA\nx[0] = x[1];\n#endif\n", True),
        ("S s = {1, 2}, *p = &s; x[1].a = (*x).b + p->a + sizeof(s);", False),
    ],
)
def test_only_a_source_that_copies_a_struct_loses_nvidias_optimiser(code, copies):
    text = f"typedef struct {{ int a, b; }} S; void take(S); S make(void); kernel void k(global S *x) {{ {code} }}"
    flags, _, log = built_for_nvidia(text)
    assert ("-cl-opt-disable" in flags) == ("without optimisation" in log) == copies


def test_without_libclang_any_struct_loses_nvidias_optimiser_and_a_doubtful_table_is_refused(monkeypatch):
    monkeypatch.setattr(nvidia, "missing_translator", lambda: "no libclang")
    assert built_for_nvidia("struct S { int a; };")[0] == ("-cl-opt-disable",)
    text = reading(*TABLES_OF_3_VECTORS["braces"])
    assert built_for_nvidia(text, ".const .align 4 .b8 numbers[8] = {1};")[0] == ()
    with pytest.raises(scops.CompileError, match=r"3-vectors, as t may.*'cuda' extra"):
        built_for_nvidia(text, ".const .align 16 .b8 t[32] = {1, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0, 4, 0, 0, 0, 5};")


def test_a_table_is_read_at_a_fixed_index_beside_a_constant_parameter(device):
    text = """
        typedef struct { int a, b; } S;
        constant S t[2] = {{1, 2}, {3, 4}};
        kernel void test(global S *x, constant S *c) { x[0] = t[1]; x[1] = c[0]; x[1].a += t[0].b; }"""
    x = device.zeros(4, np.int32)
    device.compile(text)["test"](x, device.array(np.int32([10, 20])), global_size=1)
    assert x.get().tolist() == [3, 4, 12, 20]


def test_nvidias_loads_name_no_table_if_a_kernel_has_a_constant_parameter():
    loads = b"\tld.const.v2.u32 \t{%r1, %r2}, [k_$_t+8];\n\tld.const.u8 \t%rs1, [t];\n\tld.const.u32 \t%r3, [%rd1+4];\n"
    assert nvidia.with_indirect_table_loads(loads) == loads
    corrected = nvidia.with_indirect_table_loads(b".param .u64 .ptr .const .align 4 c\n" + loads)
    assert re.findall(rb"mov.u64 %table, (\S+);", corrected) == [b"k_$_t", b"t"]
    assert re.findall(rb"\[(.*)\]", corrected) == [b"%table+8", b"%table", b"%rd1+4"]


def test_an_image_is_read_on_pocl():
    try:
        pocl = scops.device(api="opencl:pocl")
    except scops.Error as error:
        pytest.skip(str(error))
    text = "kernel void k(read_only image2d_t a, global float4 *out) { *out = read_imagef(a, (int2)(1, 0)); }"
    out = pocl.zeros(4, np.float32)
    pocl.compile(text)["k"](pocl.image(np.arange(8, dtype=np.float32).reshape(1, 2, 4)), out, global_size=1)
    assert out.get().tolist() == [4, 5, 6, 7]


def test_editing_nvidias_syntax_pass_changes_the_key_of_its_results(monkeypatch, tmp_path):
    keys = []
    monkeypatch.setattr(nvidia, "cached", lambda key, _: keys.append(key) or Record({"copies": False, "rewritten": ""}))
    for number, content in enumerate(("first", "first", "second")):
        (folder := tmp_path / str(number)).mkdir()
        (folder / "nvidia_syntax.py").write_text(content)
        monkeypatch.setattr(nvidia, "__file__", str(folder / "nvidia.py"))
        nvidia._examined("struct S { int a; };", "", [])
    assert keys[0] == keys[1] != keys[2]


@pytest.mark.parametrize(("statement", "copies"), [("p->x = INFINITY", False), ("p->x = NAN, p[1] = *p", True)])
def test_a_source_with_a_struct_may_use_the_constants_that_are_clangs_functions(statement, copies):
    text = Source(f"struct S {{ float x; }}; kernel void test(global struct S *p) {{ {statement}; }}").flattened()
    assert nvidia._examined(text, "", []) == (copies, text)
