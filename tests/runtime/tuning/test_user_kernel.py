import numpy as np
import pytest

import scops
from scops.base.errors import CheckFailed, InputError
from scops.runtime.tuning import ranking

# With WAY 1 it is fast and wrong, and with WAY 2 right but far slower than with WAY 0.
SOURCE = """kernel void square(global float *y, global const float *x, local float *room) {
    volatile float v = x[get_global_id(0)];
    for (int i = 0; i < (WAY == 2) * 100000; i++) v = v;
    y[get_global_id(0)] = WAY == 1 ? v : v * v;
}"""
X = np.arange(64, dtype=np.float32)


def tune(device, **changes):
    arguments = [np.zeros_like(X), X, lambda values: scops.LocalMemory(4 * values["GROUP"])]
    settings = {"choices": {"WAY": [2, 1, 0], "GROUP": [8, 48]}, "where": lambda values: 64 % values["GROUP"] == 0}
    settings |= {"expected": {"y": X * X}, "global_size": 64, "local_size": lambda values: values["GROUP"]}
    return scops.tune(SOURCE, "square", arguments, **settings | changes, seconds=600, device=device)


def test_the_fastest_right_variant_wins_is_remembered_and_is_checked_again(cpu, monkeypatch, tmp_path):
    monkeypatch.setattr("scops.runtime.tuning.cache.folder", lambda: tmp_path)
    monkeypatch.setattr(ranking, "_UNSTEADY", np.inf)  # or a busy machine's choice is not remembered
    best = tune(cpu)
    assert (best.values, best.global_size, best.local_size) == ({"WAY": 0, "GROUP": 8}, (64,), (8,))
    assert "WAY=1, GROUP=8 failed" in best.log
    assert "y[2] is 2.0, not 4.0 (62 of 64 values differ)" in best.log
    y = cpu.empty(64, np.float32)
    best(y, cpu.array(X + 1), scops.LocalMemory(32))
    assert np.array_equal(y.get(), (X + 1) ** 2)
    monkeypatch.setattr(ranking, "rank", lambda *_: pytest.fail("it was timed again"))
    assert tune(cpu).values == best.values
    with pytest.raises(CheckFailed, match=r"WAY=0, GROUP=8 failed .* y\[0\] is 0\.0, not 1\.0"):
        tune(cpu, expected={"y": X * X + 1})


def test_a_source_that_never_compiles_gets_the_compilers_message(cpu):
    with pytest.raises(scops.CompileError, match="undeclared identifier 'WAY'"):
        tune(cpu, choices={"GROUP": [8]})


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"expected": {}}, "expected takes a dict"),
        ({"choices": {"WAY": 1}}, "list of its values"),
        ({"choices": {"WAY": range(10**12)}}, "10,000 combinations"),
        ({"choices": {"WAY": [0], "GROUP": [48]}}, "passes `where`"),
        ({"global_size": lambda values: 0.5}, "global_size must be an integer"),
        ({"rtol": "1e-3"}, "rtol must be a finite number"),
        ({"expected": {"z": X}}, "no array 'z'"),
        ({"expected": {"y": X[:3]}}, r"no array 'y' of the expected shape \(3,\)"),
    ],
)
def test_bad_input_is_refused_with_the_reason(cpu, changes, reason):
    with pytest.raises(InputError, match=reason):
        tune(cpu, **changes)
