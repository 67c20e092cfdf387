"""Builds OpenCL programs through the disk cache, and learns their kernels' parameters from the driver."""

import contextlib
import re
from dataclasses import astuple, replace
from typing import Any

import pyopencl as cl
from pyopencl import _cl

from scops.base.errors import CompileError
from scops.base.store import Record
from scops.compiler.cache import cached, forget
from scops.compiler.source import Parameter, Source, original_place
from scops.runtime.backends.opencl.calls import is_nvidia
from scops.runtime.backends.protocol import Entry, Module, Resource
from scops.runtime.types import TYPES

_KINDS: dict[int, Any] = {
    cl.kernel_arg_address_qualifier.GLOBAL: "global",
    cl.kernel_arg_address_qualifier.CONSTANT: "constant",
    cl.kernel_arg_address_qualifier.LOCAL: "local",
    cl.kernel_arg_address_qualifier.PRIVATE: "scalar",
}
_OPTIONS = "-cl-std=CL1.2 -w"  # without -w, drivers count their warnings on the terminal
_DESCRIBE = " -cl-kernel-arg-info"
_DUMMY = "scops_dummy"
_NVIDIA_PLACE = re.compile(r"<kernel>:(\d+)")
_BARE_KERNEL = re.compile(  # comments are matched only to be skipped
    r"//[^\n]*|/\*.*?\*/|(\b(?:__)?kernel\s+(?:__attribute__[^;{}]*?\)\s*)?void\s+\w+\s*)\(\s*(?:void\s*)?\)", re.S
)


class Builder:
    """Builds for one device. It goes round `pyopencl.Program`, which keeps a cache of its own and prints warnings."""

    def __init__(self, context: cl.Context, device: cl.Device) -> None:
        self._context, self._device = context, device

    def build(self, source: Source, registers: int | None) -> Module:
        device, text = self._device, source.flattened()
        # NVIDIA's driver cannot describe a kernel without parameters, so it is shown a source in which each has one.
        described = _BARE_KERNEL.sub(lambda match: f"{match[1]}(int {_DUMMY})" if match[1] else match[0], text)
        options = _OPTIONS + (_DESCRIBE if described == text else "")
        if is_nvidia(device):
            options += " -cl-nv-verbose" + (f" -cl-nv-maxrregcount={registers}" if registers else "")
        key = ["opencl", text, options, device.platform.version, device.driver_version, device.version, device.name]
        fresh: list[Any] = []

        def compile_source() -> Record:
            program = self._compile(text, options, source.name)
            fresh.append(program)
            witness = program if described == text else self._compile(described, _OPTIONS + _DESCRIBE, source.name)
            kernels = self._signatures(witness, text, source.name)
            binary = bytes(program.get_info(cl.program_info.BINARIES)[0]) if kernels else b""
            return Record({"kernels": kernels, "log": self._log(program)}, {"binary": binary})

        record = cached(key, compile_source)
        if not fresh:
            with contextlib.suppress(cl.Error):
                program = _cl._Program(self._context, [device], [record.blobs["binary"]])
                program._build(options=options.encode(), devices=[device])
                return self._module(program, record)
            forget(key)  # the driver refuses its own binary
            record = compile_source()
        return self._module(fresh[0], record)

    def _compile(self, text: str, options: str, name: str) -> Any:
        program = _cl._Program(self._context, text)
        try:
            program._build(options=options.encode(), devices=[self._device])
        except cl.Error as error:
            log = _NVIDIA_PLACE.sub(lambda at: original_place(text, int(at[1])), self._log(program) or str(error))
            raise CompileError(f"{name} does not compile for {self._device.name.strip()} (OpenCL):\n{log}") from None
        return program

    def _log(self, program: Any) -> str:
        with contextlib.suppress(cl.Error, UnicodeError):
            return str(program.get_build_info(self._device, cl.program_build_info.LOG)).strip()
        return ""

    def _module(self, program: Any, record: Record) -> Module:
        entries = [self._entry(program, name, rows) for name, rows in record.fields["kernels"].items()]
        return Module(Resource(program), {entry.name: entry for entry in entries}, record.fields["log"])

    def _entry(self, program: Any, name: str, parameters: list[Any]) -> Entry:
        kernel, device, query = cl.Kernel(program, name), self._device, cl.kernel_work_group_info
        group_size = kernel.get_work_group_info(query.WORK_GROUP_SIZE, device)
        local_memory = kernel.get_work_group_info(query.LOCAL_MEM_SIZE, device)
        required = tuple(kernel.get_work_group_info(query.COMPILE_WORK_GROUP_SIZE, device))
        if is_nvidia(device):  # it may answer 256 for a kernel that runs with more, and adds a few bytes of its own
            group_size, local_memory = device.max_work_group_size, local_memory // 16 * 16
        signature = tuple(Parameter(*row) for row in parameters)
        name = name.removeprefix("_cl_")  # PoCL renames a kernel that is called like a built-in function
        return Entry(name, kernel, signature, group_size, local_memory, required if any(required) else None)

    def _signatures(self, program: Any, text: str, name: str) -> dict[str, list[Any]]:
        """Each kernel's parameters, in a form for JSON. A driver knows them only after a build from source."""
        names = ""
        with contextlib.suppress(cl.LogicError):  # Intel's answer for a program without kernels
            if program.get_info(cl.program_info.NUM_KERNELS):  # NVIDIA's driver crashes on naming none
                names = program.get_info(cl.program_info.KERNEL_NAMES)
        kernels = {kernel: _parameters(cl.Kernel(program, kernel)) for kernel in names.split(";") if kernel}
        meanings = {p.type: _read_type(p.type, text) for parameters in kernels.values() for p in parameters}
        if unclear := [spelling for spelling, meaning in meanings.items() if meaning is None]:
            meanings |= self._ask_types(unclear, text, name)
        return {
            kernel: [astuple(replace(p, type=meanings[p.type] or "struct")) for p in parameters if p.name != _DUMMY]
            for kernel, parameters in kernels.items()
        }

    def _ask_types(self, spellings: list[str], text: str, name: str) -> dict[str, str | None]:
        """Has the compiler say which built-in type each is, as the required group size of an extra kernel."""
        has = self._device.extensions
        known = [t for t in TYPES if ("double" not in t or "_fp64" in has) and ("half" not in t or "_fp16" in has)]
        for index, spelling in enumerate(spellings):
            code = " + ".join(f"{n} * __builtin_types_compatible_p({spelling}, {t})" for n, t in enumerate(known, 1))
            text += f"\nkernel __attribute__((reqd_work_group_size(1 + {code}, 1, 1))) void scops_type{index}() {{}}\n"
        meanings: dict[str, str | None] = {}
        with contextlib.suppress(CompileError):  # a compiler without that built-in: the types stay opaque
            program = self._compile(text, _OPTIONS, name)
            for index, spelling in enumerate(spellings):
                size = self._entry(program, f"scops_type{index}", []).required_group
                meanings[spelling] = known[size[0] - 2] if size and size[0] > 1 else None
        return meanings


def _parameters(kernel: Any) -> list[Parameter]:
    query = cl.kernel_arg_info
    return [
        Parameter(
            kernel.get_arg_info(index, query.NAME),
            _KINDS[kernel.get_arg_info(index, query.ADDRESS_QUALIFIER)],
            kernel.get_arg_info(index, query.TYPE_NAME).strip("* \0"),
        )
        for index in range(kernel.num_args)
    ]


def _read_type(spelling: str, text: str, depth: int = 0) -> str | None:
    """What a type's name stands for, or None where that takes a compiler. Drivers do not resolve a typedef."""
    spelling = re.sub(r"^unsigned (?=(char|short|int|long)$)", "u", spelling)
    if spelling in TYPES or re.fullmatch(r"void|image\dd\w*_t|sampler_t", spelling):
        return spelling
    if spelling.startswith(("struct ", "union ")):
        return "struct"
    if len(re.findall(rf"\b{re.escape(spelling)}\s*[;,]|#\s*define\s+{re.escape(spelling)}\b", text)) != 1 or depth > 8:
        return None
    if re.search(rf"\btypedef\s+(struct|union)\b[^{{}};]*{{[^{{}}]*}}\s*{re.escape(spelling)}\s*;", text):
        return "struct"
    alias = re.search(rf"\btypedef\s+([\w ]+?)\s+{re.escape(spelling)}\s*;", text)
    return _read_type(alias[1], text, depth + 1) if alias else None
