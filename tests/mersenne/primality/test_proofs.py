"""Building and verifying proofs."""

import hashlib
import math
import shutil
import tempfile
import tracemalloc
from collections import namedtuple
from pathlib import Path

import gmpy2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gimps_files as files
from faulty_card import Card, Engine, ask_to_stop, flip, spoil, zero
from gimps_files import put
from known_answers import FINAL
from scops.base.errors import CheckFailed, StorageError
from scops.base.job import JobContext
from scops.base.stop import Stopped
from scops.base.store import Format, Record
from scops.mersenne.engine.validate import Chosen
from scops.mersenne.numbers import cofactor
from scops.mersenne.primality.prover import Prover
from scops.mersenne.primality.run import PrimalityExtras
from scops.mersenne.proof import file as proof_file
from scops.mersenne.proof import points

P = 4099
PUBLISHED = {
    (10007, 3): "6969a2c75f769bed97cf92a8ae81c42c",
    (4099, 4): "352679ee98d1e5b5180407d5acc66371",
    (9941, 5): "5b95add123c1783fc8ffbbfb7560f071",
}


@pytest.mark.parametrize(("exponent", "power"), PUBLISHED)
def test_the_published_proofs_are_built_and_verified_on_a_device(exponent, power, device, volunteer):
    flags = ["--device", device.index, "--api", device.api, "--json"]
    result, name = volunteer.run("prp", exponent, "--proof", power, *flags).json, f"{exponent}-{power}.proof"
    assert result["proof"] == {"file": name, "power": power, "md5": PUBLISHED[exponent, power]}
    assert hashlib.md5(Path(name).read_bytes()).hexdigest() == PUBLISHED[exponent, power]
    assert Path(name).read_bytes() == files.proof(exponent, power)
    assert {path.name for path in Path().iterdir()} == {name, f"M{exponent}-prp.result"}
    expected = {"valid": True, "exponent": exponent, "is_prime": exponent == 9941, "res64": FINAL["prp", exponent]}
    assert expected.items() <= volunteer.run("verify", name, *flags).json.items()


def prove(folder, card=None, power=4, exponent=P, iters=None):
    return (card or Card()).run("prp", exponent, iters, folder, extras=PrimalityExtras(power))


def assert_power(result, power):
    assert result.res64 == FINAL["prp", P]
    assert (result.proof and Path(result.proof.file).read_bytes()) == (files.proof(P, power) if power else None)


@settings(max_examples=25)
@given(st.integers(2, 2500).map(lambda n: int(gmpy2.next_prime(n))), st.integers(1, 8))
def test_any_power_gives_the_proof_of_the_definition_or_the_highest_that_the_exponent_allows(exponent, power):
    while max(files.points(exponent, power), default=0) >= exponent:
        power -= 1
    with tempfile.TemporaryDirectory() as folder:
        written = prove(folder, power=power, exponent=exponent).proof
        assert Path(written.file).read_bytes() == files.proof(exponent, power)


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(1, 6500), st.integers(1, 6500)), min_size=1, max_size=3))
def test_faults_and_stops_anywhere_leave_the_proof_as_it_should_be(runs):
    with tempfile.TemporaryDirectory() as folder:
        for fault, stop in runs:
            try:
                return assert_power(prove(folder, Card(steps={fault: spoil, stop: ask_to_stop})), 4)
            except Stopped:
                pass
        return assert_power(prove(folder), 4)


def test_a_test_that_began_with_a_proof_keeps_it_when_resumed_without_a_word_of_it(tmp_path):
    prove(tmp_path, iters=1000)
    assert_power(prove(tmp_path, power=None), 4)


def test_the_usual_power_is_that_of_gimps():
    exponents = [127, 10007, 6972593, 59_999_999, 60_000_001, 136279841, 240_000_001, 1_159_999_999]
    assert [points.chosen_power(None, p) for p in exponents] == [1, 3, 8, 9, 10, 10, 11, 12]


LOSSES = {
    "deleted": Path.unlink,
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-4]),
    "flipped": lambda path: path.write_bytes(path.read_bytes()[:-9] + b"\xa5" * 9),
    "zeroed": lambda path: path.write_bytes(files.with_crc(0, P)),
    "wrong under a good checksum": lambda path: path.write_bytes(files.with_crc(12345, P)),
}


@pytest.mark.parametrize(("point", "power"), [(257, 3), (1025, 1), (2050, 0)])
@pytest.mark.parametrize("loss", LOSSES)
def test_a_lost_residue_lowers_the_power_and_keeps_the_test(loss, point, power, tmp_path):
    prove(tmp_path, iters=3000)
    LOSSES[loss](tmp_path / f"M{P}-prp-proof" / str(point))
    assert_power(prove(tmp_path, card := Card()), power)
    assert (f"power is lowered to {power}" if power else "will have no proof") in card.log
    assert "resuming from iteration 3,000" in card.log


def set_free_bytes(monkeypatch, free):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: namedtuple("usage", "free")(free))


@pytest.mark.parametrize(("blocks", "sharers", "power"), [(54, 1, 5), (36, 1, 4), (56, 2, 3), (10, 1, 0)])
def test_the_power_is_lowered_before_the_test_to_what_the_disk_holds(blocks, sharers, power, tmp_path, monkeypatch):
    set_free_bytes(monkeypatch, 4096 * blocks)
    card = Card(steps={1: lambda engine: told.extend(card.log.lines)})
    told = []
    assert_power(card.run("prp", P, folder=tmp_path, extras=PrimalityExtras(6, sharers=sharers)), power)
    assert "a proof of power 6 needs 352.3 kB more on the disk" in told[0]


def test_a_disk_that_fills_during_the_test_costs_one_power(volunteer):
    volunteer.fill_the_disk_for(".2307.*")
    assert_power(prove(volunteer.folder, card := Card()), 3)
    assert "No space left on device: the proof's power is lowered to 3" in card.log


def test_residues_from_a_later_release_are_left_alone(tmp_path):
    Format("proof-residues", 2).write(tmp_path / f"M{P}-prp-proof" / "index", Record({}))
    with pytest.raises(StorageError, match="upgrade scops"):
        prove(tmp_path)


def steps_without_a_proof():
    (card := Card()).run("prp", P)
    return card.step_count


@pytest.mark.parametrize("event", [flip, zero])
@pytest.mark.parametrize("step", [100, 1000], ids=["building", "verifying"])
def test_one_error_after_the_test_costs_no_power(event, step, tmp_path):
    card = Card(steps={steps_without_a_proof() + step: event})
    assert_power(prove(tmp_path, card), 4)
    assert not card.steps


def test_a_card_that_breaks_after_the_test_writes_no_proof_and_costs_no_work(tmp_path):
    card = Card(steps={steps_without_a_proof() + 1: lambda engine: setattr(engine.card, "always", flip)})
    with pytest.raises(CheckFailed, match="cooling"):
        prove(tmp_path, card)
    assert not list(tmp_path.glob("*.proof"))
    assert_power(prove(tmp_path, card := Card()), 4)
    assert "resuming from iteration 4,099" in card.log


def test_a_stop_during_a_long_verification_is_resumed(tmp_path):
    with pytest.raises(Stopped, match="iteration 2,000"):
        prove(tmp_path, Card(steps={steps_without_a_proof() + 1500: ask_to_stop}), power=1)
    assert_power(prove(tmp_path, card := Card(), power=1), 1)
    assert "resuming from iteration 2,000" in card.log


def test_a_card_that_answers_zero_makes_no_proof_valid(tmp_path):
    proof = proof_file.read(put(tmp_path, "p.proof", files.proof(127, 2)))
    (card := Card(always=zero)).exponent = 127
    with pytest.raises(CheckFailed):
        Prover(Chosen(Engine(card), 0, 0.0), JobContext()).is_valid(proof)


def test_a_proof_of_power_10_needs_few_trips_to_the_host(tmp_path, monkeypatch):
    prove(tmp_path, power=10, exponent=9689, iters=9688)
    reads, real = [], Engine.read
    monkeypatch.setattr(Engine, "read", lambda engine, register: reads.append(register) or real(engine, register))
    assert prove(tmp_path, power=10, exponent=9689).proof.power == 10
    assert len(reads) < 100


@pytest.mark.parametrize("residue", range(4))
def test_a_proof_with_one_bit_changed_is_not_valid(residue, volunteer):
    content = bytearray(files.proof(1279, 3))
    content[-100 - 160 * residue] ^= 4
    put(volunteer.folder, "p.proof", bytes(content))
    verdict = volunteer.run("verify", "p.proof", "--json", status=1).json
    assert (verdict["valid"], verdict["is_prime"], verdict["res64"]) == (False, None, None)


GOOD = files.proof(1277, 2)
REJECTED = {
    "truncated": GOOD[:-1],
    "too long": GOOD + b"\0",
    "number 1 is zero": GOOD[:-480] + bytes(480),
    "number 3 is zero": GOOD[:-160] + files.packed(2**1277 - 1, 1277),
    "`PRP PROOF`": bytes(len(GOOD)),
    "header has ''": b"",
    "'VERSION=1'": GOOD.replace(b"VERSION=2", b"VERSION=1"),
    "'HASHSIZE=32'": GOOD.replace(b"HASHSIZE=64", b"HASHSIZE=32"),
    "'POWER=7x2'": GOOD.replace(b"POWER=2", b"POWER=7x2"),
    "'BASE=5'": GOOD.replace(b"NUMBER", b"BASE=5\nNUMBER"),
    "power is 0": GOOD.replace(b"POWER=2", b"POWER=0")[:-320],
    "power is 999999999": GOOD.replace(b"POWER=2", b"POWER=999999999"),
    "exponent is 4294967311": GOOD.replace(b"M1277", b"M4294967311"),
    "calls for 435,000,059": GOOD.replace(b"M1277", b"M1159999999"),
    "7 is not a factor": GOOD.replace(b"M1277", b"M1277/7"),
}


@pytest.mark.parametrize("reason", REJECTED)
def test_a_file_that_cannot_be_a_proof_is_rejected_before_any_work(reason, volunteer, monkeypatch):
    monkeypatch.setattr("scops.mersenne.primality.verify.Chooser", None)
    put(volunteer.folder, "p.proof", REJECTED[reason])
    assert reason in volunteer.run("verify", "p.proof", "--json", status=2).json["error"]


def test_a_huge_file_is_rejected_unread(volunteer):
    with put(volunteer.folder, "p.proof", GOOD).open("r+b") as file:
        file.truncate(200_000_000)
    tracemalloc.start()
    try:
        assert "too long" in volunteer.run("verify", "p.proof", status=2).err
        assert tracemalloc.get_traced_memory()[1] < 50_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("exponent", "factors"), [(29, [233]), (29, [233, 1103]), (1063, [1485761479]), (15, [7, 31])])
def test_a_cofactor_is_called_prime_exactly_if_it_is(exponent, factors, volunteer):
    is_prime = gmpy2.is_prime((2**exponent - 1) // math.prod(factors))
    residue = pow(3, 2**exponent - 2, gmpy2.bit_mask(exponent))
    assert cofactor.is_probable_prime(residue, exponent, factors, lambda: None) is is_prime
    put(volunteer.folder, "p.proof", files.proof(exponent, 1, factors))
    assert volunteer.run("verify", "p.proof", "--json").json["is_prime"] is is_prime


@pytest.mark.parametrize(("words", "reason"), [("prp 127 --proof 14", "1 to 13"), ("ll 127 --proof 3", "no proof")])
def test_a_proof_that_cannot_be_is_refused(words, reason, volunteer):
    assert reason in volunteer.run(*words.split(), status=2).err
