"""Builds the C files in layer/ into a library, and says which variables put that under a program."""

import hashlib
import importlib.util
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from scops.base import store
from scops.base.errors import Error, InputError, missing_extra
from scops.compiler import cache

SOURCES = Path(__file__).with_name("layer")
_FLAGS = ["-O2", "-shared", "-fvisibility=hidden"]
# A loader may close a layer while threads are still in it.
_LINUX_FLAGS = ["-fPIC", "-pthread", "-ldl", "-Wl,-z,nodelete", "-Wl,-Bsymbolic"]
_LONGEST_BUILD_SECONDS = 600  # Zig first builds its own C library


def built(tell: Callable[[str], None] = lambda line: None) -> Path:
    """The library, which is built into the cache at first use. Raises Error."""
    if sys.platform not in ("linux", "win32"):
        raise InputError("scops profile needs the OpenCL loader of Linux or Windows")
    digest = hashlib.sha256(repr([platform.machine(), platform.libc_ver(), _FLAGS, _LINUX_FLAGS]).encode())
    for source in sorted(SOURCES.iterdir()):
        digest.update(source.read_bytes())
    name = f"scops-layer-{digest.hexdigest()[:12]}{'.dll' if sys.platform == 'win32' else '.so'}"
    path = (cache.folder().with_name("layer") / name).absolute()
    if store.status(path):
        return path
    if not (found := compilers()):
        raise InputError(missing_extra("profile", "Without a C compiler, scops profile"))
    tell("Building the layer, which is needed only once")
    failures = []
    for compiler in found:
        try:
            content = compile_layer(compiler, sys.platform == "win32")
        except Error as error:
            failures.append(str(error))
        else:
            store.write_atomically(path, [content])
            return path
    remedy = "" if importlib.util.find_spec("ziglang") else f". {missing_extra('profile', 'Another compiler')}"
    raise Error(f"cannot build the layer: {failures[-1]}{remedy}")


def compilers() -> list[list[str]]:
    """The command of each C compiler here, the system's first."""
    own = [[path] for name in ("cc", "gcc", "clang") if (path := shutil.which(name))]
    return own + ([[sys.executable, "-m", "ziglang", "cc"]] if importlib.util.find_spec("ziglang") else [])


def compile_layer(compiler: Sequence[str], for_windows: bool) -> bytes:
    """Raises Error."""
    with tempfile.TemporaryDirectory(prefix="scops-layer-") as folder:
        out = Path(folder, "layer.dll" if for_windows else "layer.so")
        files = map(str, sorted(SOURCES.glob("*.c")))
        command = [*compiler, *files, "-o", str(out), *_FLAGS, *([] if for_windows else _LINUX_FLAGS)]
        try:
            done = subprocess.run(
                command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=_LONGEST_BUILD_SECONDS
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Error(f"{compiler[0]} did not run: {getattr(error, 'strerror', 'it took too long')}") from None
        if done.returncode:
            lines = done.stderr.decode(errors="replace").splitlines() or [f"status {done.returncode}"]
            raise Error(f"{compiler[0]} says {next((line for line in lines if 'error' in line), lines[-1])}")
        return out.read_bytes()


def variables(
    library: Path, folder: Path | None, sleeps: bool, capture_bytes: int = 0, present: Mapping[str, str] | None = None
) -> dict[str, str]:
    """What to set, given the `present` variables. Without a `folder` nothing is recorded. layer.h explains them."""
    other_way = "OCL_ICD_FILENAMES" if sys.platform == "win32" else "LD_PRELOAD"  # for loaders that know no layers
    lists = {name: [(present or {}).get(name), str(library)] for name in ("OPENCL_LAYERS", other_way)}
    settings = {name: os.pathsep.join(filter(None, paths)) for name, paths in lists.items()}
    if folder:
        settings["SCOPS_PROFILE_DIR"] = str(folder)
    if folder and capture_bytes:  # the program may need some of the disk too
        settings["SCOPS_PROFILE_CAPTURE"] = str(min(capture_bytes, store.free_bytes(folder.parent) // 2))
    if sleeps:
        settings["SCOPS_SLEEP_WAIT"] = "1"
    return settings
