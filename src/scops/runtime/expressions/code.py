"""Writes a formula's steps as OpenCL C, in the types that NumPy would use. Every name in the code is scops's own."""

import operator
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from scops.runtime.expressions.formula import Formula, Step
from scops.runtime.expressions.operations import COMPARISONS, HELPERS, SCALAR_POWER, TEMPLATES
from scops.runtime.types import TYPES

Dtype = np.dtype[Any]
BOOL, HALF = np.dtype(bool), np.dtype(np.float16)
STORED: dict[Dtype, str] = {BOOL: "uchar"} | {kind.component: name for name, kind in TYPES.items() if kind.width == 1}
COMPUTED = STORED | {HALF: "float"}  # as in NumPy, which rounds to float16 after each operation

_HELPER_CALL = re.compile(rf"scops_({'|'.join(HELPERS)})_(\w+)")


class Value(NamedTuple):
    code: str
    dtype: Dtype


class Writer:
    """`inputs` are the variables that differ between work-items, and `scalars` the steps that are known on the host.

    `name_scalar` gives the code for a known step in a dtype.
    """

    def __init__(
        self,
        formula: Formula,
        inputs: Mapping[str, Value],
        scalars: Mapping[int, Any],
        name_scalar: Callable[[int, Dtype], str],
    ) -> None:
        self.lines: list[str] = []
        self.whole_exponents: list[int] = []  # the known steps to whose power integers are raised
        self._formula, self._scalars, self._name_scalar = formula, scalars, name_scalar
        self._values: dict[int, Value] = {}
        for index, step in enumerate(formula.steps):
            if index not in scalars:
                code, dtype = inputs[step.variable] if step.variable else self._operation(step)
                self.lines.append(f"const {COMPUTED[dtype]} scops_{index} = {code};")
                self._values[index] = Value(f"scops_{index}", dtype)

    def result(self) -> Value:
        last = len(self._formula.steps) - 1
        dtype = self._common_dtype([last])
        return Value(self._operand(last, dtype), dtype)

    def _operation(self, step: Step) -> Value:
        operation, operands = self._simplified(step)
        *dtypes, result = self._dtypes(operation, operands)
        codes = [self._operand(operand, dtype) for operand, dtype in zip(operands, dtypes, strict=True)]
        template = next(text for kinds, text in TEMPLATES[operation].items() if dtypes[-1].kind in kinds)
        if operation == "power" and operands[1] in self._scalars:
            if result.kind == "f":
                template = SCALAR_POWER
            elif result.kind == "i":
                self.whole_exponents.append(operands[1])
        if operation in COMPARISONS and dtypes[0] != dtypes[1]:  # int64 and uint64, which C would compare as unsigned
            signed = int(dtypes[1].kind == "i")
            template = f"{{{signed}}} < 0 ? {template.format(*('1', '0') if signed else ('0', '1'))} : {template}"
        code = template.format(*codes, T=COMPUTED[dtypes[-1]], U="ulong" if dtypes[-1].itemsize == 8 else "uint")
        return Value(f"scops_half_float({code})" if result == HALF else f"({COMPUTED[result]})({code})", result)

    def _simplified(self, step: Step) -> tuple[str, tuple[int, ...]]:
        """NumPy takes `** 2` for a square, which has another dtype for booleans."""
        if step.on_host is operator.pow and self._formula.steps[step.operands[1]].is_constant:
            exponent = self._scalars[step.operands[1]]
            if type(exponent) is int and exponent == 2:
                return "square", step.operands[:1]
        return str(step.operation), step.operands

    def _dtypes(self, operation: str, operands: tuple[int, ...]) -> tuple[Dtype, ...]:
        """The types in which the operands are taken, and the result's."""
        if operation == "where":
            return BOOL, *[self._common_dtype(operands[1:])] * 3
        given = [self._values[i].dtype if i in self._values else scalar_type(self._scalars[i]) for i in operands]
        if operation in COMPARISONS and all(kind is int or np.dtype(kind).kind in "iu" for kind in given):
            # Such a comparison is exact even where the Python integer does not fit the array's dtype.
            given = [self._common_dtype([operand]) for operand in operands]
        try:
            dtypes: tuple[Dtype, ...] = getattr(np, operation).resolve_dtypes((*given, None))
            if all(dtype in STORED for dtype in dtypes):
                return dtypes
        except TypeError:
            pass
        names = " and ".join(f"a Python {kind.__name__}" if isinstance(kind, type) else str(kind) for kind in given)
        raise self._formula.refusal(f"NumPy has no {operation} for {names}")

    def _common_dtype(self, steps: Iterable[int]) -> Dtype:
        dtype = np.result_type(*(self._values[i].dtype if i in self._values else self._scalars[i] for i in steps))
        if dtype not in STORED:
            raise self._formula.refusal("a whole number in it does not fit 64 bits")
        return dtype

    def _operand(self, index: int, dtype: Dtype) -> str:
        return converted(self._values[index], dtype) if index in self._values else self._name_scalar(index, dtype)


def scalar_type(scalar: Any) -> Dtype | type:
    """Python's own numbers are weak: they take the dtype of the array that they meet."""
    return type(scalar) if type(scalar) in (int, float) else np.result_type(scalar)


def converted(value: Value, dtype: Dtype) -> str:
    if value.dtype == dtype:
        return value.code
    if dtype == BOOL:
        return f"({value.code} != 0)"
    if dtype == HALF:
        return f"scops_half_{'double' if value.dtype == np.float64 else 'float'}({value.code})"
    return f"(({COMPUTED[dtype]}){value.code})"


def refuse_negative_powers(formula: Formula, exponents: Iterable[int], scalars: Mapping[int, Any]) -> None:
    if any(scalars[step] < 0 for step in exponents):
        raise formula.refusal("NumPy does not raise integers to a negative integer power: make either a float")


def fitted(formula: Formula, scalar: Any, dtype: Dtype) -> Any:
    """The scalar as a kernel takes it."""
    try:
        with np.errstate(all="ignore"):
            number = dtype.type(scalar)
    except OverflowError:
        shown = scalar if abs(scalar) < 2**128 else "a number in it"
        raise formula.refusal(f"{shown} does not fit {dtype}, the dtype that it meets") from None
    return np.float32(number) if dtype == HALF else number


def literal(number: Any) -> str:
    """The C literal of a fitted scalar, written by its bits."""
    bits = int.from_bytes(number.tobytes(), "little")
    return f"as_{STORED[number.dtype]}(({STORED[np.dtype(f'u{number.itemsize}')]}){bits:#x}UL)"


def with_helpers(code: str) -> str:
    """`code` after all that it needs. Guards let several such texts share a program."""
    parts = ["#pragma OPENCL EXTENSION cl_khr_fp64 : enable"] * needs_fp64(code)
    for helper, kind in sorted(set(_HELPER_CALL.findall(code))):
        guard = f"SCOPS_{helper}_{kind}".upper()
        parts.append(f"#ifndef {guard}\n#define {guard}{HELPERS[helper].replace('@', kind)}\n#endif")
    return "\n".join([*parts, code])


def needs_fp64(code: str) -> bool:
    return re.search(r"\b(?:as_|scops_[a-z]+_)?double\b", code) is not None
