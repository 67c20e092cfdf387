from dataclasses import replace

import pytest

from scops.bench.fold.limits import FoldFindings, evidence, judge
from scops.runtime.sensors import Reading

# A step of 1 s, of which 0.1 s would be left with no atoms. The host spins, as drivers do.
CARD = FoldFindings(100_000, 1.0, 0.8, 1.0, Reading(load=0.98, memory_load=0.1), (10_000, 0.19), 0.95)


def test_the_shares_are_those_that_the_times_were_made_from():
    assert [CARD.fixed, CARD.pme, CARD.fp64, CARD.pairs] == pytest.approx([0.1, 0.2, 0.05, 0.65])
    assert replace(CARD, atoms=10_000, seconds=0.19, other_size=(100_000, 1.0)).fixed == pytest.approx(0.1 / 0.19)


@pytest.mark.parametrize(
    ("change", "limit"),
    [
        ({}, "fp32"),
        ({"reading": Reading()}, "fp32"),
        ({"no_pme_seconds": 0.6}, "mixed"),
        ({"other_size": (10_000, 0.8)}, "launches"),
        ({"single_seconds": 0.3}, "fp64"),
        ({"reading": Reading(load=0.98, memory_load=0.8)}, "memory"),
        ({"reading": Reading(load=0.2)}, "host"),
        ({"reading": Reading(load=0.2), "host_cores": 0.1}, "mixed"),
    ],
)
def test_each_limit_needs_its_own_evidence(change, limit):
    findings = replace(CARD, **change)
    assert judge(findings) == limit
    assert ("probably" in evidence(findings)[-1]) == (limit in ("fp32", "memory"))  # which no experiment isolates
