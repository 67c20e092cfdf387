"""The Jacobi symbol that checks a Lucas-Lehmer residue, computed beside the caller.

GMP takes most of a minute at record size and gmpy2 holds the GIL throughout, so that is done in another process. The
process is a plain interpreter: `multiprocessing` would import the caller's main module again.
"""

import contextlib
import subprocess
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor

import gmpy2
from gmpy2 import mpz

from scops.mersenne import residues

_INLINE_BITS = 1_000_000  # takes no longer than starting a process
_PROGRAM = """
import signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
sys.path = sys.argv[2:]
import gmpy2
print(gmpy2.jacobi(gmpy2.from_binary(sys.stdin.buffer.read()) ** 2 - 4, gmpy2.bit_mask(int(sys.argv[1]))))
"""


class Jacobi:
    """(value^2 - 4 / 2^exponent - 1). Close it to abandon the computation.

    The usual (value - 2 / N) is no use for choosing where to roll back to: a wrong value can pass it although all that
    follow from it fail.
    """

    def __init__(self, value: mpz, exponent: int) -> None:
        self.seconds = 0.0  # that it took
        self._value, self._exponent, self._began = value, exponent, time.perf_counter()
        self._process: subprocess.Popen[bytes] | None = None
        self._output: Future[bytes] | None = None
        if exponent > _INLINE_BITS:
            with contextlib.suppress(OSError):
                self._start_process()

    def done(self) -> bool:
        return self._output is None or self._output.done()

    def symbol(self) -> int:
        """Where the process could not start or was killed, this computes the symbol itself."""
        output = self._output.result().strip() if self._output else b""
        if output in (b"-1", b"0", b"1"):
            return int(output)
        began = time.perf_counter()
        symbol = int(gmpy2.jacobi(self._value**2 - 4, residues.modulus(self._exponent)))
        self.seconds = time.perf_counter() - began
        return symbol

    def close(self) -> None:
        if self._process:
            self._process.kill()

    def _start_process(self) -> None:
        command = [sys.executable, "-I", "-c", _PROGRAM, str(self._exponent), *sys.path]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        pool = ThreadPoolExecutor(1)
        self._output = pool.submit(self._converse, self._process)
        pool.shutdown(wait=False)

    def _converse(self, process: subprocess.Popen[bytes]) -> bytes:
        output = process.communicate(gmpy2.to_binary(self._value))[0]
        self.seconds = time.perf_counter() - self._began
        return output
