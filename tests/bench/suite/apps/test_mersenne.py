"""The applications that run scops's own engines."""

import gmpy2
import pytest

from scops.bench.suite.apps import prp, tf
from scops.bench.suite.builtin import Unavailable
from scops.mersenne.engine import catalogue, validate
from scops.mersenne.engine.gerbicz import RESIDUE
from scops.mersenne.engine.select import SquaringTunable
from scops.mersenne.engine.two_pass.engine import TwoPassEngine
from scops.mersenne.tf import choice, plan
from scops.mersenne.tf.classes import CLASSES
from scops.mersenne.tf.sweeper import CandidateSpan, Sweeper
from scops.runtime.tuning.autotune import Shortlist
from scops.runtime.tuning.cache import Choice

EXPONENT = 9941


def ready(kind, device):
    workload = kind()
    workload.quick, workload.exponents = True, ((EXPONENT, 0),) * 2
    workload.setup(device)
    return workload


@pytest.fixture(scope="module")
def squarings(cpu):
    return ready(prp.PrpWorkload, cpu)


@pytest.fixture(scope="module")
def factoring(cpu):
    return ready(tf.TrialFactoring, cpu)


def test_every_step_of_prp_is_a_hundred_squarings_of_the_same_residue(squarings):
    expected = gmpy2.powmod(validate.random_residue(EXPONENT, 0), 2**100, 2**EXPONENT - 1)
    for _ in range(2):
        squarings.step()
        assert squarings.check()
        assert squarings.engine.read(RESIDUE) == expected
    assert 0.01 / squarings.work == pytest.approx(100)  # a step of 10 ms, in microseconds an iteration


@pytest.mark.parametrize("spoil", [lambda x: 2 * x, lambda x: 0 * x, lambda x: x ^ 1 << 5000])
def test_prp_fails_its_check_with_a_spoiled_residue(squarings, spoil):
    squarings.step()
    squarings.engine.load(RESIDUE, spoil(squarings.engine.read(RESIDUE)) % (2**EXPONENT - 1))
    assert not squarings.check()


def test_prp_fails_its_check_if_the_engine_always_makes_the_same_mistake(cpu, monkeypatch):
    real = TwoPassEngine.square

    def square(engine, register, times):
        for _ in range(times):
            real(engine, register, 1)
            engine.load(register, engine.read(register) ^ 1)

    monkeypatch.setattr(TwoPassEngine, "square", square)
    workload = ready(prp.PrpWorkload, cpu)
    workload.step()
    assert not workload.check()


def test_every_step_of_tf_finds_a_true_factor(factoring):
    assert pow(2, tf.LEVEL.exponent, tf.FACTOR) == 1
    for _ in range(2):
        factoring.step()
        assert factoring.check()


def test_tf_earns_primenets_credit_for_its_share_of_the_level(factoring):
    level = 0.016968 * 2 ** (77 - 48) * 1680 / 86_445_517
    candidates = 2**76 / (2 * 86_445_517) * 960 / 4620
    assert factoring.work == pytest.approx(86400 * level * 2**21 / candidates)


@pytest.mark.parametrize(
    "cut",
    [
        pytest.param(lambda k, length: CandidateSpan(k, length * 7 // 8), id="stops-short"),
        pytest.param(lambda k, length: CandidateSpan(k + CLASSES * (length // 8), length * 7 // 8), id="starts-late"),
        pytest.param(lambda k, length: CandidateSpan(k + CLASSES * length, length), id="shifted"),
    ],
)
def test_tf_fails_its_check_if_candidates_are_skipped(factoring, monkeypatch, cut):
    real = Sweeper.start
    monkeypatch.setattr(Sweeper, "start", lambda sweeper, spans, *rest: real(sweeper, [cut(*spans[0])], *rest))
    factoring.step()
    assert not factoring.check()


@pytest.mark.parametrize("units", [2, 132, 304])
def test_the_candidates_of_any_card_hold_the_factor_and_stay_in_the_level(units):
    first, length = tf._around_the_factor(units << 25)
    ks = range(first, first + CLASSES * length, CLASSES)
    assert length == units << 25
    assert tf.FACTOR // (2 * tf.LEVEL.exponent) in ks
    assert ks[0] in tf.LEVEL.ks
    assert ks[-1] in tf.LEVEL.ks


def test_a_remembered_plan_is_taken_over_the_planners_first(cpu, monkeypatch, tmp_path):
    monkeypatch.setenv("SCOPS_CACHE_DIR", str(tmp_path))
    squaring, factoring = catalogue.shortlist(756_839, cpu.limits, 2), plan.shortlist(tf.LEVEL, cpu.limits)
    assert (prp._plan(756_839, cpu), tf._plan(cpu)) == (squaring[0], factoring[0])
    Shortlist(SquaringTunable(756_839), [cpu]).cache().remember(Choice(cpu.api, str(squaring[1])))
    Shortlist(choice.TfTunable(tf.LEVEL), [cpu]).cache().remember(Choice(cpu.api, str(factoring[1])))
    assert (prp._plan(756_839, cpu), tf._plan(cpu)) == (squaring[1], factoring[1])


@pytest.mark.parametrize(("kind", "lack"), [(prp.PrpWorkload, "memory"), (tf.TrialFactoring, "local_memory")])
def test_a_device_without_a_plan_is_no_failure(cpu, set_limits, kind, lack):
    set_limits(**{lack: 1000})
    with pytest.raises(Unavailable, match=lack.replace("_", " ")):
        ready(kind, cpu)
