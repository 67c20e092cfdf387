"""Reads a launch that the layer saved, and puts its arguments on a device. layer/capture.c describes the file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scops.base import store
from scops.base.errors import InputError
from scops.bench.profile.records import numbers
from scops.compiler.source import Parameter
from scops.runtime.device import Device
from scops.runtime.launch.arguments import LocalMemory
from scops.runtime.memory.array import Array
from scops.runtime.memory.image import IMAGE_AXES, Image, Sampler
from scops.runtime.types import TYPES

_TRIPLE = "(3,)<i8"
_LAUNCH = np.dtype(
    [*numbers("dimensions"), ("offset", _TRIPLE), ("global", _TRIPLE), ("local", _TRIPLE), *numbers("count")]
)
_ARGUMENT = np.dtype([*numbers("kind size first type"), ("format", _TRIPLE), ("shape", _TRIPLE)])
_VALUE, _LOCAL, _MEMORY, _SAMPLER = range(1, 5)
_LARGEST_ELEMENT = 128  # bytes of a double16

# OpenCL's codes.
_BUFFER = 0x10F0
_IMAGE_KINDS = {0x10F1: "2d", 0x10F2: "3d", 0x10F3: "2d_array", 0x10F4: "1d", 0x10F5: "1d_array"}
_CHANNELS = {0x10B0: 1, 0x10B2: 2, 0x10B5: 4}
_NORMALIZED = dict(enumerate(["i1", "i2", "u1", "u2"], 0x10D0))
_CHANNEL_TYPES = _NORMALIZED | dict(enumerate(["i1", "i2", "i4", "u1", "u2", "u4", "f2", "f4"], 0x10D7))
_ADDRESSING = dict(enumerate(["none", "clamp_to_edge", "clamp", "repeat", "mirrored_repeat"], 0x1130))
_LINEAR = 0x1141


@dataclass(frozen=True)
class CapturedLaunch:
    sizes: dict[str, Any]  # the keywords of a kernel's call
    headers: NDArray[Any]
    before: dict[int, NDArray[np.uint8]]  # the bytes of values and memory, by argument
    after: dict[int, NDArray[np.uint8]]  # those of memory, as the program's own launch left them


class PlacedMemory(NamedTuple):
    """A buffer or an image on the device. The other two have its elements' type, or bytes if that is a struct."""

    name: str
    place: Array | Image
    before: NDArray[Any]
    after: NDArray[Any]
    is_struct: bool = False

    def now(self) -> NDArray[Any]:
        return self.place.get().reshape(-1).view(self.after.dtype)


def read_capture(path: Path) -> CapturedLaunch:
    """Raises Error."""
    content = store.read_bytes(path) or b""
    before: dict[int, NDArray[np.uint8]] = {}
    after: dict[int, NDArray[np.uint8]] = {}
    try:
        (launch,) = np.frombuffer(content, _LAUNCH, 1)
        headers = np.frombuffer(content, _ARGUMENT, launch["count"], _LAUNCH.itemsize)
        position = _LAUNCH.itemsize + headers.nbytes
        for blobs, kinds in (before, (_VALUE, _MEMORY)), (after, (_MEMORY,)):
            for index, header in enumerate(headers):
                if header["kind"] in kinds and header["first"] == index:
                    blobs[index] = np.frombuffer(content, np.uint8, header["size"], position)
                    position += int(header["size"])
    except ValueError:
        raise InputError("its capture is cut off") from None
    offset, items, group = (
        tuple(launch[key][: launch["dimensions"]].tolist()) for key in ("offset", "global", "local")
    )
    sizes = {"global_size": items, "local_size": group if all(group) else None, "global_offset": offset}
    return CapturedLaunch(sizes, headers, before, after)


def arguments_on(
    device: Device, parameters: Sequence[Parameter], launch: CapturedLaunch
) -> tuple[list[object], list[PlacedMemory]]:
    """The kernel's arguments, and the memory among them. Raises Error."""
    if len(parameters) != len(launch.headers):
        raise InputError(f"here it has {len(parameters)} parameters, and in the program {len(launch.headers)}")
    arguments: list[object] = []
    memory: dict[int, PlacedMemory] = {}
    for index, (parameter, header) in enumerate(zip(parameters, launch.headers, strict=True)):
        if header["kind"] != _MEMORY:
            arguments.append(_plain(parameter, header, launch.before.get(index)))
            continue
        if (first := int(header["first"])) == index:
            make = _buffer if header["type"] == _BUFFER else _image
            memory[index] = make(device, parameter, header, launch.before[index], launch.after[index])
        place = memory[first].place
        is_shared = first != index and isinstance(place, Array)
        arguments.append(place.view(_element(parameter)) if is_shared and isinstance(place, Array) else place)
    return arguments, list(memory.values())


def _element(parameter: Parameter) -> np.dtype[Any]:
    return TYPES[parameter.type].component if parameter.type in TYPES else np.dtype(np.uint8)


def _buffer(device: Device, parameter: Parameter, _: Any, *contents: NDArray[np.uint8]) -> PlacedMemory:
    before, after = (np.pad(each, (0, -len(each) % _LARGEST_ELEMENT)).view(_element(parameter)) for each in contents)
    return PlacedMemory(parameter.name, device.array(before), before, after, parameter.type not in TYPES)


def _image(device: Device, parameter: Parameter, header: Any, *contents: NDArray[np.uint8]) -> PlacedMemory:
    order, channel_type, _ = header["format"].tolist()
    if not (header["type"] in _IMAGE_KINDS and order in _CHANNELS and channel_type in _CHANNEL_TYPES):
        raise InputError(f"scops has no image of the kind and format of '{parameter.name}'")
    kind = _IMAGE_KINDS[header["type"]]
    before, after = (each.view(_CHANNEL_TYPES[channel_type]) for each in contents)
    pixels = before.reshape(*header["shape"][: len(IMAGE_AXES[kind])][::-1], _CHANNELS[order])
    image = device.image(pixels, normalized=channel_type in _NORMALIZED, kind=kind)
    return PlacedMemory(parameter.name, image, before, after)


def _plain(parameter: Parameter, header: Any, value: NDArray[np.uint8] | None) -> object:
    if header["kind"] == _SAMPLER:
        normalized, address, filter = header["format"].tolist()
        filtering = "linear" if filter == _LINEAR else "nearest"
        return Sampler(normalized=bool(normalized), address=_ADDRESSING.get(address, ""), filter=filtering)
    if parameter.kind == "local":
        return LocalMemory(int(header["size"]))
    if parameter.kind in ("global", "constant") and (value is None or not value.any()):
        return None
    if parameter.kind != "scalar" or value is None:
        raise InputError(f"its argument '{parameter.name}' is an object that the layer does not know")
    if parameter.type not in TYPES:
        return value.view(f"V{len(value)}")
    declared = TYPES[parameter.type]
    components = value.view(declared.component)[: declared.width].tolist()
    return components if declared.width > 1 else components[0]
