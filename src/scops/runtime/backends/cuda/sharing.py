"""Lends a card's memory to other CUDA libraries, and borrows theirs."""

import ctypes
from typing import Any

from cuda.bindings import driver

from scops.runtime.backends.cuda.calls import LIBRARY, CudaContext

_DLPACK_CUDA = 2


class CudaSharing:
    """CuPy and PyTorch use the primary context too, so their pointers and streams are valid in it."""

    def __init__(self, context: CudaContext, ordinal: int, stream: Any) -> None:
        self.dlpack_device = (_DLPACK_CUDA, ordinal)
        self.stream = int(stream)
        self._call = context

    def order(self, first: int, then: int) -> None:
        event = self._call("cuEventCreate", int(driver.CUevent_flags.CU_EVENT_DISABLE_TIMING))
        try:
            self._call("cuEventRecord", event, driver.CUstream(first))
            self._call("cuStreamWaitEvent", driver.CUstream(then), event, 0)
        finally:
            self._call("cuEventDestroy", event)

    def holds(self, address: int) -> bool:
        query, ordinal = int(driver.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL), ctypes.c_int(-1)
        with self._call.current():  # cuda-bindings 13.3 answers 0 for every card
            ctypes.CDLL(LIBRARY).cuPointerGetAttribute(ctypes.byref(ordinal), query, ctypes.c_uint64(address))
        return ordinal.value == self.dlpack_device[1]

    def finish_all(self) -> None:
        self._call("cuCtxSynchronize")
