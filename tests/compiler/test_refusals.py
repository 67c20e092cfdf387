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
        ('printf("%d", 1);', "printf"),
        ("out[0] = convert_int_sat(1e20f);", "'convert_int_sat'"),
        ("out[0] = get_work_dim();", "'get_work_dim'"),
        ("global half *h = 0;", "'half'"),
        ("long long wide = 1;", "'long long'"),
        ("local int cells[N], *cursor;", "Declare them separately"),
        ("struct __attribute__((packed)) { char c; int i; } s;", "'packed'"),
        ("constant int a[] = {1}; constant int *constant p = a;", "pointer stored in constant memory"),
        ("#pragma pack(1)", "#pragma pack"),
        ("struct {} nothing;", "empty struct"),
        ("int a[2] = {[1] = 5};", "designated initialiser"),
        ("out[0] = (int[]){1, 2}[1];", "compound literal"),
        ("enum { BIG = 1L << 40 };", "does not fit an int"),
        ("int2 v = (int2)true;", "bool used as a vector"),
        ("out[0] = ({ 1; });", "cannot translate '\\( {"),
        ("out[0] = out[1] ?: 2;", "cannot translate 'out"),
        ("other();", "call of a kernel"),
        ("#pragma", "cannot preprocess"),
    ],
)
def test_a_refusal_names_the_file_the_line_and_the_reason(statement, reason):
    with pytest.raises(CompileError, match=rf"^user\.cl:3: error: .*{reason}"):
        translate(on_line_three(statement))


def test_a_refusal_inside_a_header_names_the_header():
    source = Source('\n#include "a.cl"', "C:\\kernels\\main.cl", headers={"a.cl": "/* two\nlines */\nsampler_t f();"})
    with pytest.raises(CompileError, match=r"^a\.cl:3: "):
        translate(source)


def test_a_refusal_keeps_the_backslashes_of_a_windows_path():
    with pytest.raises(CompileError, match=r"^C:\\new\\main\.cl:1: "):
        translate(Source("struct Empty {};", "C:\\new\\main.cl"))


def test_what_only_nvrtc_rejects_is_reported_at_the_users_line(nvrtc):
    with pytest.raises(CompileError, match=r"^user\.cl:3: error"):
        compile_for_cuda(on_line_three("bool b = out[0]; b--;"), nvrtc, 90)


def test_code_that_the_two_preprocessors_expand_differently_is_refused():
    text = "constant int same = 1;\n#ifdef __PCPP__\n#define N 1\n#else\n#define N 2\n#endif\nconstant int n = N;"
    with pytest.raises(CompileError, match=r"^user\.cl:7: .*expand it differently"):
        translate(Source(text, "user.cl"))


def test_a_missing_parser_is_answered_with_the_command_that_installs_it(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(CompileError, match=r"pip install .*cuda"):
        translate(Source(""))
