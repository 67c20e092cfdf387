import numpy as np
import pytest

from scops.bench.profile.agreement import count_wrong, tolerance_of

FP32, FP64, EXACT = (tolerance_of({kind: 1.0}) for kind in ("fp32", "fp64", "integer"))
RANDOM = np.random.default_rng(0).normal(size=1000)


@pytest.mark.parametrize("junk", [0, np.nan, 1e38])
def test_rounding_passes_but_one_wrong_number_does_not_whatever_was_there_before(junk):
    before, wanted = np.full(1000, junk, np.float32), RANDOM.astype(np.float32)
    found = wanted + np.float32(1e-5)
    assert count_wrong(before, wanted, found, FP32) == 0
    found[3], found[4], found[5] = found[3] + 0.02, np.nan, np.inf
    assert count_wrong(before, wanted, found, FP32) == 3


def test_a_kernel_that_should_add_a_small_step_may_not_do_nothing():
    before = np.full(1000, 1000, np.float32)
    wanted = before + np.float32(0.01)
    assert count_wrong(before, wanted, np.nextafter(wanted, 0, dtype=np.float32), FP32) == 0
    assert count_wrong(before, wanted, before, FP32) == 1000


def test_doubles_must_be_closer_unless_the_kernel_also_uses_floats():
    wanted = RANDOM + 5
    counts = [
        count_wrong(0 * wanted, wanted, wanted + 1e-6, each) for each in (FP64, tolerance_of({"fp64": 1, "fp32": 1}))
    ]
    assert counts == [1000, 0]


def test_only_integers_that_hold_rounded_reals_may_differ():
    sums = (RANDOM * 2**32).astype(np.int64).view(np.uint64)
    indices, pixels = np.arange(10**6, 10**6 + 1000, dtype=np.int32), np.full(1000, 127, np.uint8)
    found = [count_wrong(0 * each, each, each + 1, t) for t in (FP32, EXACT) for each in (sums, pixels, indices)]
    assert found == [0, 0, 1000, 1000, 1000, 1000]


def test_a_structs_reals_may_be_rounded_but_not_its_counts():
    wanted = np.array([(7, 1.5)] * 10, "i4,f4")
    found = wanted.copy()
    found["f1"] += 1e-6
    found["f0"][:2] += 1
    assert count_wrong(np.zeros(80, np.uint8), wanted.view(np.uint8), found.view(np.uint8), FP32, is_struct=True) == 2
