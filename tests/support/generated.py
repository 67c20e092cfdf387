"""Runs the programs of random_programs.py in several ways."""

import functools
import hashlib

import scops
from host_cuda import HostProgram, aligned
from host_ptx import PtxProgram
from random_programs import GROUP, ITEMS, generate
from scops.compiler.source import Source

_KERNELS = ("work", "digest")
_ON_THE_HOST = {"host": functools.partial(HostProgram, optimise=False), "ptx": PtxProgram}


def answer(seed, way):
    """A hash of a program's result. `way` is host, ptx, an API of the best card, cpu, or reference.

    The reference is the CPU's OpenCL driver without its optimiser.
    """
    text, arrays, options = generate(seed)
    if way in _ON_THE_HOST:
        program, arrays = _ON_THE_HOST[way](Source(text, options=options)), list(map(aligned, arrays))
        for name in _KERNELS:
            program.launch(name, arrays, ITEMS, GROUP)
        result = arrays[-1]
    else:
        device = scops.device("cpu") if way in ("cpu", "reference") else scops.device(api=way)
        # Built as scops's own kernels are, the reference skips the second build that learns the layout of structs.
        plain = Source(text, options=f"-cl-opt-disable {options}")
        program = device.build(plain) if way == "reference" else device.compile(text, options=options)
        arrays = list(map(device.array, arrays))
        for name in _KERNELS:
            program[name](*arrays, global_size=ITEMS, local_size=GROUP)
        result = arrays[-1].get()
    return hashlib.sha256(result.tobytes()).hexdigest()[:16]
