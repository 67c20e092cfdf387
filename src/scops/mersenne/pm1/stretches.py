"""The course of stage 2 by either method: stretches of primes, each checked and then joined to those before it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

from gmpy2 import mpz

from scops.mersenne.engine.gerbicz import PRODUCT
from scops.mersenne.pm1.monitor import Pm1Monitor
from scops.mersenne.pm1.powers import CHECK, GIANT


class Method(Protocol):
    def stretch(self, report: Callable[[int], None]) -> int:
        """Multiplies terms into PRODUCT until a check is due, and returns how far the primes are then covered.

        Each stretch begins at 1, so that an error that no check sees can lose only the factors of that stretch.
        """

    def check(self) -> None:
        """Raises ArithmeticFault if the last stretch went wrong. Overwrites PRODUCT."""


def run(monitor: Pm1Monitor, method: Method, products: float) -> None:
    """Goes on until `monitor.base` is complete, in about so many products. Raises ArithmeticFault, or Stopped."""
    task, start = monitor.task, max(monitor.task.b1, monitor.task.b2_start)
    (low, high), expected = monitor.stage_2_range, round(products)
    done = round(expected * (low - start) / (high - low))
    monitor.begin("stage 2", done, done + expected)

    def report(reached: int) -> None:
        monitor.report(done + expected * max(0, reached - low) // (high - low))

    while not monitor.base.is_complete(task):
        covered = method.stretch(report)
        if monitor.is_cut_short():
            return
        product = _joined(monitor)
        method.check()
        origin = monitor.base.b2_start if _continues(monitor, low) else start
        monitor.confirm(replace(monitor.base, product=product, b2_start=origin, covered=max(low, covered)))


def _continues(monitor: Pm1Monitor, low: int) -> bool:
    """Whether the primes of the last checked product adjoin those above `low`."""
    return monitor.base.product is not None and monitor.base.b2_start <= low <= monitor.base.covered


def _joined(monitor: Pm1Monitor) -> mpz:
    """PRODUCT times what was there before it. The first begins with x - 1, so that one GCD serves both stages."""
    engine, base = monitor.engine, monitor.base
    engine.store(GIANT, PRODUCT)

    def join() -> mpz:
        engine.load(PRODUCT, base.residue - 1 if base.product is None else base.product)
        engine.multiply_stored(PRODUCT, GIANT)
        return engine.read(PRODUCT)

    product = join()
    monitor.require(not monitor.is_zeroed(product), CHECK, "the product is zero")
    # An error here, or in a copy to or from the device, would lose the factors of all earlier stretches.
    monitor.require(product == join(), CHECK, "a product came out in two ways")
    return product
