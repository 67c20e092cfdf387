"""A formula over arrays, fused into one kernel."""

import functools
import itertools
import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike

from scops.compiler.source import Source
from scops.runtime.backends.protocol import Shape
from scops.runtime.expressions import code
from scops.runtime.expressions.code import BOOL, COMPUTED, HALF, STORED, Dtype, Value, Writer
from scops.runtime.expressions.formula import CONSTANTS, Formula
from scops.runtime.limits import Limits
from scops.runtime.memory.array import Array
from scops.runtime.memory.layout import ShapeLike
from scops.runtime.program import Kernel, Program
from scops.runtime.queue import Queue

MOST_ARGUMENTS = 128  # OpenCL promises a kernel 1,024 bytes of them
_GROUP_SIZE = 256

# A run of axes along which a broadcast array varies: the result's elements for each step, its length, and its stride.
Runs = Sequence[tuple[int, int, int]]


@dataclass(frozen=True)
class _Variant:
    """The kernel for one combination of dtypes and broadcasts."""

    kernel: Kernel
    dtype: Dtype
    scalars: Sequence[tuple[int, Dtype]]  # the steps that it takes as arguments
    whole_exponents: Sequence[int]


class _OwningDevice(Hashable, Protocol):
    """What an expression needs of the `Device` that made it."""

    @property
    def limits(self) -> Limits: ...
    def build(self, source: Source) -> Program: ...
    def empty(self, shape: ShapeLike, dtype: DTypeLike) -> Array: ...
    def _open(self) -> Queue: ...


class Expression:
    """A compiled formula. Call it with a keyword for each variable: an array on its device, or a number."""

    def __init__(self, device: _OwningDevice, formula: str) -> None:
        self._device, self._formula = device, Formula(formula)
        self._variants: dict[object, _Variant] = {}
        self._defaults = {name: CONSTANTS[name] for name in self._formula.variables if name in CONSTANTS}
        if "out" in self._formula.variables:
            raise self._formula.refusal("the name 'out' is reserved for the array that takes the result")

    def __repr__(self) -> str:
        return f"<expression {self._formula.text!r} on {self._device}>"

    def __call__(self, /, *positional: object, out: Array | None = None, **values: Any) -> Array:
        """Queues the kernel, and returns `out` or a new array."""
        arrays, numbers = self._sort(positional, self._defaults | values)
        scalars, shape = self._formula.scalars(numbers), self._shape(arrays, out)
        runs = {name: _runs(array.shape, shape) for name, array in arrays.items() if array.size != math.prod(shape)}
        key = (
            tuple((name, array.dtype, len(runs[name]) if name in runs else None) for name, array in arrays.items()),
            tuple((type(value), type(value) is int and value >> 63) for value in scalars.values()),
            None if out is None else out.dtype,
        )
        if (variant := self._variants.get(key)) is None:
            variant = self._variants[key] = self._variant(arrays, runs, scalars, out)
        code.refuse_negative_powers(self._formula, variant.whole_exponents, scalars)
        arguments = [*arrays.values(), *(number for each in runs.values() for run in each for number in run)]
        arguments += [code.fitted(self._formula, scalars[step], dtype) for step, dtype in variant.scalars]
        is_aliased = out is not None and any(out._overlaps_partly(array) for array in arrays.values())
        result = self._device.empty(shape, variant.dtype) if out is None or is_aliased else out
        if size := result.size:
            variant.kernel(result, size, *arguments, global_size=size + -size % _GROUP_SIZE)
        if out is not None and is_aliased:
            out.copy_from(result)
        return result if out is None else out

    def _sort(self, positional: Sequence[object], values: Mapping[str, Any]) -> tuple[dict[str, Array], dict[str, Any]]:
        """The arrays, in the formula's order, and the numbers."""
        names = self._formula.variables
        if positional or values.keys() != set(names):
            problems = [f"{name} is missing" for name in names if name not in values]
            problems += [f"{name} is not in it" for name in values if name not in names]
            problem = "they cannot be given by position" if positional else ", ".join(problems)
            raise self._formula.refusal(f"it takes the keywords ({', '.join(sorted(names))}), and {problem}")
        arrays, numbers = {}, dict[str, Any]()
        for name in names:
            value = values[name]
            if isinstance(value, np.ndarray) and not value.ndim:
                value = value[()]
            if isinstance(value, np.generic) and value.dtype in STORED:
                numbers[name] = value
            elif isinstance(value, int | float):
                numbers[name] = next(kind(value) for kind in (bool, int, float) if isinstance(value, kind))
            else:
                arrays[name] = self._checked(name, value, "a real number or ")
        return arrays, numbers

    def _checked(self, name: str, array: object, alternative: str = "") -> Array:
        if not isinstance(array, Array):
            wanted = f"{alternative}an array made by the device, as with device.array()"
            raise self._formula.refusal(f"{name} must be {wanted}, not {type(array).__name__}")
        if array._queue is not self._device._open():
            raise self._formula.refusal(f"{name} is on {array._queue.label}, and the expression on {self._device}")
        if array.dtype not in STORED:
            raise self._formula.refusal(f"{name} holds {array.dtype}: use booleans, integers or real numbers")
        return array

    def _shape(self, arrays: Mapping[str, Array], out: Array | None) -> Shape:
        shapes = {name: array.shape for name, array in arrays.items()}
        if out is not None:
            shapes["out"] = self._checked("out", out).shape
        try:
            shape = np.broadcast_shapes(*shapes.values())
            if shape == shapes.get("out", shape):
                return shape
        except ValueError:
            pass
        listed = ", ".join(f"{name} {shape}" for name, shape in sorted(shapes.items()))
        target = "" if out is None else " to that of out"
        raise self._formula.refusal(f"the shapes do not broadcast{target}: {listed}")

    def _variant(
        self, arrays: Mapping[str, Array], runs: Mapping[str, Runs], scalars: Mapping[int, Any], out: Array | None
    ) -> _Variant:
        formula, parameters, inputs, passed = self._formula, [], {}, dict[tuple[int, Dtype], str]()
        strides: list[str] = []
        for number, (name, array) in enumerate(arrays.items()):
            terms = []
            for run in (f"x{number}_{run}" for run in range(len(runs.get(name, ())))):
                strides += [f"ulong {run}_every", f"ulong {run}_length", f"ulong {run}_stride"]
                terms.append(f"i / {run}_every % {run}_length * {run}_stride")
            parameters.append(f"global const {STORED[array.dtype]} *x{number}")
            index = (" + ".join(terms) or "0") if name in runs else "i"
            load = f"vload_half({index}, x{number})" if array.dtype == HALF else f"x{number}[{index}]"
            inputs[name] = Value(f"{load} != 0" if array.dtype == BOOL else load, array.dtype)

        def name_scalar(step: int, dtype: Dtype) -> str:
            if formula.steps[step].is_constant:
                return code.literal(code.fitted(formula, scalars[step], dtype))
            return passed.setdefault((step, dtype), f"s{len(passed)}")

        writer = Writer(formula, inputs, scalars, name_scalar)
        result = writer.result()
        dtype = result.dtype if out is None else out.dtype
        if not np.can_cast(result.dtype, dtype, "same_kind"):
            raise formula.refusal(f"it gives {result.dtype}, which an `out` of {dtype} cannot hold")
        value = code.converted(result, dtype)
        parameters += strides + [f"{COMPUTED[kind]} {name}" for (_, kind), name in passed.items()]
        parameters = [f"global {STORED[dtype]} *out", "ulong size", *parameters]
        if len(parameters) > MOST_ARGUMENTS:
            raise formula.refusal(f"its kernel needs {len(parameters)} arguments and the limit is {MOST_ARGUMENTS}")
        store = f"vstore_half_rte({value}, i, out);" if dtype == HALF else f"out[i] = {value};"
        body = "\n  ".join(["const ulong i = get_global_id(0);", "if (i >= size) return;", *writer.lines, store])
        text = f"kernel void expression({', '.join(parameters)}) {{\n  {body}\n}}\n"
        if code.needs_fp64(text) and not self._device.limits.fp64_rate:
            raise formula.refusal(f"NumPy's rules compute it in float64, and {self._device} has no FP64: use float32")
        return _Variant(_kernel(self._device, text), dtype, list(passed), writer.whole_exponents)


@functools.lru_cache(maxsize=256)
def _kernel(device: _OwningDevice, text: str) -> Kernel:
    # NumPy rounds a product before it adds to it.
    source = Source("#pragma OPENCL FP_CONTRACT OFF\n" + code.with_helpers(text), "<expression>")
    return device.build(source)["expression"]


def _runs(shape: Shape, whole: Shape) -> Runs:
    axes = [(own, length) for own, length in zip(reversed(shape), reversed(whole), strict=False) if length != 1]
    runs, every, stride = [], 1, 1
    for varies, alike in itertools.groupby(axes, lambda axis: axis[0] != 1):
        length = math.prod(length for _, length in alike)
        if varies:
            runs.append((every, length, stride))
            stride *= length
        every *= length
    return runs
