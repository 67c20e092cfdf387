"""Launches kernels through ctypes, which costs less than the bindings' conversions."""

import ctypes
from collections.abc import Callable
from typing import Any

from cuda.bindings import driver

from scops.base.errors import DeviceError
from scops.runtime.backends.cuda.calls import LIBRARY, CudaContext, check
from scops.runtime.backends.protocol import KernelEntry
from scops.runtime.backends.translated import Arguments

_pointer = ctypes.c_void_p.from_param


class Launcher:
    """A launch's stream names its context. That is made current only once the driver has been seen to insist."""

    def __init__(self, context: CudaContext, needs_context: bool = False) -> None:
        self._context = _pointer(int(context.handle))
        self._launch = ctypes.CDLL(LIBRARY).cuLaunchKernelEx  # it may block, so it lets other threads run
        quick = ctypes.PyDLL(LIBRARY)
        self._push, self._pop = quick.cuCtxPushCurrent_v2, quick.cuCtxPopCurrent_v2
        self._needs_context = needs_context

    def prepare(self, entry: KernelEntry, config: Any, arguments: Arguments) -> Callable[..., None]:
        launch, push, pop, context = self._launch, self._push, self._pop, self._context
        settings, function = _pointer(config.getPtr()), _pointer(int(entry.handle))
        store, parameters, popped = arguments.store, ctypes.byref(arguments.pointers), ctypes.byref(ctypes.c_void_p())

        def enqueue(*values: object) -> None:
            store(*values)
            if not self._needs_context and not launch(settings, function, parameters, None):
                return
            if not (status := push(context)):
                try:
                    status = launch(settings, function, parameters, None)
                finally:
                    pop(popped)
            if status:
                _fail(f"the launch of {entry.name}", status)
            self._needs_context = True

        vars(enqueue)["memory"] = config, arguments  # what the pointers point at
        return enqueue


def _fail(action: str, status: int) -> None:
    try:
        known = driver.CUresult(status)
    except ValueError:
        raise DeviceError(f"{action} failed with CUDA's error {status}") from None
    check(action, known)
