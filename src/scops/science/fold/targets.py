"""Describes a device and its API in the terms by which OpenMM can find them again."""

import ctypes
import importlib
import sys
from dataclasses import dataclass

from scops.base.errors import InputError
from scops.runtime.backends.protocol import Kind, Offer
from scops.runtime.cards import APIS, DEBUG
from scops.runtime.device import Device

PRECISIONS = ("single", "mixed", "double")
PLATFORMS = {"cuda": "CUDA", "hip": "HIP", "opencl": "OpenCL"}


class Unreachable(InputError):
    """OpenMM cannot reach a device that scops sees."""


@dataclass(frozen=True)
class Target:
    api: str  # as users name it
    platform: str  # OpenMM's
    kind: Kind
    name: str = ""  # of the device, as this driver gives it
    index: int = 0  # among this driver's devices, in the driver's own order
    driver: str = ""  # the name of an OpenCL platform. Its index differs from one loader to another.
    precision: str | None = None


CPU = Target("cpu", "CPU", "cpu")  # OpenMM's own code for it, which uses no OpenCL driver
REFERENCE = Target("reference", "Reference", "cpu")


def target_of(device: Device, precision: str | None = None) -> Target:
    """The default precision is mixed, as in Folding@home's cores, if the device has FP64. Raises Unreachable."""
    if device.id == DEBUG:
        raise Unreachable("OpenMM cannot run in debug mode's simulator")
    offer, has_fp64 = device.offer, device.limits.fp64_rate > 0
    if precision in ("mixed", "double") and not has_fp64:
        raise Unreachable(f"{precision} precision needs FP64, which this device lacks: use --precision single")
    places = _opencl_places(offer) if offer.api == "opencl" else _ordinals(offer)
    if len(places) != 1:
        raise Unreachable("its driver gives it no UUID or PCI address that tells it from another card")
    precision = precision or ("mixed" if has_fp64 else "single")
    return Target(device.api, PLATFORMS[offer.api], device.kind, *places[0], precision)


def lend_opencl_loader(target: Target) -> None:
    """Makes OpenMM see the OpenCL drivers that scops sees. Call it before OpenMM is imported.

    The system's loader, which OpenMM links to, knows none that came in a wheel, and may ignore OCL_ICD_FILENAMES.
    """
    if target.platform == "OpenCL" and sys.platform == "linux" and "openmm" not in sys.modules:
        from pyopencl import _cl

        from scops.runtime.backends.opencl import drivers

        drivers.platforms()  # a loader looks for drivers only once
        ctypes.CDLL(_cl.__file__, ctypes.RTLD_GLOBAL)  # a global symbol wins over that of a library's own dependency


def _ordinals(offer: Offer) -> list[tuple[str, int, str]]:
    """CUDA and HIP list the fastest card first, and scops numbers cards in PCI order."""
    listed = importlib.import_module(APIS[offer.api]).survey().offers
    return [(each.hardware.name, index, "") for index, each in enumerate(listed) if each.hardware == offer.hardware]


def _opencl_places(offer: Offer) -> list[tuple[str, int, str]]:
    import pyopencl as cl

    from scops.runtime.backends.opencl import drivers

    places = []
    for platform in drivers.platforms():
        try:
            offers = [(device.name.strip(), drivers.offer_of(device)) for device in platform.get_devices()]
        except cl.Error:  # a driver whose hardware is absent
            continue
        for index, (name, each) in enumerate(offers):
            if (each.hardware, each.software()) == (offer.hardware, offer.software()):
                places.append((name, index, platform.name.strip()))
    return list(dict.fromkeys(places))  # a driver may be installed twice
