"""What becomes of a proof when the disk is short."""

import shutil
from collections import namedtuple
from pathlib import Path

import pytest

import gimps_files as files
from gimps_files import put, results
from volunteer import interrupt

P, BLOCK = 4099, 4096


def set_disk_size(monkeypatch, folder, blocks):
    """Each residue takes a block, however many names it has."""

    def usage(path):
        residues = {file.stat().st_ino for file in folder.glob("**/*proof/[0-9]*")}
        return namedtuple("usage", "free")(BLOCK * (blocks - len(residues)))

    monkeypatch.setattr(shutil, "disk_usage", usage)


def proof_powers(folder, number=""):
    found = [result["proof"]["power"] for result in results(folder, f"results{number}.txt") if "proof" in result]
    for power in found:
        assert (folder / f"proof-held/{P}-{power}.proof").read_bytes() == files.proof(P, power)
    return found


@pytest.mark.parametrize("number", ["", "-0"], ids=["plain", "shared with PRPLL"])
def test_a_test_that_resumes_on_a_nearly_full_disk_gives_up_one_power_and_not_its_proof(number, volunteer, monkeypatch):
    put(volunteer.folder, f"worktodo{number}.txt", [f"PRP={P}"])
    volunteer.at(4000, interrupt)
    volunteer.work("--proof", 6, status=130)
    set_disk_size(monkeypatch, volunteer.folder, 64)
    assert "lowered to 5" in volunteer.work("--proof", 6).err
    assert proof_powers(volunteer.folder, number) == [5]


def test_a_disk_that_fills_gets_back_the_residues_that_were_linked_for_prpll(volunteer):
    put(volunteer.folder, "worktodo-0.txt", [f"PRP={P}"])
    volunteer.fill_the_disk_for(".2307.*")
    seen = []
    volunteer.at(4099, lambda _: seen.extend(int(path.name) for path in Path(f"{P}/proof").iterdir()))
    volunteer.work("--proof", 4, "--save-every", 0)
    assert sorted(seen) == sorted(point for point in files.points(P, 3) if point <= 4000)
    assert proof_powers(volunteer.folder, "-0") == [3]


def test_a_lucas_lehmer_test_on_another_card_takes_no_share_of_the_disk(volunteer, monkeypatch):
    put(volunteer.folder, "worktodo.txt", [f"PRP={P}", "Test=127"])
    monkeypatch.setattr(shutil, "disk_usage", lambda path: namedtuple("usage", "free")(40 * BLOCK))
    volunteer.work("--proof", 4, "--device", "cpu,cpu")
    assert proof_powers(volunteer.folder) == [4]
