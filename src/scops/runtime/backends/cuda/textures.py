"""Texture objects, through which the card's own hardware filters an image that lies in plain memory."""

from typing import Any

from cuda.bindings import driver

from scops.runtime.backends.cuda.calls import CudaContext, attribute
from scops.runtime.backends.protocol import ImageLayout, Resource

CHANNELS = {"R": 1, "RG": 2, "RGBA": 4}
_FORMATS = {  # that can be filtered: CUDA's name, and the bytes of a channel
    "UNORM_INT8": ("UNSIGNED_INT8", 1),
    "UNORM_INT16": ("UNSIGNED_INT16", 2),
    "SNORM_INT8": ("SIGNED_INT8", 1),
    "SNORM_INT16": ("SIGNED_INT16", 2),
    "HALF_FLOAT": ("HALF", 2),
    "FLOAT": ("FLOAT", 4),
}
_WIDEST_PIXEL = 8  # the hardware filters four floats at a quarter of its rate, which four plain loads can match


def linear_texture(context: CudaContext, card: Any, address: int, layout: ImageLayout) -> Resource | None:
    """A texture with linear filtering, clamped edges and coordinates in pixels; or None if the image does not suit."""
    if layout.kind != "2d" or layout.type not in _FORMATS:
        return None
    (name, channel_bytes), channels, (width, height) = _FORMATS[layout.type], CHANNELS[layout.order], layout.size
    pitch = width * channels * channel_bytes
    if (
        channels * channel_bytes > _WIDEST_PIXEL
        or address % attribute(card, "TEXTURE_ALIGNMENT")
        or pitch % attribute(card, "TEXTURE_PITCH_ALIGNMENT")
        or width > attribute(card, "MAXIMUM_TEXTURE2D_LINEAR_WIDTH")
        or height > attribute(card, "MAXIMUM_TEXTURE2D_LINEAR_HEIGHT")
    ):
        return None
    memory = driver.CUDA_RESOURCE_DESC()
    memory.resType, rows = driver.CUresourcetype.CU_RESOURCE_TYPE_PITCH2D, memory.res.pitch2D
    rows.devPtr, rows.width, rows.height, rows.pitchInBytes = address, width, height, pitch
    rows.format, rows.numChannels = getattr(driver.CUarray_format, f"CU_AD_FORMAT_{name}"), channels
    return filtering_texture(context, memory)


def filtering_texture(context: CudaContext, memory: Any) -> Resource:
    sampler = driver.CUDA_TEXTURE_DESC()
    sampler.addressMode = [driver.CUaddress_mode.CU_TR_ADDRESS_MODE_CLAMP] * 3
    sampler.filterMode = driver.CUfilter_mode.CU_TR_FILTER_MODE_LINEAR
    handle = int(context("cuTexObjectCreate", memory, sampler, None))
    return Resource(handle, lambda: context("cuTexObjectDestroy", handle))
