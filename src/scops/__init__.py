"""One OpenCL C source on CUDA, HIP, OpenCL or a CPU. The public interface is `__all__` and nothing else."""

from importlib import import_module
from typing import TYPE_CHECKING

from scops.base.errors import CompileError, Error, KernelFault

__all__ = [
    "CompileError",
    "Error",
    "FunctionTable",
    "KernelFault",
    "LocalMemory",
    "Sampler",
    "Workload",
    "cw_search",
    "device",
    "devices",
    "ll",
    "pm1",
    "prp",
    "pulsar_search",
    "trial_factor",
    "tune",
]

# These are imported on first use, so that `import scops` loads neither NumPy nor a driver.
_HOMES = {
    "FunctionTable": "scops.runtime.expressions.table",
    "LocalMemory": "scops.runtime.launch.arguments",
    "Sampler": "scops.runtime.memory.image",
    "Workload": "scops.bench.workload",
    "cw_search": "scops.science.interface",
    "device": "scops.runtime.discovery",
    "devices": "scops.runtime.discovery",
    "ll": "scops.gimps.scheduler.direct",
    "pm1": "scops.gimps.scheduler.direct",
    "prp": "scops.gimps.scheduler.direct",
    "pulsar_search": "scops.science.interface",
    "trial_factor": "scops.gimps.scheduler.direct",
    "tune": "scops.runtime.tuning.user_kernel",
}

if TYPE_CHECKING:
    from scops.bench.workload import Workload
    from scops.gimps.scheduler.direct import ll, pm1, prp, trial_factor
    from scops.runtime.discovery import device, devices
    from scops.runtime.expressions.table import FunctionTable
    from scops.runtime.launch.arguments import LocalMemory
    from scops.runtime.memory.image import Sampler
    from scops.runtime.tuning.user_kernel import tune
    from scops.science.interface import cw_search, pulsar_search
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'scops' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name]), name)

    def __dir__() -> list[str]:
        return sorted(__all__)
