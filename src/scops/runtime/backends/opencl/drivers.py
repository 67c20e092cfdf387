"""Loads the OpenCL drivers, and says which devices they offer."""

import contextlib
import functools
import importlib.metadata
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

import pyopencl as cl

from scops.base.errors import Error
from scops.base.store import Record
from scops.compiler.cache import cached
from scops.runtime.backends.opencl.backend import OpenCL
from scops.runtime.backends.opencl.calls import attempt, is_intel_cpu, unlisted_platforms
from scops.runtime.backends.opencl.description import hardware_of, limits_of
from scops.runtime.backends.probe import run_isolated
from scops.runtime.backends.protocol import Offer, Survey

# A word in a platform's name, and what scops calls that driver. The best come first.
_DRIVERS = {
    "nvidia": "nvidia",
    "amd": "amd",
    "intel": "intel",
    "apple": "apple",
    "rusticl": "rusticl",
    "portable computing language": "pocl",
}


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
            found = cl.get_platforms()
        except cl.Error:  # the loader's way of saying that there are none
            found = []
    if (library := _wanted_intel_library()) and not any(map(_has_intel_cpu, found)):
        found += unlisted_platforms(library)  # Windows' loader ignores the variable in an elevated terminal
    return list({platform.int_ptr: platform for platform in found}.values())


def _has_intel_cpu(platform: cl.Platform) -> bool:
    with contextlib.suppress(cl.Error):
        return any(map(is_intel_cpu, platform.get_devices()))
    return False


def _wanted_intel_library() -> Path | None:
    user_chose_one_driver = (vendors := os.environ.get("OCL_ICD_VENDORS")) and not Path(vendors).is_dir()
    return None if user_chose_one_driver else _intel_library()


@contextlib.contextmanager
def _intel_wheel_visible() -> Iterator[None]:
    """The .icd file in Intel's wheel holds a dead path, so name the library to the loader while it starts."""
    library, before = _wanted_intel_library(), os.environ.get("OCL_ICD_FILENAMES")
    listed = before.split(os.pathsep) if before else []
    if library is None or library in [Path(path).resolve() for path in listed]:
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
    hardware = hardware_of(device)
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
