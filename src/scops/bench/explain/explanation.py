"""Explains one workload, in another process: a user's file may print, crash or never end."""

from scops.base.errors import Error, InputError
from scops.base.worker import Hung, call_isolated
from scops.bench import loading
from scops.bench.explain import rules
from scops.bench.explain.evidence import evidence
from scops.bench.explain.experiments import measure
from scops.bench.explain.findings import Explanation, KernelLimit, StepFindings
from scops.bench.suite.builtin import Builtin
from scops.runtime.device import Device
from scops.runtime.discovery import devices_of_card, exact_device

_LONGEST_SECONDS = 600


def choose_one(name_or_file: str, name: str | None = None) -> loading.Handle:
    """The workload that the user means. `name` picks among those of a file. Raises InputError."""
    handles = loading.choose([name_or_file])
    chosen = [handle for handle in handles if name is None or handle.name.lower() == name.strip().lower()]
    if len(chosen) != 1:
        names = ", ".join(handle.name for handle in handles)
        raise InputError(f"explain takes one workload, and {name_or_file} has {names}: name one with --workload")
    return chosen[0]


def explain(handle: loading.Handle, device: Device, quick: bool = False) -> Explanation:
    """Leaves `device` unopened in this process. Raises Error if the workload fails or its answer is wrong."""
    try:
        found: Explanation = call_isolated(explain_here, handle, device.id, device.api, quick, seconds=_LONGEST_SECONDS)
    except Hung:
        raise Error(f"cannot explain {handle.name}: it was still running after {_LONGEST_SECONDS} s") from None
    except Error as error:
        raise Error(f"cannot explain {handle.name}: {error}") from None
    return found


def explain_here(handle: loading.Handle, identifier: str, api: str, quick: bool) -> Explanation:
    """The worker's part of `explain`."""
    try:
        workload = handle.make(quick)
        (unopened,) = devices_of_card(identifier, api, lambda line: None)
        if isinstance(workload, Builtin) and (own := workload.explain(unopened)):
            return own
        device = exact_device(identifier, api)
        workload.setup(device)
        return _conclude(handle.name, device, measure(workload, device))
    except (Exception, SystemExit) as error:
        raise Error(loading.describe(error, handle.file)) from None


def _conclude(workload: str, device: Device, findings: StepFindings) -> Explanation:
    limit = rules.judge(findings)
    kernels = [
        KernelLimit(kernel.name, kernel.seconds / findings.seconds, rules.judge_kernel(kernel, findings).limit)
        for kernel in findings.kernels
    ]
    lines = evidence(findings, limit)
    return Explanation(workload, device.name, device.api, limit, lines, findings.seconds, findings.split, kernels)
