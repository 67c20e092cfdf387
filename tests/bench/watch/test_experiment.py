import numpy as np
import pytest

from scops.bench.watch.experiment import ratio_noise, student_t


@pytest.mark.parametrize(("degrees", "tabled"), [(1, 12.706), (2, 4.303), (3, 3.182), (10, 2.228), (120, 1.980)])
def test_students_t_is_that_of_the_tables(degrees, tabled):
    assert student_t(degrees) == pytest.approx(tabled, abs=1e-3)


@pytest.mark.parametrize(
    ("counts", "scatters"), [((3, 3), (0.02, 0.02)), ((4, 12), (0.05, 0.01)), ((1, 6), (0.03, 0.03))]
)
def test_the_interval_holds_the_true_ratio_95_times_in_100_or_a_little_more(counts, scatters):
    random, held = np.random.default_rng(0), 0
    for _ in range(600):
        before, after = (random.normal(6.7, scatter, count) for count, scatter in zip(counts, scatters, strict=True))
        held += abs(after.mean() - before.mean()) < np.log1p(ratio_noise(np.exp(before), np.exp(after)))
    assert 0.93 < held / 600 < 0.99
