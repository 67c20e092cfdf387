from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

import scops
from scops.base.store import Record
from scops.compiler import cache
from scops.compiler.source import Source
from scops.runtime.backends.opencl import build

PUT = "kernel void put(global int *out) { *out = VALUE; }"

# Which of the two it is, only a compiler can tell.
CHOSEN_TYPE = """
#if WIDE
typedef double real;
#else
typedef float real;
#endif
kernel void put(global real *out, real value) { *out = value; }
"""

# About 100 values are live at once, so without a cap a group of 1,024 needs more registers than any card has.
HUNGRY = """
kernel void stir(global float *x, int rounds) {
    float v[100];
    #pragma unroll
    for (int i = 0; i < 100; i++) v[i] = x[i * 1024 + get_global_id(0)];
    for (int n = 0; n < rounds; n++) {
        #pragma unroll
        for (int i = 0; i < 100; i++) v[i] += v[(i + 37) % 100];
    }
    #pragma unroll
    for (int i = 0; i < 100; i++) x[i * 1024 + get_global_id(0)] = v[i];
}
"""


def result(device, program, *arguments, dtype=np.int32):
    out = device.empty((), dtype)
    program["put"](out, *arguments, global_size=1)
    return out.get()


def test_a_compile_error_gives_the_line_in_the_users_source(device):
    with pytest.raises(scops.CompileError, match=r"(?s)<source>[:(]3\b.*missing"):
        device.compile("kernel void put(global int *out) {\n\n  *out = missing;\n}", defines={"A": 1, "B": 2})


def test_warnings_never_reach_the_terminal(device, capfd, recwarn):
    device.compile("kernel void put(global int *out) { *out == 1; *out = 1.5; }")
    assert capfd.readouterr() == ("", "")
    assert not recwarn.list


def test_a_source_without_kernels_builds(device):
    assert list(device.compile("int one(void) { return 1; }")) == []


def test_a_driver_is_never_asked_to_describe_a_kernel_without_parameters(cpu, monkeypatch, tmp_path):
    """NVIDIA's fails to build the whole source if it is."""
    source = """
    // not a kernel
    void helper(void) {}
    kernel void first() { helper(); }
    __kernel __attribute__((reqd_work_group_size(2, 1, 1))) void second( void ) {}
    kernel void put(global int *out, short value) { *out = value; }
    """
    compile_source = build.Builder._compile

    def like_nvidia(builder, text, options, name):
        program = compile_source(builder, text, options, name)
        assert "-cl-kernel-arg-info" not in options or all(kernel.num_args for kernel in program.all_kernels())
        return program

    monkeypatch.setenv("SCOPS_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(build.Builder, "_compile", like_nvidia)
    for program in (cpu.compile(source), cpu.compile(source)):  # the second is from the cache
        program["first"](global_size=2)
        program["second"](global_size=2)
        assert result(cpu, program, -5) == -5


def test_threads_may_build_at_once_and_each_gets_its_own_defines(device):
    with ThreadPoolExecutor(4) as pool:
        programs = list(pool.map(lambda value: device.compile(PUT, defines={"VALUE": value}), [1, 2, 3, 3]))
        assert list(pool.map(lambda program: result(device, program), programs)) == [1, 2, 3, 3]


def test_scops_ptx_is_set_on_nvidia_cards_alone(device):
    value = result(device, device.compile(PUT, defines={"VALUE": "SCOPS_PTX"}))
    assert value >= 30 if device.limits.subgroup_width == 32 else value == 0


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_typedef_means_what_the_preprocessor_made_of_it(device, dtype):
    program = device.compile(CHOSEN_TYPE, defines={"WIDE": dtype is np.float64})
    assert result(device, program, 0.1, dtype=dtype) == dtype(0.1)


def test_a_second_build_comes_from_the_cache_with_its_parameters(device, monkeypatch):
    device.compile(CHOSEN_TYPE, defines={"WIDE": True})
    monkeypatch.delattr(build.Builder, "_compile")
    assert result(device, device.compile(CHOSEN_TYPE, defines={"WIDE": True}), 0.1, dtype=np.float64) == 0.1


def test_a_cached_binary_that_the_driver_refuses_is_rebuilt(cpu, monkeypatch):
    def spoiled(key, compile_source):
        return Record(cache.cached(key, compile_source).fields, {"binary": b"not a binary" * 20})

    cpu.compile(PUT, defines={"VALUE": 1})
    monkeypatch.setattr(build, "cached", spoiled)
    assert result(cpu, cpu.compile(PUT, defines={"VALUE": 1})) == 1


def test_a_register_cap_holds_when_built_and_when_read_from_the_cache(gpu):
    if not gpu.limits.registers:
        pytest.skip("this card has no register cap")
    host = np.random.default_rng(1).random((100, 1024), np.float32)
    expected = host.copy()
    for i in range(100):
        expected[i] += expected[(i + 37) % 100]
    for _ in range(2):
        x = gpu.array(host)
        gpu.build(Source(HUNGRY), registers=48)["stir"](x, 1, global_size=1024, local_size=1024)
        assert_allclose(x.get(), expected, rtol=1e-6)


def test_a_kernel_called_like_a_built_in_function_keeps_its_name(cpu):
    for api in cpu.apis:
        device = scops.device("cpu", api)
        out = device.zeros(1, np.int32)
        with device.record() as batch:
            device.compile("kernel void step(global int *out) { *out = 3; }")["step"](out, global_size=1)
        batch.run()
        assert out.get() == 3


def test_every_driver_of_the_cpu_runs_a_fresh_and_a_cached_program(cpu):
    for api in cpu.apis * 2:
        device = scops.device("cpu", api)
        assert result(device, device.compile(PUT, defines={"VALUE": 7})) == 7
