"""PRP's residue types and shift, and P-1's B2_start, as work lines ask for them. gmpy2 gives the expected values."""

import hashlib
import math

import gmpy2
import pytest

import gimps_files as files
from gimps_files import AID, lines, put, results
from scops.gimps.files import tasks
from scops.mersenne.engine.gmp import GmpEngine
from scops.mersenne.pm1.engine import GmpFactoringEngine
from volunteer import interrupt


def line(keyword, exponent, residue_type, factors=()):
    known = f',"{",".join(map(str, factors))}"' if factors else ""
    return f"{keyword}=1,2,{exponent},-1,70,0,3,{residue_type}{known}"


def expected(exponent, residue_type, factors=()):
    whole = gmpy2.bit_mask(exponent)
    tested = whole // math.prod(factors)
    number = whole if residue_type == 5 else tested
    power = {1: number - 1, 2: (number - 1) // 2, 3: number + 1, 4: (number + 1) // 2, 5: number - 1}[residue_type]
    residue = int(gmpy2.powmod(3, power, number))
    return {
        "status": "P" if gmpy2.is_prime(tested) else "C",
        "residue-type": 1 if residue_type == 5 and not factors else residue_type,
        "res64": f"{residue % 2**64:016x}",
        "res2048": f"{residue % 2**2048:0512x}",
    }


def assert_right(result, exponent, residue_type, factors=()):
    wanted = expected(exponent, residue_type, factors)
    assert {key: result[key] for key in wanted} == wanted


NUMBERS = [(3, ()), (521, ()), (2207, ()), (11, (23,)), (15, (7, 31)), (29, (233,)), (1063, (1485761479,))]


@pytest.mark.parametrize("keyword", ["PRP", "PRPDC"])
def test_every_type_matches_gmpy2_for_primes_composites_and_cofactors(keyword, volunteer):
    cases = [(exponent, residue_type, factors) for exponent, factors in NUMBERS for residue_type in range(1, 6)]
    put(volunteer.folder, "worktodo.txt", [line(keyword, *case) for case in cases])
    volunteer.work("--proof", 0)
    for case, result in zip(cases, results(volunteer.folder), strict=True):
        assert_right(result, *case)
        assert bool(result["shift-count"]) == (keyword == "PRPDC")
    assert not list(volunteer.folder.glob("M*"))


def test_shifted_tests_match_gmpy2_on_a_device(volunteer, device):
    cases = [(10007, 4, ()), (10007, 1, (240169,))]
    put(volunteer.folder, "worktodo.txt", [line("PRPDC", *case) for case in cases])
    volunteer.work("--device", device.index, "--api", device.api, "--proof", 3)
    plain, cofactor = results(volunteer.folder)
    assert_right(plain, *cases[0])
    assert_right(cofactor, *cases[1])
    assert plain["proof"]["md5"] == hashlib.md5(files.proof(10007, 3)).hexdigest()
    assert "proof" not in cofactor
    assert min(result[key] for result in (plain, cofactor) for key in ("shift-count", "fft-length")) > 0


def test_the_device_really_holds_shifted_data_and_a_stop_keeps_the_shift(volunteer, monkeypatch):
    monkeypatch.setattr("secrets.randbelow", lambda bound: 99)  # a first shift of 100
    chain, modulus, held = files.chain(4099, 4099), gmpy2.bit_mask(4099), []
    put(volunteer.folder, "worktodo.txt", [line("PRPDC", 4099, 1)])
    volunteer.at(2000, lambda monitor: (held.append(monitor.engine.read(0)), interrupt(monitor)))
    volunteer.work("--proof", 4, status=130)
    assert held == [(chain[2000] << pow(2, 2000, 4099) * 100 % 4099) % modulus]
    monkeypatch.setattr("secrets.randbelow", lambda bound: 7)
    assert "resuming from iteration 2,000" in volunteer.work("--proof", 4).err
    (result,) = results(volunteer.folder)
    assert_right(result, 4099, 1)
    assert result["shift-count"] == pow(2, 4099, 4099) * 100 % 4099
    assert result["proof"]["md5"] == hashlib.md5(files.proof(4099, 4)).hexdigest()


def test_a_double_check_that_began_without_a_shift_claims_none(volunteer):
    volunteer.run("prp", 4099, "--iters", 1500)
    put(volunteer.folder, "worktodo.txt", [line("PRPDC", 4099, 4)])
    assert "resuming from iteration 1,500" in volunteer.work().err
    (result,) = results(volunteer.folder)
    assert_right(result, 4099, 4)
    assert result["shift-count"] == 0


def test_a_command_beside_the_queue_shifts_a_double_check_and_reports_no_other_type(volunteer):
    path = put(volunteer.folder, "worktodo.txt", [line("PRPDC", 1277, 1), other := line("PRPDC", 2207, 4)])
    volunteer.run("prp", 1277)
    volunteer.run("prp", 2207)
    (result,) = results(volunteer.folder)
    assert (result["exponent"], result["shift-count"] > 0, lines(path)) == (1277, True, [other])


@pytest.mark.parametrize(
    ("engine", "operation", "factors"), [(GmpEngine, "square", ()), (GmpFactoringEngine, "power", (73783,))]
)
@pytest.mark.parametrize("call", [1, 3, 7])
def test_an_error_in_a_shifted_test_is_found_and_undone(engine, operation, factors, call, volunteer, monkeypatch):
    real, calls = getattr(engine, operation), []

    def faulty(self, register, *rest, **keywords):
        real(self, register, *rest, **keywords)
        calls.append(register)
        if len(calls) == call:
            self.load(register, self.read(register) + 1)

    monkeypatch.setattr(engine, operation, faulty)
    put(volunteer.folder, "worktodo.txt", [line("PRPDC", 4099, 2, factors)])
    volunteer.work("--proof", 0)
    (result,) = results(volunteer.folder)
    assert_right(result, 4099, 2, factors)
    assert result["errors"] == {"gerbicz": 1}


def test_a_cofactors_power_resumes_politely_and_shares_no_checkpoint_with_another_test(volunteer):
    volunteer.run("prp", 4099, "--iters", 3000, "--proof", 0)
    put(volunteer.folder, "worktodo.txt", [line("PRPDC", 4099, 1, (73783,))])
    volunteer.at(1000, interrupt)
    assert "resuming" not in volunteer.work("--save-every", 0, status=130).err
    assert "resuming from iteration 1,024" in volunteer.work("--polite").err
    assert_right(results(volunteer.folder)[0], 4099, 1, (73783,))
    assert [path.name for path in volunteer.folder.glob("M*")] == ["M4099-prp-0000003000.ckpt"]
    assert len({tasks.parse(line("PRP", 29, 1, factors)).checkpoint_name for factors in [(233,), (1103,)]}) == 2


def test_stage_2_begins_at_b2_start_and_the_result_says_so(volunteer):
    assert gmpy2.powmod(2, 4483, factor := 2 * 653 * 4483 + 1) == 1
    bounds = ["1000,10,600", "1000,10,900", "1000,10,20", "0,10,3000"]
    put(volunteer.folder, "worktodo.txt", [f"Pminus1={AID[:-1]}{n},1,2,4483,-1,20,{b}" for n, b in enumerate(bounds)])
    assert "stage 2 from 900 to 1,000" in volunteer.work().err
    found = [(result.get("factors"), result.get("b2-start"), result["b2"]) for result in results(volunteer.folder)]
    assert found == [([str(factor)], 600, 1000), (None, 900, 1000), ([str(factor)], None, 1000), (None, 3000, 6000)]
