"""The workload `cw`, and its kernels as a card gets them."""

import re
from collections import defaultdict
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from cards import H100_CUDA, SMALL_CARD
from compilers import nvrtc_for
from scops.bench.suite import builtin
from scops.bench.suite.science.cw import Cw, CwSize, SyntheticSearch
from scops.compiler.cuda import compile_for_cuda
from scops.science.cw.programs import source


class Paper:
    """A card that only notes what it is asked for."""

    def __init__(self, limits):
        self.limits, self.nbytes, self.builds = limits, 0, []

    def build(self, source, registers=None, overlapping=False):
        self.builds.append((source, registers))
        return defaultdict(object)

    def empty(self, shape, dtype):
        self.nbytes += np.prod(shape) * np.dtype(dtype).itemsize
        return SimpleNamespace(shape=shape)

    zeros = empty

    def array(self, data):
        return self.empty(data.shape, data.dtype)


def stepped(device):
    workload = Cw()
    workload.quick = True
    workload.setup(device)
    workload.step()
    return workload


@pytest.fixture(scope="module")
def workload(device):
    return stepped(device)


def test_the_check_passes_once_after_a_step(workload):
    workload.step()
    assert workload.check()
    assert not workload.check()


@pytest.mark.parametrize("fault", ["a higher 2F", "another spin-down", "an empty cell", "a wave passed over"])
def test_the_check_fails_on(workload, fault):
    workload.step()
    search = workload.search
    leaders = search.scan.top.take()
    if fault == "a higher 2F":
        leaders.two_f[:] *= 1.1
    elif fault == "another spin-down":
        leaders.labels[:] ^= 64
    elif fault == "an empty cell":
        leaders.two_f[5] = 0
    else:  # for a template whose 2F is right
        leaders.labels[-1], leaders.two_f[-1] = 0, search._root(16 * (len(leaders.two_f) - 1), 0) ** 2
    assert not search.agrees(leaders)


def test_the_top_lists_lanes_pass_the_check_under_a_cards_limits(cpu, set_limits):
    set_limits(is_cpu=False, compute_units=8)
    search = SyntheticSearch(cpu, CwSize(12, 1, 300, 9), "demodulation")
    list(search.scan.queue())
    assert search.scan.top._lanes > 1
    assert search.agrees(search.scan.top.take())


def test_without_the_extra_it_is_skipped_with_the_command(cpu, monkeypatch):
    monkeypatch.setattr(builtin, "find_spec", lambda name: None)
    with pytest.raises(builtin.Unavailable, match="pip install"):
        Cw().setup(cpu)


def test_it_fits_a_small_card_and_no_kernel_has_a_double():
    card = Paper(replace(SMALL_CARD, fp64_rate=0))
    Cw().setup(card)
    SyntheticSearch(card, CwSize(1, 1, 3, 1), "demodulation")
    assert card.nbytes < 400e6
    headers = "load.h", "store.h", "barycentre.cl"
    own = [text for source, _ in card.builds for text in (source.text, *map(source.headers.get, headers))]
    assert not re.search(r"\bdouble", "".join(filter(None, own)))


def test_every_kernel_compiles_for_cuda_without_spills():
    nvrtc = nvrtc_for(90)
    card = Paper(H100_CUDA)
    Cw().setup(card)
    others = source("median.cl", WINDOW=101), source("demodulate.cl", SIDE=8, FRACTION_BITS=40)
    for code, registers in card.builds + [(code, None) for code in others]:
        built = compile_for_cuda(replace(code, defines={**code.defines, "SCOPS_PTX": 90}), nvrtc, 90, registers)
        assert {(usage.spilled_bytes, usage.stack_bytes) for usage in built.usage.values()} == {(0, 0)}
