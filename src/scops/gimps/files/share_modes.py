"""Opens a file with a limit on what other programs may do with it meanwhile. Only Windows imports it."""

import ctypes
import io
import msvcrt
import os
import sys
from pathlib import Path
from typing import BinaryIO

assert sys.platform == "win32"

_GENERIC_READ, _GENERIC_WRITE, _SHARE_READ = 1 << 31, 1 << 30, 1
_OPEN_EXISTING, _OPEN_ALWAYS, _SHARING_VIOLATION = 3, 4, 32


def open_exclusively(path: Path, mode: str, allows_readers: bool) -> BinaryIO | None:
    """The file, unbuffered, or None if another program has it open in a way that this forbids. Raises OSError."""
    create = ctypes.WinDLL("kernel32", use_last_error=True).CreateFileW
    create.restype = ctypes.c_ssize_t
    access = ctypes.c_uint32(_GENERIC_READ | (_GENERIC_WRITE if "+" in mode else 0))
    creation, flags = (_OPEN_ALWAYS, os.O_APPEND) if "a" in mode else (_OPEN_EXISTING, 0)
    if (handle := create(str(path), access, _SHARE_READ if allows_readers else 0, None, creation, 0, None)) != -1:
        return io.FileIO(msvcrt.open_osfhandle(handle, flags | os.O_NOINHERIT), mode)
    if ctypes.get_last_error() == _SHARING_VIOLATION:
        return None
    raise ctypes.WinError(ctypes.get_last_error())
