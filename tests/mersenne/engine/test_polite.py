import math

import pytest

from gimps_files import put, results
from known_answers import FINAL
from scops.mersenne.engine import polite
from scops.mersenne.engine.gmp import GmpEngine


def test_polite_work_rests_between_bursts_and_gives_the_same_results(volunteer, monkeypatch):
    bursts, real = [], polite.PoliteEngine._drain
    monkeypatch.setattr(polite.PoliteEngine, "_drain", lambda engine: bursts.append(real(engine)))
    monkeypatch.setattr(polite, "BURST_SECONDS", 1e-4)
    put(volunteer.folder, "worktodo.txt", ["PRP=1277", "Test=1277"])
    volunteer.work("--polite")
    assert [result["res64"] for result in results(volunteer.folder)] == [FINAL["prp", 1277], FINAL["ll", 1277]]
    assert len(bursts) > 30


@pytest.mark.parametrize("worst", [0.45, math.nan])
def test_a_bad_round_off_in_one_burst_is_not_forgotten(worst):
    engine, distances = GmpEngine(127), iter([0.1, worst, 0.2, 0.0, 0.0])
    engine.round_off = lambda: next(distances)
    wrapped = polite.PoliteEngine(engine, 1.0)
    for _ in range(3):
        wrapped.square(0, 1)
    assert [str(wrapped.round_off()) for _ in range(2)] == [str(worst), "0.0"]
