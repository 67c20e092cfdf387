"""Estimates from a kernel's source how many operations of each type a work-item does.

It is rough: it takes every branch, and guesses the length of a loop that is not constant. It decides only what
a contention load cannot, which is between types that share a unit, as all do on a CPU.
"""

import functools
import itertools
import re
from collections import ChainMap, Counter
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass

from scops.base.errors import CompileError
from scops.compiler.expansion import check_expansion

TYPES = ("integer", "fp32", "fp64")  # an operation has the last of its operands' types
_PREDEFINED = "#define cl_khr_fp64 1\n#define __OPENCL_VERSION__ 120\n#define __OPENCL_C_VERSION__ 120\n"
_UNTYPED = ""  # operations in brackets that hold no known name, which take the type of what is round them
_GUESSED_TURNS = 64
_TYPE_NAMES = {"fp64": "double", "fp32": "float|half", "integer": "u?(?:char|short|int|long)|unsigned|size_t"}
_OPERATORS = {sign + end for sign in ("+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>") for end in ("", "=")}
_SEPARATORS = {",", "?", ":", "&&", "||"}
_CHEAP_CALL = re.compile(r"f?(min|max)|clamp|rotate|mul_hi|mul24|popcount|clz|floor|select")
_FUSED_CALL = re.compile(r"fma|mad|mad24|mad_hi|mix")
_LONG_CALL = re.compile(
    r"(native_|half_)?(r?sqrt|a?(sin|cos|tan)h?|sincos|atan2|(exp|log)(2|10)?|pow[rn]?|recip|divide)"
    r"|dot|cross|(fast_)?(length|distance|normalize)"
)
_ACCESS_CALL = re.compile(r"v(load|store)\w+|(read|write)_image\w+|atom(ic)?_\w+")


@dataclass
class _Bracketed:
    """The words between two brackets. Nesting them so is all the parsing that an estimate needs."""

    opening: str
    items: list["_Item"]


_Item = str | _Bracketed


def operation_mix(text: str, kernel: str, single_constants: bool = False) -> dict[str, float]:
    """The operations by type, and as "access" the reads and writes of global memory. Empty for unreadable text."""
    try:
        counts = _OperationCounter(_nested_words(text), "fp32" if single_constants else "fp64").cost(kernel)
    except (CompileError, RecursionError):
        return {}
    return {kind: float(min(counts[kind], 10**30)) for kind in (*TYPES, "access") if counts[kind]}


@functools.lru_cache(maxsize=1)  # a program's kernels are examined one after another
def _nested_words(text: str) -> list[_Item]:
    """The text with its macros expanded, and without strings and pragmas. Raises CompileError."""
    from scops.compiler.translator.preprocessor.macros import Preprocessor

    check_expansion(text)
    stack = [_Bracketed("", [])]
    for word, _, _ in Preprocessor().run(_PREDEFINED + text):
        if word in ("(", "[", "{"):
            stack[-1].items.append(inner := _Bracketed(word, []))
            stack.append(inner)
        elif word in (")", "]", "}"):
            if len(stack) > 1:
                stack.pop()
        elif not word.startswith(('"', "'", "_Pragma(")):
            stack[-1].items.append(word)
    return stack[0].items


def _enum_values(program: Sequence[_Item]) -> Iterator[tuple[str, _Item]]:
    """The members that are set to one word, or to one pair of brackets."""
    for keyword, body in itertools.pairwise(program):
        if keyword == "enum" and isinstance(body, _Bracketed):
            for _, member in itertools.groupby(body.items, lambda item: item == ","):
                match list(member):
                    case [str(name), "=", value]:
                        yield name, value


class _OperationCounter:
    def __init__(self, program: Sequence[_Item], plain_real: str) -> None:
        self._plain_real = plain_real  # the type of a real constant without a suffix
        self._enums = dict(_enum_values(program))
        self._aliases: dict[str, str] = {}  # the type of each typedef
        self._everywhere: dict[str, str] = {}  # that of fields, constants and functions
        self._pointers: set[str] = set()  # to global memory
        self._costs: dict[str, Counter[str]] = {}
        self._functions = {
            name: [parameters, body]
            for name, parameters, body in zip(program, program[1:], program[2:], strict=False)
            if isinstance(name, str) and _opens(parameters, "(") and _opens(body, "{")
        }
        self._declare(program, self._everywhere)

    def cost(self, name: str) -> Counter[str]:
        """The operations in one call of a function."""
        if name not in self._costs:
            self._costs[name] = Counter()  # ends a recursion
            if function := self._functions.get(name):
                names = ChainMap({}, self._everywhere)
                self._declare(function, names)
                self._costs[name] = self._block(function[1:], names)
        return self._costs[name]

    def _declare(self, items: Sequence[_Item], names: MutableMapping[str, str]) -> None:
        kind, is_alias, is_global, is_due = None, False, False, False
        for item in items:
            if isinstance(item, _Bracketed):
                self._declare(item.items, names)
                if item.opening == "{":
                    kind, is_due = None, False
            elif item == ";":
                kind, is_alias, is_global, is_due = None, False, False, False
            elif item == "typedef":
                is_alias = True
            elif item in ("global", "__global"):
                is_global = True
            elif named := self._type_named(item):
                kind, is_due = named, True
            elif item == ",":
                is_due, is_global = True, False
            elif kind and is_due and item.isidentifier() and item.strip("_") not in ("const", "restrict", "local"):
                (self._aliases if is_alias else names)[item], is_due = kind, False
                if is_global:
                    self._pointers.add(item)

    def _type_named(self, word: str) -> str | None:
        built_in = (kind for kind, pattern in _TYPE_NAMES.items() if re.fullmatch(rf"(?:{pattern})\d*", word))
        return self._aliases.get(word) or next(built_in, None)

    def _block(self, items: Sequence[_Item], names: Mapping[str, str]) -> Counter[str]:
        total: Counter[str] = Counter()
        for statement in _statements(items):
            turns, code = 1, list(statement)
            while code:
                if code[0] in ("do", "else"):
                    turns *= _GUESSED_TURNS if code.pop(0) == "do" else 1
                elif len(code) > 1 and code[0] in ("for", "while") and isinstance(header := code[1], _Bracketed):
                    turns, code = turns * self._turns(header.items), code[2:]
                else:
                    break
            for is_separator, part in itertools.groupby(
                code, lambda item: isinstance(item, str) and item in _SEPARATORS
            ):
                if not is_separator:
                    total.update({kind: n * turns for kind, n in self._expression(list(part), names).items()})
        return total

    def _turns(self, header: Sequence[_Item]) -> int:
        """The iterations of a loop. They are guessed, unless it counts up by a constant to a constant."""
        number = self._number
        match header:
            case [*_, "<" | "<=", bound, ";", _, "++"] | [*_, "<" | "<=", bound, ";", "++", _]:
                return number(bound) or _GUESSED_TURNS
            case [*_, "<" | "<=", bound, ";", _, "+=", stride] if (end := number(bound)) and (by := number(stride)):
                return -(-end // by)
        return _GUESSED_TURNS

    def _number(self, item: _Item, depth: int = 8) -> int | None:
        """The value of a whole number or of an enum's member, in any number of brackets."""
        if isinstance(item, _Bracketed):
            return self._number(item.items[0], depth) if len(item.items) == 1 else None
        if item in self._enums and depth:
            return self._number(self._enums[item], depth - 1)
        digits = re.fullmatch(r"(\d{1,18})[uUlL]*", item)
        return int(digits[1]) if digits else None

    def _expression(self, items: Sequence[_Item], names: Mapping[str, str]) -> Counter[str]:
        counts: Counter[str] = Counter()
        for before, item, after in zip(["=", *items], items, [*items[1:], ";"], strict=False):
            if isinstance(item, _Bracketed):
                if item.opening != "[":  # an index is mostly folded into the address
                    counts.update(self._block(item.items, names))
                elif self._points_to_global(before):
                    counts["access"] += 1
            elif item in _OPERATORS:
                if isinstance(before, _Bracketed) or (before[-1].isalnum() and not self._type_named(before)):  # binary
                    counts[_UNTYPED] += 1
            elif item in self._functions and _opens(after, "("):
                counts.update(self.cost(item))
            elif _ACCESS_CALL.fullmatch(item):
                counts["access"] += 1
            elif item not in names:
                counts[_UNTYPED] += _call_cost(item)
        if kind := max(self._types_in(items, names), key=TYPES.index, default=None):
            counts[kind] += counts.pop(_UNTYPED, 0)
        return counts

    def _points_to_global(self, item: _Item) -> bool:
        """Whether it is the name of a global pointer, or an expression of one in round brackets."""
        if isinstance(item, _Bracketed):
            return item.opening == "(" and any(map(self._points_to_global, item.items))
        return item in self._pointers

    def _types_in(self, items: Sequence[_Item], names: Mapping[str, str]) -> Iterator[str]:
        """What is assigned to does not count unless it is an operand too, and nor do a typed function's arguments."""
        operands = items[items.index("=") + 1 :] if "=" in items else items
        for before, item in zip(["=", *operands], operands, strict=False):
            if isinstance(item, _Bracketed):
                if item.opening == "(" and not (isinstance(before, str) and before in self._functions):
                    yield from self._types_in(item.items, names)
            elif re.fullmatch(r"\d*\.\d*([eE].*)?[fF]?|\d+[eE].*", item) and item != ".":
                yield "fp32" if item[-1] in "fF" else self._plain_real
            elif before != "." and (kind := names.get(item) or self._type_named(item)):
                yield kind
            elif before == "." and len(item) > 1 and item in names:  # a field, and not a vector's component
                yield names[item]


def _call_cost(word: str) -> int:
    costs = (_LONG_CALL, 4), (_FUSED_CALL, 2), (_CHEAP_CALL, 1)
    return next((cost for pattern, cost in costs if pattern.fullmatch(word)), 0)


def _opens(item: _Item, bracket: str) -> bool:
    return isinstance(item, _Bracketed) and item.opening == bracket


def _statements(items: Sequence[_Item]) -> Iterator[Sequence[_Item]]:
    start = 0
    for end, item in enumerate([*items, ";"], 1):
        if item == ";" or _opens(item, "{"):
            yield items[start:end]
            start = end
