from dataclasses import replace

import pytest

import scops
from cards import GEFORCE, H100_CUDA, H100_OPENCL, MI210, PASCAL, RX7900, SMALL_CARD
from scops.bench.suite.card.sizes import MIB, Sizes

TWO_GIGABYTES = replace(PASCAL, compute_units=3, cache=MIB // 2, memory=1990 * MIB, largest_array=497 * MIB)
LARGE_CACHE = replace(GEFORCE, compute_units=24, cache=96 * MIB, memory=8000 * MIB * 2)
INTEGRATED = replace(SMALL_CARD, compute_units=96, memory=26 << 30, shares_memory=True)


@pytest.mark.parametrize("quick", [False, True])
@pytest.mark.parametrize("limits", [H100_CUDA, GEFORCE, MI210, RX7900, TWO_GIGABYTES, LARGE_CACHE, INTEGRATED])
def test_arrays_exceed_the_cache_and_fit_the_card_through_three_apis(limits, quick):
    sizes = Sizes(limits, quick)
    assert 4 * limits.cache <= sizes.array <= limits.largest_array
    assert 3 * 3 * sizes.array < 0.6 * limits.memory
    assert sizes.transfer <= sizes.array


@pytest.mark.parametrize(("limits", "gflops", "gb_a_second"), [(TWO_GIGABYTES, 800, 14), (INTEGRATED, 1200, 20)])
def test_no_launch_takes_100_ms_on_a_slow_card(limits, gflops, gb_a_second):
    sizes = Sizes(limits, quick=False)
    assert 3 * sizes.array / gb_a_second < 0.1e9
    assert 2 * sizes.flops / gflops < 0.1e9  # the last point of the roofline


def test_the_apis_of_a_card_agree_on_every_size():
    sizes = Sizes.agreed([H100_CUDA, replace(H100_OPENCL, cache=4 * MIB, largest_array=600 * MIB)], quick=True)
    assert (sizes.array, sizes.limits.cache) == (512 * MIB, H100_CUDA.cache)
    assert len({Sizes.of(scops.device("cpu", api), quick=True) for api in scops.device("cpu").apis}) == 1
