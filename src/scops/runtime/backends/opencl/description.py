"""What an OpenCL driver says of a device, corrected by what is known of its chip."""

import contextlib
import re
import struct
from dataclasses import replace

import pyopencl as cl

from scops.runtime import chips
from scops.runtime.backends import nvidia
from scops.runtime.backends.opencl.calls import extensions, is_nvidia, raw_info, raw_kernel_info
from scops.runtime.backends.protocol import Hardware
from scops.runtime.chips import Chip
from scops.runtime.limits import Limits

_NVIDIA, _AMD, _INTEL = 0x10DE, 0x1002, 0x8086  # PCI vendors
_UUID_QUERY, _PCI_QUERY = 0x106A, 0x410F
_INTEL_ENGINES_QUERY, _INTEL_SPILLS_QUERY = 0x4254, 0x4109
_INTEL_SUBGROUP = 16  # the usual size
_CPU_FP64_RATE = 1 / 2
_FEWEST_INTEL_ENGINES = 8  # in a compute unit
_AMPERE_PTX_DRIVER, _TURING = 510, 75  # scops.h uses PTX 7.6 from capability 80 on


def hardware_of(device: cl.Device) -> Hardware:
    if device.type & cl.device_type.CPU:
        return Hardware(re.sub(r"^(pthread|cpu)-", "", device.name.strip()), "cpu")
    chip = _chip(device)
    return Hardware(
        name=_name(device, chip),
        kind="gpu",
        uuid=_uuid(device),
        pci=_pci(device),
        nvidia=device.vendor_id == _NVIDIA,
        speed=_compute_units(device) * device.max_clock_frequency * chip.lanes,
        amd=device.vendor_id == _AMD,
        chip=chip,
        has_watchdog=is_nvidia(device) and bool(device.kernel_exec_timeout_nv),
    )


def limits_of(device: cl.Device) -> Limits:
    is_cpu, capability = bool(device.type & cl.device_type.CPU), ptx_capability(device)
    reported = Limits(
        group_size=device.max_work_group_size,
        local_memory=device.local_mem_size,
        subgroup_width=nvidia.WARP if capability else 1,
        compute_units=_compute_units(device),
        registers=device.registers_per_block_nv if capability else 0,
        fp64_rate=_CPU_FP64_RATE if "cl_khr_fp64" in extensions(device) else 0,
        cache=device.global_mem_cache_size,  # NVIDIA and AMD report the first level
        memory=device.global_mem_size,
        largest_array=device.max_mem_alloc_size,
        is_cpu=is_cpu,
        coherent_groups=capability >= nvidia.COHERENT_GROUPS,
        async_copies=capability >= nvidia.ASYNC_COPIES,
        carry_flag=capability > 0,
        group_shape=tuple(device.max_work_item_sizes),
        shares_memory=is_cpu or bool(device.host_unified_memory),
    )
    if is_cpu:
        return reported
    chip = _chip(device)
    cache = max(reported.cache, chip.cache_per_unit * reported.compute_units)
    return chip.completed(replace(reported, cache=cache, declared_group_size=_declared_group_size(device)))


def ptx_capability(device: cl.Device) -> int:
    """The compute capability whose instructions NVIDIA's driver can assemble for the card; 0 under other drivers."""
    if not is_nvidia(device):
        return 0
    version = re.match(r"\d+", device.driver_version)
    return (
        min(_capability(device), _TURING) if version and int(version[0]) < _AMPERE_PTX_DRIVER else _capability(device)
    )


def private_memory(kernel: cl.Kernel, device: cl.Device) -> int:
    """The bytes that a work-item keeps outside its registers. Intel counts spills apart, and for a whole sub-group."""
    query, nbytes = cl.kernel_work_group_info, 0
    if not device.type & cl.device_type.CPU:
        with contextlib.suppress(cl.Error):
            nbytes = kernel.get_work_group_info(query.PRIVATE_MEM_SIZE, device)
        if device.vendor_id == _INTEL and (spills := raw_kernel_info(kernel, device, _INTEL_SPILLS_QUERY, 8)):
            nbytes += int.from_bytes(spills, "little") // _INTEL_SUBGROUP
    return nbytes


def _capability(device: cl.Device) -> int:
    return 10 * device.compute_capability_major_nv + device.compute_capability_minor_nv


def _is_amds(device: cl.Device) -> bool:
    """Whether this is a card under AMD's own driver."""
    return "cl_amd_device_attribute_query" in extensions(device) and device.vendor_id == _AMD


def _chip(device: cl.Device) -> Chip:
    if is_nvidia(device):
        return chips.nvidia(_capability(device), device.name)
    if device.vendor_id == _AMD:
        return chips.amd(device.name)
    if device.vendor_id == _INTEL:
        return chips.intel(device.name)
    return chips.apple(device.name) if device.name.startswith("Apple") else chips.UNKNOWN


def _name(device: cl.Device, chip: Chip) -> str:
    """AMD's driver gives the chip's name as the device's, such as gfx1030."""
    if not _is_amds(device):
        return device.name.strip()
    with contextlib.suppress(cl.Error):
        if board := device.board_name_amd.strip():
            return str(board)
    return f"{chip.name} ({device.name.strip().partition(':')[0]})"


def _compute_units(device: cl.Device) -> int:
    """Intel's driver counts vector engines, of which several share a group."""
    if device.vendor_id != _INTEL or device.type & cl.device_type.CPU:
        return device.max_compute_units
    engines = int.from_bytes(raw_info(device, _INTEL_ENGINES_QUERY, 4) or b"", "little")
    return max(1, device.max_compute_units // max(engines, _FEWEST_INTEL_ENGINES))


def _declared_group_size(device: cl.Device) -> int:
    """AMD's limit of 256 is only for kernels that declare no size. NVIDIA's compiler gets a register cap instead."""
    if is_nvidia(device):
        return 0
    return max(device.max_work_group_size, device.max_work_item_sizes[0] if _is_amds(device) else 0)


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
