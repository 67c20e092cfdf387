"""C's preprocessor, with the extensions of GCC and clang. It alone decides what a source's macros mean.

libclang cannot serve, because it does not give out the expanded tokens. Includes have been pasted in already.
"""

import itertools
import re
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass

from scops.base.errors import CompileError
from scops.compiler.expansion import MAX_NESTING, MAX_TOKENS
from scops.compiler.translator.preprocessor.conditions import evaluate
from scops.compiler.translator.tokens import Token

_LEXEME = re.compile(
    r"""((?:[^\S\n]+|/\*.*?\*/|//[^\n]*)*+)
        (\n|L?"(?:\\.|[^\n"\\])*+"?|L?'(?:\\.|[^\n'\\])*+'?|\.?\d(?:[eEpP][+-]|[\w.])*+|[\w$]+
        |\.\.\.|<<=|>>=|->|\+\+|--|<<|>>|&&|\|\||\#\#|[-+*/%&|^<>=!]=|<[:%]|[:%]>|%:|/\*|.)""",
    re.VERBOSE | re.DOTALL,
)
_CONTINUED_LINE = re.compile(r"^(?:[^\n]*\\[ \t]*\n)+[^\n]*", re.MULTILINE)
_CONTINUATION = re.compile(r"\\[ \t]*\n")
_NAME = re.compile(r"(?!\d)[\w$]+")
_PARAMETERS = re.compile(r"(?:[\w$]+ , )*(?:[\w$]+|(?:[\w$]+ )?\.\.\.)|")
_DIGRAPHS = {"<:": "[", ":>": "]", "<%": "{", "%>": "}"}
_QUERIES = ("__has_builtin", "__has_attribute", "__has_extension", "__has_feature", "__has_include")

_Place = tuple[str, int]
_Lexeme = tuple[str, bool, _Place]
"""A token's text, whether a space precedes it, and its file and line."""


class _Final(str):
    """A macro's name that was met inside its own expansion, and so is never expanded."""


@dataclass(slots=True)
class _Macro:
    parameters: Sequence[str] | None
    body: Sequence[_Lexeme]
    is_variadic: bool = False
    compute: Callable[[_Place, str], object] | None = None  # the value of a built-in one, given its argument
    is_active: bool = False


@dataclass
class _Branch:
    """One open #if."""

    place: _Place
    is_taken: bool
    was_taken: bool
    has_else: bool = False


class Preprocessor:
    """`features` has the names for which each query, such as "__has_builtin", is true."""

    def __init__(self, features: Mapping[str, Container[str]] | None = None) -> None:
        self.warnings: list[str] = []
        self._branches: list[_Branch] = []
        self._pushed: dict[str, list[_Macro | None]] = {}
        self._made = 0
        self._file, self._line = "", 1
        counter, known = itertools.count(), features or {}
        self._macros = {
            "__LINE__": _Macro(None, (), compute=lambda place, _: place[1]),
            "__FILE__": _Macro(None, (), compute=lambda place, _: f'"{place[0]}"'),
            "__COUNTER__": _Macro(None, (), compute=lambda *_: next(counter)),
        }
        for query in _QUERIES:
            self._macros[query] = _query(known.get(query, ()))

    def run(self, text: str) -> list[Token]:
        """The tokens of a flattened source. Raises CompileError."""
        tokens, stream = [], self._expand([], 0, self._code_lines(text))
        for word, _, place in stream:
            if word == "_Pragma":
                operand = [lexeme[0] for lexeme in itertools.islice(stream, 3)]
                if operand[::2] != ["(", ")"] or operand[1][0] != '"':
                    raise _error(place, "_Pragma takes one string in parentheses")
                word = self._pragma(_lexemes(re.sub(r'\\(["\\])', r"\1", operand[1][1:-1]), place))
            elif word in ("#", "##", "%:"):  # includes and the limits on macros know no digraph
                is_digraph = word == "%:"
                raise _error(place, "write # for the digraph '%:'" if is_digraph else f"stray '{word}' in the code")
            tokens.append(Token(_DIGRAPHS.get(word, word), *place))
        return tokens

    def _code_lines(self, text: str) -> Iterator[list[_Lexeme]]:
        """Obeys each directive when it is reached, and gives the other lines that are not skipped."""
        joined = _CONTINUED_LINE.sub(lambda line: _CONTINUATION.sub("", line[0]) + "\n" * line[0].count("\n"), text)
        line: list[_Lexeme] = []
        place = (self._file, self._line)
        for gap, word in _LEXEME.findall(joined + "\n"):
            if "\n" in gap:
                self._line += gap.count("\n")
                place = (self._file, self._line)
            if word == "/*":
                raise _error(place, "unterminated /* comment")
            if word != "\n":
                line.append((word, bool(gap or not line), place))
                continue
            self._line += 1
            if line and line[0][0] == "#":
                line = self._directive(line[1][0], line[2:], line[0][2]) if line[1:] else []
            if line and self._is_taking():
                yield line
            line, place = [], (self._file, self._line)
        if self._branches:
            raise _error(self._branches[-1].place, "this #if has no #endif")

    def _is_taking(self) -> bool:
        return not self._branches or self._branches[-1].is_taken

    def _directive(self, name: str, rest: list[_Lexeme], place: _Place) -> list[_Lexeme]:
        """Returns what it adds to the code."""
        if name in ("if", "ifdef", "ifndef"):
            is_skipped = not self._is_taking()
            holds = not is_skipped and self._holds(name, rest, place)
            self._branches.append(_Branch(place, holds, holds or is_skipped))
        elif name in ("elif", "elifdef", "elifndef", "else", "endif"):
            if not self._branches or (self._branches[-1].has_else and name != "endif"):
                raise _error(place, f"#{name} {'after #else' if self._branches else 'without #if'}")
            branch = self._branches.pop()
            if name != "endif":
                holds = not branch.was_taken and (name == "else" or self._holds(name[2:], rest, place))
                self._branches.append(_Branch(branch.place, holds, holds or branch.was_taken, name == "else"))
        elif not self._is_taking():
            pass
        elif name == "define":
            self._define(_macro_name(rest, place), rest[1:], place)
        elif name == "undef":
            self._macros.pop(_macro_name(rest, place), None)
        elif name == "line" or name.isdecimal():
            words = [name] * name.isdecimal() + [lexeme[0] for lexeme in self._expanded(rest, 0)]
            if not words or not words[0].isdecimal() or len(words[0]) > 10:
                raise _error(place, "#line takes a number")
            self._file, self._line = words[1][1:-1] if words[1:] else self._file, int(words[0])
        elif name == "pragma":
            return [(self._pragma(rest), True, place)]
        elif name == "warning":
            self._warn(place, _spelling(rest))
        else:
            raise _error(place, _spelling(rest) if name == "error" else f"invalid preprocessing directive #{name}")
        return []

    def _warn(self, place: _Place, problem: str) -> None:
        self.warnings.append(str(_error(place, problem)).replace(": error: ", ": warning: ", 1))

    def _holds(self, directive: str, rest: list[_Lexeme], place: _Place) -> bool:
        if directive != "if":
            return (_macro_name(rest, place) in self._macros) == (directive == "ifdef")
        pending: list[_Lexeme | _Macro] = [*reversed(rest)]
        words = []
        for word, _, _ in self._expand(pending, 0):
            if word == "defined":  # its operand is taken before it can be expanded
                operand = self._take(pending)
                if operand and operand[0] == "(":
                    operand, closing = self._take(pending), self._take(pending)
                    operand = operand if closing and closing[0] == ")" else None
                word = str(int(_macro_name([operand] if operand else [], place) in self._macros))
            words.append(word)
        try:
            return bool(evaluate(words))
        except ValueError as problem:
            raise _error(place, f"{problem} in #if") from None

    def _define(self, name: str, body: list[_Lexeme], place: _Place) -> None:
        words, macro = [lexeme[0] for lexeme in body], _Macro(None, body)
        if body and body[0][:2] == ("(", False):
            end = words.index(")") if ")" in words else 0
            if not end or not _PARAMETERS.fullmatch(listed := " ".join(words[1:end])):
                raise _error(place, f"the macro {name} has an invalid list of parameters")
            parameters = [each.removesuffix(" ...").replace("...", "__VA_ARGS__") for each in listed.split(" , ")]
            macro = _Macro(parameters if listed else [], body[end + 1 :], listed.endswith("..."))
            words = words[end + 1 :]
            operands = (*parameters, "__VA_OPT__")
            if any(word == "#" and after not in operands for word, after in itertools.pairwise([*words, ""])):
                raise _error(place, "'#' is not followed by a macro parameter")
        if "##" in words[:1] + words[-1:]:
            raise _error(place, "'##' cannot stand at either end of a macro")
        old = self._macros.get(name)
        if old and (old.parameters, _spelling(old.body)) != (macro.parameters, _spelling(macro.body)):
            self._warn(place, f"'{name}' macro redefined")
        self._macros[name] = macro

    def _pragma(self, lexemes: list[_Lexeme]) -> str:
        """The one token that stands for it."""
        words = [lexeme[0] for lexeme in lexemes]
        if words[:1] in (["unroll"], ["pack"]):  # their numbers may be macros
            words[1:] = [lexeme[0] for lexeme in self._expanded(lexemes[1:], 0)]
        elif words[:1] in (["push_macro"], ["pop_macro"]) and words[2:]:
            saved = self._pushed.setdefault(name := words[2][1:-1], [])
            if words[0] == "push_macro":
                saved.append(self._macros.get(name))
            elif saved:
                self._macros.pop(name, None)
                self._macros.update({name: macro} if (macro := saved.pop()) else {})
            words = []
        return '_Pragma("' + re.sub(r'["\\]', r"\\\g<0>", " ".join(words)) + '")'

    def _take(self, pending: list[_Lexeme | _Macro], lines: Iterator[list[_Lexeme]] | None = None) -> _Lexeme | None:
        """The next token. `pending` is in reverse order, and a macro in it marks the end of that macro's expansion."""
        while True:
            if not pending:
                if lines is None or (line := next(lines, None)) is None:
                    return None
                pending += reversed(line)
            item = pending.pop()
            if isinstance(item, _Macro):
                item.is_active = False
            elif (macro := self._macros.get(item[0])) and macro.is_active:
                return _Final(item[0]), item[1], item[2]
            else:
                return item

    def _expanded(self, lexemes: list[_Lexeme], depth: int) -> list[_Lexeme]:
        if not any(lexeme[0] in self._macros for lexeme in lexemes):
            return lexemes
        if depth > MAX_NESTING:
            raise _error(lexemes[0][2], f"macros may be nested {MAX_NESTING} deep at most")
        return list(self._expand([*reversed(lexemes)], depth))

    def _expand(
        self, pending: list[_Lexeme | _Macro], depth: int, lines: Iterator[list[_Lexeme]] | None = None
    ) -> Iterator[_Lexeme]:
        while lexeme := self._take(pending, lines):
            name, is_spaced, place = lexeme
            if (macro := self._macros.get(name)) is None or type(name) is _Final:
                yield lexeme
                continue
            arguments: dict[str, list[_Lexeme]] = {}
            if macro.parameters is not None:
                following = self._take(pending, lines)
                if not following or following[0] != "(":
                    pending += [following] if following else []
                    yield lexeme
                    continue
                arguments, place = self._arguments(lexeme, macro, pending, lines)
            if macro.compute:
                yield str(macro.compute(place, _spelling(arguments.get("name", ())))), is_spaced, place
                continue
            result = self._substitute(macro, macro.body, arguments, place, depth)
            result[:1] = [(word, is_spaced, at) for word, _, at in result[:1]]
            macro.is_active = True
            pending += [macro, *reversed(result)]

    def _arguments(
        self, call: _Lexeme, macro: _Macro, pending: list[_Lexeme | _Macro], lines: Iterator[list[_Lexeme]] | None
    ) -> tuple[dict[str, list[_Lexeme]], _Place]:
        """Each parameter's tokens, and the place where the call ends."""
        parameters, level = macro.parameters or (), 0
        given: list[list[_Lexeme]] = [[]]
        while (lexeme := self._take(pending, lines)) and (level or lexeme[0] != ")"):
            level += (lexeme[0] == "(") - (lexeme[0] == ")")
            if lexeme[0] == "," and not level and not (macro.is_variadic and len(given) == len(parameters)):
                given.append([])
            else:
                given[-1].append(lexeme)
        if not lexeme:
            raise _error(call[2], f"the call of the macro {call[0]} has no closing parenthesis")
        given += [[]] * (macro.is_variadic and len(given) == len(parameters) - 1)
        if len(given) != len(parameters) and (parameters or given != [[]]):
            raise _error(call[2], f"the macro {call[0]} takes {len(parameters)} arguments, not {len(given)}")
        return dict(zip(parameters, given, strict=False)), lexeme[2]

    def _substitute(
        self, macro: _Macro, body: Sequence[_Lexeme], arguments: dict[str, list[_Lexeme]], place: _Place, depth: int
    ) -> list[_Lexeme]:
        """As in clang, a macro's arguments stay on their own lines, and the rest is where its call ends."""
        result: list[_Lexeme] = []
        expanded: dict[str, list[_Lexeme]] = {}
        rest = macro.parameters[-1] if macro.parameters and macro.is_variadic else None
        index, pastes, left_is_empty = 0, False, False
        while index < len(body):
            word, is_spaced, _ = body[index]
            if word == "##":
                index, pastes = index + 1, True
                continue
            quotes = word == "#" and macro.parameters is not None
            word, index = body[index + quotes][0], index + quotes + 1
            if word == "__VA_OPT__" and rest:
                end = _closing(body, index, place)
                inside = body[index + 1 : end] if self._expanded(arguments[rest], depth + 1) else ()
                part, index = self._substitute(macro, inside, arguments, place, depth), end + 1
            elif word not in arguments:
                part = [(word, is_spaced, place)]
            elif quotes or pastes or (index < len(body) and body[index][0] == "##"):
                part = arguments[word]
            else:
                if word not in expanded:
                    expanded[word] = self._expanded(arguments[word], depth + 1)
                part = expanded[word]
            if quotes:
                part = [(_quoted(part), is_spaced, place)]
            if pastes and word == rest and not left_is_empty and result[-1][0] == ",":  # GNU's `, ## __VA_ARGS__`
                result[-1:] = [result[-1], *part] if part else []
            elif pastes and part and not left_is_empty:
                result[-1:] = [_pasted(result[-1], part[0][0], place), *part[1:]]
            elif part:
                result += [(part[0][0], is_spaced, part[0][2]), *part[1:]]
            left_is_empty, pastes = not result or (not part and (left_is_empty or not pastes)), False
            self._made += len(part)
            if self._made > MAX_TOKENS:
                raise _error(place, f"macros may expand to {MAX_TOKENS:,} tokens at most")
        return result


def _query(names: Container[str]) -> _Macro:
    return _Macro(["name"], (), compute=lambda _, name: int(name in names or name.strip("_") in names))


def _error(place: _Place, problem: str) -> CompileError:
    return Token("", *place).error(problem)


def _lexemes(text: str, place: _Place) -> list[_Lexeme]:
    return [(word, bool(gap), place) for gap, word in _LEXEME.findall(text + "\n")[:-1]]


def _macro_name(lexemes: list[_Lexeme], place: _Place) -> str:
    if not lexemes or not _NAME.fullmatch(lexemes[0][0]):
        raise _error(place, "a macro's name must be an identifier")
    return lexemes[0][0]


def _closing(body: Sequence[_Lexeme], opening: int, place: _Place) -> int:
    levels = itertools.accumulate((word == "(") - (word == ")") for word, _, _ in body[opening:])
    if not (length := next((count for count, level in enumerate(levels) if level <= 0), 0)):
        raise _error(place, "__VA_OPT__ takes its text in parentheses")
    return opening + length


def _spelling(lexemes: Sequence[_Lexeme]) -> str:
    return "".join(" " * is_spaced + word for word, is_spaced, _ in lexemes).lstrip()


def _quoted(lexemes: list[_Lexeme]) -> str:
    escaped = [(re.sub(r'["\\]', r"\\\g<0>", w) if w[-1] in "\"'" else w, spaced, at) for w, spaced, at in lexemes]
    return f'"{_spelling(escaped)}"'


def _pasted(left: _Lexeme, right: str, place: _Place) -> _Lexeme:
    word = left[0] + right
    if not word.isidentifier() and [lexeme[0] for lexeme in _lexemes(word, place)] != [word]:
        raise _error(place, f"pasting formed '{word}', an invalid preprocessing token")
    return word, left[1], place
