"""Explains one workload, in another process: a user's file may print, crash or never end."""

from dataclasses import dataclass

from scops.base.errors import Error, InputError
from scops.base.stop import Stop
from scops.base.worker import Deadline, Hung, Worker
from scops.bench import loading
from scops.bench.explain import rules
from scops.bench.explain.evidence import evidence
from scops.bench.explain.experiments import measure
from scops.bench.explain.findings import Findings, Limit
from scops.bench.fold import experiments as fold_experiments
from scops.bench.fold import limits as fold_limits
from scops.runtime.device import Device
from scops.runtime.discovery import exact_device
from scops.runtime.tracing.trace import Split

_LONGEST_SECONDS = 600


@dataclass(frozen=True)
class KernelLimit:
    name: str
    share: float  # of the step
    limit: Limit


@dataclass(frozen=True)
class Explanation:
    """These fields are the keys of the JSON."""

    workload: str
    device: str
    api: str
    limit: Limit
    evidence: list[str]
    seconds: float  # of a step
    split: Split | None  # None where the kernels are another library's
    kernels: list[KernelLimit]


def choose_one(name_or_file: str, name: str | None = None) -> loading.Handle:
    """`name` picks among those of a file. Raises InputError."""
    handles = loading.choose([name_or_file])
    chosen = [handle for handle in handles if name is None or handle.name.lower() == name.strip().lower()]
    if len(chosen) != 1:
        names = ", ".join(handle.name for handle in handles)
        raise InputError(f"explain takes one workload, and {name_or_file} has {names}: name one with --workload")
    return chosen[0]


def explain(handle: loading.Handle, device: Device, quick: bool = False) -> Explanation:
    """`device` is not opened in this process. Raises Error if the workload fails or its answer is wrong."""
    worker = Worker()
    is_fold = (handle.name, handle.file) == ("fold", None)
    try:
        worker.submit(fold_experiments.findings_of if is_fold else findings_of, handle, device.id, device.api, quick)
        findings = worker.wait(Stop(), Deadline(_LONGEST_SECONDS))
    except Hung:
        raise Error(f"cannot explain {handle.name}: it was still running after {_LONGEST_SECONDS} s") from None
    except Error as error:
        raise Error(f"cannot explain {handle.name}: {error}") from None
    finally:
        worker.close()
    if is_fold:
        limit, lines = fold_limits.judge(findings), fold_limits.evidence(findings)
        return Explanation(handle.name, device.name, device.api, limit, lines, findings.seconds, None, [])
    return conclude(handle.name, device, findings)


def findings_of(handle: loading.Handle, identifier: str, api: str, quick: bool) -> Findings:
    try:
        device, workload = exact_device(identifier, api), handle.make(quick)
        workload.setup(device)
        return measure(workload, device)
    except (Exception, SystemExit) as error:
        raise Error(loading.describe(error, handle.file)) from None


def conclude(workload: str, device: Device, findings: Findings) -> Explanation:
    limit = rules.judge(findings)
    kernels = [
        KernelLimit(kernel.name, kernel.seconds / findings.seconds, rules.judge_kernel(kernel, findings).limit)
        for kernel in findings.kernels
    ]
    lines = evidence(findings, limit)
    return Explanation(workload, device.name, device.api, limit, lines, findings.seconds, findings.split, kernels)
