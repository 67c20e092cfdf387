"""Runs one source both translated and on a real OpenCL driver."""

import numpy as np
import pytest

import scops
from compilers import nvrtc_for
from host_cuda import HostProgram
from scops.compiler.cuda import compile_for_cuda
from scops.compiler.hiprtc import find
from scops.compiler.rtc import NoCompiler
from scops.compiler.source import Source


@pytest.fixture(scope="session")
def nvrtc():
    return nvrtc_for(90)


@pytest.fixture(scope="session")
def intel(cpu):
    """The one driver for CPUs that has halves, generic pointers, and sub-groups as large as a warp."""
    return cpu if cpu.offer.driver == "intel" else pytest.skip("needs the cpu extra")


@pytest.fixture(scope="session")
def hiprtc():
    try:
        return find()
    except NoCompiler as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session", params=["host", pytest.param("cuda", marks=pytest.mark.gpu)])
def both_ways(request, cpu, nvrtc):
    """Runs the kernel `test`, and gives each array argument as the translation left it and as OpenCL left it.

    A `local` argument is a byte count. `alone` leaves OpenCL out, and gives the translation's arrays twice.
    """

    def on_device(device, text, args, global_size, local_size, options):
        values = [device.array(arg) if isinstance(arg, np.ndarray) else arg for arg in args]
        values = [scops.LocalMemory(value) if type(value) is int else value for value in values]
        device.compile(text, options=options)["test"](*values, global_size=global_size, local_size=local_size)
        return [value.get() for value, arg in zip(values, args, strict=True) if isinstance(arg, np.ndarray)]

    def on_host(text, args, global_size, local_size, options):
        source = Source(text, options=options)
        compile_for_cuda(source, nvrtc, 90)  # g++ accepts more than NVRTC does
        values = [arg.copy() if isinstance(arg, np.ndarray) else arg for arg in args]
        HostProgram(source, optimise=False).launch("test", values, global_size, local_size)
        return [value for value in values if isinstance(value, np.ndarray)]

    def run(text, *args, global_size=1, local_size=1, options="", alone=False):
        job = (text, args, global_size, local_size, options)
        translated = on_host(*job) if request.param == "host" else on_device(scops.device(api="cuda"), *job)
        return list(zip(translated, translated if alone else on_device(cpu, *job), strict=True))

    return run


@pytest.fixture(scope="session")
def agree(both_ways):
    """Asserts that each `PUT(number)` in a kernel body is the same both ways. `in[i]` is i, but not a constant."""

    def check(body, preamble=""):
        text = f"""
            #define PUT(...) (*line++ = __LINE__, *out++ = (__VA_ARGS__))
            #define PUT2(...) (PUT((__VA_ARGS__).x), PUT((__VA_ARGS__).y))
            #define PUT4(...) (PUT2((__VA_ARGS__).lo), PUT2((__VA_ARGS__).hi))
            {preamble}
            kernel void test(global double *out, global int *line, global const int *in) {{ {body} }}"""
        (ours, theirs), (lines, their_lines), _ = both_ways(
            text, np.zeros(500), np.zeros(500, np.int32), np.arange(100, dtype=np.int32)
        )
        assert lines.any()
        assert lines.tolist() == their_lines.tolist()
        wrong = np.flatnonzero(ours != theirs)
        assert not [(text.splitlines()[lines[i] - 1].strip(), ours[i], theirs[i]) for i in wrong]

    return check
