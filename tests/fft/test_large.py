"""Long FFTs of floats, against NumPy's in doubles."""

from dataclasses import replace

import numpy as np
import pytest

from cards import GEFORCE, H100_CUDA, H100_OPENCL, MI210, SMALL_CARD
from compilers import nvrtc_for
from scops.base.errors import InputError
from scops.compiler.cuda import compile_for_cuda
from scops.fft.large.passes import FftPass
from scops.fft.large.plan import FftPlan, shortlist
from scops.fft.large.transforms import End, Transforms, source

TOLERANCE = 4e-7  # of the rms error, over the rms output


def noise(*shape):
    return np.random.default_rng(1).standard_normal((*shape, 2), np.float32).view(np.complex64)[..., 0]


def error(found, points):
    expected = np.fft.fft(points.astype(complex))
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize(
    "plan",
    [FftPlan((1024,), 1024, 16, False), FftPlan((64, 128), 2048, 32, False), FftPlan((32, 32, 64), 512, 16, True)],
    ids=str,
)
def test_one_two_and_three_passes_work_in_place_and_leave_the_rest_of_a_batch_alone(device, plan):
    points = noise(3, plan.length)
    array = device.array(points)
    Transforms(device, plan, 3).run([array], [array], count=2)
    assert error(array.get()[:2], points[:2]) < TOLERANCE
    assert (array.get()[2] == points[2]).all()


@pytest.mark.gpu
@pytest.mark.parametrize("bits", [13, 20, 23, 26])
def test_the_plans_of_a_card_are_right(gpu, bits):
    points = noise(1, 1 << bits)
    given, found = gpu.array(points), gpu.empty(points.shape, np.complex64)
    for plan in shortlist(1 << bits, gpu.limits, count=1 if bits == 26 else 4):
        found.fill(0)
        Transforms(gpu, plan).run([given], [found])
        assert error(found.get(), points) < TOLERANCE, plan


def test_a_caller_can_make_its_own_points_and_consume_the_spectrum(device):
    load = """FUNCTION void load(cx *v, local void *spare, uint tone) {
      FOR(j, POINTS) v[j] = phasor(-(tone + transform_number()) * input_index(j) * (uint)(0x100000000 / LENGTH));
    }"""
    store = """FUNCTION void store(cx *v, local void *spare, global uint *peaks) {
      FOR(j, POINTS) if (v[j].x > 0.01f) atomic_add(peaks + transform_number(), output_index(j));
    }"""
    ends = End(load, ("uint tone",)), End(store, ("global uint *peaks",))
    peaks = device.zeros(2, np.uint32)
    Transforms(device, FftPlan((32, 64), 512, 16, False), 2, *ends).run([1234], [peaks])
    assert peaks.get().tolist() == [1234, 1235]


@pytest.mark.parametrize("limits", [H100_CUDA, H100_OPENCL, GEFORCE, MI210, SMALL_CARD])
def test_every_length_has_plans_that_fit_the_card(limits):
    for bits in range(8, 27):
        for plan in shortlist(1 << bits, limits, count=2):
            assert plan.length == 1 << bits
            assert plan.group_size <= limits.group_size
            assert max(FftPass(plan, p).local_bytes for p in range(len(plan.factors))) <= limits.local_memory


@pytest.mark.parametrize("length", [0, 128, 3000, 1 << 27])
def test_a_length_without_a_plan_is_refused(length):
    with pytest.raises(InputError, match="power of two"):
        shortlist(length, H100_CUDA)


def test_the_passes_of_a_long_transform_compile_for_cuda_without_spills():
    nvrtc = nvrtc_for(90)
    plan = shortlist(1 << 24, H100_CUDA)[0]
    native = replace(source(FftPass(plan, 1), 32), defines={"SCOPS_PTX": 90})
    assert compile_for_cuda(native, nvrtc, 90, plan.registers).usage["fft_pass_2"].stack_bytes == 0
