"""Builds OpenCL programs through the disk cache."""

import contextlib
import functools
import re
import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pyopencl as cl
from pyopencl import _cl

from scops.base.errors import CompileError
from scops.base.store import Record
from scops.compiler.cache import cached, forget
from scops.compiler.expansion import check_expansion
from scops.compiler.source import Parameter, Source, original_place
from scops.runtime.backends.opencl import intel, nvidia
from scops.runtime.backends.opencl.calls import is_intel_cpu, is_nvidia, is_pocl
from scops.runtime.backends.opencl.description import private_memory
from scops.runtime.backends.opencl.signatures import DUMMY, signatures
from scops.runtime.backends.protocol import KernelEntry, Module, Resource

_DESCRIBE = " -cl-kernel-arg-info"
_NVIDIA_PLACE = re.compile(r"<kernel>:(\d+)")
_BARE_KERNEL = re.compile(  # comments are matched only to be skipped
    r"//[^\n]*|/\*.*?\*/|(\b(?:__)?kernel\s+(?:__attribute__[^;{}]*?\)\s*)?void\s+\w+\s*)\(\s*(?:void\s*)?\)", re.S
)


class Builder:
    """Builds for one device. It goes round `pyopencl.Program`, which keeps a cache of its own and prints warnings."""

    def __init__(self, context: cl.Context, device: cl.Device) -> None:
        self._context, self._device = context, device
        # Intel's driver for CPUs can crash when two threads build at once.
        self._turn = threading.Lock() if device.type & cl.device_type.CPU else contextlib.nullcontext()

    def build(self, source: Source, registers: int | None) -> Module:
        text, device = source.flattened(), self._device
        build = functools.partial(self._build, registers=registers)
        with self._turn:
            if is_nvidia(device):
                return nvidia.build_corrected(source, text, device.extensions, build)
            if is_intel_cpu(device):
                return intel.build_corrected(source, text, build)
            return build(source, text)

    def _build(self, source: Source, text: str, registers: int | None) -> Module:
        device = self._device
        # NVIDIA's driver cannot describe a kernel without parameters, so it is shown a source in which each has one.
        described = _BARE_KERNEL.sub(lambda match: f"{match[1]}(int {DUMMY})" if match[1] else match[0], text)
        base = self._options(source.flags)
        options = base + (_DESCRIBE if described == text else "")
        if is_nvidia(device):
            options += " -cl-nv-verbose" + (f" -cl-nv-maxrregcount={registers}" if registers else "")
        key = ["opencl 4", text, options, str(source.from_user)]
        key += [device.platform.version, device.driver_version, device.version, device.name]
        fresh: list[Any] = []

        def compile_source() -> Record:
            check_expansion(text)
            program = self._compile(text, options, source.name)
            with_names = program if described == text else self._compile(described, base + _DESCRIBE, source.name)
            evaluate = functools.partial(self._evaluate, text, source)
            kernels = signatures(with_names, text, device.extensions, evaluate, pointees=source.from_user)
            binary = bytes(program.get_info(cl.program_info.BINARIES)[0]) if kernels else b""
            corrected = nvidia.with_indirect_table_loads(binary) if is_nvidia(device) else binary
            fresh.append(program if corrected == binary else self._load(corrected, options))
            fields = {"kernels": kernels, "log": self._log(program), "prints": bool(re.search(r"\bprintf\b", text))}
            return Record(fields, {"binary": corrected})

        record = cached(key, compile_source)
        if not fresh:
            with contextlib.suppress(cl.Error):
                return self._module(self._load(record.blobs["binary"], options), record)
            forget(key)  # the driver refuses its own binary
            record = compile_source()
        return self._module(fresh[0], record)

    def _options(self, flags: Sequence[str]) -> str:
        options = [*flags] if any(flag.startswith("-cl-std=") for flag in flags) else ["-cl-std=CL1.2", *flags]
        if "-Werror" not in flags:
            options.append("-w")  # or drivers count their warnings on the terminal
        if is_pocl(self._device) and self._device.image_support:
            options.append("-D__opencl_c_images=1")  # PoCL 7.1 declares no image function without OpenCL 3's macro
        return " ".join(options)

    def _compile(self, text: str, options: str, name: str) -> Any:
        program = _cl._Program(self._context, text)
        try:
            program._build(options=options.encode(), devices=[self._device])
        except cl.Error as error:
            log = _NVIDIA_PLACE.sub(lambda at: original_place(text, int(at[1])), self._log(program) or str(error))
            raise CompileError(f"{name} does not compile for {self._device.name.strip()} (OpenCL):\n{log}") from None
        return program

    def _load(self, binary: bytes, options: str) -> Any:
        program = _cl._Program(self._context, [self._device], [binary])
        program._build(options=options.encode(), devices=[self._device])
        return program

    def _log(self, program: Any) -> str:
        with contextlib.suppress(cl.Error, UnicodeError):
            return str(program.get_build_info(self._device, cl.program_build_info.LOG)).strip()
        return ""

    def _module(self, program: Any, record: Record) -> Module:
        entries = [self._entry(program, name, rows) for name, rows in record.fields["kernels"].items()]
        by_name = {entry.name: entry for entry in entries}
        ptx = record.blobs["binary"] if is_nvidia(self._device) else b""  # its binaries are text
        return Module(Resource(program), by_name, record.fields["log"], record.fields["prints"], ptx)

    def _entry(self, program: Any, name: str, parameters: list[Any]) -> KernelEntry:
        kernel, device, query = cl.Kernel(program, name), self._device, cl.kernel_work_group_info
        group_size = kernel.get_work_group_info(query.WORK_GROUP_SIZE, device)
        local_memory = kernel.get_work_group_info(query.LOCAL_MEM_SIZE, device)
        required = tuple(kernel.get_work_group_info(query.COMPILE_WORK_GROUP_SIZE, device))
        if is_nvidia(device):  # it may answer 256 for a kernel that runs with more, and adds a few bytes of its own
            group_size, local_memory = device.max_work_group_size, local_memory // 16 * 16
        elif device.platform.name == "rusticl" and device.type & cl.device_type.CPU:  # Mesa 22 answers 32 for any
            group_size = device.max_work_group_size
        signature = tuple(Parameter(*row) for row in parameters)
        name = name.removeprefix("_cl_")  # PoCL renames a kernel that is called like a built-in function
        entry = KernelEntry(name, kernel, signature, group_size, local_memory, required if any(required) else None)
        return replace(entry, private_memory=private_memory(kernel, device))

    def _evaluate(self, text: str, source: Source, expressions: Sequence[str]) -> list[int]:
        """Has the compiler work out constants below 256, as the required group sizes of extra kernels; or else 0."""
        # An inline definition makes no code, so the source's own kernels are not compiled a second time.
        text = f"#define kernel inline kernel\n#define __kernel inline __kernel\n{text}\n#undef kernel\n"
        for index, code in enumerate(expressions):
            text += f"kernel __attribute__((reqd_work_group_size(1 + {code}, 1, 1))) void scops_ask{index}() {{}}\n"
        flags = [flag for flag in source.flags if flag not in ("-Werror", "-cl-opt-disable")]
        try:
            program = self._compile(text, self._options(flags), source.name)
        except CompileError:
            return [0] * len(expressions)
        sizes = [self._entry(program, f"scops_ask{index}", []).required_group for index in range(len(expressions))]
        return [size[0] - 1 if size else 0 for size in sizes]
