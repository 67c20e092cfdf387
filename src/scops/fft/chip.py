"""What a transform keeps in local memory, and where: its cells, prefetched points, and twiddles."""

from dataclasses import dataclass
from functools import cached_property

from scops.fft.cells import Cells, Packing, arrange_cells
from scops.fft.digits import Digit
from scops.fft.transform import Transform


@dataclass(frozen=True)
class Staging:
    """transform.cl explains each."""

    packing: Packing = Packing.SPLIT
    tables_on_chip: bool = False
    prefetch: bool = False
    early: int = 0  # unless the packing is WHOLE, this must be all the points that a work-item prefetches


@dataclass(frozen=True)
class Chip:
    """Places are counted in points."""

    transform: Transform
    staging: Staging
    round_digit: Digit  # one that no stage after the first transforms

    @cached_property
    def cells(self) -> Cells:
        return arrange_cells([stage.layout for stage in self.transform.stages], self.staging.packing, self.round_digit)

    @property
    def landing_at(self) -> int:
        return self.cells.points + -self.cells.points % 8 * (self.staging.early > 0)  # on the first bank

    @property
    def twiddles_at(self) -> int:
        return self.landing_at + self.staging.early * self.transform.group_size

    @property
    def end(self) -> int:
        """From here on, local memory is the caller's."""
        if not self.staging.tables_on_chip:
            return self.twiddles_at
        forward, inverse = self.transform.twists
        return self.twiddles_at + sum(twist.levels * twist.exponents.size for twist in forward + inverse)
