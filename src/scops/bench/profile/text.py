"""A profile as text."""

from collections.abc import Iterator

from scops.bench.explain.evidence import size_text
from scops.bench.profile.result import Profile, ProfiledKernel
from scops.bench.wording import counted, one_line
from scops.runtime.tuning.timing import time_text

_MOST_KERNELS = 12


def headline(profile: Profile) -> str:
    return f"{profile.program} on {profile.device} ({profile.platform}). Limit: {profile.limit or 'unknown'}"


def table(profile: Profile, most_kernels: int = _MOST_KERNELS) -> list[list[str]]:
    """A row for each of the heaviest kernels, and for each other use of time."""
    shown, rest = profile.kernels[:most_kernels], profile.kernels[most_kernels:]
    parts = [(one_line(k.name), k.calls, k.seconds, k.limit or "") for k in shown]
    if rest:
        parts.append((counted(len(rest), "more kernel"), sum(k.calls for k in rest), sum(k.seconds for k in rest), ""))
    for name, totals in ("transfers", profile.transfers), ("fills and copies", profile.moves):
        parts += [(f"{name} ({size_text(totals.bytes)})", totals.calls, totals.seconds, "")] if totals.calls else []
    parts += [("builds", profile.builds.calls, profile.builds.seconds, "")] if profile.builds.calls else []
    rows = [[name, f"{n:,}", time_text(time), time_text(time / max(n, 1)), limit] for name, n, time, limit in parts]
    return [["", "calls", "time", "each", "limit"], *rows, ["idle", "", time_text(profile.idle_seconds), "", ""]]


def replay_line(kernel: ProfiledKernel) -> str:
    times = ", ".join(f"{row.api} {time_text(row.seconds)}" for row in kernel.apis if row.seconds)
    return f"{kernel.name}{f' ({times})' if times else ''}: {kernel.verdict}"


def remarks(profile: Profile) -> Iterator[str]:
    yield from profile.evidence
    yield from (replay_line(kernel) for kernel in profile.kernels if kernel.verdict)
    yield from profile.notes
