"""Expands macros with pcpp, because libclang cannot: it gives every node made by a macro the place of the whole call.

pcpp's own lexer corrupts code (with E defined as 3, `1E+2` becomes `13+2`), so it is replaced with one that has C's
rule for numbers and all of C's operators.
"""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

import pcpp
import pcpp.parser
from pcpp.evaluator import Value

from scops.base.errors import CompileError
from scops.compiler.expansion import MAX_TOKENS
from scops.compiler.translator.tokens import Token

_LEXEME = re.compile(
    r"""(?P<CPP_ID>(?:[^\W\d]|\$)[\w$]*)
      | (?P<CPP_WS>[ \t\f\v]+|\n)
      | (?P<CPP_INTEGER>\.?\d(?:[eEpP][+-]|[\w.])*)
      | (?P<CPP_STRING>"(?:\\.|[^\n"\\])*")
      | (?P<CPP_CHAR>'(?:\\.|[^\n'\\])*')
      | (?P<CPP_COMMENT1>/\*.*?\*/)
      | (?P<CPP_COMMENT2>//(?:\\\n|[^\n])*)
      | \\(?P<CPP_LINECONT>[ \t]*)\n
      | (?P<operator>\.\.\.|<<=|>>=|->|\+\+|--|<<|>>|&&|\|\||\#\#|[-+*/%&|^<>=!]=|<[:%]|[:%]>|%:|.)""",
    re.VERBOSE | re.DOTALL,
)
# The names that pcpp's grammar for #if gives to operators, read from its patterns for them.
_OPERATOR_TYPES = {
    pattern.replace("\\", ""): name.removeprefix("t_")
    for name, pattern in vars(pcpp.parser).items()
    if name.startswith("t_CPP_") and isinstance(pattern, str)
}
_GAPS = ("CPP_WS", "CPP_LINECONT", "CPP_COMMENT1", "CPP_COMMENT2")
_DIGRAPHS = {"<:": "[", ":>": "]", "<%": "{", "%>": "}"}


class RunawayMacros(CompileError):
    """Macros that build names or take macros as arguments can grow in ways that `check_expansion` does not see."""


class _LineNumber(int):
    """A line number that knows its file, because pcpp tells nothing else of the token that it is expanding."""

    file: str

    def __new__(cls, number: int, file: str) -> "_LineNumber":
        line = super().__new__(cls, number)
        line.file = file
        return line


class _Lexeme:
    """A token as pcpp expects it."""

    made = 0  # by macros, so far

    @classmethod
    def spend(cls, count: int) -> None:
        cls.made += count
        if cls.made > MAX_TOKENS:
            raise RunawayMacros(f"macros may expand to {MAX_TOKENS:,} tokens at most")

    def __init__(self, type: str, value: str, line: _LineNumber) -> None:
        self.type, self.value, self.source, self.lineno = type, value, line.file, line

    def __copy__(self) -> "_Lexeme":  # several times faster than the default, and pcpp copies a lot
        _Lexeme.spend(1)
        copy = object.__new__(_Lexeme)
        copy.__dict__.update(self.__dict__)
        return copy


class _Lexer:
    def __init__(self) -> None:
        self.line = _LineNumber(1, "")

    def scan(self, text: str) -> Iterator[_Lexeme]:
        for match in _LEXEME.finditer(text):
            kind = match.lastgroup or ""
            value: str = match[kind]
            if kind == "operator":
                kind = _OPERATOR_TYPES.get(value, value)
            elif kind == "CPP_STRING":
                value = value.replace("\\\n", "")
            lexeme = _Lexeme(kind, value, self.line)
            if breaks := match[0].count("\n"):
                self.line = _LineNumber(self.line + breaks, self.line.file)
            yield lexeme

    def input(self, text: str) -> None:
        self._pending = self.scan(text)

    def token(self) -> _Lexeme | None:
        return next(self._pending, None)

    def clone(self) -> "_Lexer":
        return _Lexer()


class _Preprocessor(pcpp.Preprocessor):  # type: ignore[misc]
    linemacro: _LineNumber  # the value of __LINE__, which pcpp takes from each token that it reaches at a depth of 0
    linemacrodepth: int

    def __init__(self) -> None:
        super().__init__(_Lexer())
        self.reader = _Lexer()
        for rule in self.evaluator.parser.productions:
            if {"CPP_FSLASH", "CPP_PERCENT"}.intersection(rule.str.split()):
                rule.callable = _divide

    def group_lines(self, input: str, abssource: object) -> Iterator[list[_Lexeme]]:
        """Lazy, so that a #line directive renumbers the very next line."""
        line: list[_Lexeme] = []
        for lexeme in self.reader.scan(input + "\n"):
            if lexeme.value == "\n":
                is_empty = "".join(item.value for item in line[:5]).replace(" ", "") in ("#", "#pragma")
                yield [lexeme] if is_empty else [*line, lexeme]
                line = []
            elif lexeme.type not in _GAPS:
                line.append(lexeme)
            elif lexeme.type != "CPP_LINECONT" and line and line[-1].value != " ":
                lexeme.type, lexeme.value = "CPP_WS", " "  # one for the whole gap: pcpp's ## looks no further
                line.append(lexeme)

    def expand_macros(self, tokens: list[_Lexeme], expanding_from: Sequence[str] = ()) -> list[_Lexeme]:
        """As in clang, a macro's arguments are on their own lines, and its replacement is where its call ends."""
        if expanding_from:
            for lexeme in tokens:
                lexeme.lineno = self.linemacro
            if expanding_from[-1] == "__FILE__" and _joined(tokens) == '""':  # unless the source has redefined it
                tokens[0].value = f'"{self.linemacro.file}"'
        depth, self.linemacrodepth = self.linemacrodepth, 0
        expansion: list[_Lexeme] = super().expand_macros(tokens, list(expanding_from))
        self.linemacrodepth = depth
        return expansion

    def collect_args(self, tokens: list[_Lexeme], *options: Any) -> tuple[Any, ...]:
        count, *rest = super().collect_args(tokens, *options)
        self.linemacro = tokens[count - 1].lineno
        return count, *rest

    def macro_expand_args(self, *arguments: Any, **options: Any) -> list[_Lexeme]:
        """pcpp repeats a macro's arguments without copying them."""
        before, end = _Lexeme.made, self.linemacro
        expansion: list[_Lexeme] = super().macro_expand_args(*arguments, **options)
        _Lexeme.spend(max(len(expansion) - (_Lexeme.made - before), 0))
        self.linemacro = end
        return expansion

    def on_unknown_macro_in_expr(self, name: str) -> int:
        return int(name == "true")

    def on_directive_unknown(self, directive: _Lexeme, toks: list[_Lexeme], *_: Any) -> bool | None:
        if directive.value == "line":
            number, *name = [lexeme.value for lexeme in self.expand_macros(toks) if lexeme.type not in _GAPS]
            self.reader.line = _LineNumber(int(number), name[0][1:-1] if name else self.reader.line.file)
        elif directive.value == "pragma":
            return None  # passes it on
        elif directive.value != "warning":
            self.on_error(directive.source, directive.lineno, f"#{directive.value} {_joined(toks)}")
        return True

    def on_error(self, file: str, line: int, msg: str) -> None:
        raise Token("", file, line).error(msg)

    def tokens(self, text: str) -> Iterator[Token]:
        stream = self.parsegen(text)
        visible = (lexeme for lexeme in stream if lexeme.type not in _GAPS)
        for lexeme in visible:
            word = lexeme.value
            if word == "#":
                _, *pragma = self.tokenstrip(list(itertools.takewhile(lambda item: item.value != "\n", stream)))
                word = self._pragma(pragma)
            elif word == "_Pragma":
                _, string, _ = itertools.islice(visible, 3)
                word = self._pragma(self.tokenize(re.sub(r"\\(.)", r"\1", string.value[1:-1])))
            elif word == "%:":  # includes and the limits on macros know only "#"
                self.on_error(lexeme.source, lexeme.lineno, "scops cannot translate the digraph '%:' to CUDA. Write #")
            yield Token(_DIGRAPHS.get(word, word), lexeme.source, int(lexeme.lineno))

    def _pragma(self, lexemes: list[_Lexeme]) -> str:
        if _joined(lexemes).startswith("unroll"):  # its count may be a macro
            lexemes = self.expand_macros(lexemes)
        return '_Pragma("' + re.sub(r'["\\]', r"\\\g<0>", _joined(lexemes)) + '")'


def _divide(parts: Any) -> None:
    """`/` and `%` in #if. pcpp's own divide in floating point, and give a remainder the sign of the divisor."""
    left, right = Value(parts[1]), Value(parts[3])
    is_unsigned = left.unsigned or right.unsigned
    a, b = (int(Value(int(operand), is_unsigned)) for operand in (left, right))
    if fault := left.exception or right.exception or (b == 0 and ZeroDivisionError()):
        parts[0] = Value(0, exception=fault)  # not raised, because `0 && 1 / 0` is valid
        return
    quotient = abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)
    parts[0] = Value(quotient if parts[2] == "/" else a - quotient * b, is_unsigned)


def _joined(lexemes: list[_Lexeme]) -> str:
    return " ".join(lexeme.value for lexeme in lexemes if lexeme.type not in _GAPS)


def preprocess(text: str) -> list[Token]:
    """The tokens of a flattened source."""
    preprocessor, _Lexeme.made = _Preprocessor(), 0
    try:
        return list(preprocessor.tokens(text))
    except Exception as error:
        place = Token("", preprocessor.reader.line.file, preprocessor.reader.line - 1)
        if isinstance(error, RunawayMacros | RecursionError):
            limit = error if isinstance(error, RunawayMacros) else "macros are nested too deeply"
            raise RunawayMacros(str(place.error(f"{limit}, in this line or the code before it"))) from None
        if isinstance(error, CompileError):
            raise
        raise place.error(f"scops cannot preprocess this line, or a macro used before it ({error!r})") from error
