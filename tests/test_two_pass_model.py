"""The NumPy model of the two passes, against Python's integers."""

import runpy
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

MODEL = str(Path(__file__).parents[1] / "examples" / "two_pass_model.py")
TwoPassModel = runpy.run_path(MODEL)["TwoPassModel"]


@pytest.mark.parametrize(
    ("exponent", "rows", "columns", "run"), [(19937, 30, 16, 8), (9689, 16, 16, 16), (4423, 15, 8, 1)]
)
@settings(max_examples=10)
@given(random=st.randoms(use_true_random=False))
def test_the_model_squares_mod_a_mersenne_number(exponent, rows, columns, run, random):
    number = random.getrandbits(exponent)
    model = TwoPassModel(exponent, rows, columns, run)
    model.load(number)
    for _ in range(5):
        model.square()
    assert model.value() == pow(number, 2**5, 2**exponent - 1)
    assert model.round_off < 0.4


def test_the_models_own_prp_test_passes(capsys):
    runpy.run_path(MODEL, run_name="__main__")
    assert capsys.readouterr().out == "3^(2^521) mod M521 = 9\n"
