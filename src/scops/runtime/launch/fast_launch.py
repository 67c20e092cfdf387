"""Repeats a launch that has passed every check, at little more than the driver's own cost.

A loop over the arguments would take longer than the driver does, so each form of signature gets a straight-line
function. Its text is made of the fragments below and numbers alone.
"""

import functools
import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from scops.base.errors import InputError
from scops.compiler.passing import IMAGE_ACCESSES
from scops.compiler.source import Parameter
from scops.runtime.backends.protocol import Launch
from scops.runtime.launch.arguments import LocalMemory, convert, depends_on_shape
from scops.runtime.memory.array import Array
from scops.runtime.memory.image import Sampler
from scops.runtime.queue import Queue
from scops.runtime.types import TYPES

FastLaunch = Callable[..., bool | None]
"""A function of a kernel's arguments. It returns True if it has queued the launch, or else they need full checks."""
MISSES = (KeyError, TypeError, AttributeError, OverflowError, struct.error, InputError)
"""What looking for a fast launch, or taking it with other arguments, may raise before anything is queued."""

# The test of an argument `a`, and its value. `c` is what the first launch settled.
_FORMS = {
    "array": ("{a}._kind in {c}", "{a}._buffer"),
    "padded": ("({a}._kind, {a}.dtype, {a}.shape) in {c}", "{a}._buffer"),
    "null": ("{a} is None", "{c}"),
    "real": ("type({a}) in REALS", "{c}({a})"),
    "local": ("type({a}) is LocalMemory and {a}.nbytes == {c}", "{c}"),
    "image": ("{a}._kind == {c}", "{a}._argument"),
    "sampler": ("type({a}) is Sampler and {a} == {c}[0]", "{c}[1]"),
    "other": ("True", "{c}({a})"),
}
_REALS = frozenset({float, int, np.float32, np.float64})
_INTEGER_CODES = {1: "b", 2: "h", 4: "i", 8: "q"}


def kind_of(array: Array, parameter: Parameter) -> object:
    """A key that is equal for the arrays that pass the same checks as this one. It matches the tests in `_FORMS`."""
    return (array._kind, array.dtype, array.shape) if depends_on_shape(parameter) else array._kind


def fast_launch(
    queue: Queue, launch: Launch, arguments: Sequence[Any], enqueue: Callable[..., None], kinds: Sequence[set[object]]
) -> FastLaunch:
    """The fast form of a launch. `kinds` has, for each parameter, the `kind_of` the arrays that it accepts."""
    forms, constants = [], []
    for parameter, argument, value, accepted in zip(
        launch.entry.parameters, arguments, launch.values, kinds, strict=True
    ):
        declared = TYPES.get(parameter.type)
        constant: object
        if parameter.kind in ("global", "constant") and argument is None:
            form, constant = "null", value
        elif parameter.kind in ("global", "constant"):
            form, constant = "padded" if depends_on_shape(parameter) else "array", accepted
        elif parameter.kind == "local":
            form, constant = "local", value
        elif parameter.kind == "sampler":
            form, constant = "sampler", (argument, value)
        elif parameter.kind in IMAGE_ACCESSES:
            form, constant = "image", argument._kind
        elif declared is None or declared.width > 1:
            form, constant = "other", functools.partial(convert, launch.entry.name, parameter, queue=queue)
        elif declared.component.kind == "f":
            form, constant = "real", struct.Struct(f"<{declared.component.char}").pack
        else:  # struct refuses a float, and a number out of range
            code = _INTEGER_CODES[declared.nbytes]
            form, constant = "other", struct.Struct(f"<{code if declared.component.kind == 'i' else code.upper()}").pack
        forms.append(form)
        constants.append(constant)
    return _maker(tuple(forms))(queue.thread.stream or queue, enqueue, *constants)


@functools.cache
def _maker(forms: tuple[str, ...]) -> Callable[..., FastLaunch]:
    arguments, constants = ([f"{letter}{index}" for index in range(len(forms))] for letter in "ac")
    tests, values = (
        [_FORMS[form][part].format(a=a, c=c) for form, a, c in zip(forms, arguments, constants, strict=True)]
        for part in (0, 1)
    )
    text = f"""
def make(queue, enqueue, {", ".join(constants)}):
    def fast_launch({", ".join(arguments)}):
        if {" and ".join(tests) or True}:
            enqueue({", ".join(values)})
            queue.position += 1
            return True
    return fast_launch
"""
    names: dict[str, Any] = {"REALS": _REALS, "LocalMemory": LocalMemory, "Sampler": Sampler}
    exec(compile(text, "<scops fast launch>", "exec"), names)
    make: Callable[..., FastLaunch] = names["make"]
    return make
