"""Every check passes on a right answer, and on no other."""

import numpy as np
import pytest

from compilers import nvrtc_for
from scops.bench.suite.builtin import Unavailable
from scops.bench.suite.card import chains, compiling, overheads, peaks, texture
from scops.bench.suite.card.fft import Fft
from scops.bench.suite.card.memory import Triad
from scops.bench.suite.card.patterns import noise, source
from scops.bench.suite.catalogue import CARD_TESTS
from scops.compiler.cuda import compile_for_cuda
from scops.compiler.source import Source
from scops.runtime.tracing.kernel_usage import occupancy

PEAKS = ["fp32", "fp64", "int32", "fp32-int32"]
ANSWERS = [
    *((name, "_array") for name in ("upload", "upload-pinned", "copy")),
    *((name, "_host") for name in ("download", "download-pinned")),
    *((name, "_counter") for name in ("launch", "launch-batched", "first-launch")),
    *((name, "_bystander") for name in ("allocate", "release", "allocate-pooled")),
    *((name, "_sums") for name in ("read", "texture", *PEAKS)),
    *((name, "_out") for name in ("fft", "roofline-1", "roofline-4", "roofline-16", "roofline-64", "roofline-256")),
    ("fp32-int32", "_whole_sums"),
    ("triad", "_a"),
]


def spoiled(answer):
    """Scaled, zero, NaN, and with only the last element wrong."""
    is_float, last = answer.dtype.kind == "f", answer.copy()
    last.flat[-1] += 1
    scaled = answer * answer.dtype.type(1.001 if is_float else 2)
    return scaled, np.zeros_like(answer), np.full_like(answer, np.nan if is_float else 0x7FC00000), last


def test_the_answer_of_every_workload_is_put_to_the_test():
    assert {name for name, _ in ANSWERS} | {"compile"} == {workload.name for workload in CARD_TESTS}


@pytest.mark.parametrize(("name", "attribute"), ANSWERS)
def test_a_check_passes_the_answer_and_fails_a_spoiled_one(ready, device, name, attribute):
    workload = ready(name, device)
    for _ in range(2):
        workload.step()
    assert workload.check()
    array = getattr(workload, attribute)
    is_on_host = isinstance(array, np.ndarray)
    for wrong in spoiled(array if is_on_host else array.get()):
        np.copyto(array, wrong) if is_on_host else array.set(wrong)
        assert not workload.check()


@pytest.mark.parametrize("name", ["upload", "copy", "triad", "read", "fp32", "texture", "fft", "roofline-1"])
def test_an_answer_that_an_earlier_run_left_in_the_pool_does_not_pass(ready, cpu, name):
    ready(name, cpu).step()
    assert not ready(name, cpu).check()


@pytest.mark.parametrize("name", PEAKS)
def test_a_peak_whose_loop_is_shortened_or_removed_fails(ready, cpu, name):
    workload = ready(name, cpu)
    for rounds in (workload._rounds - 1, workload._rounds // 2, 0):
        workload._arguments[2] = rounds
        workload.step()
        assert not workload.check()
    assert 0 < workload.most_plausible <= 2048 * cpu.limits.compute_units


def test_a_roofline_point_that_skips_arithmetic_fails(ready, cpu):
    workload = ready("roofline-256", cpu)
    assert workload.flops == 256 * workload.nbytes == 16 * workload._steps * workload._items
    workload._steps -= 4
    workload.step()
    assert not workload.check()


def test_no_shorter_rotation_comes_near_the_longest():
    steps, starts = 2048, noise((2, 8, 251), np.float32)
    whole, tolerance = chains.rotated(starts, steps).sum((0, 1)), chains.rotation_tolerance(steps, np.float32)
    nearest = min(np.abs(chains.rotated(starts, fewer).sum((0, 1)) - whole).max() for fewer in range(steps))
    assert nearest > 20 * tolerance


@pytest.mark.parametrize("chain", [chains.squared, chains.stirred])
def test_an_integer_chain_never_returns_to_an_earlier_answer(chain):
    points, answers = noise((2, 8, 251), np.uint32), set()
    for _ in range(2048):
        answers.add((points := chain(points, 1)).sum((0, 1), np.uint32).tobytes())
    assert len(answers) == 2048


def test_a_device_without_doubles_has_the_other_peaks(ready, cpu, set_limits):
    set_limits(fp64_rate=0)
    with pytest.raises(Unavailable, match="no double precision"):
        ready("fp64", cpu)
    workload = ready("fp32", cpu)
    workload.step()
    assert workload.check()


def usages_on_an_h100(one):
    nvrtc = nvrtc_for(90)
    native = Source(one.text, one.name, {"SCOPS_PTX": 90, **one.defines}, one.headers)
    return compile_for_cuda(native, nvrtc, 90).usage.values()


def test_a_peak_fills_an_h100_in_whole_waves():
    usages = usages_on_an_h100(peaks.Fp32Peak().source(True))
    resident = [2048 * occupancy(90, 256, usage.registers, 0) for usage in usages]
    assert [peaks.Fp32Peak.items_a_unit % items for items in resident] == [0] * len(PEAKS)


def test_every_kernel_compiles_for_cuda_and_stays_in_registers():
    sources = [source("patterns.cl"), overheads.SOURCE, compiling.unique_source()[0], texture.SOURCE]
    for one in (*sources, Triad().source(256), peaks.Fp32Peak().source(True), Fft().generated(32)[0]):
        usages = usages_on_an_h100(one)
        assert usages
        assert all(usage.stack_bytes == 0 and usage.registers <= 64 for usage in usages)
