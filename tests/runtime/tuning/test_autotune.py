"""The autotuner's rules, on a made-up job. tests/mersenne/engine/test_select.py covers several cards and APIs."""

import pickle
from dataclasses import dataclass, replace
from importlib import resources

import pytest

from cards import H100_CUDA, SMALL_CARD
from faulty_card import Log
from scops.base.errors import CheckFailed, CompileError, InputError, OutOfMemory
from scops.base.stop import Stop
from scops.base.store import Format, Record
from scops.mersenne.engine.select import SquaringTunable
from scops.mersenne.tf.choice import TfTunable
from scops.mersenne.tf.classes import Level
from scops.runtime.discovery import DeviceRequest
from scops.runtime.tuning import cache, ranking
from scops.runtime.tuning.autotune import Autotuner, JobRefused, Shortlist, WrongAnswer, remembered_plan
from scops.runtime.tuning.cache import Choice
from scops.runtime.tuning.ranking import Ranking, TimingBudget
from scops.science.pulsar.choice import PulsarTunable


@dataclass(frozen=True)
class Letters:
    abort_if_wrong: bool = False
    is_long: bool = False
    source_digest: str = "first"
    budget = TimingBudget(1, 0.01)

    def key(self, plans):
        return "letters"

    def plans(self, limits):
        return list("abc")

    def named(self, name, limits):
        raise InputError(f"has no plan {name!r}")

    def device_bytes(self, plan):
        return 1

    def worth_timing(self, device):
        return self.is_long


class Runs:
    """Choices in a row by one autotuner. `errors` are raised by the plans that they name."""

    def __init__(self, device):
        self.device, self.log, self.built = device, Log(), []
        self.autotuner = Autotuner(self.log, Stop())

    def choose(self, tunable, **errors):
        def build(device, plan):
            self.built.append(plan)
            if plan in errors:
                raise errors[plan]
            return plan

        return self.autotuner.choose(tunable, DeviceRequest(self.device), build)[1]

    def remember(self, plan):
        Shortlist(Letters(), [self.device]).cache().remember(Choice(self.device.api, plan))


@pytest.fixture
def runs(cpu, monkeypatch, tmp_path):
    monkeypatch.setattr(cache, "folder", lambda: tmp_path)
    return Runs(cpu)


@pytest.mark.parametrize("abort_if_wrong", [False, True])
def test_a_plan_that_fails_while_it_is_timed_is_reported_and_tried_last(runs, monkeypatch, abort_if_wrong):
    monkeypatch.setattr(ranking, "rank", lambda each, *rest: Ranking({each[2]: 1.0}, {each[0]: "it crashed"}))
    errors = dict.fromkeys("bc", CompileError("no"))
    assert runs.choose(Letters(abort_if_wrong, is_long=True), **errors) == "a"
    assert runs.built == list("cba")
    assert f"a failed on {runs.device}: it crashed" in runs.log


def test_a_wrong_answer_ends_a_job_that_asks_for_that_and_its_plan_is_forgotten(runs):
    runs.remember("b")
    with pytest.raises(WrongAnswer, match=r"b failed the self-test on .*: off by one"):
        runs.choose(Letters(abort_if_wrong=True), b=CheckFailed("off by one"))
    assert (runs.built, list(cache.folder().iterdir())) == (["b"], [])


def test_a_later_choice_neither_retries_nor_reports_a_failed_plan_again(runs):
    assert [runs.choose(Letters(), a=CompileError("no")) for _ in range(2)] == ["b", "b"]
    assert (runs.built, len(runs.log.lines)) == (list("abb"), 1)


def test_a_lack_of_memory_is_bad_input_and_the_plan_gets_another_chance(runs):
    with pytest.raises(InputError, match=r"^full$"):
        runs.choose(Letters(), **dict.fromkeys("abc", OutOfMemory("full")))
    assert runs.choose(Letters()) == "a"


def test_a_refused_job_tries_no_other_plan(runs):
    with pytest.raises(JobRefused):
        runs.choose(Letters(), a=JobRefused("too little is allowed"))
    assert runs.built == ["a"]


def test_a_choice_lasts_as_long_as_its_own_kernels(runs):
    runs.remember("c")
    assert remembered_plan(Letters(), runs.device) == "c"
    assert remembered_plan(Letters(source_digest="second"), runs.device) == "a"


def test_a_choice_from_an_earlier_release_is_ignored(runs):
    runs.remember("c")
    (path,), choice = cache.folder().iterdir(), Format("choice", 1)
    fields = choice.read(path).fields
    choice.write(path, Record({**fields, "software": ["scops 0.1.0 0123456789abcdef", *fields["software"][1:]]}))
    assert (runs.choose(Letters()), runs.log.lines) == ("a", [])


def test_a_packages_digest_covers_its_kernels_and_no_other_package(monkeypatch, tmp_path):
    monkeypatch.setattr(resources, "files", lambda package: tmp_path / package)

    def digest_after_writing(name):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(name)
        return cache.package_digest.__wrapped__("own")

    first = digest_after_writing("own/plan.py")
    assert digest_after_writing("other/plan.py") == first != digest_after_writing("own/kernels/new.cl")


@pytest.mark.parametrize("limits", [H100_CUDA, replace(H100_CUDA, fp64_rate=1 / 64), SMALL_CARD])
@pytest.mark.parametrize(
    "tunable", [SquaringTunable(136_279_841, plan_count=6), TfTunable(Level(136_279_841, 77)), PulsarTunable(1 << 22)]
)
def test_another_process_finds_each_of_a_cards_plans_by_its_name(tunable, limits):
    plans, copy = tunable.plans(limits), pickle.loads(pickle.dumps(tunable))
    assert {copy.named(str(plan), limits) for plan in plans} == set(plans)
    assert len(set(map(str, plans))) == len(plans)
    assert (hash(copy), copy.source_digest) == (hash(tunable), tunable.source_digest)
