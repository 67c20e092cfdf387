import numpy as np
import pytest

from compilers import nvrtc_for
from scops.base.errors import InputError
from scops.bench.explain.contention import ContentionLoad
from scops.bench.explain.instrument import INSTRUMENTED, instrument
from scops.compiler.cuda import compile_for_cuda
from scops.compiler.source import Source
from scops.runtime.tracing.tracer import Tracer, first_calls

# Each group reverses its run and adds 1; the last work-items leave early. The rest is there to mislead.
AWKWARD = Source(
    """
    #include "parts.h"
    // kernel void reverse(int not_this_one) { {
    #ifdef NEVER
    kernel void reverse(void) { no such thing; }
    #else
    kernel __attribute__((reqd_work_group_size(8, 1, 1)))
    void reverse(PARAMETERS) {
      local uint run[8];
      run[get_local_id(0)] = data[get_global_id(0)];
      barrier(CLK_LOCAL_MEM_FENCE);
      LEAVE_IF(get_global_id(0) >= count);
    #if k
      if ('}' == count) {
    #else
      if (count) {
    #endif
        const uint turned = run[7 - get_local_id(0)];
        data[get_global_id(0)] = turned + a;
      }
    }
    #endif
    """,
    defines={"a": 1, "k": 0, "plan": "!"},
    headers={"parts.h": "#define PARAMETERS global uint *data, uint count\n#define LEAVE_IF(c) if (c) return\n"},
)


def test_a_contention_load_of_every_kind_takes_time_and_changes_no_result(device):
    if "pocl" in device._route.offer.driver:
        pytest.skip("PoCL takes minutes to compile it, and explain gives a CPU no contention load")
    start, reverse = np.arange(4096, dtype=np.uint32), device.build(AWKWARD)["reverse"]
    data, expected = device.array(start), np.r_[start.reshape(-1, 8)[:, ::-1].ravel()[:4000] + 1, start[4000:]]

    def step():
        data.set(start)
        reverse(data, 4000, global_size=4096)

    load = ContentionLoad(device, first_calls(device, step), 1)
    for unit in load.units:
        turns = load.turns_for(unit, 2e-3)
        assert turns < 1e6, f"the compiler has removed the {unit} load"
        Tracer(device, lambda call, unit=unit, turns=turns: load.loaded(call, unit, turns)).follow(step)
        load.alone(unit, turns)
        assert (data.get() == expected).all(), unit


def test_a_group_that_returns_early_still_takes_the_load_that_comes_last(cpu):
    source = Source("kernel void leave(global int *x) { if (*x == 0) return; *x = 2; }")
    instrumented, x, buffer = (
        cpu.build(instrument(source, "leave"))[INSTRUMENTED],
        cpu.zeros(1, np.int32),
        cpu.zeros(2048, np.uint32),
    )
    plan, shape = (
        (4, 1, 0, 0),
        (511, 1 << 31, 0x0FFFFFFF, 0),
    )  # odd groups come last; group 0 has nothing to store
    instrumented(x, buffer, plan, shape, global_size=1, local_size=1)
    assert buffer.get()[0] == 0
    instrumented(x, buffer, plan, shape, global_size=2, local_size=1)
    assert buffer.get()[0] == sum(stirred(start, 0x9E3779B9) for start in range(4)) % 2**32


def stirred(x, key):
    for _ in range(4):
        x = (x << 7 | x >> 25) % 2**32 ^ key
    return x


def test_a_kernel_that_another_calls_is_kept_beside_its_copy(cpu):
    source = Source("kernel void inner(int y) {}\nkernel void outer(int x) { inner(x); }")
    assert set(cpu.build(instrument(source, "inner"))) == {"inner", "outer", INSTRUMENTED}


def test_a_kernel_that_a_macro_defines_is_refused():
    with pytest.raises(InputError, match="macro"):
        instrument(
            Source("#define MAKE(name) kernel void name(void) {}\nMAKE(made)\nkernel void other(void) {}"), "made"
        )


def test_a_contention_load_compiles_for_cuda_in_registers_that_cost_no_occupancy():
    nvrtc = nvrtc_for(90)
    usage = compile_for_cuda(instrument(AWKWARD, "reverse"), nvrtc, 90).usage[INSTRUMENTED]
    assert (usage.registers <= 32, usage.stack_bytes) == (True, 0)
