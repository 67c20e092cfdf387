"""Checks a kernel's arguments against its declared parameters, and puts them in the form that back ends take."""

import numbers
import operator
import struct
from dataclasses import dataclass
from typing import Any

import numpy as np

from scops.base.errors import InputError
from scops.compiler.source import Parameter
from scops.runtime.array import Array
from scops.runtime.queue import Queue
from scops.runtime.types import TYPES, NumberType


@dataclass(frozen=True)
class LocalMemory:
    """The argument for a kernel's `local` pointer: this many bytes for each group."""

    nbytes: int

    def __post_init__(self) -> None:
        if not isinstance(self.nbytes, numbers.Integral) or self.nbytes <= 0:
            raise InputError(f"LocalMemory takes a positive number of bytes, not {self.nbytes!r}")


def convert(kernel: str, parameter: Parameter, argument: object, queue: Queue) -> Any:
    try:
        if parameter.kind == "scalar":
            return _scalar(parameter, argument)
        if parameter.kind == "local":
            return _local(argument)
        return _pointer(parameter, argument, queue)
    except InputError as error:
        raise InputError(f"{kernel}: argument '{parameter.name}' ({declaration(parameter)}) {error}") from None


def declaration(parameter: Parameter) -> str:
    return parameter.type if parameter.kind == "scalar" else f"{parameter.kind} {parameter.type} *"


def _local(argument: object) -> int:
    if not isinstance(argument, LocalMemory):
        raise InputError(f"takes scops.LocalMemory(nbytes), not {type(argument).__name__}")
    return int(argument.nbytes)


def _pointer(parameter: Parameter, argument: object, queue: Queue) -> Any:
    if parameter.type.startswith("image") and parameter.type.endswith("_t"):
        raise InputError("is an image, which scops cannot pass")
    if not isinstance(argument, Array):
        raise InputError(f"takes an array made by the device, as with device.array(), not {type(argument).__name__}")
    if argument._queue is not queue:
        raise InputError(f"is on {argument._queue.label}, and the kernel on {queue.label}")
    element = TYPES.get(parameter.type)
    if element and not element.describes(argument.dtype):
        raise InputError(f"takes an array of {element.component}, not of {argument.dtype}")
    return argument._buffer


def _scalar(parameter: Parameter, argument: Any) -> bytes:
    declared = TYPES.get(parameter.type)
    if declared is None:
        raise InputError("is not a number or a vector, so scops cannot pass it by value: take a pointer to it")
    try:
        if declared.width == 1:
            return _pack(declared, argument)
        is_complex = isinstance(argument, complex | np.complexfloating)
        components = [argument.real, argument.imag] if is_complex else list(argument)
        if len(components) != declared.width:
            raise TypeError
        return b"".join(_pack(declared, component) for component in components).ljust(declared.nbytes, b"\0")
    except TypeError:
        wanted = "number" if declared.component.kind == "f" else "whole number"
        wanted = f"a {wanted}" if declared.width == 1 else f"{declared.width} {wanted}s"
        given = "an ndarray" if isinstance(argument, np.ndarray) else repr(argument)
        raise InputError(f"takes {wanted}, not {given}") from None
    except OverflowError:
        raise InputError(f"cannot hold {argument!r}") from None


def _pack(declared: NumberType, number: Any) -> bytes:
    component = declared.component
    if component.kind != "f":
        whole = operator.index(bool(number) if isinstance(number, np.bool_) else number)
        return whole.to_bytes(component.itemsize, "little", signed=component.kind == "i")
    if not isinstance(number, float | numbers.Real):
        raise TypeError
    return struct.pack(f"<{component.char}", float(number))
