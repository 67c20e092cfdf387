"""Forward FFTs on a device: out[k] = sum over n of in[n] exp(-2 pi i n k / length), both in natural order.

    fft = Transforms(device, shortlist(length, device.limits, batch)[0], batch)
    fft.run([x], [y])  # complex64 arrays of (batch, length), which may be the same one

A caller can replace the load or the store, and so save a pass over memory for each: see `End` and pass.cl.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from scops.base.errors import InputError
from scops.compiler.source import Source
from scops.fft.large.passes import FftPass
from scops.fft.large.plan import FftPlan
from scops.runtime.device import Device
from scops.runtime.launch.arguments import LocalMemory
from scops.runtime.program import Kernel


@dataclass(frozen=True)
class End:
    """OpenCL C that defines `FUNCTION void load(cx *v, local void *spare, <parameters>)`, or the like `store`."""

    code: str
    parameters: tuple[str, ...]  # declarations, such as "global const float *weights"


LOAD_ARRAY = End('#include "load_array.cl"', ("global const cx *in",))
STORE_ARRAY = End('#include "store_array.cl"', ("global cx *out",))


def source(one: FftPass, subgroup_width: int, load: End = LOAD_ARRAY, store: End = STORE_ARRAY) -> Source:
    headers, lines = one.headers(subgroup_width), []
    for name, end in (("load", load if one.is_first else LOAD_ARRAY), ("store", store if one.is_last else STORE_ARRAY)):
        names = (parameter.replace("*", " ").split()[-1] for parameter in end.parameters)
        lines.append(f"#define {name.upper()}_PARAMETERS {', '.join(end.parameters)}")
        lines.append(f"#define {name.upper()}_ARGUMENTS {', '.join(names)}")
        headers[f"{name}.h"] = end.code
    text = headers["pass.cl"].replace("fft_pass", one.kernel)
    return Source(text, "pass.cl", headers=headers | {"ends.h": "\n".join(lines)})


def work_bytes(plan: FftPlan, batch: int) -> int:
    """What `Transforms` allocates."""
    return 8 * batch * plan.length * (len(plan.factors) > 1)


class Transforms:
    """Up to `batch` at a time. Between the passes they stay in the device's cache if they fill under half of it."""

    def __init__(
        self, device: Device, plan: FftPlan, batch: int = 1, load: End = LOAD_ARRAY, store: End = STORE_ARRAY
    ) -> None:
        self.plan, self.batch, limits = plan, batch, device.limits
        self.passes = [FftPass(plan, number) for number in range(len(plan.factors))]
        self._work = [device.empty((batch, plan.length), np.complex64)] if len(self.passes) > 1 else []

        def build(one: FftPass) -> tuple[Kernel, LocalMemory]:
            registers = plan.registers if limits.registers else None
            program = device.build(source(one, limits.subgroup_width, load, store), registers, overlapping=True)
            return program[one.kernel], LocalMemory(one.local_bytes)

        with ThreadPoolExecutor() as pool:
            self._kernels = list(pool.map(build, self.passes))

    def run(
        self, load_arguments: Sequence[object], store_arguments: Sequence[object], count: int | None = None
    ) -> None:
        """Queues the first `count` transforms, by default all. It can be recorded."""
        count, group = self.batch if count is None else count, self.plan.group_size
        if not 0 < count <= self.batch:
            raise InputError(f"these FFTs were prepared for 1 to {self.batch} at a time, not {count}")
        for one, (kernel, memory) in zip(self.passes, self._kernels, strict=True):
            loaded = load_arguments if one.is_first else self._work
            stored = store_arguments if one.is_last else self._work
            kernel(memory, *loaded, *stored, global_size=count * self.plan.groups * group, local_size=group)
