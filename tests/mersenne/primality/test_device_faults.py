"""Faults and changes of plan with the real kernels."""

import math

import numpy as np
import pytest

import scops
from faulty_card import METHODS, Log
from known_answers import FINAL, res64
from scops.base.job import JobContext
from scops.mersenne.engine import validate
from scops.mersenne.engine.two_pass.engine import TwoPassEngine
from scops.mersenne.engine.two_pass.fp64 import FP64
from scops.mersenne.primality.run import run_test

P = 9941
both_tests = pytest.mark.parametrize("test", ["prp", "ll"])


def flip_a_bit_on_the_device(engine):
    data = engine._registers[0].get()
    doubles = data.view(np.float64)
    doubles.view(np.uint64)[np.argmax(np.abs(doubles))] ^= np.uint64(1 << 45)  # the largest cannot be padding
    engine._registers[0].set(data)


def once_in_mid_run(monkeypatch, method, action):
    """`action` comes before the first call of the engine's method after 2,500 squarings."""
    real, done = getattr(TwoPassEngine, method), [0]

    def wrapped(engine, register, times, *arguments, **keywords):
        if done[0] >= 2500:
            monkeypatch.setattr(TwoPassEngine, method, real)
            return action(engine, register, times, *arguments, **keywords)
        done[0] += times
        return real(engine, register, times, *arguments, **keywords)

    monkeypatch.setattr(TwoPassEngine, method, wrapped)


def test_a_bit_flipped_on_the_device_is_caught_by_the_gerbicz_check(device, monkeypatch):
    def flip(engine, register, times, careful):
        flip_a_bit_on_the_device(engine)
        engine.square(register, 1)
        engine.round_off()  # as if this squaring were not among those sampled
        engine.square(register, times - 1)

    once_in_mid_run(monkeypatch, "square", flip)
    result = scops.prp(P, device)
    assert (result.res64, result.errors) == (FINAL["prp", P], {"gerbicz": 1})


def test_a_bit_flipped_on_the_device_is_caught_by_lls_round_off(device, monkeypatch):
    def flip(engine, *arguments):
        flip_a_bit_on_the_device(engine)
        engine.lucas_steps(*arguments)

    once_in_mid_run(monkeypatch, "lucas_steps", flip)
    result = scops.ll(P, device, iters=4000)
    assert (result.res64, result.errors) == (res64("ll", P, 4000), {"round_off": 1})


@both_tests
def test_a_transform_that_is_too_short_gives_way_to_a_longer_one(test, cpu, monkeypatch):
    usual_plan, safe_bits = scops.prp(P, cpu, iters=1).plan, FP64.bits_per_word
    short = max(words for words in FP64.lengths if P / words > safe_bits(words) + 1.5)
    monkeypatch.setattr(
        type(FP64), "bits_per_word", lambda self, words: P / short + 0.1 if words == short else safe_bits(words)
    )
    # The trial at the start would refuse so bad a transform, and a marginal one would fail only by chance.
    monkeypatch.setattr(validate, "ROUND_OFF_LIMIT", math.inf)
    monkeypatch.setattr(validate, "chain_holds", lambda *arguments, blocks: True)
    monkeypatch.setattr(validate, "_lucas_steps_agree", lambda *arguments: True)
    result = getattr(scops, test)(P, cpu, iters=1100)
    assert (result.res64, result.errors, result.plan) == (res64(test, P, 1100), {"round_off": 2}, usual_plan)


def resume(test, device, folder):
    """From iteration 1,100. Returns the plan."""
    log = Log()
    result = run_test(METHODS[test], P, device, None, 1200, folder, JobContext(log))
    assert (result.res64, result.errors, result.api) == (res64(test, P, 1200), {}, device.api)
    assert "resuming from iteration 1,100" in log
    return result.plan


@both_tests
def test_a_checkpoint_resumes_through_another_driver_and_on_another_length(test, cpu, tmp_path, monkeypatch):
    first_plan, safe_bits = getattr(scops, test)(P, cpu, iters=1100, dir=tmp_path).plan, FP64.bits_per_word
    monkeypatch.setattr(type(FP64), "bits_per_word", lambda self, words: safe_bits(words) - 3)
    assert resume(test, scops.device("cpu", cpu.apis[-1]), tmp_path) != first_plan


@both_tests
def test_a_checkpoint_resumes_through_a_cards_other_api(test, gpu, tmp_path):
    other = next((api for api in gpu.apis if api != gpu.api), None) or pytest.skip("needs a second API")
    getattr(scops, test)(P, gpu, iters=1100, dir=tmp_path)
    resume(test, scops.device(gpu.index, other), tmp_path)
