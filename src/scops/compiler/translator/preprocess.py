"""Expands macros with pcpp, because libclang cannot: it gives every node made by a macro the place of the whole call.

pcpp's own lexer corrupts code (with E defined as 3, `1E+2` becomes `13+2`), so it is replaced with one that has C's
rule for numbers and all of C's operators.
"""

import itertools
import re
from collections.abc import Iterator
from typing import Any

import pcpp
import pcpp.parser

from scops.base.errors import CompileError
from scops.compiler.expansion import MAX_TOKENS
from scops.compiler.translator.tokens import Token

_LEXEME = re.compile(
    r"""(?P<CPP_ID>[^\W\d]\w*)
      | (?P<CPP_WS>[ \t\f\v]+|\n)
      | (?P<CPP_INTEGER>\.?\d(?:[eEpP][+-]|[\w.])*)
      | (?P<CPP_STRING>"(?:\\.|[^\n"\\])*")
      | (?P<CPP_CHAR>'(?:\\.|[^\n'\\])*')
      | (?P<CPP_COMMENT1>/\*.*?\*/)
      | (?P<CPP_COMMENT2>//(?:\\\n|[^\n])*)
      | \\(?P<CPP_LINECONT>[ \t]*)\n
      | (?P<operator>\.\.\.|<<=|>>=|->|\+\+|--|<<|>>|&&|\|\||\#\#|[-+*/%&|^<>=!]=|.)""",
    re.VERBOSE | re.DOTALL,
)
# The names that pcpp's grammar for #if gives to operators, read from its patterns for them.
_OPERATOR_TYPES = {
    pattern.replace("\\", ""): name.removeprefix("t_")
    for name, pattern in vars(pcpp.parser).items()
    if name.startswith("t_CPP_") and isinstance(pattern, str)
}
_GAPS = ("CPP_WS", "CPP_LINECONT", "CPP_COMMENT1", "CPP_COMMENT2")


class RunawayMacros(CompileError):
    """Macros that build names or take macros as arguments can grow in ways that `check_expansion` does not see."""


class _Lexeme:
    """A token as pcpp expects it."""

    made = 0  # by macros, so far

    @classmethod
    def spend(cls, count: int) -> None:
        cls.made += count
        if cls.made > MAX_TOKENS:
            raise RunawayMacros(f"macros may expand to {MAX_TOKENS:,} tokens at most")

    def __init__(self, type: str, value: str, source: str, lineno: int) -> None:
        self.type, self.value, self.source, self.lineno = type, value, source, lineno

    def __copy__(self) -> "_Lexeme":  # several times faster than the default, and pcpp copies a lot
        _Lexeme.spend(1)
        copy = object.__new__(_Lexeme)
        copy.__dict__.update(self.__dict__)
        return copy


class _Lexer:
    def __init__(self) -> None:
        self.file, self.line = "", 1

    def scan(self, text: str) -> Iterator[_Lexeme]:
        for match in _LEXEME.finditer(text):
            kind = match.lastgroup or ""
            value: str = match[kind]
            if kind == "operator":
                kind = _OPERATOR_TYPES.get(value, value)
            elif kind == "CPP_STRING":
                value = value.replace("\\\n", "")
            lexeme = _Lexeme(kind, value, self.file, self.line)
            self.line += match[0].count("\n")
            yield lexeme

    def input(self, text: str) -> None:
        self._pending = self.scan(text)

    def token(self) -> _Lexeme | None:
        return next(self._pending, None)

    def clone(self) -> "_Lexer":
        return _Lexer()


class _Preprocessor(pcpp.Preprocessor):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(_Lexer())
        self.reader = _Lexer()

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

    def macro_expand_args(self, *arguments: Any, **options: Any) -> list[_Lexeme]:
        """pcpp repeats a macro's arguments without copying them."""
        before = _Lexeme.made
        expansion: list[_Lexeme] = super().macro_expand_args(*arguments, **options)
        _Lexeme.spend(max(len(expansion) - (_Lexeme.made - before), 0))
        return expansion

    def on_directive_unknown(self, directive: _Lexeme, toks: list[_Lexeme], *_: Any) -> bool | None:
        if directive.value == "line":
            number, *name = [lexeme.value for lexeme in self.expand_macros(toks) if lexeme.type not in _GAPS]
            self.reader.line = int(number)
            self.reader.file = name[0][1:-1] if name else self.reader.file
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
            yield Token(word, lexeme.source, lexeme.lineno)

    def _pragma(self, lexemes: list[_Lexeme]) -> str:
        if _joined(lexemes).startswith("unroll"):  # its count may be a macro
            lexemes = self.expand_macros(lexemes)
        return '_Pragma("' + re.sub(r'["\\]', r"\\\g<0>", _joined(lexemes)) + '")'


def _joined(lexemes: list[_Lexeme]) -> str:
    return " ".join(lexeme.value for lexeme in lexemes if lexeme.type not in _GAPS)


def preprocess(text: str) -> list[Token]:
    """The tokens of a flattened source."""
    preprocessor, _Lexeme.made = _Preprocessor(), 0
    try:
        return list(preprocessor.tokens(text))
    except Exception as error:
        place = Token("", preprocessor.reader.file, preprocessor.reader.line - 1)
        if isinstance(error, RunawayMacros | RecursionError):
            limit = error if isinstance(error, RunawayMacros) else "macros are nested too deeply"
            raise RunawayMacros(str(place.error(f"{limit}, in this line or the code before it"))) from None
        if isinstance(error, CompileError):
            raise
        raise place.error(f"scops cannot preprocess this line, or a macro used before it ({error!r})") from error
