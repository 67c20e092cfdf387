"""A rough reading of OpenCL C, which needs no parser: its macros, and its other words nested by their brackets."""

import operator
import re
from dataclasses import dataclass, field

_COMMENT_OR_STRING = re.compile(r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^\n"\\])*+"|'(?:\\.|[^\n'\\])*+'""", re.DOTALL)
_WORD = re.compile(r"\.?\d(?:[eEpP][+-]|[\w.])*|\w+|<<=?|>>=?|->|&&|\|\||\+\+|--|[-+*/%&|^<>=!]=?|\S")
_DIRECTIVE = re.compile(r"\s*#\s*(\w*)\s*(.*)")
_DEFINE = re.compile(r"(\w+)(\([^)]*\))?(.*)")
_TEST = re.compile(r"(!?)(defined)?(\w+)(?:([<>=!]=?)(\w+))?")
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
    """An #if that is more than comparisons joined by && and || counts as false."""

    def __init__(self, text: str) -> None:
        self.macros: dict[str, list[Item]] = {"cl_khr_fp64": ["1"]}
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
                    self.macros[define[1]] = _nested(define[3])
        self.items = _nested("\n".join(code))

    def number(self, item: Item, depth: int = 8) -> int | None:
        """The value of a whole number, or of a macro that stands for one."""
        inner = item.items if isinstance(item, Group) else self.macros.get(item, [])
        if len(inner) == 1 and depth:
            return self.number(inner[0], depth - 1)
        digits = re.fullmatch(r"(\d{1,18})[uUlL]*", item) if isinstance(item, str) else None
        return int(digits[1]) if digits else None

    def _holds(self, condition: str) -> bool:
        options = re.sub(r"[\s()]", "", condition).split("||")
        return any(all(map(self._passes, option.split("&&"))) for option in options)

    def _passes(self, test: str) -> bool:
        if not (match := _TEST.fullmatch(test)):
            return False
        negated, defined, name, comparison, other = match.groups()
        value = name in self.macros if defined else self.number(name) or 0
        if comparison in _COMPARISONS:
            value = _COMPARISONS[comparison](value, self.number(other) or 0)
        return bool(value) != bool(negated)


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
