"""Consumer cards as their drivers describe them. The back ends' own code turns each description into limits."""

from dataclasses import dataclass
from types import SimpleNamespace
from unittest import mock

import pyopencl as cl

from scops.runtime.backends.hip import backend as hip
from scops.runtime.backends.opencl import description

KB, MB, GB = 1 << 10, 1 << 20, 1 << 30


@dataclass(frozen=True)
class RealCard:
    name: str
    memory: int
    units: int  # as its drivers count them
    mhz: int

    apis = ("opencl",)

    def limits(self, api):
        with self._raw_queries():
            return getattr(self, f"_{api}_limits")()

    def hardware(self):
        with self._raw_queries():
            return description.hardware_of(self.opencl())

    def opencl(self, platform, vendor_id, extensions, **answers):
        usual = {
            "name": self.name,
            "type": cl.device_type.GPU,
            "max_compute_units": self.units,
            "max_clock_frequency": self.mhz,
            "global_mem_size": self.memory,
            "max_mem_alloc_size": self.memory // 4,
            "max_work_group_size": 1024,
            "max_work_item_sizes": [1024] * 3,
            "host_unified_memory": False,
        }
        platform = SimpleNamespace(name=platform)
        return SimpleNamespace(platform=platform, vendor_id=vendor_id, extensions=extensions, **usual | answers)

    def _opencl_limits(self):
        return description.limits_of(self.opencl())

    def _raw_queries(self):
        """Only Intel's driver is asked, for the 16 vector engines of an Xe core."""
        return mock.patch.object(description, "raw_info", return_value=(16).to_bytes(4, "little"))


@dataclass(frozen=True)
class GeForce(RealCard):
    capability: int
    local_kb: int  # that a group may opt in to
    l2: int
    driver: str = "580.95"

    apis = property(lambda card: ("cuda", "opencl") if card.capability >= 50 else ("opencl",))

    def opencl(self):
        return super().opencl(
            "NVIDIA CUDA",
            0x10DE,
            "cl_khr_fp64 cl_nv_device_attribute_query",
            driver_version=self.driver,
            compute_capability_major_nv=self.capability // 10,
            compute_capability_minor_nv=self.capability % 10,
            registers_per_block_nv=65536,
            kernel_exec_timeout_nv=True,
            pci_domain_id_nv=0,
            pci_bus_id_nv=1,
            pci_slot_id_nv=0,
            local_mem_size=48 * KB,
            global_mem_cache_size=self.units * 32 * KB,
        )

    def _cuda_limits(self):
        from scops.runtime.backends.cuda import backend as cuda

        answers = {
            "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN": self.local_kb * KB,
            "MULTIPROCESSOR_COUNT": self.units,
            "MAX_REGISTERS_PER_MULTIPROCESSOR": 65536,
            "L2_CACHE_SIZE": self.l2,
            "INTEGRATED": 0,
        }
        with mock.patch.multiple(
            cuda,
            attribute=lambda card, name: answers.get(name, 1024),
            call=lambda *_: self.memory,
            capability=lambda card: self.capability,
            card_name=lambda card: self.name,
        ):
            return cuda.limits_of(0)


@dataclass(frozen=True)
class Radeon(RealCard):
    chip: str
    l2: int
    opencl_name: str
    local_kb: int = 64

    apis = property(lambda card: ("opencl",) if card.chip == "gfx803" else ("hip", "opencl"))

    def opencl(self):
        return super().opencl(
            "AMD Accelerated Parallel Processing",
            0x1002,
            "cl_khr_fp64 cl_amd_device_attribute_query",
            name=self.opencl_name,
            board_name_amd=self.name,
            topology_amd=SimpleNamespace(bus=3, device=0),
            max_work_group_size=256,
            max_mem_alloc_size=self.memory * 85 // 100,
            local_mem_size=self.local_kb * KB,
            global_mem_cache_size=16 * KB,
        )

    def _hip_limits(self):
        answers = {
            "MaxSharedMemoryPerBlock": 64 * KB,
            "WarpSize": 64 if self.chip.startswith("gfx9") else 32,
            "MultiprocessorCount": self.units,
            "L2CacheSize": self.l2,
            "Integrated": 0,
        }
        with (
            mock.patch.multiple(hip, attribute=lambda card, name: answers.get(name, 1024), ask=lambda *_: self.memory),
            mock.patch.object(hip, "target", return_value=self.opencl_name),
        ):
            return hip.limits_of(0)


class Arc(RealCard):
    def opencl(self):
        sizes = {"local_mem_size": 64 * KB, "global_mem_cache_size": 16 * MB}
        return super().opencl("Intel(R) OpenCL Graphics", 0x8086, "cl_intel_device_attribute_query", **sizes)


class Apple(RealCard):
    def opencl(self):
        sizes = {"max_work_group_size": 256, "max_work_item_sizes": [256] * 3, "local_mem_size": 32 * KB}
        return super().opencl("Apple", 0x1027F00, "", global_mem_cache_size=0, host_unified_memory=True, **sizes)


CARDS = {
    "GTX 770M": GeForce("GeForce GTX 770M", 3 * GB, 5, 797, 30, 48, 384 * KB, "425.31"),
    "GTX 1050": GeForce("NVIDIA GeForce GTX 1050", 2 * GB, 5, 1455, 61, 48, 1 * MB),
    "GTX 1660": GeForce("NVIDIA GeForce GTX 1660", 6 * GB, 22, 1785, 75, 64, 1536 * KB),
    "RTX 3070": GeForce("NVIDIA GeForce RTX 3070", 8 * GB, 46, 1725, 86, 99, 4 * MB),
    "RTX 4090": GeForce("NVIDIA GeForce RTX 4090", 24 * GB, 128, 2520, 89, 99, 72 * MB),
    "RX 480": Radeon("Radeon (TM) RX 480 Graphics", 8 * GB, 36, 1266, "gfx803", 2 * MB, "Ellesmere", 32),
    "Radeon VII": Radeon("AMD Radeon VII", 16 * GB, 60, 1801, "gfx906", 4 * MB, "gfx906:sramecc+:xnack-"),
    "RX 6800": Radeon("AMD Radeon RX 6800", 16368 * MB, 30, 2105, "gfx1030", 4 * MB, "gfx1030"),
    "RX 7900 XTX": Radeon("AMD Radeon RX 7900 XTX", 24 * GB, 48, 2500, "gfx1100", 6 * MB, "gfx1100"),
    "Arc A770": Arc("Intel(R) Arc(TM) A770 Graphics", 16 * GB, 512, 2400),
    "Apple M2": Apple("Apple M2", 5461 * MB, 10, 1000),
}
H100 = GeForce("NVIDIA H100 80GB HBM3", 80 * GB, 132, 1980, 90, 227, 50 * MB)
ROUTES = [(name, api) for name, card in CARDS.items() for api in card.apis]
