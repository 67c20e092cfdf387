"""One run as the page sees it."""

from dataclasses import dataclass
from functools import cached_property

from scops.bench.report.markup import Content, Html, tag
from scops.bench.results.model import ApiVerdict, BenchResult, Run
from scops.bench.wording import number, percent

GROUPS = {  # in the order of the page
    "user": "Your workloads",
    "applications": "Applications",
    "science": "Science",
    "card": "Peak rates",
    "transfers": "Transfers",
    "overheads": "Overheads",
    "roofline": "Roofline sweep",
}
_API_NAMES = {"cuda": "CUDA", "hip": "HIP", "opencl": "OpenCL"}
_PREFIXES = ((1e-6, 1e9, "n"), (1e-3, 1e6, "µ"), (1, 1e3, "m"))


@dataclass(frozen=True)
class RunView:
    run: Run
    name: str
    letter: str  # empty if the page has no other run
    colours: dict[str, str]  # the CSS class of each API on the page

    @cached_property
    def rows(self) -> dict[str, list[BenchResult]]:
        """The results of each workload, in the order of the page."""
        order = {group: place for place, group in enumerate(GROUPS)}
        rows: dict[str, list[BenchResult]] = {}
        for row in sorted(self.run.results, key=lambda row: order.get(row.group, 0)):
            rows.setdefault(row.workload, []).append(row)
        return rows

    @cached_property
    def verdicts(self) -> dict[str, ApiVerdict]:
        """The verdict on each workload, in the order of the page."""
        given = {verdict.workload: verdict for verdict in self.run.verdicts}
        return {workload: given[workload] for workload in self.rows if workload in given}

    @cached_property
    def valid_rows(self) -> list[BenchResult]:
        return [row for rows in self.rows.values() for row in rows if row.valid]

    def valid(self, workload: str) -> list[BenchResult]:
        return [row for row in self.rows.get(workload, ()) if row.valid]

    @cached_property
    def apis(self) -> list[str]:
        return list(dict.fromkeys(row.api for row in self.run.results))

    def api(self, api: str) -> Html:
        """An API's name after a dot of its colour."""
        return tag(f"span.api.{self.colours.get(api, '')}", api_name(api))

    @property
    def badge(self) -> Content:
        return tag("span.badge", self.letter) if self.letter else None


def colours_of(runs: list[Run]) -> dict[str, str]:
    """The first driver of an API has that API's colour, and the others have spare ones."""
    colours: dict[str, str] = {}
    for api in dict.fromkeys(row.api for run in runs for row in run.results):
        family = api.partition(":")[0]
        is_first = family in _API_NAMES and family not in colours.values()
        colours[api] = family if is_first else f"spare{sum('spare' in taken for taken in colours.values()) % 3}"
    return colours


def api_name(api: str) -> str:
    family, _, driver = api.partition(":")
    return _API_NAMES.get(family, family) + (f" ({driver})" if driver else "")


def lead(ratio: float) -> str:
    """The faster API's lead in words, given the ratio of the times."""
    return f"{percent(ratio - 1)} faster" if ratio < 1.995 else f"{number(ratio)}\u00d7 as fast"


def with_prefix(value: float, unit: str) -> str:
    scale, prefix = next(((scale, prefix) for below, scale, prefix in _PREFIXES if 0 < value < below), (1, ""))
    return f"{number(value * scale)} {prefix}{unit}"
