"""Finds the libraries of ROCm 6 or later, and calls hipRTC, AMD's run-time compiler. It needs no card."""

import contextlib
import functools
import os
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from scops.compiler.rtc import NoCompiler, compile_with, load

INSTALL_ROCM = "install ROCm 6 or later (on Windows, the HIP SDK), and set ROCM_PATH if it is in an unusual place"

_LIBRARY = re.compile(r"libhiprtc\.so\.([6-9]|\d\d)|hiprtc(0[6-9]|[1-9]\d)\d{2,3}\.dll")


@dataclass(frozen=True)
class Hiprtc:
    path: Path

    def __str__(self) -> str:
        """The version is from the file's name, because hiprtcVersion gives that of the interface."""
        version = re.search(r"\.so\.(\d+)\.(\d+)|rtc(\d\d)(\d{2,3})\.dll", self.path.name)
        return "hipRTC" + (" {}.{}".format(*(int(part) for part in version.groups() if part)) if version else "")

    def compile(self, text: str, target: str, options: Sequence[str]) -> tuple[bytes, str]:
        """A code object for a target such as "gfx90a", and the log. Raises CompileError."""
        (code,), log = compile_with(self.path, "hiprtc", text, [f"--offload-arch={target}", *options], "Code")
        return code, log


@functools.cache
def find() -> Hiprtc:
    """Raises NoCompiler."""
    failures = []
    for path in libraries(_LIBRARY):
        try:
            load(path)
        except OSError as error:
            failures.append(why_unloadable(path, error))
        else:
            return Hiprtc(path)
    raise NoCompiler(failures[0] if failures else f"found no hipRTC: {INSTALL_ROCM}")


def why_unloadable(path: Path, error: Exception) -> str:
    """The reason and the remedy. conda's ROCm needs its own C++ library, and NumPy has loaded the system's by then."""
    needs_newer_cpp = re.search(r"CXXABI|GLIBCXX", str(error)) and (own := path.with_name("libstdc++.so.6")).exists()
    remedy = f"set LD_PRELOAD={own}" if needs_newer_cpp else "install a ROCm that was built for this system"
    return f"{path.name} does not load ({error}): {remedy}"


def libraries(name: re.Pattern[str]) -> Iterator[Path]:
    """The libraries of the installation that the user names, then of pip's and conda's, then of the system's."""
    named = [root for variable in ("ROCM_PATH", "HIP_PATH") if (root := os.environ.get(variable))]
    roots = [
        *named,
        *(Path(entry, "_rocm_sdk_core") for entry in sys.path),
        os.environ.get("CONDA_PREFIX"),
        "/opt/rocm",
    ]
    folders = [Path(root, folder) for root in roots if root for folder in ("lib", "bin")]
    if sys.platform == "win32":  # the runtime comes with the display driver
        folders.append(Path(os.environ.get("SYSTEMROOT", ""), "System32"))
    else:
        folders += [Path("/usr/lib64"), *Path("/usr/lib").glob("*-linux-gnu")]
    for folder in folders:
        with contextlib.suppress(OSError):
            yield from (path.resolve() for path in sorted(folder.glob("*hip*"))[::-1] if name.fullmatch(path.name))
