"""Files on disk are included as C includes them, and input beyond the stated limits is refused at once."""

import time

import pytest

from scops.base.errors import CompileError, InputError
from scops.compiler.cuda import compile_for_cuda
from scops.compiler.expansion import check_expansion
from scops.compiler.includes import MAX_SOURCE_SIZE
from scops.compiler.options import BuildOptions, parse_options
from scops.compiler.source import Source
from scops.compiler.translate import translate


@pytest.fixture
def including(tmp_path):
    def make(text, files, **more):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(content)
        return Source(text, "main.cl", include=[tmp_path], **more)

    return make


def kernel(name):
    return f"kernel void {name}(void) {{}}\n"


def test_editing_only_an_included_file_rebuilds(including, nvrtc):
    for name in ("first", "second"):
        source = including('#include "a.h"', {"a.h": '#include "b.h"', "b.h": kernel(name)})
        assert list(compile_for_cuda(source, nvrtc, 90).kernels) == [name]


def test_a_quoted_name_is_sought_beside_its_includer_and_then_in_the_folders(including, tmp_path):
    files = {"lib/a.h": '#include "b.h"\n#include <b.h>\n#include NAME', "lib/b.h": kernel("beside")}
    files |= {"b.h": kernel("listed"), "more/c.h": kernel("option")}
    source = including('#include "lib/a.h"', files, options=["-I", str(tmp_path / "more"), '-DNAME="c.h"'])
    assert list(translate(source).kernels) == ["beside", "listed", "option"]


def test_a_file_is_read_again_unless_it_is_guarded(including):
    files = {
        "each.h": "kernel void NAME(void) {}\n#undef NAME",
        "once.h": f'#pragma once\n#include "guarded.h"\n{kernel("once")}',
        "guarded.h": f'// a comment\n#if !defined(G)\n#define G\n#include "once.h"\n{kernel("guarded")}#endif /* G */',
        "either.h": f"#ifndef E\n#define E\n{kernel('early')}#else\n{kernel('late')}#endif",
    }
    text = '#define NAME a\n#include "each.h"\n#define NAME b\n#include "each.h"\n#if 0\n#include "once.h"\n#endif\n'
    text += '#include "guarded.h"\n#include "once.h"\n#include "either.h"\n' * 2
    assert list(translate(including(text, files)).kernels) == ["a", "b", "once", "guarded", "early", "late"]


def test_an_error_names_the_included_file_and_lines_after_it_keep_their_numbers(including):
    files = {"a.h": '#ifndef A\n#define A\n#include "b.h"\n#endif', "b.h": "\n#ifdef BAD\nwrong;\n#endif"}
    with pytest.raises(CompileError, match=r"b\.h:3: error"):
        translate(including('#include "a.h"', files, defines={"BAD": 1}))
    with pytest.raises(CompileError, match=r"^main\.cl:3: error"):
        translate(including('#include "a.h"\n#include "a.h"\nwrong;', files))


def test_a_file_whose_guard_is_undefined_again_is_refused_and_not_skipped(including):
    source = including('#include "a.h"\n#undef A\n#include "a.h"', {"a.h": "#ifndef A\n#define A\n#endif"})
    with pytest.raises(CompileError, match=r"^main\.cl:3: .*again after its guard"):
        translate(source)


def test_a_define_names_no_file_once_the_source_has_undefined_it(including):
    text = '#undef NAME\n#define NAME "b.h"\n#include NAME'
    with pytest.raises(CompileError, match=r"^main\.cl:3: .*computed"):
        including(text, {"a.h": "", "b.h": ""}, defines={"NAME": '"a.h"'}).flattened()


def test_guarded_files_that_all_include_each_other_are_pasted_once_each(including):
    includes = "".join(f'#include "{n}.h"\n' for n in range(30))
    files = {f"{n}.h": f"#ifndef G{n}\n#define G{n}\n{includes}{kernel(f'k{n}')}#endif" for n in range(30)}
    assert including(includes, files).flattened().count("kernel void") == 30


def doubling(step, use):
    return "".join(step.format(n, n + 1) + "\n" for n in range(60)) + use


RUNAWAYS = {
    "size": (" " * (MAX_SOURCE_SIZE + 1), {}, r"main\.cl:1: .*4 MiB"),
    "included size": ('#include "a.h"\n' * 5, {"a.h": "x" * 2**20}, r"main\.cl:4: .*4 MiB"),
    "cycle": ('#include "a.h"', {"a.h": '\n#include "a.h"'}, r"a\.h:2: .*includes itself"),
    "depth": ('#include "0.h"', {f"{n}.h": f'#include "{n + 1}.h"' for n in range(70)}, "nested 64 deep"),
    "fan": ('#include "0.h"', {f"{n}.h": f'#include "{n + 1}.h"\n' * 2 * (n < 40) for n in range(41)}, "10,000"),
    "macros": (doubling("#define M{1} M{0} M{0}", "int a = M60;"), {}, r"main\.cl:61: .*2,000,000 tokens.*M60"),
    "in a test": (doubling("#define M{1} M{0} + M{0}", "#if M60\n#endif"), {}, r"main\.cl:61: .*2,000,000 tokens"),
    "calls": (doubling("#define M{1}(x) M{0}(M{0}(x))", "#define M0(x) x x\nM8(1)"), {}, r"main\.cl:62: .*tokens"),
    "arguments": ("#define D(...) __VA_ARGS__ __VA_ARGS__\n" + "D(0, " * 40 + ")" * 40, {}, r"main\.cl:2: .*tokens"),
    "nesting": ("#define I(x) x\n" + "I(" * 5000 + ")" * 5000, {}, r"main\.cl:2: .*nested 100 deep"),
}


@pytest.mark.parametrize("name", RUNAWAYS)
def test_runaway_input_is_refused_quickly_and_without_a_parser(including, name):
    text, files, message = RUNAWAYS[name]
    source, start = including(text, files), time.process_time()
    with pytest.raises(CompileError, match=message):
        check_expansion(source.flattened())
    assert time.process_time() - start < 2


def test_the_translator_stops_macros_whose_growth_only_expansion_shows(monkeypatch):
    monkeypatch.setattr("scops.compiler.translator.preprocessor.macros.MAX_TOKENS", 20_000)
    text = "#define CALL(f, x) f(x)\n#define TWICE(x) x x\n" + "CALL(TWICE, " * 40 + "1" + ")" * 40
    with pytest.raises(CompileError, match=r"^main\.cl:\d+: .*20,000 tokens"):
        translate(Source(text, "main.cl"))


def test_options_are_split_as_opencl_splits_them():
    parsed = parse_options(r'-DA -D B=2 -I "C:\my files" -Ilib -cl-mad-enable -cl-std=CL1.2')
    assert parsed == BuildOptions({"A": "1", "B": "2"}, [r"C:\my files", "lib"], ["-cl-mad-enable"])
    for options, message in (("O3", "not a build option"), ("-D", "followed by"), ('-I "a', "not closed")):
        with pytest.raises(InputError, match=message):
            parse_options(options)
