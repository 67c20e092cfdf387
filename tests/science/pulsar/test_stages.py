"""Each stage on a device. The values for the real photons are PINT's and NumPy's, in FP64."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cards import H100_CUDA
from compilers import nvrtc_for
from fermi_files import WEIGHTS, real_files
from scops.base.errors import CheckFailed, InputError
from scops.base.progress import Reporter
from scops.base.stop import Stop
from scops.bench.suite.science import pulsar as workload
from scops.compiler.cuda import compile_for_cuda
from scops.fft.large.passes import FftPass
from scops.fft.large.transforms import source
from scops.runtime.device import Device
from scops.runtime.tuning.autotune import PortableCandidate
from scops.science.pulsar import choice, h_test, pairs, programs
from scops.science.pulsar.follow_up import FollowUp
from scops.science.pulsar.grid import Ranges, SpinGrid
from scops.science.pulsar.h_test import HTest
from scops.science.pulsar.inputs.events import Selection, read_photons
from scops.science.pulsar.inputs.par import read_par
from scops.science.pulsar.pairs import Pairs
from scops.science.pulsar.photons import Photons, Spin, simulated
from scops.science.pulsar.trials import Trials, plans

PUBLISHED = Spin(205.530699090543, -4.2976e-16)  # at MJD 55950


@pytest.fixture(scope="module")
def photons():
    events, par = real_files()
    return read_photons(Selection([events], weights=WEIGHTS), read_par(par).position, 55950, Reporter(), Stop())


def whole_bands(window, length, lowest_middle, bands):
    return SpinGrid(
        window, length, lowest_middle - length / (4 * window), length, bands, 0.0, 1 / (2 * window * 2.19e8), 1
    )


def trials_on(device, photons, grid, plan=None):
    return Trials(
        device, plan or plans(grid.length, device.limits)[0], Pairs.of(photons, grid.window, Reporter()), grid
    )


def test_the_first_stage_has_the_known_peak_and_nothing_in_the_band_below(device, photons):
    trials = trials_on(device, photons, whole_bands(2.0**19, 1 << 22, 201, 2))
    assert trials.pairs.lags.size == 123_874
    (quiet, *_), (s, _, frequency_bin) = (trials.run(band, 1)[0].tolist() for band in (0, 1))
    assert (quiet, s) == pytest.approx((5.32, 39.933), abs=0.01)
    assert frequency_bin - trials.grid.middle(1) == 556_478


@pytest.mark.gpu
def test_every_plan_for_the_full_size_has_the_known_peak(gpu, photons):
    for plan in plans(1 << 24, gpu.limits):
        s, _, frequency_bin = trials_on(gpu, photons, whole_bands(2.0**21, 1 << 24, 205, 1), plan).run(0, 1)[0].tolist()
        assert (s, frequency_bin - (1 << 23)) == (pytest.approx(76.398, abs=0.01), 2_225_913), plan


def test_the_follow_up_reaches_the_known_spin(device, photons):
    follow_up, peak = FollowUp(device, photons, whole_bands(2.0**19, 1 << 22, 205, 1)), Spin(205.5306987762)
    assert follow_up.strongest_tone(peak)[1] == pytest.approx(1311.3, rel=0.01)
    fold = follow_up.around(peak)
    assert 8000 < fold.h < 8115
    assert fold.spin.f0 == pytest.approx(205.53069908997, abs=1e-10)
    assert fold.spin.f1 == pytest.approx(-4.294e-16, abs=2e-18)


def test_a_small_card_without_fp64_gives_the_right_s_and_h(cpu, photons, set_limits, monkeypatch):
    def build_without_doubles(device, code, *arguments, **keywords):
        text = f"#undef cl_khr_fp64\n#define double no_such_type\n{code.text}"
        return build(device, replace(code, text=text), *arguments, **keywords)

    build = Device.build
    monkeypatch.setattr(Device, "build", build_without_doubles)
    set_limits(group_size=256, local_memory=32 << 10, is_cpu=False, fp64_rate=0, compute_units=32)
    fold = HTest(cpu, photons).at(PUBLISHED)
    assert (fold.h, fold.harmonics) == (pytest.approx(3084.6, abs=0.5), 14)
    assert HTest(cpu, replace(photons, weights=np.ones(6973))).at(PUBLISHED).h == pytest.approx(2721.3, abs=0.5)
    assert trials_on(cpu, photons, whole_bands(2.0**19, 1 << 22, 205, 1)).run(0, 1)["s"][0] == pytest.approx(
        39.933, abs=0.01
    )


def test_the_huge_h_of_phases_that_have_lost_their_fraction_is_caught(cpu, photons, monkeypatch):
    monkeypatch.setattr(h_test, "fixed_point", lambda turns: np.zeros(turns.size, np.uint32))
    with pytest.raises(CheckFailed, match=r"gave H = 25930\d\.\d where it is 30\d\d\."):
        HTest(cpu, photons).at(PUBLISHED)


def test_the_last_of_the_most_steps_and_bands_is_still_right_and_a_wrong_peak_is_caught(device):
    grid = SpinGrid(2.0**17, 1 << 16, 1.0, 64, 1 << 24, -1e-9, 1e-16, 1 << 24)
    trials = trials_on(device, simulated(3000, Spin(10.0)), grid)
    trials.self_test()
    peaks = trials.run(grid.steps - 2, 4)  # across the end of a band
    trials.verify(peaks)
    assert set(zip(peaks["bin"] // 64, peaks["step"], strict=True)) == {
        (0, (1 << 24) - 2),
        (0, (1 << 24) - 1),
        (1, 0),
        (1, 1),
    }
    peaks["s"] += 0.2
    with pytest.raises(CheckFailed, match="gave S = "):
        trials.verify(peaks)


def test_a_candidate_for_timing_checks_itself_and_gives_a_time(device):
    plan = str(plans(1 << 16, device.limits)[0])
    candidate = PortableCandidate(choice.PulsarTunable(1 << 16), device.id, device.api, plan)
    assert 0 < candidate.prepare()(0.0) < 1


def test_the_workload_passes_its_check_only_with_the_right_trials(device):
    bench = workload.Pulsar()
    bench.quick = True
    bench.setup(device)
    assert not bench.check()
    bench.step()
    assert bench.check()
    bench.trials.sweep.start(1, bench.trials.grid.steps)
    assert not bench.check()


@given(st.floats(1, 900), st.floats(0, 500), st.floats(0, 1e-9), st.floats(3e4, 1e7), st.integers(1, 1 << 23))
def test_a_grid_covers_the_ranges_with_the_middle_half_of_each_fft(low, width, spin_down, window, count):
    ranges = Ranges((low, low + width), (-spin_down, 0), window)
    grid = SpinGrid.covering(ranges, 2e8, count)
    below, above = grid.overhang(ranges)
    first, beyond = grid.spin(below, 0), grid.spin(grid.bands * grid.width - above, grid.steps - 1)
    assert below + above < grid.bands * grid.width
    assert -2.001 <= (first.f0 - low) * 2 * window <= 0.001
    assert -0.001 <= (beyond.f0 - low - width) * 2 * window <= 3.001
    assert first.f1 - 0.501 * grid.f1_step <= -spin_down
    assert beyond.f1 + 0.501 * grid.f1_step >= 0
    assert 2 * grid.width <= grid.length


@pytest.mark.parametrize("f0", [(0.01, 4.1), (0.9, 1.1), (1.2, 1.3), (1.2499, 1.25001), (2.0, 2.0)])
def test_noise_has_no_copy_of_the_peak_at_zero_and_no_peak_outside_the_range(device, f0):
    """An FFT of these covers 1 Hz or a multiple. The oracle sums the pairs with their lags as they are."""
    random, ranges = np.random.default_rng(3), Ranges(f0, (-1e-12, 1e-12), 2.0**15)
    noise = Photons(np.sort(random.uniform(-1e7, 1e7, 6000)), np.ones(6000), 56000)
    made = Pairs.of(noise, ranges.window, Reporter())
    grid = SpinGrid.covering(ranges, noise.span, made.lags.size)
    trials = Trials(device, plans(grid.length, device.limits)[0], made, grid, ranges)
    trials.self_test()
    peaks = trials.run(0, grid.trials)
    assert peaks["s"][0] < 6
    spins = [grid.spin(frequency_bin, step) for _, step, frequency_bin in peaks.tolist()]
    assert all(f0[0] - 2**-15 <= spin.f0 <= f0[1] + 2**-15 for spin in spins)
    for found, spin in zip(peaks["s"][:20], spins, strict=False):
        exact = made.weights @ np.cos(2 * np.pi * made.lags * (spin.f0 + spin.f1 * made.middles))
        assert found == pytest.approx(exact, abs=1.5)
    trials.verify(peaks[:: 1 + peaks.size // 40])


def test_a_single_frequency_with_no_positive_s_is_no_fault_of_the_device(cpu):
    ranges, highest = Ranges((10, 10)), []
    for seed in range(12):
        noise = Photons(np.sort(np.random.default_rng(seed).uniform(-2.5e6, 2.5e6, 400)), np.ones(400), 56000)
        made = Pairs.of(noise, ranges.window, Reporter())
        grid = SpinGrid.covering(ranges, noise.span, made.lags.size)
        trials = Trials(cpu, plans(grid.length, cpu.limits)[0], made, grid, ranges)
        trials.self_test()
        s, step, frequency_bin = trials.run(0, 1)[0].tolist()
        assert grid.spin(frequency_bin, step).f0 == pytest.approx(10, abs=1e-5)
        highest.append(s)
    assert 0 in highest


def test_too_many_pairs_leave_the_heaviest_photons_or_without_weights_are_refused(monkeypatch):
    monkeypatch.setattr(pairs, "MOST_PAIRS", 2000)
    made_up = simulated(3000, Spin(10.0))
    assert 1500 < Pairs.of(made_up, 2.0**19, Reporter()).lags.size <= 2000
    with pytest.raises(InputError, match="give --weights"):
        Pairs.of(replace(made_up, weights=np.ones(3000)), 2.0**19, Reporter())


def test_the_window_is_shortened_until_photons_without_weights_make_few_enough_pairs(monkeypatch):
    plain = replace(simulated(3000, Spin(10.0)), weights=np.ones(3000))
    assert pairs.usual_window(plain) == 2**19
    monkeypatch.setattr(pairs, "MOST_PAIRS", 4000)
    assert pairs.usual_window(plain) == 2**16  # n^2 T / span is 2,700 there, and 5,400 at twice the window


def test_the_kernels_compile_for_cuda_without_spills():
    nvrtc = nvrtc_for(90)
    plan = plans(1 << 24, H100_CUDA)[0]
    passes = (
        source(FftPass(plan, p), 32, programs.GATHER, programs.peak(values)) for p, values in ((0, 2), (1, 2), (1, 1))
    )
    for code in (programs.SUMS, programs.BARYCENTRE, programs.HARMONIC_SUMS, *passes):
        native = replace(code, defines={**code.defines, "SCOPS_PTX": 90})
        assert [usage.stack_bytes for usage in compile_for_cuda(native, nvrtc, 90, plan.registers).usage.values()] == [
            0
        ]
