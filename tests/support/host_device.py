"""Just enough of a Device for an engine to run its kernels, translated to CUDA, on the host."""

import contextlib
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np

from host_cuda import HostProgram
from scops import LocalMemory
from scops.compiler.translate import translate


class HostArray:
    def __init__(self, data):
        self.data, self.size, self.nbytes = data, data.size, data.nbytes
        self.shape = data.shape
        self.get, self.fill = data.copy, data.fill

    def set(self, data):
        self.data[...] = data

    def copy_from(self, other):
        self.set(other.data)


class HostDevice:
    name, api = "the host", "translated"

    def __init__(self):
        self._recording = None

    def build(self, source, registers, overlapping=False):
        source = replace(source, defines={**source.defines, "SCOPS_PTX": 0})
        program = HostProgram(source)
        return {name: partial(self._launch, program, name) for name in translate(source).kernels}

    def array(self, data):
        return HostArray(np.array(data))

    def zeros(self, shape, dtype):
        return HostArray(np.zeros(shape, dtype))

    empty = zeros

    @contextlib.contextmanager
    def record(self):
        self._recording = launches = []
        yield SimpleNamespace(run=lambda: [launch() for launch in launches])
        self._recording = None

    def mark(self, timed):
        return SimpleNamespace(done=lambda: True, wait=lambda: None)

    def _launch(self, program, name, *arguments, global_size, local_size=None):
        values = [
            a.data if isinstance(a, HostArray) else a.nbytes if isinstance(a, LocalMemory) else a for a in arguments
        ]
        launch = partial(program.launch, name, values, global_size, local_size)
        if self._recording is None:
            launch()
        else:
            self._recording.append(launch)
