"""A pass or a fail for a device: a sustained run, a speed threshold and the self-test. It ends at the first failure."""

import math
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from scops.base.errors import InputError
from scops.base.progress import Reporter
from scops.base.stop import Stop
from scops.base.version import VERSION as RELEASE
from scops.bench.fold import references
from scops.bench.fold.benchmark import SHARED, FoldRequest, run_benchmark
from scops.bench.fold.device import FoldDevice
from scops.bench.fold.result import FoldResult
from scops.bench.harness import setting
from scops.bench.results.qualify_files import FORMAT, VERSION, QualificationCheck
from scops.mersenne import selftest
from scops.runtime.discovery import devices_of_card
from scops.science.fold.names import WorkUnit
from scops.science.fold.targets import CPU


@dataclass(frozen=True)
class Qualification:
    created: str  # ISO 8601, in UTC
    software: str  # the versions of the driver and the compiler
    min_score: float
    run: FoldResult
    checks: list[QualificationCheck]

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)

    def as_json(self) -> dict[str, Any]:
        failures = [check.detail for check in self.checks if check.passed is False]
        return {
            "format": FORMAT,
            "version": VERSION,
            "scops": RELEASE,
            "created": self.created,
            "host": setting.host(),
            "software": self.software,
            **{key: value for key, value in asdict(self.run).items() if key != "verdict"},
            "passed": self.passed,
            "min_score": self.min_score,
            "checks": [asdict(check) for check in self.checks],
            **({"error": failures[0]} if failures else {}),
        }


def check_request(asked: FoldRequest, min_score: float, out: Path) -> None:
    """Raises InputError."""
    if not 0 <= min_score < math.inf:
        raise InputError(f"--min-score takes a number, 0 or more, not {min_score:g}")
    if isinstance(asked.source, WorkUnit) and out.resolve().is_relative_to(asked.source.folder):
        raise InputError(f"{out} is in the work unit's folder, which scops only reads: give --out another place")


def qualify(asked: FoldRequest, device: FoldDevice, min_score: float, reporter: Reporter, stop: Stop) -> Qualification:
    """Raises InputError and Stopped, neither of which is a verdict on the device."""
    # The self-test needs a driver, even where OpenMM uses none.
    by_api = {each.api: each for each in devices_of_card(device.id, None, lambda line: None)}
    created = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    run = run_benchmark(asked, device, stop, reporter.notice)
    (result,) = run.results
    run.notes.extend(references.comparisons(run))
    driver = next(iter(by_api.values())) if result.api == CPU.api else by_api[result.api]
    checks = [QualificationCheck("fold", result.valid, result.error or f"{result.steps:,} steps passed every check")]
    if result.scaled_score is not None:
        is_met = result.scaled_score >= min_score
        if not is_met and SHARED in run.notes:
            raise InputError(
                f"there is no verdict: the scaled score {result.scaled_score:.6g} is below --min-score, but another "
                "program was using the card. Pause it, and try again"
            )
        relation = "meets" if is_met else "is below"
        detail = f"the scaled score {result.scaled_score:.6g} {relation} --min-score {min_score:g}"
        checks.append(QualificationCheck("speed", is_met, detail))
    if all(check.passed for check in checks):
        checks.append(_self_test(selftest.selftest(driver.id, driver.api, 0, reporter, stop)))
    checks += [QualificationCheck(name, None, "not run") for name in ("fold", "speed", "selftest")[len(checks) :]]
    return Qualification(created, driver.software, min_score, run, checks)


def _self_test(verdict: selftest.SelftestResult) -> QualificationCheck:
    errors = [check.error for check in verdict.checks] + [check.error for check in verdict.factoring]
    if verdict.passed:
        return QualificationCheck("selftest", True, f"{len(errors)} known answers were right")
    return QualificationCheck("selftest", False, f"the self-test failed: {next(filter(None, errors))}")
