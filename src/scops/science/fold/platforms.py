"""Finds a target among OpenMM's platforms and devices, in the process that will use it."""

import os
from pathlib import Path
from typing import Any

import openmm

from scops.base.errors import DeviceError, missing_extra
from scops.base.worker import usable_cores
from scops.science.fold.targets import Target, Unreachable

_EXTRAS = {"CUDA": "fold-cuda", "HIP": "fold-hip"}
_NO_DRIVER = "OpenMM's OpenCL loader lists {listed}: register the driver '{driver}' with the system's loader"


def properties_of(target: Target) -> dict[str, str]:
    """What makes a context run on that device, and on no other. Raises Unreachable."""
    names = [openmm.Platform.getPlatform(index).getName() for index in range(openmm.Platform.getNumPlatforms())]
    if target.platform not in names:
        raise Unreachable(_why_absent(target))
    if target.platform == "Reference":
        return {}
    if target.platform == "CPU":  # left alone, it would start a thread for every core, even in a small container
        return {} if "OPENMM_CPU_THREADS" in os.environ else {"Threads": str(usable_cores())}
    properties = {"DeviceIndex": str(target.index), "Precision": str(target.precision)}
    if target.platform == "OpenCL":
        properties["OpenCLPlatformIndex"] = _opencl_platform(target)
    return properties


def confirm(context: Any, target: Target) -> None:
    """Raises DeviceError unless the context is where it was meant to be."""
    platform = context.getPlatform()
    name = platform.getPropertyValue(context, "DeviceName").strip() if target.name else ""
    if platform.getName() != target.platform or name not in (target.name, ""):  # HIP has no name for some cards
        raise DeviceError(f"OpenMM opened {name or 'another device'} ({platform.getName()}) in place of {target.name}")


def _opencl_platform(target: Target) -> str:
    try:
        listed = [dict(each) for each in openmm.Platform.getPlatformByName("OpenCL").getDevices()]
    except Exception as error:
        raise Unreachable(f"OpenMM cannot list OpenCL's devices: {error}") from None
    for each in listed:
        found = each["OpenCLPlatformName"].strip(), each["DeviceName"].strip(), each["DeviceIndex"]
        if found == (target.driver, target.name, str(target.index)):
            return str(each["OpenCLPlatformIndex"])
    names = ", ".join(f"{each['DeviceName'].strip()} ({each['OpenCLPlatformName'].strip()})" for each in listed)
    raise Unreachable(_NO_DRIVER.format(listed=f"only {names}" if names else "no device", driver=target.driver))


def _why_absent(target: Target) -> str:
    plug_in = f"OpenMM{target.platform}"
    for failure in openmm.Platform.getPluginLoadFailures():
        if f"{plug_in}." in failure.partition(": ")[0]:
            return f"OpenMM's {target.platform} plug-in does not load: {failure.partition(': ')[2].strip()}"
    is_loaded = any(Path(library).stem.endswith(plug_in) for library in openmm.pluginLoadedLibNames)
    if target.platform == "OpenCL" and is_loaded:
        return _NO_DRIVER.format(listed="no driver", driver=target.driver)
    if target.platform in _EXTRAS and not is_loaded:
        return missing_extra(_EXTRAS[target.platform], f"OpenMM's {target.platform} platform")
    return f"this build of OpenMM offers no {target.platform} platform here: reinstall it, and check the card's driver"
