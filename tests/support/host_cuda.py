"""Runs the CUDA translation of a source on the host, so that it can be checked without a GPU."""

import ctypes
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

from scops.compiler.passing import kernel_symbol, launch_argument
from scops.compiler.source import Source
from scops.compiler.translate import translate

_SHIM = Path(__file__).with_suffix(".h")
_FLAGS = ["-std=c++17", "-shared", "-fPIC", "-fvisibility=hidden", "-fno-strict-aliasing", "-fwrapv", "-w"]
_DTYPES = dict(char="i1", uchar="u1", short="i2", ushort="u2", int="i4", uint="u4", long="i8", ulong="u8")  # noqa: C408
_DTYPES |= {"half": "f2", "float": "f4", "double": "f8"}
_LOCAL_ALIGNMENT = 128


class HostProgram:
    """Skips the test where there is no g++ or no ucontext. Without `optimise` it builds faster and runs slower."""

    def __init__(self, source: Source | str, optimise: bool = True):
        if sys.platform != "linux" or not shutil.which("g++"):
            pytest.skip("running translated kernels needs Linux and g++")
        translation = translate(Source(source) if isinstance(source, str) else source)
        self.kernels, self._takes_launch = translation.kernels, translation.takes_launch
        text = self._cpp(translation)
        text += "".join(f"HOST_ENTRY({name}, {kernel_symbol(name)})\n" for name in self.kernels)
        with tempfile.TemporaryDirectory() as folder:
            library = Path(folder, "program.so")
            command = ["g++", *_FLAGS, f"-O{int(optimise)}", "-include", _SHIM, "-o", library, "-x", "c++", "-"]
            result = subprocess.run(command, input=text, capture_output=True, text=True)
            assert result.returncode == 0, result.stderr[:4000]
            self._library = ctypes.CDLL(str(library))

    def _cpp(self, translation):
        return translation.text

    def launch(self, name, args, global_size, local_size=None, global_offset=()):
        """Each argument is a NumPy array, changed in place; a scalar; bytes; or the size of a `local` pointer."""
        values, local_bytes = [], 0
        for parameter, argument in zip(self.kernels[name], args, strict=True):
            if parameter.kind == "local":
                values.append(np.array(local_bytes, np.uint32))
                local_bytes += -(-argument // _LOCAL_ALIGNMENT) * _LOCAL_ALIGNMENT
            elif isinstance(argument, bytes):
                values.append(np.frombuffer(argument, np.uint8))
            elif parameter.kind == "scalar":
                values.append(np.array(argument, _DTYPES.get(re.sub(r"\d", "", parameter.type))))
            else:
                assert argument.flags.c_contiguous, f"{parameter.name} is not contiguous"
                values.append(np.array(argument.ctypes.data, np.uintp))
        if self._takes_launch:
            values.append(np.frombuffer(launch_argument(np.size(global_size), global_offset), np.uint8))
        items, group = _axes(global_size), _axes(local_size or 1)
        assert not (items % group).any(), "the local size does not divide the global size"
        shape = np.array([items // group, group], np.uint32)
        entry = self._library[f"launch_{name}"]
        entry.restype = ctypes.c_bool
        pointers = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
        assert entry(pointers, ctypes.c_void_p(shape.ctypes.data)), f"only some work-items reach a barrier in {name}"


def aligned(data):
    """A copy that is aligned as a device's buffer is."""
    room = np.empty(data.nbytes + 128, np.uint8)
    copy = room[-room.ctypes.data % 128 :][: data.nbytes].view(data.dtype).reshape(data.shape)
    copy[...] = data
    return copy


def _axes(size):
    return np.array([*np.atleast_1d(size), 1, 1][:3])
