"""The applications that have a picture."""

import contextlib
import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import scops
from amd_builds import spills
from cards import H100_CUDA, H100_OPENCL, SMALL_CARD
from compilers import nvrtc_for
from host_device import HostDevice
from scops.bench import png
from scops.bench.suite.apps import application, denoise, heat, path_reference, scene
from scops.bench.suite.apps.application import Frame, bands
from scops.bench.suite.apps.denoise import Denoise
from scops.bench.suite.apps.heat import Heat
from scops.bench.suite.apps.julia import Julia, JuliaReadback
from scops.bench.suite.apps.lens import Lens
from scops.bench.suite.apps.particles import Box, Particles
from scops.bench.suite.apps.path_tracer import PathTracer
from scops.bench.suite.builtin import Unavailable
from scops.bench.suite.catalogue import APPLICATIONS, SUITE
from scops.compiler.cuda import compile_for_cuda

# No tile divides the frames, and the launches are cut into bands.
SIZES = {Julia: Frame(75, 43), PathTracer: Frame(75, 43), Heat: Frame(768, 432), Particles: Box(5, 4, 32)}
SIZES |= {Denoise: Frame(75, 43)}
each_kind = pytest.mark.parametrize("kind", SIZES, ids=lambda kind: kind.name)

# Each function errs to one side, by as much as OpenCL 2.0 allows it under relaxed maths, or more.
ROUGH_FUNCTIONS = """
#pragma OPENCL FP_CONTRACT OFF
static float rough_sqrt(float x) { return sqrt(x) * 1.0000005f; }
static float rough_rsqrt(float x) { return rsqrt(x) * 0.9999997f; }
static float rough_sinpi(float x) { return sinpi(x) + 1e-6f; }
static float rough_log2(float x) { return log2(x) + 1e-4f; }
#define rough_exp2(x) (exp2(x) * 1.00005f)
"""


def stepped(kind, device):
    workload = kind()
    workload.sizes = (SIZES.get(kind, SIZES[Julia]),) * 3
    workload.setup(device)
    workload.step()
    return workload


class Edited:
    """A device that builds a changed source."""

    def __init__(self, device, edit):
        self._device, self.build = device, lambda source: device.build(edit(source))

    def __getattr__(self, name):
        return getattr(self._device, name)


class Translated(HostDevice):
    limits = H100_CUDA

    def build(self, source):
        kernels = super().build(source, None)
        group = re.search(r"reqd_work_group_size\((.*?)\)", source.text)
        size = group and {"GROUP, 1, 1": 16, "LANES, TEAMS, 1": (32, 4), "8, 8, 1": (8, 8)}[group[1]]
        return {
            name: lambda *args, kernel=kernel, **sizes: kernel(*args, **{"local_size": size, **sizes})
            for name, kernel in kernels.items()
        }


class Paper:
    """A card that only notes what it is asked for."""

    def __init__(self, limits):
        self.limits, self.nbytes, self.launches, self.record = limits, 0, [], contextlib.nullcontext

    def build(self, source):
        self.source = source
        return {source.name.removesuffix(".cl"): lambda *_, global_size, **__: self.launches.append(global_size)}

    def empty(self, shape, dtype):
        self.nbytes += np.prod(shape) * np.dtype(dtype).itemsize
        return SimpleNamespace(fill=lambda value: None)

    def array(self, data):
        return self.empty(data.shape, data.dtype)


@pytest.fixture(scope="module", params=[*SIZES, Lens], ids=lambda kind: kind.name)
def workload(request, cpu):
    return stepped(request.param, cpu)


def test_the_suite_has_every_application_and_each_says_what_it_tests():
    names = ["julia", "julia-readback", "path-tracer", "heat", "particles", "denoise", "lens", "prp", "tf"]
    assert [SUITE[name] for name in names] == list(APPLICATIONS)
    assert all(kind.group == "applications" and vars(kind)["__doc__"] for kind in APPLICATIONS)


def test_every_step_gives_the_same_right_answer_and_a_picture(workload):
    workload.step()
    first = workload.answer()
    assert workload.check()
    picture = workload.picture()
    assert png.encode(picture).startswith(png.SIGNATURE)
    assert picture.std() > 20
    workload.step()
    workload.step()
    assert workload.check()
    assert workload.check()
    assert np.array_equal(workload.answer(), first)


def with_one_nan(answer):
    answer.flat[answer.size // 3] = np.nan
    return answer


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda answer: answer * 1.01, id="scaled"),
        pytest.param(np.zeros_like, id="zero"),
        pytest.param(with_one_nan, id="nan"),
        pytest.param(lambda answer: np.roll(answer, 1, axis=0), id="shifted-down"),
        pytest.param(lambda answer: np.roll(answer, 1, axis=1), id="shifted-along"),
    ],
)
def test_a_spoiled_answer_fails_the_check(workload, spoil):
    workload.step()
    workload.output.set(spoil(workload.output.get()))
    assert not workload.check()


def test_steps_that_do_nothing_cannot_live_on_an_earlier_answer(workload, monkeypatch):
    workload.step()
    assert workload.check()
    workload.picture()
    monkeypatch.setattr(scops.runtime.launch.batch.Batch, "run", lambda batch: None)
    workload.step()
    assert not workload.check()


@pytest.mark.parametrize(
    ("kind", "right", "cheaper"),
    [
        (Julia, "i < ITERATIONS; i++", "i < ITERATIONS - 2; i++"),
        (PathTracer, "bounce < BOUNCES", "bounce < BOUNCES / 2"),
        (PathTracer, "i < 2; i++", "i < 1; i++"),
        (Heat, "cells[y * WIDTH + east]", "here.w"),
        (Particles, "n < 27", "n < 26"),
        (Denoise, "dx <= 2 * SEARCH", "dx < 2 * SEARCH"),
        (Lens, "CLK_FILTER_LINEAR", "CLK_FILTER_NEAREST"),
        (Lens, "dx <= 2", "dx < 2"),
    ],
)
def test_a_kernel_that_skips_work_fails_the_check(cpu, kind, right, cheaper):
    device = Edited(cpu, lambda source: replace(source, text=source.text.replace(right, cheaper)))
    assert not stepped(kind, device).check()


@each_kind
def test_the_check_allows_for_rough_functions_and_no_contraction(cpu, kind):
    def roughened(source):
        text = re.sub(r"\b(?:native_)?(r?sqrt|sinpi|log2|exp2)\(", r"rough_\1(", source.text)
        return replace(source, text=ROUGH_FUNCTIONS + text, options=())

    assert stepped(kind, Edited(cpu, roughened)).check()


@pytest.mark.parametrize("kind", [*SIZES, Lens], ids=lambda kind: kind.name)
def test_the_check_passes_on_the_other_cpu_driver(cpu, kind):
    if len(cpu.apis) < 2:
        pytest.skip("needs a second CPU driver")
    assert stepped(kind, scops.device("cpu", cpu.apis[1])).check()


def test_the_check_of_lens_allows_for_the_coarse_weights_of_a_texture_unit(cpu):
    def coarse(source):
        return replace(source, text=re.sub(r"(centre \+ scale\.. \* arm)", r"rint(256 * (\1)) / 256", source.text))

    assert stepped(Lens, Edited(cpu, coarse)).check()


@each_kind
def test_the_check_passes_on_the_translation_for_cuda(kind):
    assert stepped(kind, Translated()).check()


@each_kind
def test_a_card_gets_one_launch_that_spills_nothing_and_a_small_card_gets_the_same_work_in_bands(kind):
    card, workload = Paper(H100_OPENCL), kind()
    workload.setup(card)
    assert card.nbytes < 400e6  # so that three APIs fit a card of 2 GB
    whole, card.launches = card.launches, []
    assert len(whole) == (heat.SWEEPS if kind is Heat else 1)
    workload.launch(replace(SMALL_CARD, compute_units=8))
    assert len(card.launches) >= 8
    assert sum(map(np.prod, card.launches)) == sum(map(np.prod, whole))
    (usage,) = compile_for_cuda(card.source, nvrtc_for(90), 90).usage.values()
    assert (usage.spilled_bytes, usage.stack_bytes) == (0, 0)
    assert usage.local_memory <= denoise._LOCAL_BYTES < SMALL_CARD.local_memory
    assert not any(spills(card.source, "gfx906").values())


@pytest.mark.gpu
@pytest.mark.parametrize("kind", APPLICATIONS, ids=lambda kind: kind.name)
def test_a_card_passes_the_check_at_full_size(gpu, kind):
    workload = kind()
    workload.setup(gpu)
    workload.step()
    assert workload.check()


def test_the_readback_is_what_is_checked_and_is_not_called_a_bus_on_a_cpu(cpu, monkeypatch):
    workload = stepped(JuliaReadback, cpu)
    assert workload.check()
    assert not workload.is_host_bound
    assert "crosses no bus" in workload.tests
    monkeypatch.setattr(scops.runtime.memory.array.Array, "get", lambda array, out: out)
    workload.step()
    assert not workload.check()


def test_denoise_says_so_where_its_tile_does_not_fit():
    with pytest.raises(Unavailable, match="31,376 bytes of local memory, and there are 16,384"):
        Denoise().setup(Paper(replace(SMALL_CARD, local_memory=16384)))


@pytest.mark.parametrize("count", [1, 7, 135])
@pytest.mark.parametrize("most", [0.001, 0.1, 2.5])
def test_bands_cover_every_row_once_and_keep_to_their_size(count, most):
    cut = list(bands(count, SMALL_CARD, most))
    assert [row for band in cut for row in band] == list(range(count))
    assert all(0 < len(band) <= max(1, most * SMALL_CARD.compute_units) for band in cut)


def test_a_float_reaches_a_kernel_in_single_precision():
    defines = application.source("heat.cl", N=3, X=-1e-5, V=(1, np.float64(0.5))).defines
    assert defines == {"N": "3", "X": "(-1e-05f)", "V": "((float2)((1.0f), (0.5f)))"}


def test_the_heat_reference_damps_a_cosine_as_theory_says():
    wave = np.tile(np.cos(3 * np.pi * (np.arange(20) + 0.5) / 20), (5, 1))
    damping = 1 - heat.COOLING - 2 * heat.RATE * (1 - np.cos(3 * np.pi / 20))
    assert np.allclose(heat.diffuse(wave, 0), wave * damping**heat.SWEEPS)


def test_the_denoising_reference_removes_noise_and_keeps_an_edge():
    clean = np.zeros((40, 40, 3))
    clean[:, 20:] = 0.6
    noisy = clean + np.random.default_rng(0).normal(0, denoise.NOISE, clean.shape)
    where = Frame(40, 40).sample(200)
    assert (denoise.denoised(noisy, *where) - clean[where]).std() < denoise.NOISE / 4


def test_the_path_reference_meets_a_ball_where_geometry_says():
    triangles = scene.triangles()
    ball = triangles.corners[triangles.materials == 3]
    centre = (ball.min(axis=(0, 1)) + ball.max(axis=(0, 1))) / 2
    aside = np.array([0.01, 0.3, 0.5, 0.56])
    origins = centre + np.c_[aside, np.full(4, 5.0), np.full(4, 0.001)]
    found, where = path_reference.Everything(ball).nearest(origins, np.tile([0.0, -1.0, 0.0], (4, 1)))
    assert np.allclose(where[:3, 0], 5 - np.sqrt(0.55**2 - aside[:3] ** 2), atol=0.01)
    assert found[3] == -1
