"""The samples of stored results still open whole, and today's results have the same fields."""

import hashlib
import shutil
from dataclasses import asdict

import pytest

import scops
from faulty_card import Card
from known_answers import FINAL, VECTORS
from scops.base.job import JobContext
from scops.mersenne.pm1 import checkpoints as pm1
from scops.mersenne.primality import checkpoints
from scops.mersenne.primality.verify import verify
from scops.mersenne.tf import checkpoints as tf
from scops.runtime.discovery import DeviceRequest


@pytest.mark.parametrize(("test", "iterations"), [("prp", 1277), ("ll", 1275)])
def test_the_stored_result_of_a_test_opens_and_is_mentioned(test, iterations, tmp_path):
    path = shutil.copy(VECTORS / f"M1277-{test}.result", tmp_path)
    stored, card = checkpoints.RESULT.read(tmp_path / path).fields, Card()
    assert (stored["iterations"], stored["res64"], stored["is_prime"]) == (iterations, FINAL[test, 1277], False)
    assert stored.keys() == asdict(card.run(test, 1277, folder=tmp_path)).keys()
    assert f"an earlier run completed this test with res64 {FINAL[test, 1277]}" in card.log


def test_the_proof_that_a_stored_result_names_is_valid():
    stored = checkpoints.RESULT.read(VECTORS / "M1277-prp.result").fields
    path = VECTORS / stored["proof"]["file"]
    assert hashlib.md5(path.read_bytes()).hexdigest() == stored["proof"]["md5"]
    verdict = verify(path, DeviceRequest(), JobContext())
    assert (verdict.valid, verdict.power, verdict.res64) == (True, stored["proof"]["power"], stored["res64"])


def test_the_stored_result_of_trial_factoring_opens():
    stored = tf.RESULT.read(VECTORS / "M60012163-tf-34-39.result").fields
    today = scops.trial_factor(60012163, 34, 35).as_json()
    assert stored.keys() == today.keys()
    assert (stored["low"], stored["high"], stored["complete"]) == (34, 39, True)
    assert stored["factors"] == [*today["factors"], "310622955689", "332707431673"]


def test_the_stored_result_of_p_minus_1_opens():
    stored = pm1.RESULT.read(VECTORS / "M6373-pm1-100.result").fields
    assert stored.keys() == scops.pm1(127, 20, 20).as_json().keys()
    assert (stored["b1"], stored["b2"], stored["factors"]) == (100, 3000, ["38239", "140207", "207849023"])
