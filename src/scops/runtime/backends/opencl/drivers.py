"""Loads the OpenCL drivers, and says which devices they offer."""

import contextlib
import functools
import importlib.metadata
import os
import re
import shutil
import struct
from collections.abc import Iterator
from pathlib import Path

import pyopencl as cl

from scops.base.errors import Error
from scops.base.store import Record
from scops.compiler.cache import cached
from scops.runtime.backends import nvidia
from scops.runtime.backends.opencl.backend import OpenCL, limits_of
from scops.runtime.backends.opencl.calls import attempt, extensions, is_nvidia, raw_info
from scops.runtime.backends.probe import run_isolated
from scops.runtime.backends.protocol import Hardware, Offer, Survey

# A word in a platform's name, and what scops calls that driver. The best come first.
_DRIVERS = {
    "nvidia": "nvidia",
    "amd": "amd",
    "intel": "intel",
    "apple": "apple",
    "rusticl": "rusticl",
    "portable computing language": "pocl",
}
_LANES = {0x10DE: nvidia.LANES, 0x1002: 64}  # FP32 lanes in a compute unit, by PCI vendor; others have about 8
_UUID_QUERY, _PCI_QUERY = 0x106A, 0x410F


def survey() -> Survey:
    offers: list[Offer] = []
    for platform in sorted(platforms(), key=_rank):
        if platform.name != "Oclgrind":  # a simulator that claims to be a GPU
            with contextlib.suppress(cl.Error):  # a driver whose hardware is absent or broken
                devices = [d for d in platform.get_devices() if d.type & (cl.device_type.GPU | cl.device_type.CPU)]
                offers += [offer_of(device) for device in devices]
    return Survey(offers)


def platforms() -> list[cl.Platform]:
    if listed := os.environ.get("OCL_ICD_FILENAMES"):
        os.putenv("OCL_ICD_FILENAMES", listed)  # another loader, such as OpenMM's, may have cut the C library's copy
    else:  # an empty list means the same as none, but corrupts the loader's heap
        os.environ.pop("OCL_ICD_FILENAMES", None)
    with _intel_wheel_visible():
        try:
            return list({platform.int_ptr: platform for platform in cl.get_platforms()}.values())
        except cl.Error:  # the loader's way of saying that there are none
            return []


@contextlib.contextmanager
def _intel_wheel_visible() -> Iterator[None]:
    """The .icd file in Intel's wheel holds a dead path, so name the library to the loader while it starts."""
    library, before = _intel_library(), os.environ.get("OCL_ICD_FILENAMES")
    listed, vendors = before.split(os.pathsep) if before else [], os.environ.get("OCL_ICD_VENDORS")
    user_chose_one_driver = vendors and not Path(vendors).is_dir()
    if library is None or user_chose_one_driver or library in [Path(path).resolve() for path in listed]:
        yield
        return
    os.environ["OCL_ICD_FILENAMES"] = os.pathsep.join([*listed, str(library)])
    try:
        yield
    finally:
        if before is None:
            del os.environ["OCL_ICD_FILENAMES"]
        else:
            os.environ["OCL_ICD_FILENAMES"] = before


def _intel_library() -> Path | None:
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        for file in importlib.metadata.files("intel-opencl-rt") or ():
            if file.name in ("libintelocl.so", "intelocl64.dll"):
                return Path(file.locate()).resolve()
    return None


def _driver(platform: cl.Platform) -> str:
    name = platform.name.lower()
    return next((_DRIVERS[word] for word in _DRIVERS if word in name), re.split(r"\W", name)[0] or "other")


def _rank(platform: cl.Platform) -> tuple[int, list[int]]:
    """Better drivers first, and of two alike the newer."""
    order = [*_DRIVERS.values(), _driver(platform)]
    return order.index(_driver(platform)), [-int(number) for number in re.findall(r"\d+", platform.version)]


def offer_of(device: cl.Device) -> Offer:
    driver, name = _driver(device.platform), device.name.strip()
    if device.type & cl.device_type.CPU:
        hardware = Hardware(re.sub(r"^(pthread|cpu)-", "", name), "cpu")
    else:
        speed = device.max_compute_units * device.max_clock_frequency * _LANES.get(device.vendor_id, 8)
        from_nvidia, from_amd = device.vendor_id == 0x10DE, device.vendor_id == 0x1002
        hardware = Hardware(name, "gpu", _uuid(device), _pci(device), from_nvidia, speed, amd=from_amd)
    needs_trial = driver == "pocl" and hardware.kind == "cpu"
    probe = functools.cache(lambda: _trial_obstacle(device.platform.version, name) if needs_trial else None)
    return Offer(
        hardware,
        api="opencl",
        driver=driver,
        open=lambda: OpenCL(device),
        limits=attempt(f"describe {name}")(lambda: limits_of(device)),
        software=lambda: f"{device.platform.version}, driver {device.driver_version}",
        obstacle=_obstacle(device),
        probe=probe,
    )


def _obstacle(device: cl.Device) -> str | None:
    version = re.search(r"(\d+)\.(\d+)", device.version)
    if version and (int(version[1]), int(version[2])) < (1, 2):
        return f"this driver offers OpenCL {version[0]} and scops needs 1.2: install a newer driver"
    if not device.available:
        return "the driver reports the device as unavailable: close the program that holds it, or restart"
    if not device.compiler_available:
        return "this driver has no compiler: install the vendor's full OpenCL driver"
    return None


def _uuid(device: cl.Device) -> bytes | None:
    uuid = raw_info(device, _UUID_QUERY, 16) if "cl_khr_device_uuid" in extensions(device) else None
    return uuid if uuid and any(uuid) else None


def _pci(device: cl.Device) -> tuple[int, int, int] | None:
    if "cl_khr_pci_bus_info" in extensions(device) and (answer := raw_info(device, _PCI_QUERY, 16)):
        domain, bus, slot, _ = struct.unpack("4I", answer)
        return domain, bus, slot
    with contextlib.suppress(cl.Error):
        if is_nvidia(device):
            domain = 0
            with contextlib.suppress(cl.Error):  # old drivers do not say
                domain = device.pci_domain_id_nv
            return domain, device.pci_bus_id_nv, device.pci_slot_id_nv >> 3
        if "cl_amd_device_attribute_query" in extensions(device):
            return 0, device.topology_amd.bus & 0xFF, device.topology_amd.device
    return None


def _trial_obstacle(version: str, processor: str) -> str | None:
    """PoCL links at the first launch and aborts the process if it cannot, so that launch is tried in another one."""

    def launch() -> Record:
        return run_isolated(_launch_a_kernel, version, environment={"POCL_KERNEL_CACHE": "0"})

    try:
        cached(["pocl trial", version, processor, shutil.which("ld") or ""], launch)
    except Error:
        return (
            "PoCL fails on a trial kernel; it needs a processor that it knows, a linker and the C library's "
            "development files: install gcc, or use the driver in the 'cpu' extra"
        )
    return None


def _launch_a_kernel(version: str) -> None:
    context = cl.Context([next(p for p in cl.get_platforms() if p.version == version).get_devices()[0]])
    queue = cl.CommandQueue(context)
    program = cl.Program(context, "kernel void trial() {}").build(cache_dir=False)  # type: ignore[arg-type]
    cl.Kernel(program, "trial")(queue, (1,), (1,))
    queue.finish()
