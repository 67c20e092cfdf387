"""How much work a step has. It depends on the card, and never on the API."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from scops.runtime.device import Device
from scops.runtime.discovery import exact_device
from scops.runtime.limits import Limits

MIB = 1 << 20
_BEYOND_UNREPORTED_CACHES = 64 * MIB
_BYTES_A_UNIT = 16 * MIB  # so that a card with few compute units, and a narrow bus, gets small arrays
_MEMORY_SHARE = 16  # every API holds up to three arrays at once
_EASY_SHARE = 64  # where the cache asks for no more, so that several workloads can be prepared side by side
_MOST_GFLOPS_A_UNIT = 2048  # 256 lanes at 4 GHz


@dataclass(frozen=True)
class Sizes:
    limits: Limits
    quick: bool

    @classmethod
    def of(cls, device: Device, quick: bool) -> Self:
        return cls.agreed([exact_device(device.id, api).limits for api in device.apis], quick)

    @classmethod
    def agreed(cls, views: Sequence[Limits], quick: bool) -> Self:
        """The APIs of a card disagree on its limits, so all take those of the first, cut to what each allows."""
        limits = replace(
            views[0],
            group_size=min(view.group_size for view in views),
            memory=min(view.memory for view in views),
            largest_array=min(view.largest_array for view in views),
            cache=max(view.cache for view in views),
            shares_memory=any(view.shares_memory for view in views),
        )
        return cls(limits, quick)

    @property
    def group(self) -> int:
        return power_of_two_below(min(256, self.limits.group_size))

    @property
    def array(self) -> int:
        """The bytes of an array that streams from memory: four times the cache or more, where they fit."""
        limits = self.limits
        beyond_cache = (2 if self.quick and limits.is_cpu else 4) * limits.cache
        lasting = 0 if limits.shares_memory else min(limits.compute_units * _BYTES_A_UNIT, limits.memory // _EASY_SHARE)
        wanted = max(power_of_two_below(2 * max(beyond_cache, _BEYOND_UNREPORTED_CACHES) - 1), lasting)
        most = (256 if limits.shares_memory else 1024) * MIB
        return power_of_two_below(min(wanted, most, limits.memory // _MEMORY_SHARE, limits.largest_array))

    @property
    def transfer(self) -> int:
        return min(self.array, (64 if self.quick else 256) * MIB)

    @property
    def flops(self) -> int:
        """The operations of an FP32 launch: 1 ms on 128 lanes a unit at 2 GHz, and 33 ms on 8 at 1 GHz."""
        return (2**26 if self.limits.is_cpu else 2**29) * self.limits.compute_units

    @property
    def most_gflops(self) -> float:
        return _MOST_GFLOPS_A_UNIT * self.limits.compute_units


def power_of_two_below(number: int) -> int:
    """The largest power of two that does not exceed the number."""
    return 1 << number.bit_length() - 1


def in_mib(nbytes: int) -> str:
    return f"{nbytes / MIB:.4g} MiB"
