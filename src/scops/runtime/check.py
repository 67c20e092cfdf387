"""Compiles a source for every API. CUDA and HIP need only their compilers, and OpenCL any driver."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace

from scops.base.errors import CompileError, DeviceError, InputError, missing_extra
from scops.compiler import hiprtc, nvrtc
from scops.compiler.cuda import CudaBinary, compile_for_cuda, missing_translator
from scops.compiler.hip import compile_for_hip
from scops.compiler.rtc import NoCompiler
from scops.compiler.source import Source
from scops.runtime import discovery

_CHIPS = {"cuda": re.compile(r"sm_\d{2,3}"), "hip": re.compile(r"gfx[0-9a-f]{3,4}(:(xnack|sramecc)[+-])*")}
_USUAL_CHIPS = {"cuda": "sm_90", "hip": "gfx90a"}
_ANY_DRIVER = 10**6


@dataclass
class Verdict:
    """`ok` is None where the compiler is absent, and `log` then has the remedy."""

    api: str
    target: str | None = None  # a chip, or an OpenCL device
    ok: bool | None = None
    log: str = ""
    kernels: list[Mapping[str, str | int | None]] = field(default_factory=list)  # a name, and the fields of Usage


def check(source: Source, api: str | None = None, chips: Sequence[str] = ()) -> list[Verdict]:
    """One verdict for each API, or for each of its `chips`."""
    if unknown := [chip for chip in chips if not any(pattern.fullmatch(chip) for pattern in _CHIPS.values())]:
        raise InputError(f"{unknown[0]!r} is no chip: name one such as sm_86 or gfx1100")
    verdicts = [
        Verdict(name, chip)
        for name, pattern in _CHIPS.items()
        for chip in [*filter(pattern.fullmatch, dict.fromkeys(chips))] or [_USUAL_CHIPS[name]]
    ] + [Verdict("opencl")]
    if (api := api and api.strip().lower()) is not None:
        verdicts = [Verdict(api)] if api.startswith("opencl:") else [each for each in verdicts if each.api == api]
        if not verdicts:
            raise InputError(f"there is no API {api!r}: the choices are cuda, hip and opencl")
        if unused := [chip for chip in chips if all(chip != verdict.target for verdict in verdicts)]:
            raise InputError(f"{api} does not compile for {unused[0]}: leave out --api or --arch")
    for verdict in verdicts:
        try:
            _COMPILERS.get(verdict.api, _opencl)(source, verdict)
            verdict.ok = True
        except NoCompiler as error:
            verdict.log = str(error)
        except (CompileError, DeviceError) as error:
            verdict.ok, verdict.log = False, str(error)
    return verdicts


def _cuda(source: Source, verdict: Verdict) -> None:
    capability = int(str(verdict.target).removeprefix("sm_"))
    known = {architecture for compiler in nvrtc.installed() for architecture in compiler.architectures}
    if known and capability not in known:  # a card would be given the code of an older chip
        listed = ", ".join(f"sm_{architecture}" for architecture in sorted(known))
        raise NoCompiler(f"the installed NVRTC does not know {verdict.target}: it has {listed}")
    compiler = nvrtc.choose(_ANY_DRIVER, capability)
    _describe(verdict, compile_for_cuda(_translatable(source, "cuda", capability), compiler, capability))


def _hip(source: Source, verdict: Verdict) -> None:
    compiler = hiprtc.find()
    _describe(verdict, compile_for_hip(_translatable(source, "hip", 0), compiler, str(verdict.target)))


def _opencl(source: Source, verdict: Verdict) -> None:
    try:
        device = discovery.device(api=verdict.api)
    except InputError as error:
        if verdict.api != "opencl":  # the user has named a driver
            raise
        raise NoCompiler(f"{error}; {missing_extra('cpu', 'OpenCL without a card')}") from None
    verdict.target = device.name
    program = device.build(source)
    verdict.log = program.log
    verdict.kernels = [_unmeasured(name) | {"local_memory": program[name]._entry.local_memory} for name in program]


def _translatable(source: Source, api: str, capability: int) -> Source:
    if missing_translator():
        raise NoCompiler(missing_extra(api, api.upper()))
    return replace(source, defines={"SCOPS_PTX": capability, **source.defines})


def _describe(verdict: Verdict, binary: CudaBinary) -> None:
    verdict.log, usage = binary.log, binary.usage
    verdict.kernels = [_unmeasured(name) | (asdict(usage[name]) if name in usage else {}) for name in binary.kernels]


def _unmeasured(name: str) -> dict[str, str | int | None]:
    return {"name": name, "registers": None, "spilled_bytes": None, "local_memory": None, "stack_bytes": None}


_COMPILERS: dict[str, Callable[[Source, Verdict], None]] = {"cuda": _cuda, "hip": _hip}
