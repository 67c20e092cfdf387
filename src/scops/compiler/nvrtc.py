"""Finds NVRTC, NVIDIA's run-time compiler, chooses among its versions, and calls it.

It is loaded by path, because `cuda.bindings` takes the newest that it finds, even one too new for the driver.
"""

import contextlib
import ctypes
import functools
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from scops.base.errors import missing_extra
from scops.compiler.rtc import NoCompiler, compile_with, load

_WHEEL_FOLDERS = ("cuda_nvrtc/lib", "cuda_nvrtc/bin", "cu*/lib", "cu*/bin/x86_64")
_TOOLKIT_FOLDERS = ("lib64", "lib", "bin", "bin/x64", "Library/bin")
_LIBRARY = re.compile(r"libnvrtc\.so\.\d+(\.\d+)?|nvrtc64_\d+_0\.dll")
# By major version: the wheel, and the oldest cards that it compiles for.
_WHEELS = {11: ("nvidia-cuda-nvrtc-cu11", 35), 12: ("nvidia-cuda-nvrtc-cu12", 50), 13: ("nvidia-cuda-nvrtc", 75)}


@dataclass(frozen=True)
class Nvrtc:
    """One installed NVRTC. Architectures are compute capabilities, such as 90 for sm_90."""

    path: Path
    version: tuple[int, int]
    architectures: tuple[int, ...]

    def __str__(self) -> str:
        return f"NVRTC {self.version[0]}.{self.version[1]}"

    def target(self, capability: int) -> str | None:
        """`sm_N` for machine code that the card runs, `compute_N` for PTX, or None if the card is too old."""
        older = [architecture for architecture in self.architectures if architecture <= capability]
        if not older:
            return None
        return f"sm_{max(older)}" if max(older) // 10 == capability // 10 else f"compute_{max(older)}"

    def compile(self, text: str, target: str, options: Sequence[str]) -> tuple[bytes, bytes, str]:
        """What the driver loads, its PTX, and the log. Raises CompileError. Threads may call it at once.

        The first is a cubin, or else the PTX again, ending in a zero byte.
        """
        _load_builtins(self.path)
        product, options = "CUBIN" if target.startswith("sm_") else "PTX", [f"--gpu-architecture={target}", *options]
        (image, ptx), log = compile_with(self.path, "nvrtc", text, options, product, "PTX")
        return image, ptx.rstrip(b"\0"), log


def choose(driver_version: int, capability: int) -> Nvrtc:
    """The NVRTC for a driver (12040 for CUDA 12.4) and a card (90 for sm_90). Raises NoCompiler."""
    return choose_among(installed(), driver_version, capability)


def choose_among(compilers: Iterable[Nvrtc], driver_version: int, capability: int) -> Nvrtc:
    """The newest that can be used, preferring machine code to PTX."""
    driver = (driver_version // 1000, driver_version % 1000 // 10)
    newest_first = sorted(compilers, key=lambda compiler: compiler.version, reverse=True)
    if not newest_first:
        raise NoCompiler("NVRTC is not installed. " + missing_extra("cuda", "CUDA"))
    usable = [compiler for compiler in newest_first if not _obstacle(compiler, driver, capability)]
    if not usable:
        reasons = dict.fromkeys(f"{compiler} {_obstacle(compiler, driver, capability)}" for compiler in newest_first)
        raise NoCompiler(f"{'; '.join(reasons)}. {_remedy(newest_first, driver, capability)}")
    return max(usable, key=lambda compiler: str(compiler.target(capability)).startswith("sm_"))


def _obstacle(compiler: Nvrtc, driver: tuple[int, int], capability: int) -> str | None:
    target = compiler.target(capability)
    if target is None:
        return f"has dropped this card (compute capability {capability // 10}.{capability % 10})"
    # A driver loads machine code from any compiler of its major version, but no PTX newer than itself.
    if compiler.version[0] > driver[0] or (target.startswith("compute_") and compiler.version > driver):
        return f"is too new for the driver, which supports CUDA {driver[0]}.{driver[1]}"
    return None


def _remedy(compilers: Sequence[Nvrtc], driver: tuple[int, int], capability: int) -> str:
    remedies = ["update the NVIDIA driver"] if any(compiler.target(capability) for compiler in compilers) else []
    present = {compiler.version[0] for compiler in compilers}
    fitting = [major for major, (_, oldest) in _WHEELS.items() if major <= driver[0] and oldest <= capability]
    if fitting and max(fitting) not in present:
        remedies.append(f"run  pip install {_WHEELS[max(fitting)][0]}")
    return f"To use CUDA, {', or '.join(remedies)}" if remedies else "Use OpenCL for this card"


@functools.cache
def installed() -> tuple[Nvrtc, ...]:
    """Every NVRTC that loads: those of pip's wheels, then those of toolkits."""
    found = []
    for path in dict.fromkeys(_libraries()):
        with contextlib.suppress(OSError, AttributeError):  # built for another system, or too old
            library = load(path)
            major, minor, count = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
            library.nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
            library.nvrtcGetNumSupportedArchs(ctypes.byref(count))
            architectures = (ctypes.c_int * count.value)()
            library.nvrtcGetSupportedArchs(architectures)
            found.append(Nvrtc(path, (major.value, minor.value), tuple(architectures)))
    return tuple(found)


def _libraries() -> Iterator[Path]:
    folders = [folder for entry in sys.path for name in _WHEEL_FOLDERS for folder in Path(entry, "nvidia").glob(name)]
    roots = [os.environ.get(name) for name in ("CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX")] + ["/usr/local/cuda"]
    folders += [Path(root, name) for root in roots if root for name in _TOOLKIT_FOLDERS]
    folders += Path("/usr/lib").glob("*-linux-gnu")
    for folder in folders:
        with contextlib.suppress(OSError):
            yield from (path.resolve() for path in folder.glob("*nvrtc*") if _LIBRARY.fullmatch(path.name))


@functools.cache
def _load_builtins(path: Path) -> list[ctypes.CDLL]:
    """NVRTC opens its companion by name alone, which finds a library outside the search path only once loaded."""
    companions = []
    for companion in path.parent.glob("*nvrtc-builtins*"):
        if re.fullmatch(r"libnvrtc-builtins\.so\.\d+\.\d+|nvrtc-builtins64_\d+\.dll", companion.name):
            with contextlib.suppress(OSError):  # NVRTC then says what it lacks
                companions.append(ctypes.CDLL(str(companion)))
    return companions
