"""Checks a kernel's arguments against its declared parameters, and puts them in the form that back ends take."""

import math
import numbers
import operator
import struct
from dataclasses import dataclass
from typing import Any

import numpy as np

from scops.base.errors import InputError
from scops.compiler.passing import IMAGE_ACCESSES, sampler_argument
from scops.compiler.source import Parameter
from scops.runtime.memory.array import Array, borrow
from scops.runtime.memory.exchange import is_foreign
from scops.runtime.memory.image import IMAGE_AXES, Image, Sampler
from scops.runtime.queue import Queue
from scops.runtime.types import TYPES, NumberType


@dataclass(frozen=True)
class LocalMemory:
    """The argument for a kernel's `local` pointer: this many bytes for each group."""

    nbytes: int

    def __post_init__(self) -> None:
        if not isinstance(self.nbytes, numbers.Integral) or self.nbytes <= 0:
            raise InputError(f"LocalMemory takes a positive number of bytes, not {self.nbytes!r}")


def adopt(kernel: str, parameter: Parameter, argument: object, queue: Queue) -> object:
    """The argument itself, or a borrowed array in the place of another library's."""
    if isinstance(argument, Array) or parameter.kind not in ("global", "constant") or not is_foreign(argument):
        return argument
    try:
        return borrow(queue, argument)
    except InputError as error:
        raise InputError(f"{kernel}: argument '{parameter.name}' ({declaration(parameter)}): {error}") from None


def convert(kernel: str, parameter: Parameter, argument: object, queue: Queue) -> Any:
    try:
        if parameter.kind in ("global", "constant"):
            return _pointer(parameter, argument, queue)
        if parameter.kind == "scalar":
            return _scalar(parameter, argument)
        if parameter.kind == "local":
            return _local(argument)
        return _sampler(argument) if parameter.kind == "sampler" else _image(parameter, argument, queue)
    except InputError as error:
        raise InputError(f"{kernel}: argument '{parameter.name}' ({declaration(parameter)}) {error}") from None


def declaration(parameter: Parameter) -> str:
    if parameter.kind in ("scalar", "sampler"):
        return parameter.type
    return f"{parameter.kind} {parameter.type}{'' if parameter.kind in IMAGE_ACCESSES else ' *'}"


def _local(argument: object) -> int:
    if not isinstance(argument, LocalMemory):
        raise InputError(f"takes scops.LocalMemory(nbytes), not {type(argument).__name__}")
    return int(argument.nbytes)


def _pointer(parameter: Parameter, argument: object, queue: Queue) -> Any:
    if argument is None:
        return queue.backend.null
    if not isinstance(argument, Array):
        raise InputError(f"takes an array made by the device, as with device.array(), not {type(argument).__name__}")
    _check_place(argument, queue)
    element = TYPES.get(parameter.type)
    if element and not element.describes(argument.dtype):
        raise InputError(f"takes an array of {element.component}, not of {argument.dtype}")
    if depends_on_shape(parameter):
        _check_elements(parameter, argument)
    start = argument._offset + (argument._memory if argument._loan else 0)
    if start and start % (needed := max(queue.backend.alignment, _alignment(parameter))):
        problem = f"must start at a multiple of {needed} bytes on {queue.label}"
        raise InputError(f"{problem}, and this slice does not: copy it first, or pass the whole array and an index")
    return argument._buffer


def _alignment(parameter: Parameter) -> int:
    """That of a struct is not known, so it is the widest load that its size allows."""
    if parameter.type in TYPES:
        return TYPES[parameter.type].nbytes
    return min(parameter.nbytes & -parameter.nbytes, 16) or 1


def depends_on_shape(parameter: Parameter) -> bool:
    """Whether it points at elements with padding that NumPy knows nothing of: structs, or vectors of three."""
    return bool(parameter.nbytes) or (parameter.type in TYPES and TYPES[parameter.type].width == 3)


def _check_elements(parameter: Parameter, array: Array) -> None:
    if not parameter.nbytes:
        lanes = array.dtype.itemsize // TYPES[parameter.type].component.itemsize  # of one number or record
        row = lanes * (array.shape[-1] if array.shape else 1)
        if row % 4 and lanes * array.size > 3:
            raise InputError(
                f"has room for four numbers in each element, and this array has rows of {row}: pad it to shape (n, 4), "
                f"or take a {parameter.type[:-1]} * and use vload3"
            )
    elif array.dtype.kind == "V":
        _check_record(parameter, array.dtype)
    elif array.dtype.itemsize > 1 or len(array.shape) > 1:  # plain bytes may hold anything
        row = array.dtype.itemsize * math.prod(array.shape[1:] or array.shape)
        if row % parameter.nbytes and array.nbytes != parameter.nbytes:
            given = f"rows of {row}" if array.shape[1:] else f"{row} in all"
            raise InputError(
                f"has elements of {parameter.nbytes} bytes, and this array {given}: "
                "use a structured dtype with the struct's fields and padding"
            )


def _check_record(parameter: Parameter, dtype: np.dtype[Any]) -> None:
    """Compares the fields of a record with the members of the same names."""
    remedy = "match its fields and padding (align=True, and explicit offsets for a vector)"
    if dtype.itemsize != parameter.nbytes:
        raise InputError(f"has {parameter.nbytes} bytes, and this dtype {dtype.itemsize}: {remedy}")
    fields = dict(dtype.fields or {})
    for name, offset, type in parameter.members:
        if name not in fields:
            continue
        given, place = fields[name][:2]
        if place != offset:
            raise InputError(f"has '{name}' at byte {offset}, and this dtype at byte {place}: {remedy}")
        if type in TYPES and given.base.kind in "biufc" and not TYPES[type].describes(given.base):
            raise InputError(f"has '{name}' of {TYPES[type].component}, and this dtype of {given.base}")


def _image(parameter: Parameter, argument: object, queue: Queue) -> Any:
    if (kind := parameter.type.removeprefix("image").removesuffix("_t")) not in IMAGE_AXES:
        raise InputError(f"cannot be passed: scops has images of the kinds {', '.join(IMAGE_AXES)}")
    if not isinstance(argument, Image):
        raise InputError(f"takes an image made by device.image(), not {type(argument).__name__}")
    if argument.kind != kind:
        raise InputError(f"takes an image made with kind={kind!r}, not {argument.kind!r}")
    _check_place(argument, queue)
    return argument._argument


def _check_place(argument: Array | Image, queue: Queue) -> None:
    if argument._queue is not queue:
        raise InputError(f"is on {argument._queue.label}, and the kernel on {queue.label}")


def _sampler(argument: object) -> bytes:
    if not isinstance(argument, Sampler):
        raise InputError(f"takes a scops.Sampler, not {type(argument).__name__}")
    return sampler_argument(bool(argument.normalized), argument.address, argument.filter)


def _struct(parameter: Parameter, argument: object) -> bytes:
    if not parameter.nbytes:
        raise InputError("has a size that this compiler does not tell, so it cannot go by value: take a pointer to it")
    if not isinstance(argument, np.void | np.ndarray) or argument.dtype.kind != "V" or argument.size != 1:
        raise InputError(f"takes one element of a structured NumPy dtype, not {type(argument).__name__}")
    if argument.dtype.hasobject or not argument.dtype.isnative:
        raise InputError(f"cannot hold dtype {argument.dtype}: use numbers in native byte order")
    _check_record(parameter, argument.dtype)
    return argument.tobytes()


def _scalar(parameter: Parameter, argument: Any) -> bytes:
    declared = TYPES.get(parameter.type)
    if declared is None:
        return _struct(parameter, argument)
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
