"""Complete and partial tests against published residues and gmpy2."""

import pytest

import scops
from known_answers import FINAL, INTERIM, PRIMES, res64

SMALL = [key for key in FINAL if key[1] < 5000]
MIDDLE = [key for key in FINAL if 5000 < key[1] <= 21701]
LARGE = [key for key in FINAL if key[1] > 21701]
ON_CPU = [(p, k) for p, k in INTERIM if 5000 < p < 2_000_000 and p * k < 900_000_000]


def in_turn(cases, exponent_of, choices):
    """Gives each exponent one of the choices, so that its kernels are compiled once."""
    exponents = sorted({exponent_of(case) for case in cases})
    return [(*case, choices[exponents.index(exponent_of(case)) % len(choices)]) for case in cases]


def assert_complete(test, exponent, device=None):
    result = getattr(scops, test)(exponent, device)
    assert (result.res64, result.is_prime, result.errors) == (FINAL[test, exponent], exponent in PRIMES, {})
    assert result.iterations == (exponent if test == "prp" else exponent - 2)
    return result


@pytest.mark.parametrize(("test", "exponent"), SMALL)
def test_a_small_exponent_is_tested_by_gmp_and_the_plan_says_so(test, exponent):
    assert "gmp" in assert_complete(test, exponent).plan


@pytest.mark.parametrize(
    ("test", "exponent", "gpu_like_cpu"), in_turn(MIDDLE, lambda case: case[1], [48, 32]), indirect=["gpu_like_cpu"]
)
def test_a_complete_test_is_right_under_a_cards_limits(test, exponent, gpu_like_cpu):
    result = assert_complete(test, exponent, gpu_like_cpu)
    assert (result.device, result.api) == (gpu_like_cpu.name, gpu_like_cpu.api)
    assert 0 < result.round_off <= 0.4


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("test", "exponent", "gpu"), in_turn(LARGE, lambda case: case[1], ["cuda", "opencl"]), indirect=["gpu"]
)
def test_a_complete_test_is_right_on_a_card(test, exponent, gpu):
    assert assert_complete(test, exponent, gpu).api == gpu.api


@pytest.mark.parametrize(
    ("exponent", "iterations", "gpu_like_cpu"),
    in_turn(ON_CPU, lambda case: case[0], [48, 32]),
    indirect=["gpu_like_cpu"],
)
def test_an_interim_residue_is_right_under_a_cards_limits(exponent, iterations, gpu_like_cpu):
    result = scops.prp(exponent, gpu_like_cpu, iters=iterations)
    assert (result.res64, result.is_prime, result.errors) == (INTERIM[exponent, iterations], None, {})


@pytest.mark.parametrize(("exponent", "iterations"), [key for key in INTERIM if key[0] < 5000])
def test_an_interim_residue_is_right_for_a_small_exponent(exponent, iterations):
    assert scops.prp(exponent, iters=iterations).res64 == INTERIM[exponent, iterations]


@pytest.mark.parametrize("test", ["prp", "ll"])
@pytest.mark.parametrize("iterations", [1, 2, 3, 8, 999, 1000, 1001, 1999, 2000, 2200])
def test_iters_stops_exactly_there_on_either_side_of_a_block(test, iterations):
    result = getattr(scops, test)(2203, iters=iterations)
    assert (result.iterations, result.res64, result.is_prime) == (iterations, res64(test, 2203, iterations), None)


@pytest.mark.parametrize("test", ["prp", "ll"])
def test_iters_beyond_the_end_gives_the_complete_test(test):
    assert getattr(scops, test)(127, iters=10**30).is_prime is True


@pytest.mark.parametrize("test", ["prp", "ll"])
def test_three_is_prime(test):
    assert getattr(scops, test)(2).is_prime is True


@pytest.mark.parametrize("test", ["prp", "ll"])
def test_no_odd_exponent_raises_a_false_alarm_or_gets_a_wrong_verdict(test):
    results = [getattr(scops, test)(exponent, iters=exponent) for exponent in range(3, 200, 2)]
    assert [result.exponent for result in results if result.is_prime] == [3, 5, 7, 13, 17, 19, 31, 61, 89, 107, 127]
    assert not any(result.errors for result in results)


def test_ll_runs_differ_in_their_shift_and_agree_in_their_residue(cpu):
    results = [scops.ll(9941, cpu, iters=150) for _ in range(4)]
    assert {result.res64 for result in results} == {res64("ll", 9941, 150)}
    assert len({result.shift_count for result in results}) > 1
    assert all(0 < result.shift_count < 9941 for result in results)


def test_the_shift_count_is_the_final_one(monkeypatch):
    monkeypatch.setattr("secrets.randbelow", lambda bound: 99)  # a first shift of 100
    assert scops.ll(1277).shift_count == 100 * 2**1275 % 1277


@pytest.mark.parametrize("test", ["prp", "ll"])
def test_a_library_call_prints_nothing_writes_nothing_and_leaves_signals_alone(test, cpu, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr("signal.signal")
    assert getattr(scops, test)(9941, cpu, iters=50).res64 == res64(test, 9941, 50)
    assert getattr(scops, test)(1001, iters=50).res64 == res64(test, 1001, 50)
    monkeypatch.undo()
    assert capfd.readouterr() == ("", "")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("exponent", "iters"), [(127.0, None), ("127", None), (True, None), (15, None), (127, 0), (127, 1.5), (127, True)]
)
def test_a_library_call_refuses_bad_input_with_a_scops_error(exponent, iters):
    with pytest.raises(scops.Error, match=r"exponent|iterations"):
        scops.prp(exponent, iters=iters)
