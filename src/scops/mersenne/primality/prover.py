"""Builds and verifies Pietrzak's proof that x_p = 3^(2^p) mod N, in the form that GIMPS uses.

The claim A^(2^S) = B is halved once for each middle M = A^(2^(S/2)): with h a hash of all that came before, it follows
from (A^h M)^(2^(S/2)) = M^h B. What is left in the end is checked by squaring.
"""

import hashlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gmpy2 import mpz

from scops.base.errors import CheckFailed, DamagedFile
from scops.base.job import JobContext
from scops.base.progress import duration
from scops.mersenne.engine.protocol import REGISTERS, ROUND_OFF_LIMIT
from scops.mersenne.engine.validate import Chosen
from scops.mersenne.numbers import residues
from scops.mersenne.primality.cert import Cert
from scops.mersenne.primality.checkpoints import Checkpoints
from scops.mersenne.primality.runner import PrimalityRunner
from scops.mersenne.proof import points
from scops.mersenne.proof.file import Proof
from scops.mersenne.proof.stored_residues import ProofResidues

_HASH_BYTES = 8
_MOST_VERIFICATIONS = 3


class Prover:
    """Builds and verifies proofs on one engine. Verifying keeps checkpoints in `folder`, as it can take days."""

    def __init__(self, chosen: Chosen, context: JobContext, folder: Path | None = None) -> None:
        self._chosen, self._engine, self._folder = chosen, chosen.engine, folder
        self._context, self._notice = context, context.reporter.notice

    def prove(self, final: mpz, factors: tuple[int, ...], stored: ProofResidues) -> Proof | None:
        """The proof of the highest power that the residues allow, verified. Raises CheckFailed for a faulty device."""
        began = time.perf_counter()
        self._notice(f"building the proof of power {stored.power}")
        proof = self.build(final, factors, stored)
        self._notice(f"the proof was built in {duration(time.perf_counter() - began)}")
        if proof.power and not self.is_valid(proof):
            self._notice("the proof is not valid: building it again")
            wrong, proof = proof, self.build(final, factors, stored)
            while proof.power and (proof == wrong or not self.is_valid(proof)):
                if proof.middles != wrong.middles[: proof.power]:
                    raise CheckFailed(f"{self._engine.device_name} built two proofs that differ, and neither is valid")
                stored.lower(proof.power - 1, f"a residue of the proof of power {proof.power} is wrong")
                proof = replace(proof, middles=proof.middles[:-1])
        return proof if proof.power else None

    def build(self, final: mpz, factors: tuple[int, ...], stored: ProofResidues) -> Proof:
        """The proof, not yet verified. It has a lower power if a residue is lost."""
        exponent = self._engine.exponent
        chain = _HashChain(final, exponent)
        middles: list[mpz] = []
        for level in points.levels(exponent, stored.power):
            try:
                register = self._fold(stored.read(level), chain.values, set(range(REGISTERS)))
            except DamagedFile as error:
                stored.lower(len(middles), str(error))
                break
            middles.append(self._engine.read(register))
            chain.extend(middles[-1])
        return Proof(exponent, factors, final, tuple(middles))

    def is_valid(self, proof: Proof) -> bool:
        """An error on the device makes a proof look invalid, so that verdict needs the same mismatch twice."""
        if 0 in proof.middles:
            return False
        mismatches = []
        for _ in range(_MOST_VERIFICATIONS):
            self._engine.round_off()  # forgets what earlier work left
            if sides := self._both_sides(proof):
                if sides[0] == sides[1]:
                    return True
                if sides in mismatches:
                    return False
                mismatches.append(sides)
        raise CheckFailed(
            f"{self._engine.device_name} made errors in {_MOST_VERIFICATIONS} attempts to verify the proof. "
            "Check its cooling and overclock, or try another --api"
        )

    def _both_sides(self, proof: Proof) -> tuple[mpz, mpz] | None:
        """The two sides of the claim that is left after the last middle. None if the device plainly made an error."""
        engine, (start, end, middle) = self._engine, range(3)
        chain, spans = _HashChain(proof.final, proof.exponent), points.spans(proof.exponent, proof.power)
        engine.load(start, mpz(3))
        engine.load(end, proof.final)
        for span, value in zip(spans, proof.middles, strict=False):
            weight = chain.extend(value)
            engine.square(end, span % 2)
            engine.load(middle, value)
            self._absorb(end, middle, weight)
            engine.load(middle, value)
            self._absorb(middle, start, weight)
            start, middle = middle, start
        first, last = engine.read(start), engine.read(end)
        if not engine.round_off() <= ROUND_OFF_LIMIT or first == 0:
            return None
        return self._squared(first, spans[-1]), last

    def _squared(self, first: mpz, times: int) -> mpz:
        """The last step of verifying, which the server hands out as a Cert."""
        method, exponent = Cert(first, times), self._engine.exponent
        checkpoints = Checkpoints(self._folder, method.name, exponent, self._context) if self._folder else None
        title = f"{times:,} squarings to verify the proof,"
        runner = PrimalityRunner(method, exponent, times, _OneEngine(self._chosen), checkpoints, self._context, title)
        runner.run()
        if checkpoints:
            checkpoints.discard()
        return runner.monitor.base.residue

    def _fold(self, leaves: Iterator[mpz], weights: Sequence[int], free: set[int]) -> int:
        """Folds the next 2^len(weights) leaves as left^weights[0] * right, and so on down. Returns the register.

        Unrolled along its right edge, that is a product of ever smaller folds, the last of them a bare leaf. With the
        largest first, three registers serve for sixteen leaves, and a total seldom has to wait on the host.
        """
        engine, total = self._engine, None
        if not weights:
            engine.load(min(free), next(leaves))
            return min(free)
        for depth, weight in enumerate([*weights, 1], start=1):
            below, waiting = weights[depth:], None
            if total is not None and (len(below) + 3) // 2 >= len(free):  # the registers that the next fold needs
                waiting, total = engine.read(total), None
            part = self._fold(leaves, below, free - {total})
            is_first = total is None and waiting is None
            total = min(free - {part}) if total is None else total
            if waiting is not None:
                engine.load(total, waiting)
            self._absorb(total, part, weight, is_first)
        assert total is not None
        return total

    def _absorb(self, total: int, base: int, weight: int, is_first: bool = False) -> None:
        """total *= base^weight, where a total that `is_first` counts as 1. Overwrites `base`."""
        self._context.stop.check()
        if is_first and not weight:
            self._engine.load(total, mpz(1))
        reached = 0
        for bit in (bit for bit in range(weight.bit_length()) if weight >> bit & 1):
            self._engine.square(base, bit - reached)
            (self._engine.copy if is_first else self._engine.multiply)(total, base)
            reached, is_first = bit, False


@dataclass(frozen=True)
class _OneEngine:
    chosen: Chosen

    def choose(self, longer_than: int = 0) -> Chosen:
        return self.chosen

    def has_longer(self, words: int) -> bool:
        return False


class _HashChain:
    def __init__(self, final: mpz, exponent: int) -> None:
        self.values: list[int] = []
        self._exponent = exponent
        self._digest = hashlib.sha3_256(residues.packed(final, exponent)).digest()

    def extend(self, middle: mpz) -> int:
        self._digest = hashlib.sha3_256(self._digest + residues.packed(middle, self._exponent)).digest()
        self.values.append(int.from_bytes(self._digest[:_HASH_BYTES], "little"))
        return self.values[-1]
