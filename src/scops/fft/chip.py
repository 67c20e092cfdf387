"""What a transform keeps in local memory, and where: its cells, prefetched points, and twiddles."""

from dataclasses import dataclass
from functools import cached_property

from scops.fft.cells import Cells, Packing, arrange_cells
from scops.fft.digits import Digit
from scops.fft.fields import Field
from scops.fft.transform import Transform, Twist


@dataclass(frozen=True)
class Staging:
    """transform.cl explains each."""

    packing: Packing = Packing.SPLIT
    tables_on_chip: bool = False
    prefetched: int = 0  # points of each work-item
    factored: bool = False  # the largest twist table is kept as two small ones


@dataclass(frozen=True)
class Chip:
    """Places are counted in table entries."""

    field: Field
    transform: Transform
    staging: Staging
    round_digit: Digit  # one that no stage after the first transforms

    @cached_property
    def cells(self) -> Cells:
        layouts = [stage.layout for stage in self.transform.stages]
        return arrange_cells(layouts, self.staging.packing, self.round_digit, self.field.point_bytes)

    @property
    def landing_at(self) -> int:
        end = -(-self.cells.count * self.field.point_bytes // (self.cells.parts * self.field.entry.itemsize))
        return end + -end % 8 * (self.staging.prefetched > 0)  # on the first bank

    @property
    def twiddles_at(self) -> int:
        return self.landing_at + self.staging.prefetched * self.transform.group_size

    @property
    def end(self) -> int:
        """From here on, local memory is the caller's."""
        twists = [twist for twists in self.twists.values() for twist in twists]
        entries = sum(len(self.field.twist_powers(twist.radix)) * twist.exponents.size for twist in twists)
        return self.twiddles_at + entries * self.staging.tables_on_chip

    @property
    def twists(self) -> dict[str, list[Twist]]:
        """The tables, by the name that transform.cl knows them by."""
        forward, inverse = self.transform.forward_twists, self.transform.inverse_twists
        if not self.staging.factored:
            return {"forward": forward, "inverse": inverse, "factor": []}
        factor, rest = self.transform.last_twist_factors
        return {"forward": [*forward[:-1], rest], "inverse": inverse, "factor": [factor]}
