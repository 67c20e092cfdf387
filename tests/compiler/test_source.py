"""A flattened source is self-contained, and keeps its values and its line numbers."""

import math

import numpy as np
import pytest

from scops.base.errors import CompileError, InputError
from scops.compiler.source import Source, original_place
from scops.compiler.translate import translate


def test_defines_reach_a_kernel_exactly(both_ways):
    values = [0.1, -2.5, 5e-324, -math.inf, -3, -(2**31), -(2**63), 2**63, True, np.float32(0.1), np.int16(-7)]
    stores = "".join(f"out[{i}] = 1.0*V{i};" for i in range(len(values)))
    text = (
        f"kernel void test(global double *out, global long *more) {{ {stores} more[0] = 1-V4, more[1] = sizeof V5; }}"
    )
    flattened = Source(text, defines={f"V{i}": value for i, value in enumerate(values)}).flattened()
    out, more = both_ways(flattened, np.zeros(len(values)), np.zeros(2, np.int64))
    assert out[0].tolist() == out[1].tolist() == [float(value) for value in values]
    assert more[0].tolist() == more[1].tolist() == [4, 4]


@pytest.mark.parametrize("defines", [{"2X": 1}, {"A B": 1}, {"A": "1\n2"}, {"A": "1\\"}, {"A": 2**64}, {"A": None}])
def test_a_define_that_is_not_one_name_and_one_value_is_refused(defines):
    with pytest.raises(InputError, match="cannot define"):
        Source("", defines=defines).flattened()


def test_a_header_is_read_once_even_if_first_named_in_a_skipped_branch_or_by_itself():
    headers = {"a.cl": '#include "b.cl"\nkernel void a(void) {}', "b.cl": '#include "a.cl"\nkernel void b(void) {}'}
    text = '#if 0\n#include "a.cl"\n#endif\n#if 1\n#include "a.cl"\n#endif\n # include <b.cl>\n#include "a.cl"'
    assert list(translate(Source(text, headers=headers)).kernels) == ["b", "a"]


def test_lines_keep_their_numbers_after_skipped_includes_comments_and_continuations():
    text = '#if 0\r\n#include "a.cl"\r\n#endif\r\n/*\r\n#include "no.cl"\r\n*/\r\n#define A \\\r\n 1\r\nwrong;'
    with pytest.raises(CompileError, match=r"^main\.cl:9: "):
        translate(Source(text, "main.cl", {"B": 1}, {"a.cl": "\n\n\n"}))


def test_a_file_on_disk_is_refused_where_it_is_included():
    with pytest.raises(CompileError, match=r"^main\.cl:2: .*cannot include other\.cl"):
        Source('\n#include "other.cl"', "main.cl").flattened()


def test_an_unknown_header_matters_only_in_a_branch_that_is_taken():
    text = "#if HOST\n#include <math.h>\n#endif\nkernel void test(void) {}"
    assert "test" in translate(Source(text)).kernels
    with pytest.raises(CompileError, match=r"^main\.cl:2: .*cannot include math\.h"):
        translate(Source(text, "main.cl", {"HOST": 1}))


def test_a_line_of_the_flattened_text_is_traced_to_its_file_and_line():
    text = Source('int a;\n#include "h.cl"\nint c;', "main.cl", {"N": 1}, {"h.cl": "\nint b;"}).flattened()
    places = {line: original_place(text, number) for number, line in enumerate(text.split("\n"), 1)}
    assert [places[f"int {name};"] for name in "abc"] == ["main.cl:1", "h.cl:2", "main.cl:3"]
