"""A result as PrimeNet takes it: one JSON object on a line."""

import json
import platform
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from gmpy2 import mpz

from scops.base.version import VERSION
from scops.gimps.tasks import Task
from scops.mersenne import cert, residues
from scops.mersenne.primality import Result

PROGRAM = "scops"
TIME_FORMAT = "%Y-%m-%d %H:%M:%S"
_WORK_TYPES = {"prp": "PRP-3", "ll": "LL", "cert": "Cert"}
_ERROR_FIELDS = {"jacobi": (4, 15), "round_off": (8, 63), "gerbicz": (20, 15)}  # the lowest bit, and the largest count
_ERROR_NAMES = {"gerbicz": "gerbicz", "round_off": "Roundoff", "jacobi": "Jacobi"}
# AutoPrimeNet takes a line for another program's if it finds that program's name anywhere in it.
_OTHER_PROGRAMS = re.compile(
    r'(?<=")(?=(Prime95|Mlucas|gpuowl|prpll|prmers|mfakt[co]|cofact|gvtf|PrimePath)").|C(?=UDA(Lucas|Pm1) v)'
)


def compose(task: Task, result: Result, residue: mpz, words: int) -> dict[str, Any]:
    """All but who did the work, and under which assignment."""
    fields: dict[str, Any] = {"worktype": _WORK_TYPES[task.test], "exponent": task.exponent}
    if task.test == "cert":
        fields |= {"sha3-hash": cert.answer(residue, task.exponent), "squarings": task.squarings}
    else:
        fields = {"status": "P" if result.is_prime else "C", **fields, "res64": result.res64}
        counts = {"gerbicz": 0, **result.errors} if task.test == "prp" else {"jacobi": 0, **result.errors}
        fields["errors"] = {_ERROR_NAMES[check]: count for check, count in counts.items()}
    if task.test == "prp":
        fields |= {"residue-type": 5 if task.factors else 1, "res2048": residues.low_bits(residue, 2048)}
    if task.factors:
        fields["known-factors"] = [str(factor) for factor in task.factors]
    if words:
        fields["fft-length"] = words
    fields |= {"shift-count": result.shift_count, "error-code": error_code(result.errors)}
    if result.proof:
        fields["proof"] = {"version": 2, "power": result.proof.power, "hashsize": 64, "md5": result.proof.md5}
    fields |= {"program": {"name": PROGRAM, "version": VERSION}, "os": _system()}
    return fields | {"timestamp": datetime.now(UTC).strftime(TIME_FORMAT)}


def error_code(errors: Mapping[str, int]) -> str:
    return f"{sum(min(errors.get(check, 0), most) << bit for check, (bit, most) in _ERROR_FIELDS.items()):08X}"


def encode(fields: Mapping[str, Any]) -> str:
    """A user or computer that has a program's name gets a letter escaped, which changes no JSON value."""
    line = json.dumps({name: value for name, value in fields.items() if value is not None}, separators=(",", ":"))
    return _OTHER_PROGRAMS.sub(lambda match: f"\\u{ord(match[0]):04x}", line)


def decode(line: str) -> dict[str, Any] | None:
    """None unless it is one of scops's."""
    try:
        fields: dict[str, Any] = json.loads(line)
        return fields if fields["program"]["name"] == PROGRAM else None
    except (ValueError, KeyError, TypeError, RecursionError):
        return None


def task_of(fields: Mapping[str, Any]) -> Task | None:
    """None for a line that someone has altered."""
    try:
        test = {name: test for test, name in _WORK_TYPES.items()}[fields["worktype"]]
        factors, aid = tuple(map(int, fields.get("known-factors", []))), fields.get("aid")
        return Task(test, int(fields["exponent"]), factors, int(fields.get("squarings", 0)), aid and str(aid))
    except (ValueError, KeyError, TypeError):
        return None


def summary(fields: Mapping[str, Any]) -> str:
    number = "/".join([f"M{fields['exponent']}", *fields.get("known-factors", [])])
    if fields["worktype"] == "Cert":
        return f"the Cert of {number} is done"
    prime = "is prime" if fields["worktype"] == "LL" else "is a probable prime"
    return f"{number} {prime if fields['status'] == 'P' else 'is composite'}: res64 {fields['res64']}"


def _system() -> dict[str, str]:
    names = {"Darwin": "macOS", "AMD64": "x86_64", "aarch64": "ARM64", "arm64": "ARM64"}
    found = {"os": platform.system(), "architecture": platform.machine()}
    return {key: names.get(value, value) for key, value in found.items()}
