"""A compilation that no cache has seen, and that none keeps."""

import os
import random
import shutil
import tempfile
import time
import weakref

import numpy as np

from scops.base.worker import CALLER, Deadline, Worker
from scops.bench.suite.builtin import Builtin, Unavailable
from scops.bench.suite.card.patterns import is_close, source
from scops.compiler import cache
from scops.compiler.source import Source
from scops.runtime.device import Device
from scops.runtime.discovery import exact_device
from scops.runtime.sensors import Sensors

_LONGEST_SECONDS = 300  # for a new process to load a driver and compile
_GROUP = 32
_WITHOUT_DRIVERS_CACHES = {
    "CUDA_CACHE_DISABLE": "1",  # NVIDIA's OpenCL obeys it too
    "AMD_COMGR_CACHE": "0",
    "NEO_CACHE_PERSISTENT": "0",
    "MESA_SHADER_CACHE_DISABLE": "true",
    "POCL_KERNEL_CACHE": "0",
}


class Compile(Builtin):
    """Building and loading a short kernel that no cache has seen, with scops's translation for CUDA and HIP."""

    name, group, unit, work = "compile", "overheads", "ms", 1e-3
    is_time = is_host_bound = times_itself = True

    def setup(self, device: Device) -> None:
        self._device, self._outcomes = device, list[bool]()
        self._worker: Worker | None = None
        # A driver's cache can be turned off only before the driver loads. NVRTC's is off already.
        if device.api != "cuda":
            if Sensors.of(device).is_exclusive():
                raise Unavailable("a cold compile needs a second process, and the card's compute mode allows only one")
            self._worker, self._folder = Worker(), tempfile.mkdtemp(prefix="scops-compile-")
            weakref.finalize(self, _clean_up, self._worker, self._folder)
        self._compile()  # the first one also loads the compiler

    def step(self) -> float:
        seconds, is_right = self._compile()
        self._outcomes.append(is_right)
        return seconds

    def check(self) -> bool:
        return bool(self._outcomes) and all(self._outcomes)

    def _compile(self) -> tuple[float, bool]:
        if not self._worker:
            return compile_and_try(self._device)
        self._worker.submit(_in_new_process, self._device.id, self._device.api, self._folder)
        seconds, is_right = self._worker.wait(CALLER.stop, Deadline(_LONGEST_SECONDS))
        return seconds, is_right


def unique_source() -> tuple[Source, float, float]:
    """A source that no cache has seen, with the offset and the scale that its kernel applies."""
    offset, scale = (1 + random.SystemRandom().getrandbits(23) / 2**23 for _ in range(2))
    return source("smooth.cl", GROUP=_GROUP, OFFSET=f"{offset.hex()}f", SCALE=f"{scale.hex()}f"), offset, scale


def compile_and_try(device: Device) -> tuple[float, bool]:
    """The seconds that it took, and whether the kernel then gave the right answer."""
    code, offset, scale = unique_source()
    ring = np.arange(_GROUP, dtype=np.float32)
    given, out = device.array(ring), device.zeros(_GROUP, np.float32)
    device.wait()
    with cache.bypassed():
        start = time.perf_counter()
        program = device.build(code)
        seconds = time.perf_counter() - start
    program["smooth"](given, out, global_size=_GROUP, local_size=_GROUP)
    expected = scale * np.sqrt(np.roll(ring, 1) + 2.0 * ring + np.roll(ring, -1) + np.float64(4 * offset))
    return seconds, is_close(out.get() / expected, np.ones(_GROUP), 1e-5)


def _in_new_process(identifier: str, api: str, folder: str) -> tuple[float, bool]:
    os.environ.update(_WITHOUT_DRIVERS_CACHES, POCL_CACHE_DIR=folder)  # PoCL needs files even without a cache
    return compile_and_try(exact_device(identifier, api))


def _clean_up(worker: Worker, folder: str) -> None:
    worker.close()
    shutil.rmtree(folder, ignore_errors=True)
