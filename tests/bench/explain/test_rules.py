"""The rules, on simulated cards whose units are shared in the ways that real ones are."""

import random
from dataclasses import asdict, replace

import msgspec
import pytest

from scops.bench.explain import rules
from scops.bench.explain.evidence import evidence
from scops.bench.explain.findings import UNITS, ContentionTrial, KernelFindings, StepFindings
from scops.runtime.tracing.trace import Split

TYPE_OF = {"fp32": "fp32", "fp64": "fp64", "logic": "integer", "products": "integer"}
# For each card: the slots for instructions that a unit takes when it is full, and whether all arithmetic shares one.
CARDS = {
    "separate pipes": ({"fp32": 1, "fp64": 0.5, "logic": 0.5, "products": 0.5}, False),
    "slow FP64": ({"fp32": 1, "fp64": 1 / 64, "logic": 0.5, "products": 0.5}, False),
    "one vector unit": ({"fp32": 1, "fp64": 1, "logic": 1, "products": 1}, True),
}
KERNELS = [  # the share of its time for which it keeps each unit busy, and its limit
    ({"memory": 1, "fp32": 0.1, "logic": 0.1, "cache": 0.3}, "memory"),
    ({"fp32": 0.9, "logic": 0.1, "memory": 0.1}, "fp32"),
    ({"fp32": 0.6, "logic": 0.2, "special": 0.4, "cache": 0.3}, "fp32"),
    ({"fp64": 0.9, "logic": 0.05, "memory": 0.3}, "fp64"),
    ({"logic": 0.95}, "integer"),
    ({"products": 0.9, "logic": 0.1}, "integer"),
    ({"special": 1, "fp32": 0.25}, "mixed"),
    ({"cache": 1, "fp32": 0.3}, "mixed"),
    ({"memory": 0.1, "logic": 0.1}, "mixed"),
]


def kernel_on(card, busy, rng, seconds=1e-3):
    slots, is_shared = CARDS[card]
    issued = min(1, sum(slots[unit] * share for unit, share in busy.items() if unit in slots))
    demands = {**busy, **dict.fromkeys(slots if is_shared else ["fp32"], issued)}
    unhidden = rng.uniform(0, 0.4)
    seen = {unit: unhidden + (1 - unhidden) * demands.get(unit, 0) + rng.gauss(0, 0.02) for unit in UNITS}
    trials = {unit: ContentionTrial(3 * seconds, (2 + demand) * seconds) for unit, demand in seen.items()}
    mix = dict.fromkeys(TYPE_OF.values(), 0.0)
    for unit in TYPE_OF.keys() & busy.keys():
        mix[TYPE_OF[unit]] += 1000 * busy[unit] * slots[unit] * rng.uniform(0.8, 1.25)
    reading = busy.get("memory", 0) * seconds
    return KernelFindings("k", seconds, 1, 1 << 22, 1 << 14, 1 << 28, reading, mix, trials, seconds)


def step(kernels=(), gaps=0.0, transfers=0.0, own=0.0, launches=1, waits=0):
    split = Split(sum(kernel.seconds for kernel in kernels), gaps, transfers)
    seconds, copies = sum(asdict(split).values()), float(transfers > 0)
    return StepFindings(
        seconds, split, own, launches, launches, waits, copies, 1e6, 0, 100, 1 << 25, False, list(kernels)
    )


def simple(**busy):
    return kernel_on("separate pipes", busy, random.Random(0))


@pytest.mark.parametrize("card", CARDS)
@pytest.mark.parametrize(("busy", "limit"), KERNELS, ids=str)
def test_a_kernels_limit_is_found_despite_noise_and_imperfect_overlap(card, busy, limit):
    rng = random.Random(1)
    steps = [step([kernel_on(card, busy, rng)]) for _ in range(50)]
    assert {rules.judge(findings) for findings in steps} == {limit}
    assert "What would help" in evidence(steps[0], limit)[-1]


def test_a_contention_load_outranks_the_source_where_it_is_clear():
    assert rules.judge(step([replace(simple(fp64=1), mix={"integer": 900, "fp64": 100})])) == "fp64"


def test_a_source_that_overcounts_integers_does_not_outvote_a_busier_unit():
    kernel = replace(simple(fp64=0.9, logic=0.55, products=0.55), mix={"integer": 7e11, "fp64": 2e7})  # as tf's does
    assert rules.judge(step([kernel])) == "fp64"


def test_integer_work_that_fills_every_slot_is_not_taken_for_fp32():
    assert rules.judge(step([simple(logic=0.95, products=0.95)])) == "integer"


def test_a_kernel_that_needs_memory_and_arithmetic_alike_is_mixed():
    findings = step([replace(simple(memory=0.9, fp32=0.95), reading_seconds=5e-4)])
    assert rules.judge(findings) == "mixed"
    assert "memory and arithmetic about equally" in " ".join(evidence(findings, "mixed"))


def test_a_kernel_whose_cached_data_the_load_evicts_is_not_called_bound_by_memory():
    assert rules.judge(step([replace(simple(memory=1, fp32=0.7), array_bytes=1 << 20, reading_seconds=1e-6)])) == "fp32"


def test_a_contention_load_that_never_overlaps_or_upsets_the_kernel_is_set_aside():
    additive = replace(simple(logic=1), trials=dict.fromkeys(UNITS, ContentionTrial(3e-3, 3e-3)))
    slowed = replace(simple(fp32=1), grafted_seconds=2e-3)
    light = replace(simple(fp32=1), trials={**simple(fp32=1).trials, "logic": ContentionTrial(1e-4, 1e-4)})
    interrupted = replace(simple(fp32=1), trials={**simple(fp32=1).trials, "fp64": ContentionTrial(3e-3, 4.8e-3)})
    for kernel in additive, slowed, light, interrupted:
        assert rules.judge_kernel(kernel, step([kernel])).reason == "source"


@pytest.mark.parametrize(
    ("findings", "limit"),
    [
        (step([simple(fp32=1)], transfers=4e-3), "transfers"),
        (step([simple(fp32=1)], gaps=4e-3, own=3e-3, waits=1), "host"),
        (step([simple(fp32=1)], gaps=3e-4, own=1.25e-3), "host"),  # a faster kernel would gain nothing
        (step([simple(fp32=1)], own=0.9e-3), "fp32"),  # the host keeps up
        (step(gaps=1e-3, own=3e-4, launches=200), "launches"),
        (step([replace(simple(fp32=1), launches=500)], gaps=1e-3, launches=500), "launches"),
        (step([replace(simple(fp32=1), launches=400)], gaps=8e-4, own=1.1e-3, launches=400), "launches"),
        (step(gaps=1e-3, launches=0), "host"),
        (step([simple(fp32=1), simple(memory=1)]), "mixed"),
        (step([simple(fp32=1), simple(fp32=1)], transfers=1e-3), "fp32"),
        (step([simple(fp32=1)], transfers=1e-3), "mixed"),
        (step([replace(simple(fp32=1), groups=8, work_items=2048)]), "mixed"),
    ],
)
def test_a_step_is_limited_by_what_holds_most_of_it(findings, limit):
    assert rules.judge(findings) == limit
    assert rules.judge(msgspec.convert(asdict(findings), StepFindings)) == limit
    assert not {"nan", "inf"} & set(" ".join(evidence(findings, limit)).replace("%", " ").split())


def test_copies_on_a_cpu_are_not_called_the_speed_of_a_bus():
    assert "cross no bus" in " ".join(evidence(replace(step(transfers=1e-3), is_cpu=True), "transfers"))
