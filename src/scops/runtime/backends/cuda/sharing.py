"""Lends a card's memory to other CUDA libraries, and borrows theirs."""

from typing import Any

from cuda.bindings import driver

from scops.runtime.backends.cuda.calls import Context

_DLPACK_CUDA = 2


class CudaSharing:
    """CuPy and PyTorch use the primary context too, so their pointers and streams are valid in it."""

    def __init__(self, context: Context, ordinal: int, stream: Any) -> None:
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
        query = driver.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
        status, ordinal = self._call.unchecked("cuPointerGetAttribute", query, address)
        return bool(status == driver.CUresult.CUDA_SUCCESS and int(ordinal) == self.dlpack_device[1])

    def finish_all(self) -> None:
        self._call("cuCtxSynchronize")
