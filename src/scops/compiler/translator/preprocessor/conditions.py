"""Evaluates the expression of an #if, in which every number has 64 bits, with or without a sign."""

import codecs
import operator
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

_INTEGER = re.compile(r"(0x[0-9a-f]+|0b[01]+|0[0-7]*|[1-9]\d{0,19})(u?l{0,2}|l{1,2}u)", re.IGNORECASE)
_LEVELS = (",", "?", "||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {word: level for level, words in enumerate(_LEVELS) for word in words.split()}
_UNARY: dict[str, Callable[[int], int]] = {"+": operator.pos, "-": operator.neg, "~": operator.invert}
_ARITHMETIC = {"|": "or_", "^": "xor", "&": "and_", "+": "add", "-": "sub", "*": "mul"}
_RELATIONS = {"==": "eq", "!=": "ne", "<": "lt", ">": "gt", "<=": "le", ">=": "ge"}


class _Value(NamedTuple):
    number: int
    is_unsigned: bool = False


def evaluate(words: Sequence[str]) -> int:
    """`words` have no macros left. Raises ValueError with the cause."""
    pending = ["", *reversed(words)]
    try:
        value = _expression(pending, 0, True)
    except RecursionError:
        raise ValueError("too many nested operators") from None
    _expect(pending, "")
    return value.number


def _wrapped(number: int, is_unsigned: bool) -> _Value:
    return _Value(number % 2**64 if is_unsigned else (number + 2**63) % 2**64 - 2**63, is_unsigned)


def _expect(pending: list[str], word: str) -> None:
    if (found := pending.pop()) != word:
        raise ValueError(f"expected '{word}'" if word else f"unexpected '{found}'")


def _expression(pending: list[str], least: int, is_used: bool) -> _Value:
    """Takes operators of at least that precedence. A value that is not used may be a division by zero."""
    left = _operand(pending, is_used)
    while (level := _PRECEDENCE.get(pending[-1], -1)) >= least:
        word = pending.pop()
        if word == "?":
            first = _expression(pending, 0, is_used and bool(left.number))
            _expect(pending, ":")
            second = _expression(pending, level, is_used and not left.number)
            left = _wrapped((first if left.number else second).number, first.is_unsigned or second.is_unsigned)
        elif word in ("&&", "||"):
            is_settled = bool(left.number) == (word == "||")
            right = _expression(pending, level + 1, is_used and not is_settled)
            left = _Value(int(bool((left if is_settled else right).number)))
        else:
            left = _apply(word, left, _expression(pending, level + 1, is_used), is_used)
    return left


def _apply(word: str, left: _Value, right: _Value, is_used: bool) -> _Value:
    if word == ",":
        return right
    if word in ("<<", ">>"):
        count = min(right.number % 2**64, 64)
        return _wrapped(left.number << count if word == "<<" else left.number >> count, left.is_unsigned)
    is_unsigned = left.is_unsigned or right.is_unsigned
    a, b = (_wrapped(value.number, is_unsigned).number for value in (left, right))
    if word in _RELATIONS:
        return _Value(int(getattr(operator, _RELATIONS[word])(a, b)))
    if word in _ARITHMETIC:
        return _wrapped(getattr(operator, _ARITHMETIC[word])(a, b), is_unsigned)
    if b == 0 and is_used:
        raise ValueError("division by zero")
    quotient = abs(a) // abs(b or 1) * (-1 if (a < 0) != (b < 0) else 1)
    return _wrapped(quotient if word == "/" else a - quotient * b, is_unsigned)


def _operand(pending: list[str], is_used: bool) -> _Value:
    word = pending.pop()
    if word == "(":
        value = _expression(pending, 0, is_used)
        _expect(pending, ")")
        return value
    if word == "!":
        return _Value(int(not _operand(pending, is_used).number))
    if word in _UNARY:
        number, is_unsigned = _operand(pending, is_used)
        return _wrapped(_UNARY[word](number), is_unsigned)
    if integer := _INTEGER.fullmatch(word):
        number = int(integer[1], 8 if integer[1].isdecimal() and word[0] == "0" else 0)
        return _wrapped(number, "u" in integer[2].lower() or number >= 2**63)
    if re.fullmatch(r"'(.|\\.+)'", word):
        return _Value((ord(codecs.decode(word[1:-1], "unicode_escape")[-1]) + 128) % 256 - 128)
    if word.replace("$", "_").isidentifier():
        return _Value(int(word == "true"))
    raise ValueError(f"expected a whole number, not '{word}'," if word else "expected a value")
