"""Preprocessed text as a list of tokens, and edits to it that keep every token on its own file and line."""

import bisect
import functools
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from scops.base.errors import CompileError

_NESTING = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
USE_OPENCL = "Run it through OpenCL, where the driver gets the source as it is"
_NO_SPACE_BEFORE = frozenset("()[],;")


class Token(NamedTuple):
    """A pragma is one token, `_Pragma("...")`. The file name is escaped as in a C string."""

    text: str
    file: str
    line: int

    def error(self, problem: str) -> CompileError:
        file = self.file.replace('\\"', '"').replace("\\\\", "\\")
        return CompileError(f"{file}:{self.line}: error: {problem}")


class TokenSpan(NamedTuple):
    """Token numbers, both ends included."""

    first: int
    last: int


class Tokens:
    """`words` and `original` never change, so edits can be made in any order, except that outer wraps come first."""

    def __init__(self, tokens: Sequence[Token]) -> None:
        self._tokens = tokens
        self.words = [token.text for token in tokens]
        self._edited = list(self.words)
        self._before: dict[int, str] = defaultdict(str)
        self._after: dict[int, str] = defaultdict(str)
        self._preceding: dict[int, str] = defaultdict(str)
        self.headers: set[str] = set()
        """Those of the library that the edits rely on."""
        self._depths = [0, *itertools.accumulate(_NESTING.get(word, 0) for word in self.words)]  # before each token
        pieces = [piece.encode() for piece in _lay_out(tokens, self.words)]
        self.original = b"".join(pieces)
        self._ends = list(itertools.accumulate(map(len, pieces)))

    def __getitem__(self, index: int) -> Token:
        return self._tokens[index]

    def at(self, offset: int) -> int:
        """The token that holds a byte of `original`."""
        return min(bisect.bisect_right(self._ends, offset), len(self._ends) - 1)

    def span(self, start: int, end: int) -> TokenSpan:
        """The tokens of a range of bytes, extended until brackets balance: clang ends `(int2)(7)` at the 7."""
        first, last = self.at(start), self.at(end - 1)
        while self._depths[last + 1] > self._depths[first]:
            last += 1
        return TokenSpan(first, last)

    def closing(self, index: int) -> int:
        """The bracket that closes the one at `index`."""
        return self._depths.index(self._depths[index], index + 1) - 1

    def separator(self, index: int, statement: int) -> int:
        """The `,` or `;` that ends the declarator at `index`, in the declaration that starts at `statement`."""
        while self.words[index] not in ",;" or self._depths[index] != self._depths[statement]:
            index += 1
        return index

    def head(self, index: int) -> int:
        """The first token of a declaration. clang's own answer may leave out attributes."""
        while index and self.words[index - 1] not in ";{}" and not self.words[index - 1].startswith("_Pragma("):
            index -= 1
        return index

    def is_in_braces(self, index: int) -> bool:
        opened, closed = (bisect.bisect(self.find(brace), index) for brace in "{}")
        return opened > closed

    def find(self, word: str) -> Sequence[int]:
        return self._places.get(word, ())

    def mentions(self, attribute: str) -> bool:
        return bool(self.find(attribute) or self.find(f"__{attribute}__"))

    @functools.cached_property
    def packs(self) -> bool:
        """Whether any struct may be packed."""
        return self.mentions("packed") or any(word.startswith('_Pragma("pack ') for word in self._places)

    @functools.cached_property
    def _places(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for index, word in enumerate(self.words):
            places[word].append(index)
        return places

    def unsupported(self, index: int, what: str, remedy: str = "") -> CompileError:
        return self[index].error(f"scops cannot translate {what} to CUDA. {remedy or USE_OPENCL}")

    def is_kept(self, index: int) -> bool:
        return self._edited[index] == self.words[index]

    def replace(self, index: int, text: str) -> None:
        self._edited[index] = text

    def replace_span(self, span: TokenSpan, text: str) -> None:
        self._edited[span.first : span.last + 1] = [text] + [""] * (span.last - span.first)

    def wrap(self, span: TokenSpan, before: str, after: str = "") -> None:
        self._before[span.first] += before
        self._after[span.last] = after + self._after[span.last]

    def erase(self, span: TokenSpan) -> None:
        """Removes the tokens, and the wraps that start or end at them."""
        self.replace_span(span, "")
        for index in range(span.first, span.last + 1):
            self._before.pop(index, None)
            self._after.pop(index, None)

    def text(self, span: TokenSpan) -> str:
        """The span's text as edited so far, on one line."""
        indices = range(span.first, span.last + 1)
        return " ".join(self._before.get(i, "") + self._edited[i] + self._after.get(i, "") for i in indices)

    def precede(self, index: int, statement: str) -> None:
        self._preceding[index] += statement

    def prefix(self, index: int, specifiers: str) -> None:
        """Adds to the start of a declaration, once however many names it declares."""
        if specifiers not in self._before[index]:
            self._before[index] += specifiers + " "

    def edited(self) -> str:
        words = list(self._edited)
        for index, text in [*self._before.items(), *self._preceding.items()]:
            words[index] = text + words[index]
        for index, text in self._after.items():
            words[index] += text
        return "".join(_lay_out(self._tokens, words)) + "\n"


def _lay_out(tokens: Sequence[Token], words: Sequence[str]) -> Iterator[str]:
    """Each word with the gap before it. Spaces keep `- -1`, from `-N` with N defined as -1, from becoming `--1`."""
    file, line, previous = None, 0, ""
    for token, word in zip(tokens, words, strict=True):
        if not word:
            yield ""
            continue
        if token.file != file or not line <= token.line < line + 8:
            gap = f'\n#line {token.line} "{token.file}"\n'
        elif token.line > line:
            gap = "\n" * (token.line - line)
        else:
            gap = "" if word in _NO_SPACE_BEFORE or previous in "([" else " "
        file, line, previous = token.file, token.line, word
        yield gap + word
