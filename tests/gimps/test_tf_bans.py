"""What becomes of a card that fails the audit of trial factoring, and of its earlier results."""

import shutil

import pytest

import gimps_files as files
from gimps_files import AID, lines, put, results
from known_answers import VECTORS
from scops.gimps.files import tf_bans, worktodo
from scops.mersenne.tf.audit import Unreliable
from scops.mersenne.tf.finder import Finder
from volunteer import Killed


@pytest.fixture
def card(monkeypatch):
    """The host stands in for the card that `card["id"]` names, which sees no factor while `card["is_blind"]`."""
    card, real_init, real_primes = {"id": "GPU-1", "is_blind": False}, Finder.__init__, Finder._primes

    def init(finder, *arguments):
        real_init(finder, *arguments)
        finder.device_id, finder.device_name, finder.kernel = card["id"], "Twin", "int"

    monkeypatch.setattr(Finder, "__init__", init)
    monkeypatch.setattr(Finder, "_primes", lambda finder, hits: [] if card["is_blind"] else real_primes(finder, hits))
    return card


def fail(runner):
    raise Unreliable("too few near misses")


def verdicts(folder):
    return sorted((result["exponent"], result["bithi"], result.get("factors", [])) for result in results(folder))


@pytest.mark.parametrize("way", ["work", "command", "killed"])
def test_its_unsent_levels_are_held_back_and_redone_by_another_card_only(way, card, volunteer, monkeypatch):
    def run(line, **changes):
        card.update(changes)
        put(folder, "worktodo.txt", [line])
        volunteer.work()

    def die(*arguments):
        raise Killed

    folder = volunteer.folder
    run("Factor=31,9,10", id="GPU-2")
    run("Factor=37,9,10", id="GPU-1")
    put(folder, "results_sent.txt", lines(folder / "results.txt")[1:])
    run("Factor=11,4,5")
    run(f"Factor={AID},29,10,11", is_blind=True)
    kept, queue = [(11, 5, ["23"]), (31, 10, []), (37, 10, [])], folder / "worktodo.txt"
    volunteer.after_class(0, fail)
    if way == "command":
        volunteer.run("tf", 41, 10, 14, status=1)
    put(folder, "worktodo.add", ["Factor=41,13,14"])
    if way == "killed":
        with monkeypatch.context() as patch:
            patch.setattr(worktodo, "add", die)
            with pytest.raises(Killed):
                volunteer.work()
    for _ in range(2):
        volunteer.work(status=1)
        assert (verdicts(folder), sorted(lines(queue))) == (kept, [f"Factor={AID},29,10,11", "Factor=41,13,14"])
    assert "Twin has failed an audit" in volunteer.run("tf", 43, 8, 9, status=1).err
    card.update(id="GPU-2", is_blind=False)
    volunteer.work()
    redone = [(p, bits, [*map(str, files.small_factors(p, bits - 1, bits))]) for p, bits in ((29, 11), (41, 14))]
    assert (verdicts(folder), lines(queue)) == (sorted(kept + redone), [])


def test_its_classes_of_other_exponents_are_searched_again(card, volunteer):
    card["is_blind"] = True
    put(volunteer.folder, "worktodo.txt", ["Factor=29,9,11"])
    volunteer.run("tf", 29, 10, 11)  # which leaves that level in the checkpoint
    volunteer.after_class(0, fail)
    volunteer.run("tf", 41, 10, 14, status=1)
    card.update(id="GPU-2", is_blind=False)
    volunteer.work()
    assert verdicts(volunteer.folder) == [(29, 10, []), (29, 11, ["1103"])]


def test_deleting_the_ban_lets_a_repaired_card_work(card, volunteer):
    volunteer.after_class(0, fail)
    volunteer.run("tf", 41, 10, 14, status=1)
    (volunteer.folder / "tf-ban-GPU-1").unlink()
    assert volunteer.run("tf", 41, 10, 14, "--json").json["factors"] == ["13367"]


def test_the_stored_samples_are_read(tmp_path):
    folder = shutil.copytree(VECTORS / "banned-folder", tmp_path / "folder")
    tf_bans.hold_back(folder, lambda line: None)
    assert ("GPU-1" in tf_bans.banned(folder), lines(folder / "worktodo.txt")) == (True, ["Factor=29,10,11"])
