"""A disk that fails for a while costs nothing, whatever the error, and one that fails for good loses no file."""

import errno
import os
from pathlib import Path

import pytest

import gimps_files as files
from faulty_card import Card
from gimps_files import put, results
from scops.base import job, store
from scops.base.errors import StorageError
from scops.mersenne.primality.run import PrimalityExtras

P = 4099
CALLS = [(os, "listdir"), (os, "link"), (Path, "open"), (Path, "stat"), (Path, "replace")]
LONGER_THAN_THE_RETRIES = 12


@pytest.fixture
def fail(monkeypatch, tmp_path):
    """`fail(number, times, when)` makes so many calls on the folder fail in a row, once `when(path)` has held."""
    monkeypatch.setattr(store, "_RETRY_SECONDS", (0,) * 6)
    for name in ("OUTAGE_SECONDS", "_REFUSAL_SECONDS"):
        monkeypatch.setattr(job, name, 600)

    def arm(number, times, when, calls=CALLS):
        state = {"left": times, "has_begun": False}

        def failing(real):
            def call(subject, *arguments, **keywords):
                if isinstance(subject, Path) and subject.absolute().is_relative_to(tmp_path):
                    state["has_begun"] |= bool(when(subject))
                    if state["has_begun"] and state["left"] > 0:
                        state["left"] -= 1
                        raise OSError(number, os.strerror(number))
                return real(subject, *arguments, **keywords)

            return call

        for owner, name in calls:
            monkeypatch.setattr(owner, name, failing(getattr(owner, name)))
        return state

    return arm


def prove(folder, **keywords):
    return Card().run("prp", P, folder=folder, extras=PrimalityExtras(4), **keywords)


@pytest.mark.parametrize("number", [errno.EIO, errno.ESTALE, errno.EACCES, errno.EROFS, errno.ENOSPC], ids=os.strerror)
@pytest.mark.parametrize("name", [".2307.*", "2050", ".4099-4.proof.*"], ids=["residue", "reading it", "proof"])
def test_an_error_that_passes_costs_no_power(number, name, fail, tmp_path):
    state = fail(number, LONGER_THAN_THE_RETRIES, lambda path: path.match(name), [(Path, "open")])
    result = prove(tmp_path)
    assert state["left"] == 0
    assert Path(result.proof.file).read_bytes() == files.proof(P, 4)


@pytest.mark.parametrize("name", ["index", "257", "*.ckpt", "*-proof"])
def test_a_brief_error_as_a_test_resumes_costs_nothing(name, fail, tmp_path):
    prove(tmp_path, iters=3000)
    state = fail(errno.EIO, 3, lambda path: path.match(name))
    result = (card := Card()).run("prp", P, folder=tmp_path, extras=PrimalityExtras(4))
    assert (state["left"], "resuming from iteration 3,000" in card.log) == (0, True)
    assert Path(result.proof.file).read_bytes() == files.proof(P, 4)


@pytest.mark.parametrize("name", [".3332.*", "257", "*.ckpt", "*-proof"])
def test_an_error_that_lasts_ends_the_run_and_deletes_nothing(name, fail, tmp_path, monkeypatch):
    prove(tmp_path, iters=3000)
    before = files.snapshot(tmp_path / f"M{P}-prp-proof")
    monkeypatch.setattr(job, "OUTAGE_SECONDS", 0)
    state = fail(errno.EIO, 10**6, lambda path: path.match(name))
    with pytest.raises(StorageError, match="Input/output error"):
        prove(tmp_path)
    state["left"] = 0
    assert before.items() <= files.snapshot(tmp_path / f"M{P}-prp-proof").items()
    assert Path(prove(tmp_path).proof.file).read_bytes() == files.proof(P, 4)
    assert not list(tmp_path.glob("*.bad*"))


@pytest.mark.parametrize(("seconds", "power"), [(600, 4), (0, 3)], ids=["for a moment", "for good"])
def test_only_a_disk_that_stays_full_costs_a_power(seconds, power, fail, tmp_path, monkeypatch):
    prove(tmp_path, iters=2000)
    monkeypatch.setattr("scops.mersenne.proof.stored_residues._FULL_SECONDS", seconds)
    state = fail(errno.ENOSPC, 3, lambda path: path.match(".2307.*"), [(Path, "replace")])
    monkeypatch.setattr(store, "free_bytes", lambda folder: 0 if state["has_begun"] else 10**9)
    result = Card().run("prp", P, folder=tmp_path, extras=PrimalityExtras(4), save_seconds=1e9)
    assert Path(result.proof.file).read_bytes() == files.proof(P, power)


def test_p_minus_1_that_only_memory_holds_waits_for_room(volunteer, monkeypatch):
    monkeypatch.setattr(job, "_PRECIOUS_SECONDS", 0)
    put(volunteer.folder, "worktodo.txt", ["Pminus1=1,2,67,-1,100,3000"])
    volunteer.when_told("waits until it can write", volunteer.fill_the_disk_for(".*.ckpt.*"))
    assert volunteer.work().err.count("starting") == 1
    assert [result["factors"] for result in results(volunteer.folder)] == [["193707721"]]


def test_residues_are_kept_while_the_disk_has_room_though_not_for_all_that_are_to_come(tmp_path, monkeypatch):
    Card().run("prp", P, 1000, tmp_path, extras=PrimalityExtras(6))
    monkeypatch.setattr(store, "free_bytes", lambda folder: 30 * 4096)
    assert Card().run("prp", P, folder=tmp_path, extras=PrimalityExtras(6)).proof.power == 6


@pytest.mark.parametrize(
    ("line", "name", "key", "right"),
    [
        ("Test=4423", ".M4423-ll-0*", "res64", "0000000000000000"),
        ("Pminus1=1,2,67,-1,100,3000", ".M67-pm1-100.ckpt.*", "factors", ["193707721"]),
        ("Pminus1=1,2,67,-1,100,3000", "M67-pm1-100.ckpt", "factors", ["193707721"]),
        ("Factor=29,10,11", "M29-tf.ckpt", "factors", ["1103"]),
        ("Factor=29,10,11", ".M29-tf.finishing.*", "factors", ["1103"]),
    ],
)
def test_the_queue_waits_out_an_error_in_any_kind_of_task(line, name, key, right, fail, volunteer):
    put(volunteer.folder, "worktodo-0.txt", [line])
    state = fail(errno.EIO, LONGER_THAN_THE_RETRIES, lambda path: path.match(name), [(Path, "open"), (Path, "stat")])
    volunteer.work("--save-every", 0)
    assert state["left"] == 0
    assert [result[key] for result in results(volunteer.folder, "results-0.txt")] == [right]
