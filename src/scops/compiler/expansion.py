"""Refuses runaway macros before any compiler starts on them, by working out the size of their expansion.

It needs no parser and expands nothing. Every `#if` counts as taken, and a macro as the largest of its definitions.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from scops.base.errors import CompileError
from scops.compiler.source import original_place

MAX_TOKENS = 2_000_000
"""That macros may make."""
MAX_NESTING = 100

_COMMENT = re.compile(r"""("(?:\\.|[^\n"\\])*+"?|'(?:\\.|[^\n'\\])*+'?)|//(?:\\\n|[^\n])*+|/\*.*?(?:\*/|\Z)""", re.S)
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(?:define[ \t]+(\w+)(?:\(([^)\n]*)\))?|(\w*))((?:\\\n|[^\n])*+)", re.M)
_TOKEN = re.compile(r"\w+|[^\s\\]")

Size = Counter[str]
"""A number of tokens under the key "", and under each parameter's name the number of copies of its argument."""


class _Runaway(Exception):
    pass


class _Macros:
    def __init__(self, text: str) -> None:
        self.definitions: dict[str, list[tuple[list[str] | None, str]]] = defaultdict(list)
        self._sizes: dict[str, Size] = {}
        for name, parameters, _, body in (match.groups() for match in _DIRECTIVE.finditer(text)):
            if name:
                names = None if parameters is None else re.findall(r"\w+", parameters.replace("...", " __VA_ARGS__"))
                self.definitions[name].append((names, body))

    def size_of(self, name: str, depth: int) -> Size:
        """A macro's size. Its parameters go by their positions, and "*" stands for the variable ones."""
        if name not in self._sizes:
            self._sizes[name] = Counter({"": 1})  # a macro is not expanded within itself
            largest: Size = Counter()
            for parameters, body in self.definitions[name]:
                keys = {p: "*" if p == "__VA_ARGS__" else str(i) for i, p in enumerate(parameters or ())}
                words = _TOKEN.findall(body)[::-1]
                size: Size = Counter()
                while words:
                    size.update(self.next_size(words, keys, depth + 1))
                largest |= size
            self._sizes[name] = largest
        return self._sizes[name]

    def next_size(self, words: list[str], keys: dict[str, str], depth: int) -> Size:
        """Takes one token, or one call of a macro, off a reversed list."""
        if depth > MAX_NESTING:
            raise _Runaway(f"macros may be nested {MAX_NESTING} deep at most")
        word = words.pop()
        if word in keys or word not in self.definitions:
            return Counter({keys.get(word, ""): 1})
        macro = self.size_of(word, depth)
        size = Counter({"": macro[""]})
        if words[-1:] == ["("] and any(parameters is not None for parameters, _ in self.definitions[word]):
            for position, argument in enumerate(self._arguments(words, keys, depth + 1)):
                copies = macro[str(position)] or macro["*"]
                size.update({key: count * copies for key, count in argument.items()})
        return size

    def _arguments(self, words: list[str], keys: dict[str, str], depth: int) -> Iterator[Size]:
        words.pop()
        size: Size = Counter()
        level = 0
        while words:
            if level == 0 and words[-1] in ",)":
                yield size
                size = Counter()
                if words.pop() == ")":
                    return
            else:
                level += (words[-1] == "(") - (words[-1] == ")")
                size.update(self.next_size(words, keys, depth))


def check_expansion(flattened: str) -> None:
    """Raises CompileError. For a back end to call when it has not found a program in the cache."""
    text = _COMMENT.sub(lambda match: ("S" if match[1] else " ") + "\\\n" * match[0].count("\n"), flattened)
    macros = _Macros(text)
    code = _DIRECTIVE.sub(lambda match: match[4] if match[3] in ("if", "elif") else "\n" * match[0].count("\n"), text)
    words, total = _TOKEN.findall(code)[::-1], 0
    count = len(words)
    while words:
        if words[-1] not in macros.definitions:
            words.pop()
            continue
        name, position = words[-1], count - len(words)
        try:
            total += macros.next_size(words, {}, 0)[""]
            if total > MAX_TOKENS:
                raise _Runaway(f"macros may expand to {MAX_TOKENS:,} tokens at most")
        except _Runaway as limit:
            start = next(match for number, match in enumerate(_TOKEN.finditer(code)) if number == position).start()
            place = original_place(flattened, code.count("\n", 0, start) + 1)
            raise CompileError(f"{place}: error: {limit}, and {name} goes beyond that") from None
