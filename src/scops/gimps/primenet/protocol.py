"""PrimeNet's v5 protocol: the replies, and the fields that stand for assignments and results."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from scops.gimps.files import fields as line_fields
from scops.gimps.files.tasks import Task
from scops.gimps.primenet.failures import quoted

HEAD = {"px": "GIMPS", "v": "0.95"}
UNSIGNED = {"ss": "19191919", "sh": "ABCD" * 8}  # what clients send that have no key to sign with
KEY = re.compile(r"[0-9a-f]{32}", re.IGNORECASE)

BAD_PARAMETER, UNKNOWN_USER, OBSOLETE, STALE_COMPUTER, STALE_OPTIONS = 7, 21, 31, 32, 34
NO_ASSIGNMENT, UNKNOWN_KEY, BAD_ASSIGNMENT_TYPE, NOT_NEEDED = 40, 43, 44, 47
BUSY, DATABASE_FAULTS, NEEDS_NEW_ID, HALTING = 3, {11, 13}, {30, 33}, {4, 5, 9, UNKNOWN_USER, OBSOLETE, 46}
FINAL_FOR_RESULTS = {NO_ASSIGNMENT, UNKNOWN_KEY, BAD_ASSIGNMENT_TYPE, 45, NOT_NEEDED, 48}
_ERRORS = {
    3: "busy",
    4: "bad version",
    5: "bad transaction",
    7: "bad parameter",
    9: "access denied",
    11: "database fault",
    13: "database fault",
    21: "unknown user",
    30: "unknown computer",
    31: "obsolete client",
    32: "stale computer data",
    33: "other hardware",
    34: "inconsistent options",
    40: "no assignment",
    43: "unknown key",
    44: "bad assignment type",
    45: "bad result type",
    46: "bad work preference",
    47: "work not needed",
    48: "illegal residue",
}
TRIAL_FACTORING, FIRST_TESTS = {1, 2, 12}, {0, 100, 102, 104, 150, 152, 153, 154}  # the preferences that get those
_PREFERENCES = {"double-check": 101, "first-test": 150, "record": 152, "cofactor": 160, "pm1": 4, "tf": 12}
# By work type: the keyword of a line, and the reply's keys for its fields.
_LINES = {
    "2": ("Factor", "n sf ef"),
    "3": ("Pminus1", "A b n c B1 B2"),
    "4": ("Pfactor", "A b n c sf saved"),
    "5": ("ECM2", "A b n c B1 B2 CR"),
    "100": ("Test", "n sf p1"),
    "101": ("DoubleCheck", "n sf p1"),
    "150": ("PRP", "A b n c"),
    "200": ("Cert", "A b n c ns"),
}
_MERSENNE = {"A": "1", "b": "2", "c": "-1"}
_UNSTATED = {**_MERSENNE, "sf": "99", "saved": "0", "p1": "1", "base": "3", "rt": "0", "B2": "0"}
# Only a few values have blanks. Any other line with one is a part of the detail, even if it begins with B1=.
_PAIR = re.compile(r"((?:pnErrorDetail|u|un|cn|kf)(?==)|\w{1,32}(?==\S*$))=(.*)")
_NUMBER = re.compile(r"-?[0-9]{1,20}(\.[0-9]{1,20})?")
_CREDIT = re.compile(r"credit is ([0-9][0-9,]{0,15}(?:\.[0-9]+)?) GHz-days")


@dataclass(frozen=True)
class Reply:
    code: int  # 0 for success
    fields: Mapping[str, str]

    @property
    def detail(self) -> str:
        return self.fields["pnErrorDetail"]

    @property
    def credit(self) -> float:
        return sum(float(amount.replace(",", "")) for amount in _CREDIT.findall(self.detail)[:1])

    def number(self, key: str) -> int | None:
        value = self.fields.get(key, "")
        return int(float(value)) if _NUMBER.fullmatch(value) else None

    def __str__(self) -> str:
        name = f" ({_ERRORS[self.code]})" if self.code in _ERRORS else ""
        return f"error {self.code}{name}: {quoted(self.detail)}".rstrip(": .")


def parse_reply(text: str) -> Reply | None:
    """None unless it is a whole reply. PHP's warnings may precede it, and the detail may span lines."""
    start, end = text.find("pnErrorResult="), text.rfind("==END==")
    if not 0 <= start < end:
        return None
    found: dict[str, str] = {}
    for line in filter(None, map(str.strip, re.split("[\r\n]", text[start:end]))):
        if (pair := _PAIR.fullmatch(line)) and not (pair[1].startswith("pnError") and pair[1] in found):
            found[pair[1]] = pair[2].strip()
        elif "pnErrorDetail" in found:
            found["pnErrorDetail"] += f"\n{line}"
    code = found.get("pnErrorResult", "")
    return Reply(int(code), found) if re.fullmatch("-?[0-9]{1,9}", code) and "pnErrorDetail" in found else None


def preference(kind: str) -> int:
    return _PREFERENCES.get(kind) or int(kind)


def work_line(reply: Reply) -> str:
    """The line for an assignment. A value that is no number becomes `?`, so that the line cannot run."""
    given = {key: value for key, value in reply.fields.items() if value}
    keyword, keys = _LINES.get(given.get("w", ""), ("Unknown", "n"))
    if keyword == "PRP":
        keyword += "DC" * (reply.fields.get("dc", "0") != "0")
        keys += " sf saved base rt" if given.keys() & {"base", "rt"} else " sf saved" * ("sf" in given)
    values = ({**({} if keyword == "Factor" else _UNSTATED), **given}.get(key, "") for key in keys.split())
    numbers = (re.sub(r"\.0+$", "", value) if _NUMBER.fullmatch(value) else "?" for value in values)
    line = f"{keyword}={given['k'].upper()},{','.join(numbers)}"
    if factors := re.sub(r'[\s"]', "", given.get("kf", "")):
        line += f',"{factors}"' if re.fullmatch("[0-9,]{1,2800}", factors) else ",?"
    return line


def claim_fields(line: str, task: Task) -> dict[str, object]:
    """The fields of `ra`, for a line that is no Cert."""
    found = line_fields.read(line)
    assert found
    asked, values = task.pm1, found.values
    if task.test == "tf":
        return {"w": 2, "n": task.exponent, "sf": task.low, "ef": task.high}
    stated = values[1:2] if task.test == "ll" else values[4:5] if task.test == "prp" else []
    bits = asked.bits if asked and asked.bits is not None else next(filter(str.isdecimal, stated), _UNSTATED["sf"])
    if task.test == "ll":
        return {"w": 100 if found.keyword == "test" else 101, "n": task.exponent, "sf": bits, "p1": int(not asked)}
    number = {"n": task.exponent, "A": 1, "b": 2, "C": -1}  # a small c is the worker
    if asked and found.keyword == "pminus1":
        return {"w": 3, **number, "B1": asked.b1, "B2": asked.b2}
    return {"w": 150 if task.test == "prp" else 4, **number, "sf": bits, "saved": f"{asked.saved if asked else 0:g}"}


def result_fields(line: str, result: Mapping[str, Any], is_last: bool) -> dict[str, object]:
    """The fields of `ar`, where None leaves one out. Raises KeyError or TypeError for a line that has been altered."""
    kind, is_found = result["worktype"], result.get("status") in ("P", "F")
    fields: dict[str, object] = {"k": result.get("aid", 0), "m": line, "n": result["exponent"], "d": int(is_last)}
    fields |= {"fftlen": result.get("fft-length"), "f": ",".join(result.get("factors", [])) or None}
    if kind == "TF":
        end = result["bithi"] if result["rangecomplete"] else None
        return fields | {"r": 1 if is_found else 4, "sf": result["bitlo"], "ef": end}
    if kind == "P-1":
        return fields | _MERSENNE | {"r": 2 if is_found else 5, "B1": result["b1"], "B2": result.get("b2")}
    fields |= {"sc": result["shift-count"], "ec": result["error-code"]}
    if kind == "Cert":
        return fields | _MERSENNE | {"r": 200, "s3": result["sha3-hash"]}
    fields["rd"] = None if is_found else result["res64"]
    if kind == "LL":
        return fields | {"r": 101 if is_found else 100}
    fields |= _MERSENNE | {"r": 151 if is_found else 150, "rt": None if is_found else result["residue-type"]}
    fields |= {"base": 3, "gbz": 1, "nkf": len(result.get("known-factors", [])) or None}
    return fields | ({"pp": proof["power"], "ph": proof["md5"]} if (proof := result.get("proof")) else {})
