from types import SimpleNamespace

import pytest

from scops.runtime.backends.protocol import KernelEntry, Launch
from scops.runtime.tracing.checked_call import CheckedCall
from scops.runtime.tracing.kernel_usage import occupancy, usage_of
from scops.runtime.tracing.trace import KernelUsage

LOG = """ptxas info    : Compiling entry function 'other' for 'sm_90'
ptxas info    : Used 8 registers
ptxas info    : Compiling entry function 'trace' for 'sm_90'
ptxas info    : Function properties for trace
ptxas         .     48 bytes stack frame, 40 bytes spill stores, 44 bytes spill loads
ptxas info    : Used 128 registers, used 1 barriers, 1024 bytes smem"""


@pytest.mark.parametrize(("log", "expected"), [(LOG, (128, 40, 1536, 0.25)), ("", (None, None, 1536, None))])
def test_registers_come_from_the_builds_log_and_are_not_guessed_without_one(log, expected):
    entry = KernelEntry("trace", None, (SimpleNamespace(kind="local"), SimpleNamespace(kind="scalar")), 1024, 1024)
    queue = SimpleNamespace(backend=SimpleNamespace(capability=90, limits=SimpleNamespace(local_memory=4096)))
    code = SimpleNamespace(log=log, ptx=b".entry trace() { fma.rn.f32 %f1, %f1, %f1, %f1; }")
    kernel = SimpleNamespace(_code_for=lambda *_: code, _queue=queue)
    call = SimpleNamespace(kernel=kernel, launch=Launch(entry, (64, 64), (16, 16), [512, b"four"]))
    assert usage_of(call) == KernelUsage("trace", *expected, 4096, {"float": 1})


@pytest.mark.parametrize(
    ("launch", "expected"),
    [
        ((70, 128, 37, 0), 0.75),  # 37 registers round up to 40, which leaves room for 48 sub-groups
        ((70, 320, 37, 0), 0.625),
        ((90, 256, 32, 0), 1.0),
        ((90, 32, 16, 0), 0.5),  # 32 groups at most
        ((90, 256, 32, 48 << 10), 0.5),  # four fit in 228 KiB
        ((0, 256, 32, 0), None),
    ],
)
def test_occupancy_is_held_down_by_registers_groups_and_local_memory(launch, expected):
    assert occupancy(*launch) == expected


def test_either_of_nvidias_apis_tells_a_kernels_instructions_and_no_other_does(device):
    kernel = device.compile("kernel void k(global float *x) { *x = fma(x[1], x[2], x[3]); }")["k"]
    usage = usage_of(CheckedCall.from_arguments(kernel, device.zeros(4, "f4"), global_size=1, local_size=1))
    assert usage.instructions == ({"memory": 4, "float": 1} if device._open().backend.capability else None)
    assert usage.local_limit == device.limits.local_memory
