"""Puts an engine through squarings whose result is known."""

import csv
import time
from dataclasses import dataclass
from importlib.resources import files

from gmpy2 import mpz

from scops.base.errors import CheckFailed
from scops.mersenne.engine import validate
from scops.mersenne.engine.gerbicz import BLOCK, RESIDUE
from scops.mersenne.engine.protocol import Engine
from scops.mersenne.engine.tuning import Entry
from scops.mersenne.numbers import residues

_ROW_SECONDS = 2.0  # a slow device leaves out the later rows
_CHAIN_SECONDS = 30.0  # between Gerbicz checks


@dataclass(frozen=True)
class Check:
    """The attributes are keys of the self-test's JSON."""

    exponent: int
    plan: str
    api: str
    iterations: int  # that were found right
    error: str | None


def rows(exponent: int) -> dict[int, str]:
    """The res64 of 3^(2^k) by k, in rising order."""
    lines = files("scops.mersenne").joinpath("known_residues.csv").read_text("utf-8").splitlines()
    return {int(row["iterations"]): row["res64"] for row in csv.DictReader(lines) if int(row["exponent"]) == exponent}


def verify(entry: Entry, seconds: float) -> Check:
    """The known rows, and then Gerbicz chains for `seconds`. Raises Error if the engine cannot start."""
    chosen, _ = entry.open()
    engine, each = chosen.engine, chosen.seconds_per_squaring
    done, value = 0, mpz(3)
    try:
        for iteration, known in rows(entry.exponent).items():
            if done and (iteration - done) * each > _ROW_SECONDS:
                break
            value, done = _known_row(engine, value, done, iteration, known), iteration
        end = time.monotonic() + seconds
        while (began := time.monotonic()) < end:
            length = min(end - began, _CHAIN_SECONDS)
            block = validate.squarings_within(length / 10, each, most=BLOCK)
            blocks = max(2, round(length / each / block))
            holds = validate.chain_holds(engine, value + done, block, blocks)  # new data for each chain
            validate.require_round_off(engine)
            if not holds:
                raise CheckFailed("the Gerbicz check failed")
            done, each = done + block * blocks, (time.monotonic() - began) / block / (blocks + 1)
    except CheckFailed as error:
        return Check(entry.exponent, entry.plan, entry.api, done, str(error))
    return Check(entry.exponent, entry.plan, entry.api, done, None)


def _known_row(engine: Engine, value: mpz, start: int, iteration: int, known: str) -> mpz:
    engine.load(RESIDUE, value)
    engine.square(RESIDUE, iteration - start)
    value = engine.read(RESIDUE)
    if (found := residues.res64(value)) != known:
        raise CheckFailed(f"iteration {iteration:,} gave res64 {found}, not {known}")
    validate.require_round_off(engine)
    return value
