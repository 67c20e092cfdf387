"""What NVRTC and hipRTC have in common: their C interfaces differ only in a prefix."""

import ctypes
import functools
import re
from collections.abc import Sequence
from pathlib import Path

from scops.base.errors import CompileError, Error

_NAMES = {"nvrtc": b"program.cu", "hiprtc": b"program.hip"}
_NVRTC_PLACE = re.compile(r"^(.+?)\((\d+)\): ", re.MULTILINE)


class NoCompiler(Error):
    """No installed compiler suits this card and driver. The message gives the reason and the remedy."""


@functools.cache
def load(path: Path) -> ctypes.CDLL:
    return ctypes.CDLL(str(path))


def compile_with(path: Path, prefix: str, text: str, options: Sequence[str], *products: str) -> tuple[list[bytes], str]:
    """What the library's function Get`product` fetches for each product, and the log. Raises CompileError."""
    library, program, words = load(path), ctypes.c_void_p(), [word.encode() for word in options]

    def check(status: int, log: str = "") -> None:
        if status:
            describe = library[f"{prefix}GetErrorString"]
            describe.restype = ctypes.c_char_p
            raise CompileError(log or f"{path.name} failed: {describe(status).decode()}")

    def fetch(what: str) -> bytes:
        size = ctypes.c_size_t()
        check(library[f"{prefix}Get{what}Size"](program, ctypes.byref(size)))
        content = ctypes.create_string_buffer(size.value + 1)
        if size.value:
            check(library[f"{prefix}Get{what}"](program, content))
        return content.raw[:-1]

    check(library[f"{prefix}CreateProgram"](ctypes.byref(program), text.encode(), _NAMES[prefix], 0, None, None))
    try:
        status = library[f"{prefix}CompileProgram"](program, len(words), (ctypes.c_char_p * len(words))(*words))
        log = _NVRTC_PLACE.sub(r"\1:\2: ", fetch("ProgramLog").rstrip(b"\0").decode(errors="replace").strip())
        check(status, log)
        return list(map(fetch, products)), log
    finally:
        library[f"{prefix}DestroyProgram"](ctypes.byref(program))
