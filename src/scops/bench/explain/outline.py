"""A rough reading of OpenCL C, which needs no parser: its words nested by their brackets, with macros expanded."""

import itertools
import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

_COMMENT_OR_STRING = re.compile(r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^\n"\\])*+"|'(?:\\.|[^\n'\\])*+'""", re.DOTALL)
_WORD = re.compile(r"\.?\d(?:[eEpP][+-]|[\w.])*|\w+|<<=?|>>=?|->|##|&&|\|\||\+\+|--|[-+*/%&|^<>=!]=?|\S")
_DIRECTIVE = re.compile(r"\s*#\s*(\w*)\s*(.*)")
_DEFINE = re.compile(r"(\w+)(\([^)]*\))?(.*)")
_TEST = re.compile(r"(!?)(defined)?(\w+)(?:([<>=!]=?)(\w+))?")
_MOST_WORDS = 1_000_000  # to go through while expanding macros
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


@dataclass
class Group:
    """What lies between two brackets."""

    opening: str
    items: list["str | Group"] = field(default_factory=list)


Item = str | Group


class Outline:
    """An #if that is more than comparisons joined by && and || counts as false. Raises OverflowError."""

    def __init__(self, text: str) -> None:
        self._macros: dict[str, list[Item]] = {"cl_khr_fp64": ["1"]}
        self._parameters: dict[str, list[str] | None] = {}
        self._words_left = _MOST_WORDS
        code: list[str] = []
        branches: list[tuple[bool, bool]] = []  # whether each open branch is taken, and whether one has been
        for line in _COMMENT_OR_STRING.sub(" ", text.replace("\\\n", " ")).split("\n"):
            directive, rest = match.groups() if (match := _DIRECTIVE.match(line)) else (None, line)
            if directive in ("if", "ifdef", "ifndef"):
                holds = self._holds({"ifdef": "defined ", "ifndef": "!defined "}.get(directive, "") + rest)
                branches.append((holds, holds))
            elif branches and directive in ("elif", "else"):
                was_taken = branches[-1][1]
                holds = not was_taken and (directive == "else" or self._holds(rest))
                branches[-1] = holds, was_taken or holds
            elif branches and directive == "endif":
                branches.pop()
            elif all(is_taken for is_taken, _ in branches):
                if directive is None:
                    code.append(line)
                elif directive == "define" and (define := _DEFINE.match(rest)):
                    self._macros[define[1]] = _nested(define[3])
                    self._parameters[define[1]] = re.findall(r"\w+", define[2]) if define[2] else None
        self.items = list(self._expanded(_nested("\n".join(code)), frozenset()))
        for keyword, body in itertools.pairwise(self.items):
            for member in _arguments(body) if keyword == "enum" and isinstance(body, Group) else ():
                match member:
                    case [str(name), "=", *value]:
                        self._macros[name] = value

    def number(self, item: Item, depth: int = 8) -> int | None:
        """The value of a whole number, or of a macro or an enum's member that stands for one."""
        inner = item.items if isinstance(item, Group) else self._macros.get(item, [])
        if len(inner) == 1 and depth:
            return self.number(inner[0], depth - 1)
        digits = re.fullmatch(r"(\d{1,18})[uUlL]*", item) if isinstance(item, str) else None
        return int(digits[1]) if digits else None

    def _expanded(self, items: Sequence[Item], within: frozenset[str]) -> Iterator[Item]:
        self._words_left -= len(items) + 1
        if self._words_left < 0:
            raise OverflowError
        left = [*reversed(items)]
        while left:
            item = left.pop()
            call = left[-1] if left and isinstance(left[-1], Group) and left[-1].opening == "(" else None
            if isinstance(item, Group):
                yield Group(item.opening, list(self._expanded(item.items, within)))
            elif item == "_Pragma" and call:
                left.pop()
            elif item not in self._macros or item in within:
                yield item
            elif (names := self._parameters.get(item)) is None:
                yield from self._expanded(self._macros[item], within | {item})
            elif call:
                left.pop()
                given = [list(self._expanded(argument, within)) for argument in _arguments(call)]
                rest = [word for argument in given[len(names) :] for word in (",", *argument)][1:]
                meanings = {**dict(zip(names, given, strict=False)), "__VA_ARGS__": rest}
                yield from self._expanded(_filled(self._macros[item], meanings), within | {item})
            else:
                yield item

    def _holds(self, condition: str) -> bool:
        options = re.sub(r"[\s()]", "", condition).split("||")
        return any(all(map(self._passes, option.split("&&"))) for option in options)

    def _passes(self, test: str) -> bool:
        if not (match := _TEST.fullmatch(test)):
            return False
        negated, defined, name, comparison, other = match.groups()
        value = name in self._macros if defined else self.number(name) or 0
        if comparison in _COMPARISONS:
            value = _COMPARISONS[comparison](value, self.number(other) or 0)
        return bool(value) != bool(negated)


def _arguments(call: Group) -> list[list[Item]]:
    arguments: list[list[Item]] = [[]]
    for item in call.items:
        if item == ",":
            arguments.append([])
        else:
            arguments[-1].append(item)
    return arguments


def _filled(body: Sequence[Item], meanings: Mapping[str, Sequence[Item]]) -> list[Item]:
    filled: list[Item] = []
    for item in body:
        if isinstance(item, Group):
            filled.append(Group(item.opening, _filled(item.items, meanings)))
            continue
        for word in meanings.get(item, [item]):
            match filled[-2:], word:
                case [str(start), "##"], str(end):
                    filled[-2:] = [start + end]
                case _:
                    filled.append(word)
    return filled


def _nested(code: str) -> list[Item]:
    stack = [Group("")]
    for word in _WORD.findall(code):
        if word in ("(", "[", "{"):
            stack[-1].items.append(group := Group(word))
            stack.append(group)
        elif word not in (")", "]", "}"):
            stack[-1].items.append(word)
        elif len(stack) > 1:
            stack.pop()
    return stack[0].items
