"""2-D images of floats in CUDA arrays, whose tiled layout reads a column as fast as a row, as NVIDIA's OpenCL does."""

import contextlib
from typing import Any

from cuda.bindings import driver

from scops.compiler import passing
from scops.runtime.backends.cuda.calls import CudaContext, attribute
from scops.runtime.backends.cuda.textures import CHANNELS, filtering_texture
from scops.runtime.backends.protocol import Bytes, ImageLayout, Resource

_MEMORY = driver.CUmemorytype


class _Tiled(bytes):
    """The argument for a kernel, with what a copy needs."""

    array: Any
    row_bytes: int
    rows: int


def suits(card: Any, layout: ImageLayout) -> bool:
    limits = (attribute(card, f"MAXIMUM_SURFACE2D_{axis}") for axis in ("WIDTH", "HEIGHT"))
    is_float_plane = (layout.kind, layout.type) == ("2d", "FLOAT")
    return is_float_plane and all(length <= limit for length, limit in zip(layout.size, limits, strict=True))


class TiledImages:
    def __init__(self, context: CudaContext, stream: Any) -> None:
        self._call, self._stream = context, stream

    def allocate(self, layout: ImageLayout) -> Resource:
        call, shape, memory = self._call, driver.CUDA_ARRAY3D_DESCRIPTOR(), driver.CUDA_RESOURCE_DESC()
        shape.Width, shape.Height = layout.size
        shape.Format, shape.NumChannels = driver.CUarray_format.CU_AD_FORMAT_FLOAT, CHANNELS[layout.order]
        shape.Depth, shape.Flags = 0, driver.CUDA_ARRAY3D_SURFACE_LDST
        with contextlib.ExitStack() as cleanup:
            cleanup.callback(call, "cuArrayDestroy", array := call("cuArray3DCreate", shape))
            memory.resType, memory.res.array.hArray = driver.CUresourcetype.CU_RESOURCE_TYPE_ARRAY, array
            cleanup.callback(call, "cuSurfObjectDestroy", surface := int(call("cuSurfObjectCreate", memory)))
            texture = filtering_texture(call, memory)
            cleanup.callback(texture.release)
            format = passing.image_format(layout.order, layout.type) | passing.TILED
            image = _Tiled(passing.image_argument(surface, layout.size, format, texture.handle))
            image.array, image.row_bytes, image.rows = array, 4 * shape.NumChannels * shape.Width, shape.Height
            return Resource(image, cleanup.pop_all().close)

    def upload(self, target: Any, data: Bytes) -> None:
        self.copy(target, data, 0)
        self._call("cuStreamSynchronize", self._stream)

    def download(self, source: Any, out: Bytes) -> None:
        self.copy(out, source, 0)
        self._call("cuStreamSynchronize", self._stream)

    def copy(self, target: Any, source: Any, offset: int) -> None:
        plan, image = driver.CUDA_MEMCPY2D(), target if isinstance(target, _Tiled) else source
        plan.WidthInBytes = plan.srcPitch = plan.dstPitch = image.row_bytes
        plan.Height = image.rows
        for side, place in (("dst", target), ("src", source)):
            if isinstance(place, _Tiled):
                kind, field, value = _MEMORY.CU_MEMORYTYPE_ARRAY, "Array", place.array
            elif isinstance(place, int):
                kind, field, value = _MEMORY.CU_MEMORYTYPE_DEVICE, "Device", place + offset
            else:
                kind, field, value = _MEMORY.CU_MEMORYTYPE_HOST, "Host", place.ctypes.data
            setattr(plan, f"{side}MemoryType", kind)
            setattr(plan, side + field, value)
        self._call("cuMemcpy2DAsync", plan, self._stream)
