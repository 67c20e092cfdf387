"""Refuses code whose syntax tree is so deep that clang would overflow its stack, and take the process with it.

clang itself limits only the nesting of brackets.
"""

from dataclasses import dataclass

from scops.compiler.translator.tokens import Tokens

_MOST_TOKENS = 20_000  # clang fails on some sums of 60,000 terms
_MOST_PREFIXES = 1_000  # and on 2,000 casts
_MOST_LINKS = 4_000  # and on 8,000 times `else if`, or 10,000 times `a =`

_PREFIXES = frozenset(("(", "+", "-", "!", "~", "*", "&", "++", "--", "sizeof"))
_CONTROLS = frozenset(("if", "while", "do", "for", "switch"))


@dataclass(slots=True)
class _Level:
    """The counts so far between one pair of brackets."""

    outer_prefixes: int = 0
    tokens: int = 0
    prefixes: int = 0
    statements: int = 0
    assignments: int = 0
    commas: int = 0


def check_depth(tokens: Tokens) -> None:
    """Raises CompileError. The brackets need not balance."""
    levels, previous = [_Level()], ""
    for index, word in enumerate(tokens.words):
        level = levels[-1]
        if word in ");" and level.commas > _MOST_TOKENS:  # a table ends in neither
            raise tokens.unsupported(index, f"an expression of more than {_MOST_TOKENS:,} commas", "Split it")
        if word in ")]}" and len(levels) > 1:
            levels.pop()
            previous = word
            continue
        if previous in ";}" and word != "else":
            level.statements = 0
        level.statements += word in _CONTROLS
        level.tokens = 0 if word in ",;{" else level.tokens + 1
        level.assignments = level.assignments + word.endswith("=") if level.tokens else 0
        if word in (",", ";"):
            level.commas = level.commas + 1 if word == "," else 0
        level.prefixes = level.prefixes + 1 if word in _PREFIXES else 0
        if level.tokens > _MOST_TOKENS:
            raise tokens.unsupported(index, f"an expression of more than {_MOST_TOKENS:,} tokens", "Split it")
        if level.outer_prefixes + level.prefixes > _MOST_PREFIXES:
            raise tokens.unsupported(index, f"more than {_MOST_PREFIXES:,} unary operators and casts in a row")
        if max(level.statements, level.assignments) > _MOST_LINKS:
            raise tokens.unsupported(index, f"a chain of more than {_MOST_LINKS:,} conditions or assignments")
        if word in "([{":
            levels.append(_Level(level.outer_prefixes + level.prefixes))
        previous = word
