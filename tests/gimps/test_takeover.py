"""Taking over from PRPLL, gpuOwl and CUDALucas, and leaving a way back."""

import os
import re
import shutil
from collections import namedtuple
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import gimps_files as files
from gimps_files import lines, put, results, snapshot
from known_answers import FINAL, res64
from scops.gimps.compat import cudalucas
from scops.mersenne.engine.monitor import ArithmeticFault
from scops.mersenne.primality.checkpoints import CHECKPOINT
from volunteer import interrupt

P = 4099
CHECKPOINTS = {
    "PRPLL": ("prp", f"{P}/{P}-000002000.prp", lambda: files.prpll_prp(P, 2000)),
    "PRPLL unverified": ("prp", f"{P}/{P}-unverified.prp", lambda: files.prpll_prp(P, 2000, 500)),
    "gpuOwl 7": ("prp", f"{P}/{P}-000002000.prp", lambda: files.prpll_prp(P, 2000, 400, 12)),
    "gpuOwl 6": ("prp", f"{P}/{P}.owl", lambda: files.prpll_prp(P, 2000, 400, 10)),
    "gpuOwl 5": ("prp", f"{P}/{P}.owl", lambda: files.prpll_prp(P, 2000, 2000, 9)),
    "PRPLL LL": ("ll", f"ll-{P}/{P}-000002000.ll", lambda: files.prpll_ll(P, 2000)),
    "early PRPLL LL": ("ll", f"{P}/{P}-000002000.ll", lambda: files.prpll_ll(P, 2000, "crc")),
    "gpuOwl LL": ("ll", f"{P}/{P}.ll.owl", lambda: files.prpll_ll(P, 2000, "blake")),
    "CUDALucas": ("ll", f"c{P}", lambda: files.cudalucas(P, 2000, 77)),
}
LINES = {"prp": f"PRP=1,2,{P},-1", "ll": f"Test={P}"}


@pytest.mark.parametrize("program", CHECKPOINTS)
def test_another_programs_test_is_finished_and_its_file_stays_as_it_was(program, volunteer):
    test, name, content = CHECKPOINTS[program]
    path = put(volunteer.folder, name, content())
    put(volunteer.folder, "worktodo.txt", [LINES[test]])
    assert "resuming from iteration 2,000" in volunteer.work("--save-every", 0, "--proof", 0).err
    (result,) = results(volunteer.folder)
    assert (result["res64"], result["error-code"]) == (FINAL[test, P], "00000000")
    assert result["shift-count"] == (77 * 2 ** (P - 2 - 2000) % P if program == "CUDALucas" else 0)
    assert set(snapshot(volunteer.folder)) == {name, "results.txt", "scops.log", "worktodo.txt"}
    assert path.read_bytes() == content()


def test_the_published_checkpoint_resumes_on_a_device(volunteer, device):
    content = files.prpll_prp(10007, 3000)
    assert b"res64=529cfbb9565a1269 err=0 time=1.500000\n\xec\xd6\x8a\xc1" in content
    put(volunteer.folder, "10007/10007-000003000.prp", content)
    shown = volunteer.run("prp", 10007, "--iters", 3100, "--device", device.index, "--api", device.api, "--json")
    assert "resuming from iteration 3,000" in shown.err
    assert shown.json["res64"] == res64("prp", 10007, 3100)


def prpll_folder(folder, k=2200):
    x = files.chain(P, k)
    put(folder, "worktodo-0.txt", [LINES["prp"]])
    put(folder, f"{P}/{P}-{k:09d}.prp", files.prpll_prp(P, k, 200, errors=2))
    for point in files.points(P, 4):
        if point <= k + 300:  # what it wrote after its last checkpoint has passed no check
            put(folder, f"{P}/proof/{point}", files.with_crc(x[point] if point <= k else 5, P))
    return snapshot(folder / str(P))


def refuse_links(monkeypatch):
    def refuse(*paths):
        raise PermissionError

    monkeypatch.setattr(os, "link", refuse)


@pytest.mark.parametrize("has_links", [True, False])
def test_prplls_proof_residues_and_error_count_come_along(has_links, volunteer, monkeypatch):
    originals = prpll_folder(volunteer.folder)
    if not has_links:
        refuse_links(monkeypatch)
    assert "can now be deleted" in volunteer.work("--proof", 4, "--save-every", 0).err
    (result,) = results(volunteer.folder, "results-0.txt")
    assert (result["proof"]["md5"], result["errors"]) == ("352679ee98d1e5b5180407d5acc66371", {"gerbicz": 2})
    assert snapshot(volunteer.folder / str(P)) == originals


def test_without_room_nothing_is_imported_and_nothing_is_begun_afresh(volunteer, monkeypatch):
    prpll_folder(volunteer.folder)
    before = snapshot(volunteer.folder)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: namedtuple("usage", "free")(1000))
    assert "needs 3.1 kB" in volunteer.run("prp", P, status=1).err
    assert snapshot(volunteer.folder) == before
    assert "needs 3.1 kB" in volunteer.work(status=1).err
    assert (lines(Path("worktodo-0.txt")), list(Path().glob("M*"))) == ([LINES["prp"]], [])


def flipped(content):
    return content[:-50] + bytes([content[-50] ^ 1]) + content[-49:]


NEWER_PRP, NEWER_LL = f"{P}/{P}-000003000.prp", f"ll-{P}/{P}-000003000.ll"
BAD = {
    "checksum does not match": ("prp", NEWER_PRP, lambda: flipped(files.prpll_prp(P, 3000))),
    "wrong size": ("prp", NEWER_PRP, lambda: files.prpll_prp(P, 3000)[:-4]),
    "fails the Gerbicz check": ("prp", NEWER_PRP, lambda: files.prpll_prp(P, 3000, wrong=True)),
    "is for M4093": ("prp", NEWER_PRP, lambda: files.prpll_prp(4093, 3000)),
    "does not fit its name": ("prp", NEWER_PRP, lambda: files.prpll_prp(P, 3000).replace(b"k=3000", b"k=4000")),
    "or its block length": ("prp", NEWER_PRP, lambda: files.prpll_prp(P, 3000).replace(b"block=1000", b"block=0")),
    "no header that scops knows": ("prp", NEWER_PRP, lambda: files.prpll_prp(P, 3000).replace(b"PRP 13", b"PRP 14")),
    "begins with ''": ("prp", NEWER_PRP, bytes),
    "fails the Jacobi check": ("ll", NEWER_LL, lambda: files.prpll_ll(P, 3000, value=6)),
    "state that fails the Jacobi": ("ll", NEWER_LL, lambda: files.prpll_ll(P, 3000, value=2)),
    "nothing but zeros": ("ll", f"ll-{P}/{P}-{P - 2:09d}.ll", lambda: files.prpll_ll(P, P - 2, value=0)),
    "its checksum does not": ("ll", f"{P}/{P}.ll.owl", lambda: flipped(files.prpll_ll(P, 3000, "blake"))),
    "is damaged: its checksum": ("ll", f"c{P}", lambda: flipped(files.cudalucas(P, 3000, 5))),
    "has the wrong size": ("ll", f"c{P}", lambda: files.cudalucas(P, 3000, 5)[4:]),
}


@pytest.mark.parametrize("reason", BAD)
def test_a_bad_checkpoint_is_named_and_an_older_one_is_taken(reason, volunteer):
    test, name, content = BAD[reason]
    put(volunteer.folder, name, content())
    older = (f"t{P}", files.cudalucas(P, 1000, 5)) if test == "ll" else (f"{P}/{P}-old.owl", files.prpll_prp(P, 1000))
    put(volunteer.folder, *older)
    shown = volunteer.run(test, P, "--json")
    assert re.search(f"{re.escape(str(Path(name)))} .*{reason}", shown.err)
    assert "resuming from iteration 1,000" in shown.err
    assert shown.json["res64"] == FINAL[test, P]


def test_whichever_program_is_ahead_is_resumed(volunteer):
    put(volunteer.folder, f"{P}/{P}-000001000.prp", files.prpll_prp(P, 1000))
    assert "importing iteration 1,000" in volunteer.run("prp", P, "--iters", 1500).err
    assert "importing" not in volunteer.run("prp", P, "--iters", 2000).err
    put(volunteer.folder, f"{P}/{P}-000003000.prp", files.prpll_prp(P, 3000))
    assert "resuming from iteration 3,000" in volunteer.run("prp", P).err


def without_time(content):
    header, body = content.split(b"\n", 1)
    assert float(re.fullmatch(rb".* time=(\d+\.\d+)", header)[1]) > 0
    return header.rpartition(b" ")[0], body


@pytest.mark.parametrize("test", ["prp", "ll"])
def test_a_stop_in_a_prpll_folder_leaves_a_checkpoint_and_residues_that_prpll_can_take(test, volunteer):
    put(volunteer.folder, "worktodo-0.txt", [LINES[test]])
    volunteer.at(2040, interrupt)
    volunteer.run(f"-{test}", P, "-proof", 4, status=130)
    (path,) = Path(f"{'ll-' * (test == 'll')}{P}").glob(f"*.{test}")
    assert path.name == f"{P}-000003000.{test}"
    expected = files.prpll_prp(P, 3000) if test == "prp" else files.prpll_ll(P, 3000)
    assert without_time(path.read_bytes()) == without_time(expected)
    x = files.chain(P, 3000)
    residues = {str(j): files.with_crc(x[j], P) for j in files.points(P, 4) if j <= 3000 and test == "prp"}
    assert snapshot(Path(f"{P}/proof")) == residues


def test_the_copy_for_prpll_keeps_up_without_piling_up_and_goes_at_the_end(volunteer):
    put(volunteer.folder, "worktodo-0.txt", [LINES["prp"]])
    seen = []
    volunteer.at(4001, lambda _: seen.extend(sorted(path.name for path in Path(str(P)).glob("*.prp"))))
    volunteer.work("--save-every", 0)
    assert seen[-1] == f"{P}-000004000.prp"
    assert len(seen) <= 2
    assert not Path(str(P)).exists()


def test_work_that_failed_its_check_is_not_left_for_prpll_to_resume(volunteer):
    def fail(monitor):
        seen.append(sorted(path.name for path in Path(f"ll-{P}").glob("*.ll")))
        raise ArithmeticFault("jacobi", "the Jacobi check failed")

    put(volunteer.folder, "worktodo-0.txt", [LINES["ll"]])
    seen = []
    volunteer.at(3000, fail)
    volunteer.when_told("Going back", lambda: seen.append(list(Path(f"ll-{P}").glob("*.ll"))))
    volunteer.work("--save-every", 0)
    assert (seen[0][-1], seen[1]) == (f"{P}-000002000.ll", [])
    assert results(volunteer.folder, "results-0.txt")[0]["res64"] == FINAL["ll", P]


def test_a_damaged_checkpoint_does_not_cost_a_double_check_its_shift(volunteer):
    put(volunteer.folder, "worktodo-0.txt", [LINES["ll"]])
    for _ in range(2):
        volunteer.run("-iters", 1000)
    older, newer = sorted(Path().glob("*.ckpt"))
    shift = CHECKPOINT.read(older).fields["shift"]
    newer.write_bytes(flipped(newer.read_bytes()))
    volunteer.work()
    (result,) = results(volunteer.folder, "results-0.txt")
    assert (result["res64"], result["shift-count"]) == (FINAL["ll", P], shift * 2 ** (P - 2 - 1000) % P)


def test_a_plain_folder_gets_no_copy_for_prpll(volunteer):
    volunteer.run("-prp", P, "-iters", 2000)
    assert not Path(str(P)).exists()


@given(st.binary(max_size=40))
def test_the_checksum_of_cudalucas(data):
    assert files.crc_highest_bit_first(b"123456789") == 0x89A1897F
    assert cudalucas.crc(data) == files.crc_highest_bit_first(data)
