"""What a transform keeps in local memory, and where: its exchange buffer, prefetched points, and twiddles."""

from dataclasses import dataclass
from functools import cached_property

from scops.fft.digits import Digit, Digits, log2
from scops.fft.exchange_buffer import BANK_BYTES, WARP, ExchangeBuffer, Packing, arrange_buffer
from scops.fft.fields import Field
from scops.fft.transform import Transform, Twist

ROW_OF_BANKS = BANK_BYTES // 16  # in prefetched points


@dataclass(frozen=True)
class Staging:
    """How a team uses local memory. team.cl explains each choice."""

    packing: Packing = Packing.SPLIT
    local_tables: bool = False
    prefetches: bool = False
    factored: bool = False  # the largest twist table is kept as two small ones
    teams: int = 1  # two need all of the first three at their fastest


@dataclass(frozen=True)
class LocalLayout:
    """The layout of a group's local memory. Offsets are counted in table entries."""

    field: Field
    transform: Transform
    staging: Staging
    round_digit: Digit  # one that no stage after the first transforms
    loading_stage: int  # whose work-items read the points from memory

    @cached_property
    def exchange_buffer(self) -> ExchangeBuffer:
        layouts = [stage.layout for stage in self.transform.stages]
        fixed, outermost = (layouts[0], layouts[self.loading_stage]), self.warp_digits if self.staging.teams > 1 else ()
        return arrange_buffer(layouts, fixed, self.staging.packing, self.round_digit, outermost)

    @property
    def parts(self) -> int:
        """The number of parts in which a point passes through the exchange buffer."""
        packing = self.staging.packing
        return 1 if packing is Packing.WHOLE else self.field.point_bytes // packing.element_bytes

    @property
    def warp_digits(self) -> Digits:
        """These number the warp buffers, each of which takes the prefetched points of one warp."""
        return self.transform.stages[self.loading_stage].layout.threads[log2(WARP) :]

    @property
    def has_whole_warp_buffers(self) -> bool:
        """Whether each warp's elements can lie together."""
        threads = self.transform.stages[self.loading_stage].layout.threads
        return [digit.size for digit in threads[: log2(WARP)]] == [2] * log2(WARP)

    @property
    def warp_buffer_size(self) -> int:
        return WARP * self.transform.points[self.loading_stage] if self.staging.prefetches else 0

    @property
    def buffer(self) -> int:
        """The room for one team's exchange buffer."""
        end = -(-self.exchange_buffer.count * self.field.point_bytes // (self.parts * self.field.entry.itemsize))
        if self.staging.teams > 1:
            end += ROW_OF_BANKS - 1  # the last warp buffer may be rounded up too
        return end + -end % ROW_OF_BANKS if self.staging.prefetches else end

    @property
    def twiddles_at(self) -> int:
        if self.staging.teams > 1:
            return (self.staging.teams + 1) * self.buffer
        return self.buffer + self.warp_buffer_size * -(-self.transform.team_size // WARP)

    @property
    def mbarriers_at(self) -> int:
        twists = [twist for twists in self.twists.values() for twist in twists]
        entries = sum(len(self.field.twist_powers(twist.radix)) * twist.exponents.size for twist in twists)
        return self.twiddles_at + (entries if self.staging.local_tables else 0)

    @property
    def end(self) -> int:
        """The offset from which local memory is the caller's."""
        teams = self.staging.teams
        mbarriers = teams * (self.transform.team_size // WARP + 1) + 1 if teams > 1 else 0
        return self.mbarriers_at + -(-8 * mbarriers // self.field.entry.itemsize)

    @property
    def twists(self) -> dict[str, list[Twist]]:
        """The tables, by the name that transform.cl knows them by."""
        forward, inverse = self.transform.forward_twists, self.transform.inverse_twists
        if not self.staging.factored:
            return {"forward": forward, "inverse": inverse, "factor": []}
        factor, rest = self.transform.last_twist_factors
        return {"forward": [*forward[:-1], rest], "inverse": inverse, "factor": [factor]}
