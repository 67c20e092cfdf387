"""`scops verify`: checks anyone's proof."""

from dataclasses import dataclass
from pathlib import Path

from scops.base.job import JobContext
from scops.mersenne.engine.select import Chooser
from scops.mersenne.numbers import residues
from scops.mersenne.primality.prover import Prover
from scops.mersenne.primality.prp import Prp
from scops.mersenne.proof import file as proof_file
from scops.mersenne.proof import points
from scops.runtime.discovery import DeviceRequest


@dataclass(frozen=True)
class ProofVerdict:
    """The attributes are the keys of the command's JSON. A proof that is not valid says nothing of its number."""

    valid: bool
    exponent: int
    known_factors: list[str]
    power: int
    is_prime: bool | None
    res64: str | None


def verify(path: Path, device_request: DeviceRequest, context: JobContext) -> ProofVerdict:
    proof = proof_file.read(path)
    exponent, factors = proof.exponent, [str(factor) for factor in proof.factors]
    squarings = points.spans(exponent, proof.power)[-1]
    chosen = Chooser(exponent, squarings, device_request, context).choose()
    if not Prover(chosen, context).is_valid(proof):
        return ProofVerdict(False, exponent, factors, proof.power, None, None)
    method = Prp(proof.factors)
    residue = method.final_residue(proof.final, exponent)
    is_prime = method.is_prime(residue, exponent, context.stop.check)
    return ProofVerdict(True, exponent, factors, proof.power, is_prime, residues.res64(residue))
