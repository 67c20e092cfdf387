"""The preprocessor gives the tokens that GCC's gives, and names the line of a fault."""

import random
import re
import shutil
import subprocess

import pytest

from scops.base.errors import CompileError
from scops.compiler.source import Source
from scops.compiler.translate import translate
from scops.compiler.translator.preprocessor.macros import Preprocessor

TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|\w+|\S')


def ours(text):
    try:
        return TOKEN.findall(" ".join(token.text for token in Preprocessor().run(text) if token.text != '_Pragma("")'))
    except CompileError:
        return None


def gccs(text):
    if not shutil.which("cpp"):
        pytest.skip("needs GCC's preprocessor")
    result = subprocess.run(["cpp", "-P", "-undef", "-w"], input=text, capture_output=True, text=True)
    return None if result.returncode else TOKEN.findall(result.stdout)


def random_macros(seed):
    """Macros that call one another and themselves, paste names together, and leave calls unfinished."""
    choose, names = random.Random(seed).choice, {"A": 0, "B": 0, "AB": 0, "F": 1, "AF": 1, "G": 2, "V": 2}

    def text(atoms, depth):
        def part():
            name = choose([*names, *atoms, *atoms])
            if not depth or not names.get(name) or choose([0, 0, 0, 1]):
                return name
            return f"{name}({', '.join(text(atoms, depth - 1) for _ in range(names[name]))})"

        return " ".join(part() for _ in range(choose([0, 1, 1, 2, 3])))

    heads = {"A": [], "B": [], "AB": [], "F(x)": ["x", "(x)", "A##x"], "AF(x)": ["x", "x x", "x(1)"]}
    heads |= {"G(x, y)": ["x", "y", "x##y", "x y"], "V(x, ...)": ["__VA_ARGS__", "__VA_OPT__(x)"]}
    lines = [f"#define {head} {text([*atoms, '1', '(2)'], 1)}" for head, atoms in heads.items()]
    return "\n".join([*lines, *(text(["A", "F", "(3)"], 3) for _ in range(4)), ""])


def random_condition(choose, depth):
    if not depth:
        return choose(["0", "1", "7", "-3", "2u", "010", "0x8000000000000000", "'a'", "NONE", "defined N", "N"])
    a, b, c = (random_condition(choose, choose(range(depth))) for _ in range(3))
    operator = choose("+ - * & | ^ < >= == != && ||".split())  # noqa: SIM905
    forms = [f"{a} {operator} {b}", f"({a}) {choose('/%')} (({b}) | 1)", f"(({a}) >> 2)", f"{choose('-~!')} {a}"]
    return choose([*forms, f"({a} ? {b} : {c})", f"{a} {operator} {b} ? {c} : {a}"])


def test_random_macros_expand_as_in_gcc():
    expected = {text: gccs(text) for text in map(random_macros, range(60))}
    assert sum(map(bool, expected.values())) > 40
    assert not [text for text, tokens in expected.items() if ours(text) != tokens]


def test_random_conditions_hold_as_in_gcc():
    choose = random.Random(0).choice
    text = "#define N (1 - 5)\n" + "".join(f"#if {random_condition(choose, 4)}\nn{n}\n#endif\n" for n in range(300))
    assert ours(text) == gccs(text) is not None


@pytest.mark.parametrize(
    "text",
    [
        "#define EMPTY()\n#define LATER(m) m EMPTY()\n#define SCAN(x) x\n#define AGAIN() R\n"
        "#define R(n) n LATER(AGAIN)()(n + 1)\nSCAN(SCAN(R(0)))",
        '#define S(...) #__VA_ARGS__\n#define T(x) S(x)\nS( a  "b\\n" , \'"\'/**/+c) T(S(1)-T()) S()',
        "#define F(first, rest...) first(rest) (0, ##rest)\n"
        "F(a) F(a, b, (c, d))\nF\n(e,\n#ifdef F\nf\n#else\ng\n#endif\n)",
        '#define A 1\n#pragma push_macro("A")\n#undef A\nA\n#pragma pop_macro("A")\nA __COUNTER__ __COUNTER__',
        "#def\\\nine LO\\\nNG 1 /* two\nlines */ + 2 // and \\\n more\nLONG __LINE__\n# 40\n__LINE__",
        "#if 0\nisn't read\n#nonsense\n#if 1 / 0\n#endif\n#elifndef X\nyes\n#elif 1 / 0\n#else\nno\n#endif",
    ],
)
def test_rare_forms_expand_as_in_gcc(text):
    assert ours(text) == gccs(text) is not None


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("#if 1", "no #endif"),
        ("#else", "without #if"),
        ("#if 1 +\n#endif", "expected a value in #if"),
        ("#if 1.5\n#endif", "whole number"),
        ("#if 1 / 0\n#endif", "division by zero"),
        ("#if defined(\n#endif", "must be an identifier"),
        ("#define G(a,) a", "invalid list of parameters"),
        ("#define G(a) #b", "not followed by a macro parameter"),
        ("#defin G", "invalid preprocessing directive"),
        ("F(1)", "takes 2 arguments, not 1"),
        ("F(1,\n2", "no closing parenthesis"),
        ("F(+, -)", r"pasting formed '\+-'"),
        ("/* open", "unterminated"),
    ],
)
def test_a_fault_is_reported_at_its_line(line, reason):
    with pytest.raises(CompileError, match=rf"^user\.cl:2: error: .*{reason}"):
        translate(Source(f"#define F(a, b) a##b\n{line}", "user.cl"))


def test_a_warning_is_shown_hidden_or_made_an_error_as_the_options_say():
    text = "#define N 1\n#define N 2\n#define IS(a, b) (a == b)\nkernel void k(int n) { if (IS(n, N)) return; }"
    assert translate(Source(text, "user.cl")).warnings == "user.cl:2: warning: 'N' macro redefined"
    assert not translate(Source(text, options="-w")).warnings
    with pytest.raises(CompileError, match="error: 'N' macro redefined"):
        translate(Source(text, options="-Werror"))
