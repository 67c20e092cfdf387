"""Expected residues, from the rows in vectors/ or from gmpy2. Nothing here uses scops."""

import csv
from pathlib import Path

import gmpy2

VECTORS = Path(__file__).parents[1] / "vectors"


def rows(name):
    with (VECTORS / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


# The res64 of complete tests by (test, exponent), and of PRP's x_k by (exponent, k).
FINAL = {(row["test"].lower(), int(row["exponent"])): row["res64"] for row in rows("final.csv")}
PRIMES = {int(row["exponent"]) for row in rows("final.csv") if row["is_prime"] == "1"}
INTERIM = {(int(row["exponent"]), int(row["iterations"])): row["res64"] for row in rows("prp.csv")}


def residue(test, exponent, iterations):
    modulus, value = gmpy2.mpz(2) ** exponent - 1, gmpy2.mpz(3 if test == "prp" else 4)
    for _ in range(iterations):
        value = (value * value - (0 if test == "prp" else 2)) % modulus
    return value


def res64(test, exponent, iterations):
    return f"{int(residue(test, exponent, iterations)) % 2**64:016x}"
