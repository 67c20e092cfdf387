"""What is wrong, or cannot be translated faithfully, is refused with the user's file and line."""

import pytest

from scops.base.errors import CompileError
from scops.compiler.cuda import compile_for_cuda
from scops.compiler.source import Source
from scops.compiler.translate import translate


def on_line_three(statement):
    text = f'#include "scops.h"\nkernel void other(void) {{}} kernel void test(global int *out) {{\n{statement}\n}}'
    return Source(text, "user.cl", {"N": 4})


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("out[0] = missing;", "undeclared identifier 'missing'"),
        ("#error stop here", "stop here"),
        ("out[0] = (int2)(1, 2, 3).x;", "elements in vector"),
        ('printf("%d %d", 1);', "no argument that suits its '%d'"),
        ('printf("%f", 1);', "no argument that suits its '%f'"),
        ('printf("%v2hld", (int4)0);', "no argument that suits"),
        ('printf("%*d", 1, 2);', "printf conversion at '%\\*d'"),
        ('constant char *text = "a"; printf(text);', "not a string literal"),
        ("void depths(read_only image2d_depth_t image);", "image2d_depth_t"),
        ("long long wide = 1;", "'long long'"),
        ("local struct { int a; } cells[N], *cursor;", "Declare them separately"),
        ("struct __attribute__((packed)) { char c; int2 i[2]; } s;", "vectors in a packed struct"),
        ("enum __attribute__((aligned(8))) Small { ONE };", "aligned enum"),
        ("struct { int4 a; int b; int4 c __attribute__((aligned(4))); } s;", "aligned below its type"),
        ("typedef float4 Loose __attribute__((aligned(4)));", "lowers an alignment"),
        ("struct __attribute__((packed)) { char c; enum { A } e; } s; s.e++;", "update of an enum"),
        ("int __attribute__((mode(QI))) small;", "'mode'"),
        ("#pragma ms_struct on", "#pragma ms_struct"),
        pytest.param("*out = N" + " + N" * 10_000 + ";", "more than 20,000 tokens", id="long sum"),
        pytest.param("*out = " + "(int)-" * 600 + "1;", "1,000 unary operators and casts", id="casts"),
        pytest.param("if (N) {} else " * 4001 + ";", "4,000 conditions", id="else if"),
        ("struct {} nothing;", "empty struct"),
        ("int a[4] = {[1 ... 2] = 5};", "designated initialiser"),
        ("struct { int a; union { int b; }; } s = {.a = 1, .b = 2};", "member of an anonymous struct or union"),
        ("constant union U { int i; float f; } u = {.f = 1};", "later member of a union"),
        ("int2 v = (int2)true;", "bool used as a vector"),
        ("int cost$ = 1;", "the name 'cost\\$'"),
        ("%:define ONE 1", "the digraph '%:'"),
        ("out[0] = ({ if (N) return; 1; });", "a jump out of a statement expression"),
        ("out[0] = _Generic(1, int: 2);", "'_Generic' to CUDA. Run it through OpenCL"),
        ("{ __label__ done; goto done; done:; }", "'__label__' to CUDA. Run it through OpenCL"),
        ("} int old(a, b) int b, a; { return a - b;", r"\(K&R\) definition of 'old' to CUDA. Run it through OpenCL"),
        ("out[0] = sub_group_ballot(1).x;", "an extension that has 'sub_group_ballot' to CUDA. Run it through OpenCL"),
    ],
)
def test_a_refusal_names_the_file_the_line_and_the_reason(statement, reason):
    with pytest.raises(CompileError, match=rf"^user\.cl:3: error: .*{reason}"):
        translate(on_line_three(statement))


def test_a_refusal_inside_a_header_names_the_header():
    source = Source('\n#include "a.cl"', "C:\\kernels\\main.cl", headers={"a.cl": "/* two\nlines */\nstruct Empty {};"})
    with pytest.raises(CompileError, match=r"^a\.cl:3: "):
        translate(source)


def test_a_refusal_keeps_the_backslashes_of_a_windows_path():
    with pytest.raises(CompileError, match=r"^C:\\new\\main\.cl:1: "):
        translate(Source("struct Empty {};", "C:\\new\\main.cl"))


def test_what_only_nvrtc_rejects_is_reported_at_the_users_line(nvrtc):
    statement = "struct { int4 a __attribute__((aligned(2 + 2))); } s;"
    with pytest.raises(CompileError, match=r"^user\.cl:3: error"):
        compile_for_cuda(on_line_three(statement), nvrtc, 90)


@pytest.mark.parametrize(
    ("outside", "inside", "name"),
    [
        ("void absent(int);", "", "absent"),
        ("static void absent(int);", "", "absent"),
        ("inline void absent(int);", "", "absent"),
        ("kernel void absent(int);", "", "absent"),
        ("void new(int);", "", "new"),
        ("", "void absent(int);", "absent"),
    ],
)
def test_a_function_without_a_body_is_refused_at_its_call(nvrtc, outside, inside, name):
    text = f"{outside} void dead(void);\nkernel void test(int n) {{ {inside} if (0) dead();\n{name}(n); }}"
    with pytest.raises(CompileError, match=rf"^user\.cl:3: error: the function '{name}' is .* not defined$"):
        compile_for_cuda(Source(text, "user.cl"), nvrtc, 90)


def test_a_function_needs_no_body_if_only_dead_code_calls_it(nvrtc):
    text = """
        int absent(int);
        int unused(void) { return absent(1); }
        int chosen(int n) { return n ? absent(n) : 7; }
        kernel void test(global int *out) { *out = chosen(0); }"""
    assert list(compile_for_cuda(Source(text), nvrtc, 90).kernels) == ["test"]


def test_a_missing_parser_is_answered_with_the_command_that_installs_it(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(CompileError, match=r"pip install .*cuda"):
        translate(Source(""))
