"""The profile of another program: its limit, what its device did over time, and its kernels."""

from collections.abc import Iterator
from dataclasses import astuple

from scops.bench.explain.evidence import NAMES
from scops.bench.profile import text
from scops.bench.profile.result import Profile, ProfiledKernel
from scops.bench.report.markup import Content, Html, missing, share, table, tag
from scops.bench.report.run_view import api_name, with_prefix

_PARTS = ("Kernels", "Idle gaps", "Transfers")  # in the order of a Split
_MOST_KERNELS, _MOST_BINS, _MOST_APIS = 20, 1000, 8


def profile_section(profile: Profile) -> Html:
    where = f" on {profile.device} ({profile.platform})" if profile.device else ""
    limit = f"Limited by {NAMES[profile.limit]}" if profile.limit else "No work on a device was seen"
    return tag(
        "section.profile",
        tag("p.subject", f"{profile.program}{where}"),
        tag("h2.headline", "No single limit" if profile.limit == "mixed" else limit),
        tag("ul.findings", (tag("li", line) for line in [*profile.evidence, *profile.notes])),
        _over_time(profile),
        _uses(profile) if profile.device else None,
        tag("div.cards", (_replay(kernel) for kernel in profile.kernels[:_MOST_KERNELS] if kernel.verdict)),
    )


def _over_time(profile: Profile) -> Iterator[Content]:
    if not (profile.split and (total := sum(parts := astuple(profile.split)))):
        return
    stack = tag("span.stack", (tag(f"i.part{i}", style=f"width:{share(part / total)}") for i, part in enumerate(parts)))
    names = (f"{name}: {with_prefix(part, 's')}" for name, part in zip(_PARTS, parts, strict=True))
    legend = tag("p.legend", (tag(f"span.api.part{index}", name) for index, name in enumerate(names)))
    columns = (
        tag("span", tag("i.part0", style=f"height:{share(kernels)}"), tag("i.part2", style=f"height:{share(copies)}"))
        for kernels, copies in profile.timeline[:_MOST_BINS]
    )
    caption = f"What the device did in each part of {with_prefix(profile.timeline_seconds, 's')}, from left to right."
    yield tag("h3", "Where the time goes")
    yield tag(
        "div.panel",
        stack,
        legend,
        tag("div.timeline", columns, role="img", aria_label=caption),
        tag("p.note", caption, " Here, builds and captures show as idle time."),
    )


def _uses(profile: Profile) -> Html:
    (_, *head), *rows = text.table(profile, _MOST_KERNELS)
    return tag("div.panel", table(["Kernel or other use", *map(str.capitalize, head)], rows))


def _replay(kernel: ProfiledKernel) -> Html:
    longest = max((row.seconds or 0 for row in kernel.apis), default=0)
    bars = []
    for row in kernel.apis[:_MOST_APIS]:
        colour = row.api if row.api in ("cuda", "hip", "opencl") else "spare0"
        fill = tag(f"i.fill.{colour}", style=f"width:{share(row.seconds / longest)}") if row.seconds else None
        value = with_prefix(row.seconds, "s") if row.seconds else missing("no time")
        bars.append(
            tag("div.bar", tag("span.name", api_name(row.api)), tag("span.track", fill), tag("span.value", value))
        )
    return tag("article.panel.card", tag("h4", kernel.name), tag("p", kernel.verdict), tag("div.bars.split", bars))
