"""A result as PrimeNet takes it: one JSON object on a line."""

import json
import platform
import re
import zlib
from collections.abc import Container, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from gmpy2 import mpz

from scops.base.version import VERSION
from scops.gimps.files.tasks import Task
from scops.mersenne.numbers import residues
from scops.mersenne.pm1.search import Pm1Result
from scops.mersenne.primality import cert, residue_types
from scops.mersenne.primality.run import PrimalityResult
from scops.mersenne.tf.checkpoints import LevelState

PROGRAM = "scops"
TIME_FORMAT = "%Y-%m-%d %H:%M:%S"
WORK_TYPES = {"prp": "PRP-3", "ll": "LL", "cert": "Cert", "tf": "TF", "pm1": "P-1"}
_API_NAMES = {"cuda": "CUDA", "opencl": "OpenCL", "hip": "HIP"}
_ERROR_FIELDS = {"jacobi": (4, 15), "round_off": (8, 63), "gerbicz": (20, 15)}  # the lowest bit, and the largest count
_ERROR_NAMES = {"gerbicz": "gerbicz", "round_off": "Roundoff", "jacobi": "Jacobi"}
# AutoPrimeNet takes a line for another program's if it finds that program's name anywhere in it.
_OTHER_PROGRAMS = re.compile(
    r'(?<=")(?=(Prime95|Mlucas|gpuowl|prpll|prmers|mfakt[co]|cofact|gvtf|PrimePath)").|C(?=UDA(Lucas|Pm1) v)'
)


def of_test(task: Task, result: PrimalityResult, residue: mpz, words: int) -> dict[str, Any]:
    """The fields of a test's result, but for who did the work and under which assignment."""
    fields: dict[str, Any] = {"worktype": WORK_TYPES[task.test], "exponent": task.exponent}
    if task.test == "cert":
        fields |= {"sha3-hash": cert.answer(residue, task.exponent), "squarings": task.squarings}
    else:
        fields = {"status": "P" if result.is_prime else "C", **fields, "res64": result.res64}
        counts = {"gerbicz": 0, **result.errors} if task.test == "prp" else {"jacobi": 0, **result.errors}
        fields["errors"] = {_ERROR_NAMES[check]: count for check, count in counts.items()}
    if task.test == "prp":
        residue_type = task.residue_type or residue_types.usual(bool(task.factors))
        fields |= {"residue-type": residue_type, "res2048": residues.low_bits(residue, 2048)}
    if task.factors:
        fields["known-factors"] = [str(factor) for factor in task.factors]
    if words:
        fields["fft-length"] = words
    fields |= {"shift-count": result.shift_count, "error-code": error_code(result.errors)}
    if result.proof:
        fields["proof"] = {"version": 2, "power": result.proof.power, "hashsize": 64, "md5": result.proof.md5}
    return fields | _origin()


def of_level(exponent: int, bits: int, state: LevelState, reported: Container[int]) -> dict[str, Any]:
    """The fields of a bit level's result. The primes of a composite hit are left out if they have been `reported`."""
    fields = {"exponent": exponent, "worktype": "TF"}
    fields |= _verdict(prime for prime in state.factors if prime.bit_length() == bits or prime not in reported)
    fields |= {"bitlo": bits - 1, "bithi": bits, "rangecomplete": not state.left}
    fields |= _origin(kernel=state.kernel, details=_API_NAMES.get(state.api.partition(":")[0], ""))
    return fields | {"checksum": {"version": 1, "checksum": checksum(fields)}}


def of_pm1(task: Task, result: Pm1Result) -> dict[str, Any]:
    fields = {"exponent": task.exponent, "worktype": "P-1", **_verdict(result.factors), "b1": result.b1}
    if result.b2 > result.b1:
        fields["b2"] = result.b2
    if result.b2_start > result.b1:
        fields["b2-start"] = result.b2_start
    if task.factors:
        fields["known-factors"] = [str(factor) for factor in task.factors]
    if result.fft_length:
        fields["fft-length"] = result.fft_length
    return fields | _origin()


def checksum(fields: Mapping[str, Any]) -> str:
    """The checksum of a result of trial factoring."""
    items = [fields["exponent"], "TF", ",".join(fields.get("factors", [])), "", fields["bitlo"], fields["bithi"]]
    items += [int(fields["rangecomplete"]), "", ""]
    items += [fields["program"].get(name, "") for name in ("name", "version", "kernel", "details")]
    items += [fields["os"]["os"], fields["os"]["architecture"], fields["timestamp"]]
    return f"{zlib.crc32(';'.join(map(str, items)).encode()):08X}"


def error_code(errors: Mapping[str, int]) -> str:
    return f"{sum(min(errors.get(check, 0), most) << bit for check, (bit, most) in _ERROR_FIELDS.items()):08X}"


def encode(fields: Mapping[str, Any]) -> str:
    """The result's line. A user or computer with a program's name gets a letter escaped, which changes no value."""
    line = json.dumps({name: value for name, value in fields.items() if value is not None}, separators=(",", ":"))
    return _OTHER_PROGRAMS.sub(lambda match: f"\\u{ord(match[0]):04x}", line)


def decode(line: str) -> Mapping[str, Any] | None:
    """The line's fields, or None unless it is one of scops's results."""
    try:
        fields: dict[str, Any] = json.loads(line)
        return fields if fields["program"]["name"] == PROGRAM else None
    except (ValueError, KeyError, TypeError, RecursionError):
        return None


def summary(results: Sequence[Mapping[str, Any]]) -> str:
    """A sentence on a task's one result, or on its consecutive levels of trial factoring."""
    fields = results[0]
    number = "/".join([f"M{fields['exponent']}", *fields.get("known-factors", [])])
    factors = [factor for result in results for factor in result.get("factors", [])]
    found = f"{number} has {name_factors(factors)}" if factors else ""
    if fields["worktype"] == "TF":
        return f"{found or f'{number} has no factor'} in 2^{fields['bitlo']} to 2^{results[-1]['bithi']}"
    if fields["worktype"] == "P-1":
        bounds = ", ".join(f"{name.upper()} = {fields[name]:,}" for name in ("b1", "b2") if name in fields)
        return f"{found}, by P-1 with {bounds}" if found else f"P-1 found no factor of {number} with {bounds}"
    if fields["worktype"] == "Cert":
        return f"the Cert of {number} is done"
    prime = "is prime" if fields["worktype"] == "LL" else "is a probable prime"
    return f"{number} {prime if fields['status'] == 'P' else 'is composite'}: res64 {fields['res64']}"


def name_factors(factors: Sequence[int | str]) -> str:
    return f"{'the factor' if len(factors) == 1 else 'the factors'} {', '.join(map(str, factors))}"


def _verdict(factors: Iterable[int]) -> dict[str, Any]:
    listed = [str(factor) for factor in sorted(factors)]
    return {"status": "F", "factors": listed} if listed else {"status": "NF"}


def _origin(**details: str) -> dict[str, Any]:
    program = {"name": PROGRAM, "version": VERSION} | {name: value for name, value in details.items() if value}
    return {"program": program, "os": _system(), "timestamp": datetime.now(UTC).strftime(TIME_FORMAT)}


def _system() -> dict[str, str]:
    names = {"Darwin": "macOS", "AMD64": "x86_64", "aarch64": "ARM64", "arm64": "ARM64"}
    found = {"os": platform.system(), "architecture": platform.machine()}
    return {key: names.get(value, value) for key, value in found.items()}
