"""Compiles a source for every API. CUDA and HIP need only their compilers, and OpenCL any driver."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace

from scops.base.errors import CompileError, DeviceError, InputError, missing_extra
from scops.compiler import hiprtc, nvrtc
from scops.compiler.cuda import CudaBinary, compile_for_cuda, missing_translator
from scops.compiler.hip import compile_for_hip, translate_for_hip
from scops.compiler.rtc import NoCompiler
from scops.compiler.source import Source
from scops.compiler.translate import translate
from scops.runtime import discovery

_CHIPS = {"cuda": re.compile(r"sm_\d{2,3}"), "hip": re.compile(r"gfx[0-9a-f]{3,4}(:(xnack|sramecc)[+-])*")}
_USUAL_CHIPS = {"cuda": "sm_90", "hip": "gfx90a"}
_EMITTERS = {"cuda": "cuda", "ptx": "cuda", "hip": "hip"}
_ANY_DRIVER = 10**6


@dataclass
class CompileReport:
    """`ok` is None where the compiler is absent, and `log` then has the remedy."""

    api: str
    target: str | None = None  # a chip, or an OpenCL device
    ok: bool | None = None
    log: str = ""
    file: str = ""
    code: str | None = None  # what `emit` asked for
    kernels: list[Mapping[str, str | int | None]] = field(default_factory=list)  # a name, and the fields of Usage


def check(
    source: Source, api: str | None = None, chips: Sequence[str] = (), emit: str | None = None
) -> list[CompileReport]:
    """One report for each API, or for each of its `chips`. `emit` asks for a translation, and so selects its API."""
    if emit is not None:
        if (emit := emit.strip().lower()) not in _EMITTERS:
            raise InputError(f"--emit takes cuda, ptx or hip, not {emit!r}")
        if (api := api or _EMITTERS[emit]).strip().lower() != _EMITTERS[emit]:
            raise InputError(f"{api} makes no {emit}: leave out --api")
    if unknown := [chip for chip in chips if not any(pattern.fullmatch(chip) for pattern in _CHIPS.values())]:
        raise InputError(f"{unknown[0]!r} is no chip: name one such as sm_86 or gfx1100")
    reports = [
        CompileReport(name, chip)
        for name, pattern in _CHIPS.items()
        for chip in [*filter(pattern.fullmatch, dict.fromkeys(chips))] or [_USUAL_CHIPS[name]]
    ] + [CompileReport("opencl")]
    if (api := api and api.strip().lower()) is not None:
        reports = [CompileReport(api)] if api.startswith("opencl:") else [each for each in reports if each.api == api]
        if not reports:
            raise InputError(f"there is no API {api!r}: the choices are cuda, hip and opencl")
        if unused := [chip for chip in chips if all(chip != report.target for report in reports)]:
            raise InputError(f"{api} does not compile for {unused[0]}: leave out --api or --arch")
    for report in reports:
        report.file = source.name
        try:
            _COMPILERS.get(report.api, _opencl)(source, report, emit)
            report.ok = True
        except NoCompiler as error:
            report.log = str(error)
        except (CompileError, DeviceError) as error:
            report.ok, report.log = False, str(error)
    return reports


def _cuda(source: Source, report: CompileReport, emit: str | None) -> None:
    capability = int(str(report.target).removeprefix("sm_"))
    known = {architecture for compiler in nvrtc.installed() for architecture in compiler.architectures}
    if known and capability not in known:  # a card would be given the code of an older chip
        listed = ", ".join(f"sm_{architecture}" for architecture in sorted(known))
        raise NoCompiler(f"the installed NVRTC does not know {report.target}: it has {listed}")
    compiler = nvrtc.choose(_ANY_DRIVER, capability)
    source = _translatable(source, "cuda", capability)
    if emit == "cuda":  # first, because it helps most where NVRTC refuses it
        report.code = translate(source, "nvidia").text
    _describe(report, binary := compile_for_cuda(source, compiler, capability))
    if emit == "ptx":
        report.code = binary.ptx.decode()


def _hip(source: Source, report: CompileReport, emit: str | None) -> None:
    compiler, source = hiprtc.find(), _translatable(source, "hip", 0)
    if emit:
        report.code = translate_for_hip(source).text
    _describe(report, compile_for_hip(source, compiler, str(report.target)))


def _opencl(source: Source, report: CompileReport, emit: str | None) -> None:
    try:
        device = discovery.device(api=report.api)
    except InputError as error:
        if report.api != "opencl":  # the user has named a driver
            raise
        raise NoCompiler(f"{error}; {missing_extra('cpu', 'OpenCL without a card')}") from None
    report.target = device.name
    program = device.build(source)
    report.log = program.log
    report.kernels = [_unmeasured(name) | {"local_memory": program[name]._entry.local_memory} for name in program]


def _translatable(source: Source, api: str, capability: int) -> Source:
    if missing_translator():
        raise NoCompiler(missing_extra(api, api.upper()))
    return replace(source, defines={"SCOPS_PTX": capability, **source.defines}, from_user=True)


def _describe(report: CompileReport, binary: CudaBinary) -> None:
    report.log, usage = binary.log, binary.usage
    report.kernels = [_unmeasured(name) | (asdict(usage[name]) if name in usage else {}) for name in binary.kernels]


def _unmeasured(name: str) -> dict[str, str | int | None]:
    return {"name": name, "registers": None, "spilled_bytes": None, "local_memory": None, "stack_bytes": None}


_COMPILERS: dict[str, Callable[[Source, CompileReport, str | None], None]] = {"cuda": _cuda, "hip": _hip}
