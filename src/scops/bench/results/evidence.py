"""Why the same kernels run longer through one API: its limits, its compiler's use of registers, or its code."""

from collections.abc import Sequence

from scops.bench.results.model import BenchResult
from scops.bench.wording import listed
from scops.compiler.ptx import KINDS
from scops.runtime.tracing.trace import KernelUsage

_MOST_KERNELS = _MOST_KINDS = 2
_LONGER = 1.03  # below which two kernels' codes count as equally long
_UNROLLED = 1.6  # beyond which one compiler has probably unrolled more, so that lengths tell little

_Pairs = Sequence[tuple[KernelUsage, KernelUsage]]  # a kernel through the slower API, and through the faster


def evidence(faster: BenchResult, slower: BenchResult) -> list[str]:
    """Sentences, where kernels are to blame for some of the gap."""
    if not (faster.split and slower.split and faster.seconds and slower.seconds):
        return []
    if slower.split.kernels - faster.split.kernels < (slower.seconds - faster.seconds) / 4:
        return []
    others = {facts.name: facts for facts in faster.kernels}
    pairs = [(facts, others[facts.name]) for facts in slower.kernels if facts.name in others]
    # Under other limits the kernels are other code, whose instructions cannot be compared.
    return _limits(faster, slower) or [
        *_registers(pairs, faster.api, slower.api),
        *_code(pairs, faster.api, slower.api, slower.split.kernels / (faster.split.kernels or faster.seconds)),
    ]


def _limits(faster: BenchResult, slower: BenchResult) -> list[str]:
    allowed = max((facts.local_limit or 0 for facts in slower.kernels), default=0)
    largest = max(faster.kernels, key=lambda facts: facts.local_bytes or 0, default=None)
    if not (largest and largest.local_bytes and 0 < allowed < largest.local_bytes):
        return []
    return [
        f"Kernel {largest.name} keeps {largest.local_bytes / 1024:.0f} KB in local memory through {faster.api}, and "
        f"{slower.api} allows a group only {allowed / 1024:.0f} KB, so there it must work in smaller pieces"
    ]


def _registers(pairs: _Pairs, faster: str, slower: str) -> list[str]:
    pairs = [(own, other) for own, other in pairs if own.registers and other.registers]
    worse = [(own, other) for own, other in pairs if _is_worse(own, other)]
    if pairs and not worse:
        return [
            f"A shortage of registers is not the cause: through {slower}, no kernel spills more of them to memory or "
            "fits fewer work-items on the card"
        ]
    worse.sort(key=lambda pair: (-(pair[0].spilled_bytes or 0), (pair[0].occupancy or 0) - (pair[1].occupancy or 0)))
    return [
        f"Kernel {own.name} has {_resources(own)} through {slower}, and {_resources(other)} through {faster}"
        for own, other in worse[:_MOST_KERNELS]
    ]


def _is_worse(own: KernelUsage, other: KernelUsage) -> bool:
    """Registers matter only through spills and occupancy, which not every card tells."""
    if (own.spilled_bytes or 0) > (other.spilled_bytes or 0):
        return True
    if own.occupancy and other.occupancy:
        return own.occupancy < other.occupancy
    return (own.registers or 0) > (other.registers or 0)


def _resources(facts: KernelUsage) -> str:
    spilled = f", {facts.spilled_bytes} bytes spilled to memory" if facts.spilled_bytes else ""
    return f"{facts.registers} registers{spilled}" + (f", {facts.occupancy:.0%} occupancy" if facts.occupancy else "")


def _code(pairs: _Pairs, faster: str, slower: str, time_ratio: float) -> list[str]:
    """Compares the kernel whose code has grown by the most instructions. `time_ratio` is that of the kernels."""
    codes = [(own.name, own.instructions, other.instructions) for own, other in pairs]
    known = [(name, own, other) for name, own, other in codes if own and other]
    grown = [(name, own, other) for name, own, other in known if _length(own) >= _LONGER * _length(other)]
    if not grown:
        return [
            f"Each kernel has about as many instructions through {slower} as through {faster}, or fewer, so "
            "counting them does not explain the gap"
        ] * bool(known)
    name, own, other = max(grown, key=lambda code: _length(code[1]) - _length(code[2]))
    growth = _length(own) / _length(other)
    excess = {key: kind.length * (own.get(key, 0) - other.get(key, 0)) for key, kind in KINDS.items()}
    kinds = [key for key in sorted(excess, key=lambda key: -excess[key])[:_MOST_KINDS] if excess[key] > 0]
    counts = listed([f"{own[key]:,} {KINDS[key].words} against {other.get(key, 0):,}" for key in kinds])
    if growth > _UNROLLED:
        meaning = "The compiler may only have unrolled more loops, so this need not be the cause"
    elif growth - 1 < (time_ratio - 1) / 2:
        meaning = "That is too small a difference to explain most of the gap"
    else:
        meaning = "Those extra instructions are the probable cause"
    size = f"Kernel {name} compiles to {growth:.2f} times as much code through {slower} as through {faster}"
    return [f"{size}, with {counts}", meaning]


def _length(instructions: dict[str, int]) -> int:
    return sum(kind.length * instructions.get(key, 0) for key, kind in KINDS.items()) or 1
