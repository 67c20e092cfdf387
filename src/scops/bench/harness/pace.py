"""How long each part of a measurement may take."""

from dataclasses import dataclass, replace

from scops.bench.results.statistics import FEWEST_SAMPLES

STEP_SECONDS = 20.0  # after which a step is taken to hang
_FEW_WORKLOADS = 8
_CPU_TURN_SECONDS = 0.015  # at least, since the system's scheduler has a say there
_TURN_OVERHEAD_SECONDS = 0.002


@dataclass(frozen=True)
class BenchPace:
    """The lengths of the stages, in seconds for each API."""

    rounds: int  # each gives every API one turn
    turn: float
    all_turns: float  # steps so slow that the rounds would take longer get fewer
    warm_up: float
    split: float
    settling: float  # of a run for energy, before the counter is believed
    metering: float  # after that
    energy_rounds: int
    meters_all: bool = True  # or else only applications and users' workloads
    processes: int = 3  # of each API, in which a win that the host may decide must hold

    def steps(self, step_seconds: float) -> int:
        return max(1, round(self.turn / step_seconds))

    def lead_in(self, step_seconds: float) -> bool:
        """Whether a turn starts with untimed steps. A long step hides the cost of a start by itself."""
        return step_seconds < 2 * self.turn

    def rounds_for(self, step_seconds: float) -> int:
        """The number of rounds. It is even, so that each order of the APIs comes equally often."""
        fitting = int(self.all_turns / (step_seconds + _TURN_OVERHEAD_SECONDS)) // 2 * 2
        return max(FEWEST_SAMPLES, min(self.rounds, fitting))


FULL = BenchPace(
    rounds=40, turn=0.01, all_turns=2.0, warm_up=0.1, split=0.1, settling=0.25, metering=0.42, energy_rounds=2
)
QUICK = BenchPace(
    rounds=20,
    turn=0.01,
    all_turns=2.0,
    warm_up=0.1,
    split=0.1,
    settling=0.2,
    metering=0.42,
    energy_rounds=1,
    processes=2,
)
# For the whole suite in half a minute.
HURRIED = replace(
    QUICK, turn=0.003, all_turns=0.45, warm_up=0.025, split=0.02, settling=0.11, metering=0.32, meters_all=False
)


def choose(quick: bool, workloads: int, is_cpu: bool) -> BenchPace:
    pace = FULL if not quick else QUICK if workloads <= _FEW_WORKLOADS else HURRIED
    return replace(pace, turn=max(pace.turn, _CPU_TURN_SECONDS)) if is_cpu else pace
