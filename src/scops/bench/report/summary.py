"""The verdict on a run, in plain words."""

import statistics
from collections import Counter
from collections.abc import Iterable, Iterator

from scops.bench.report import roofline
from scops.bench.report.markup import Content, Html, missing, tag
from scops.bench.report.run_view import RunView, api_name, lead
from scops.bench.results.model import ApiVerdict, BenchResult
from scops.bench.results.text import DRAWS, applications, counted_verdicts
from scops.bench.suite.builtin import WHOLE_JOBS
from scops.bench.wording import counted, listed, number, percent

_APPLICATIONS = (*WHOLE_JOBS, "user")
_SAME = 0.005


def summary(view: RunView) -> Html:
    findings = [*_only_api(view), *_cost_in_applications(view), *_widest_gap(view), *_throttling(view)]
    findings += view.run.notes
    names = view.run.device.name, view.name if view.letter else view.run.label, "quick run" if view.run.quick else ""
    return tag(
        "article.summary",
        tag("p.subject", view.badge, " · ".join(dict.fromkeys(filter(None, names)))),
        tag("h2.headline", headline(view)),
        _outcome_strip(view),
        _failures(view),
        tag("ul.findings", (tag("li", finding) for finding in findings)) if findings else None,
        _key_figures(view),
    )


def headline(view: RunView) -> str:
    compared, noun = counted_verdicts(view.run, _comparisons(view))
    wins, tests = _wins(compared).most_common(), counted(len(compared), noun or "test")
    working = list(dict.fromkeys(api_name(row.api) for row in view.valid_rows))
    if not working:
        return "No test gave a valid result."
    if not compared and len(view.apis) == 1:
        return f"Only {working[0]} ran on this device, so no API wins."
    if not compared:
        return f"Only {working[0]} gave valid results." if len(working) == 1 else "No test was valid through two APIs."
    if not wins:
        return f"No API is measurably faster in {tests}."
    (best, most), *others = wins
    rest = "".join(f", {api_name(api)} in {count}" for api, count in others)
    return f"{api_name(best)} is faster in {most} of {tests}{rest}."


def _comparisons(view: RunView) -> list[ApiVerdict]:
    """The verdicts on workloads that have at least two valid results."""
    valid = Counter(row.workload for row in view.valid_rows)
    return [verdict for verdict in view.verdicts.values() if valid[verdict.workload] > 1]


def _wins(verdicts: Iterable[ApiVerdict]) -> Counter[str]:
    return Counter(v.winner for v in verdicts if v.outcome == "winner" and v.winner)


def _outcome_strip(view: RunView) -> Content:
    """A strip with a block for each test that the headline counts, in the colour of its winner."""
    compared, _ = counted_verdicts(view.run, _comparisons(view))
    outcomes = Counter[str](verdict.outcome for verdict in compared)
    parts = [(view.colours[api], count, f"won by {api_name(api)}") for api, count in _wins(compared).most_common()]
    parts += [(outcome, outcomes[outcome], words) for outcome, words in DRAWS.items() if outcomes[outcome]]
    if not parts:
        return None
    blocks = tag("div.outcomes", ([tag(f"i.{colour}")] * count for colour, count, _ in parts), aria_hidden="true")
    return blocks, tag("p.legend", (tag(f"span.api.{colour}", f"{count} {words}") for colour, count, words in parts))


def _failures(view: RunView) -> Content:
    failed = [f"{row.workload} through {api_name(row.api)}" for row in view.run.results if not row.valid]
    if not failed:
        return None
    verb = "is" if len(failed) == 1 else "are"
    return tag("p.alert", tag("strong", f"{counted(len(failed), 'result')} {verb} invalid: "), listed(failed), ".")


def _only_api(view: RunView) -> Iterator[Content]:
    if len(view.apis) > 1:
        return
    for api, reason in view.run.device.unusable.items():
        yield tag("strong", f"{api_name(api)} cannot be used: "), reason
    splits = [(row.split, row.workload) for row in view.valid_rows if row.split and row.group in _APPLICATIONS]
    waits = [(s.gaps / (s.kernels + s.gaps + s.transfers), name) for s, name in splits if s.gaps]
    if waits:
        wait, name = max(waits)
        idle = tag("strong", f"the device waits for the host up to {percent(wait)} of the time")
        yield "In the applications, ", idle, f" ({name})."


def _cost_in_applications(view: RunView) -> Iterator[Content]:
    """What a volunteer loses by not taking the API that wins most applications."""
    names = applications(view.run)
    chosen = {name: rows for name, rows in view.rows.items() if name in names}
    by_api = [{row.api: row for row in rows if row.valid} for rows in chosen.values()]
    wins = _wins(verdict for verdict in _comparisons(view) if verdict.workload in chosen)
    if not wins:
        if _wins(view.verdicts.values()) and any(len(rows) > 1 for rows in by_api):
            yield tag("strong", "In the applications, no API is measurably faster.")
        return
    best = wins.most_common(1)[0][0]
    for other in view.apis:
        pairs = [(rows[other], rows[best]) for rows in by_api if other != best and rows.keys() >= {other, best}]
        if not pairs:
            continue
        time = statistics.geometric_mean(_time_ratio(view, row, base) for row, base in pairs)
        powers = [row.watts / base.watts for row, base in pairs if row.watts and base.watts]
        energy = ""
        if len(powers) == len(pairs):
            power = statistics.geometric_mean(powers)
            energy = f" It draws {_more(power, 'power')}, and so uses {_more(time * power, 'energy')}."
        where = pairs[0][0].workload if len(pairs) == 1 else f"the {len(pairs)} applications, on average"
        cost = tag("strong", f"{api_name(other)} takes {_more(time, 'time')}")
        link = "as" if abs(time - 1) < _SAME else "than" if time < 2 else "of"
        yield f"In {where}, ", cost, f" {link} {api_name(best)}.{energy}"


def _time_ratio(view: RunView, row: BenchResult, base: BenchResult) -> float:
    """The time of `row` over that of `base`. A verdict on these two has it free of drift."""
    verdict = view.verdicts.get(row.workload)
    if verdict and verdict.time_ratio and {verdict.faster, verdict.slower} == {row.api, base.api}:
        return verdict.time_ratio if verdict.slower == row.api else 1 / verdict.time_ratio
    ratio = (row.value or 1) / (base.value or 1)
    return 1 / ratio if row.higher_is_better else ratio


def _more(ratio: float, thing: str) -> str:
    if abs(ratio - 1) < _SAME:
        return f"the same {thing}"
    if ratio >= 2:
        return f"{number(ratio)} times the {thing}"
    return f"{percent(abs(ratio - 1))} {'more' if ratio > 1 else 'less'} {thing}"


def _widest_gap(view: RunView) -> Iterator[Content]:
    won = [verdict for verdict in _comparisons(view) if verdict.outcome == "winner"]
    in_applications = [verdict for verdict in won if view.rows[verdict.workload][0].group in _APPLICATIONS]
    widest = max(in_applications or won, key=lambda verdict: verdict.time_ratio or 0, default=None)
    if widest and widest.winner and widest.time_ratio:
        where = " in an application" if 0 < len(in_applications) < len(won) else ""
        gap = f"{widest.workload}, where {api_name(widest.winner)} is {lead(widest.time_ratio)}"
        yield f"The widest gap{where} is that of ", tag("strong", gap), ". ", tag("a", "See why", href="#why"), "."


def _throttling(view: RunView) -> Iterator[Content]:
    held = [row for row in view.valid_rows if row.throttling]
    if held:
        causes = listed(list(dict.fromkeys(cause for row in held for cause in row.throttling or ())))
        where = listed(list(dict.fromkeys(row.workload for row in held)))
        yield tag("strong", "The card slowed its clock"), f" in {where}: {causes}."


def _key_figures(view: RunView) -> Content:
    roof, card = roofline.roof_of(view), view.run.device
    watts = [sample.watts for sample in view.run.power] or [row.watts or 0 for row in view.valid_rows]
    figures = [("Memory bandwidth", roof.gigabytes, "GB/s"), ("FP32 peak", roof.gigaflops, "GFLOP/s")] if roof else []
    most = max(watts, default=0)
    tiles = [*figures, ("Highest power", most, "W"), ("Idle power", card.idle_watts or 0, "W")]
    if not (roof or most):
        return None
    return tag(
        "dl.figures",
        (
            tag("div", tag("dt", name), tag("dd", (number(value), tag("small", f" {unit}")) if value else missing()))
            for name, value, unit in tiles
        ),
    )
