"""Parses a formula into steps. Only its structure and its numbers are kept, so none of its text can become code."""

import ast
import difflib
import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from scops.base.errors import InputError
from scops.runtime.expressions.operations import ALIASES, TEMPLATES

MOST_CHARACTERS = 10_000
MOST_STEPS = 1_000
CONSTANTS = {"pi": math.pi, "e": math.e, "inf": math.inf, "nan": math.nan}

_MOST_BITS = 1024  # of a whole number, so that 9**9**9 is refused and not computed
_OPERATORS: dict[type, tuple[str, Callable[..., Any]]] = {
    ast.Add: ("add", operator.add),
    ast.Sub: ("subtract", operator.sub),
    ast.Mult: ("multiply", operator.mul),
    ast.Div: ("divide", operator.truediv),
    ast.FloorDiv: ("floor_divide", operator.floordiv),
    ast.Mod: ("remainder", operator.mod),
    ast.Pow: ("power", operator.pow),
    ast.LShift: ("left_shift", operator.lshift),
    ast.RShift: ("right_shift", operator.rshift),
    ast.BitAnd: ("bitwise_and", operator.and_),
    ast.BitOr: ("bitwise_or", operator.or_),
    ast.BitXor: ("bitwise_xor", operator.xor),
    ast.Invert: ("invert", operator.invert),
    ast.UAdd: ("positive", operator.pos),
    ast.USub: ("negative", operator.neg),
    ast.Eq: ("equal", operator.eq),
    ast.NotEq: ("not_equal", operator.ne),
    ast.Lt: ("less", operator.lt),
    ast.LtE: ("less_equal", operator.le),
    ast.Gt: ("greater", operator.gt),
    ast.GtE: ("greater_equal", operator.ge),
}
_ADVICE = {
    ast.BoolOp: "use & and | on comparisons in brackets",
    ast.UnaryOp: "use ~ on a comparison in brackets",
    ast.IfExp: "use where(condition, a, b)",
    ast.Compare: "compare two values at a time, as in (a < x) & (x < b)",
    ast.Attribute: "name a function alone, as in sin(x)",
    ast.Call: "call a function by its name alone and without keywords, as in sin(x)",
}


@dataclass(frozen=True)
class Step:
    """A variable, a number, or an operation on earlier steps."""

    variable: str | None = None
    number: bool | int | float | None = None
    operation: str | None = None
    operands: tuple[int, ...] = ()
    on_host: Callable[..., Any] | None = None  # Python's operators and NumPy's functions give different types
    is_constant: bool = False  # no variable leads to it


class Formula:
    """The last step is the result. A part that appears twice is one step."""

    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise InputError(f"a formula is text such as 'a * sin(x) + b', not {type(text).__name__}")
        if len(text) > MOST_CHARACTERS:
            raise InputError(f"the formula has {len(text):,} characters and the limit is {MOST_CHARACTERS:,}")
        self.text = text.strip()
        self.steps: list[Step] = []
        try:
            self._flatten(ast.parse(self.text, mode="eval").body)
        except InputError:
            raise
        except (SyntaxError, ValueError) as error:
            raise self.refusal(f"it does not parse: {getattr(error, 'msg', error)}") from None
        except (RecursionError, MemoryError):
            raise self.refusal("it is nested too deeply") from None
        self.variables = tuple(step.variable for step in self.steps if step.variable)

    def refusal(self, reason: str) -> InputError:
        return InputError(f"cannot use the formula {_excerpt(self.text)}: {reason}")

    def scalars(self, values: Mapping[str, Any]) -> dict[int, Any]:
        """The value of each step that depends on nothing but `values`, as Python and NumPy give it."""
        known: dict[int, Any] = {}
        for index, step in enumerate(self.steps):
            if step.number is not None:
                known[index] = step.number
            elif step.variable and step.variable in values:
                known[index] = values[step.variable]
            elif step.on_host and all(operand in known for operand in step.operands):
                try:
                    known[index] = _compute(step, step.on_host, [known[operand] for operand in step.operands])
                except (ArithmeticError, TypeError, ValueError) as error:
                    raise self.refusal(f"{step.operation} of its scalars fails: {error}") from None
        return known

    def _flatten(self, root: ast.expr) -> None:
        """Walks the tree without recursion, because a long sum is as deep as it is long."""
        nodes, places, seen = [root], dict[ast.expr, int](), dict[tuple[Step, type], int]()
        for node in nodes:
            nodes += self._operands(node)
        for node in reversed(nodes):
            step = self._step(node, tuple(places[operand] for operand in self._operands(node)))
            places[node] = seen.setdefault((step, type(step.number)), len(self.steps))  # 1 == 1.0 == True
            if places[node] == len(self.steps):
                self.steps.append(step)
            if len(self.steps) > MOST_STEPS:
                raise self.refusal(f"it has more than {MOST_STEPS:,} operations, variables and numbers")

    def _operands(self, node: ast.expr) -> list[ast.expr]:
        match node:
            case ast.Name() | ast.Constant(value=int() | float()):
                return []
            case ast.BinOp(left, symbol, right) | ast.Compare(left, [symbol], [right]) if type(symbol) in _OPERATORS:
                return [left, right]
            case ast.UnaryOp(symbol, operand) if type(symbol) in _OPERATORS:
                return [operand]
            case ast.Call(ast.Name(), arguments, []):
                return arguments
        advice = _ADVICE.get(type(node), "a formula has real numbers, variables, operators and calls")
        raise self.refusal(f"{_excerpt(ast.get_source_segment(self.text, node) or '')} is not allowed: {advice}")

    def _step(self, node: Any, operands: tuple[int, ...]) -> Step:
        if isinstance(node, ast.Name):
            return Step(variable=node.id)
        if not operands and not isinstance(node, ast.Call):
            return Step(number=node.value, is_constant=True)
        if isinstance(node, ast.Call):
            operation = self._function(ast.unparse(node.func), len(operands))
            on_host = getattr(np, operation)
        else:
            operation, on_host = _OPERATORS[type(node.ops[0] if isinstance(node, ast.Compare) else node.op)]
        is_constant = all(self.steps[operand].is_constant for operand in operands)
        return Step(operation=operation, operands=operands, on_host=on_host, is_constant=is_constant)

    def _function(self, name: str, count: int) -> str:
        if (operation := ALIASES.get(name, name)) not in TEMPLATES:
            close = difflib.get_close_matches(name, [*TEMPLATES, *ALIASES], 3)
            hint = f"did you mean {' or '.join(close)}?" if close else f"there are {', '.join(sorted(TEMPLATES))}"
            raise self.refusal(f"there is no function {_excerpt(name)}: {hint}")
        if count != (wanted := 3 if operation == "where" else getattr(np, operation).nin):
            raise self.refusal(f"{name} takes {wanted} argument{'s' if wanted > 1 else ''}, not {count}")
        return operation


def _compute(step: Step, function: Callable[..., Any], operands: list[Any]) -> Any:
    if all(isinstance(operand, int) for operand in operands):
        bits = [operand.bit_length() for operand in operands]
        gain = {"power": max(bits[0] - 1, 0), "left_shift": 1}.get(str(step.operation), 0) * operands[-1]
        if max(*bits, gain) > _MOST_BITS:
            raise OverflowError(f"a whole number would have over {_MOST_BITS} bits")
    with np.errstate(all="ignore"):
        value = function(*operands)
    if isinstance(value, complex):
        raise ValueError("the result is complex")
    return value[()] if isinstance(value, np.ndarray) else value


def _excerpt(text: str) -> str:
    return repr(text if len(text) <= 60 else f"{text[:57]}...")
