"""The whole page."""

import string
from collections.abc import Callable, Iterator, Sequence
from importlib import resources
from pathlib import Path

from scops.base.errors import InputError
from scops.base.store import write_atomically
from scops.bench import references
from scops.bench.diff.comparison import compare
from scops.bench.diff.sides import name_of, side_of
from scops.bench.diff.text import findings
from scops.bench.profile.result import Profile, parse_profile
from scops.bench.report.bars import bars
from scops.bench.report.markup import Content, Html, missing, tag
from scops.bench.report.pictures import pictures
from scops.bench.report.power import power
from scops.bench.report.profile import profile_section
from scops.bench.report.roofline import roofline
from scops.bench.report.run_view import RunView, api_name, colours_of
from scops.bench.report.summary import summary
from scops.bench.report.why import why
from scops.bench.results import file as result_files
from scops.bench.results.model import Run
from scops.bench.wording import number

MOST_FILES, MOST_APIS = 8, 32
_LONGEST_API_NAME = 18  # characters before it wraps
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_INTRODUCTIONS = {
    "Results": "Each bar is a median speed, so a longer one is better. The bracket at its end is the 95% interval. "
    "An API wins only when the interval of the ratio clears 1%. A tie is an interval that stays within 1%.",
    "Why": "A step's time goes to kernels, to gaps in which the device waits for the host, and to transfers. "
    "Its energy is that time multiplied by the power.",
    "Roofline": "Memory sets the slope, and arithmetic the flat part. The thin lines are the sweep, and each number "
    "is a workload through its fastest API. Something else holds back one that is far below the roof.",
    "Power": "What the whole card drew, by its own sensor. Where the line has a colour, that API ran alone.",
    "Pictures": "As the device computed them.",
    "Setup": "",
}


def write_page(names: Sequence[str], out: Path) -> None:
    """`names` are those of result files, or of references."""
    if len(names) > MOST_FILES:
        raise InputError(f"a page has room for {MOST_FILES} result files, not {len(names)}")
    paths = [references.locate(name) for name in names]
    if out.is_dir():
        raise InputError(f"--out names the folder {out}: give a file, such as {out / 'report.html'}")
    if out.exists() and (out.suffix.lower() not in (".html", ".htm") or any(map(out.samefile, paths))):
        raise InputError(f"--out would overwrite {out}, which is not a page: give another name, such as report.html")
    texts = [(result_files.read(path), path) for path in paths]
    if profiles := [profile for text, path in texts if (profile := parse_profile(text, path))]:
        if len(profiles) < len(paths):
            raise InputError("a page has either profiles or benchmark results: make one for each kind")
        write_atomically(out, [render_profiles(profiles).encode()])
        return
    runs = [result_files.parse(text, path) for text, path in texts]
    if (apis := len({row.api for run in runs for row in run.results})) > MOST_APIS:
        raise InputError(f"a page has room for {MOST_APIS} APIs, not {apis:,}")
    page = render([(name_of(run, path), run) for run, path in zip(runs, paths, strict=True)])
    write_atomically(out, [page.encode()])


def render(named_runs: Sequence[tuple[str, Run]]) -> str:
    colours = colours_of([run for _, run in named_runs])
    letters = string.ascii_uppercase if len(named_runs) > 1 else [""]
    views = [RunView(run, name, letter, colours) for (name, run), letter in zip(named_runs, letters, strict=False)]
    sections: dict[str, Content] = {
        "Results": bars(views),
        "Why": _with_headings(why, views),
        "Roofline": _with_headings(roofline, views),
        "Power": _with_headings(power, views),
        "Pictures": _with_headings(pictures, views),
        "Setup": _with_headings(_setup, views),
    }
    links = tag("nav", (tag("a", title, href=f"#{title.lower()}") for title in sections), aria_label="Sections")
    main = tag(
        "main",
        tag("section", _side_by_side([summary(view) for view in views]), _differences(views), id="verdict"),
        (
            tag("section", tag("h2", title), tag("p.introduction", _INTRODUCTIONS[title]), content, id=title.lower())
            for title, content in sections.items()
        ),
    )
    longest_name = max(map(len, map(api_name, colours)), default=0)
    return _page([view.name for view in views], links, main, longest_name)


def render_profiles(profiles: Sequence[Profile]) -> str:
    main = tag("main", _side_by_side([profile_section(profile) for profile in profiles]))
    return _page([profile.program for profile in profiles], None, main, _LONGEST_API_NAME)


def _page(names: Sequence[str], links: Content, main: Html, longest_name: int) -> str:
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", "scops report: ", ", ".join(names)),
        tag("link", rel="icon", href="data:,"),  # or else a browser asks the server for one
        tag("style", Html(resources.files(__package__).joinpath("style.css").read_text(encoding="utf-8"))),
    )
    top = tag("header.top", tag("h1", tag("b", "scops"), " report"), links)
    body = tag("body", top, main, style=f"--names:{min(longest_name + 1, _LONGEST_API_NAME) * 0.55:.1f}em")
    return f"<!DOCTYPE html>\n{tag('html', head, body, lang='en')}\n"


def _with_headings(draw: Callable[[RunView], Content], views: list[RunView]) -> Html:
    """A column for each run, which is headed by its name on a page with several runs."""
    headings = [tag("h3.run", view.badge, view.name) if view.letter else None for view in views]
    return _side_by_side(list(zip(headings, map(draw, views), strict=True)))


def _side_by_side(parts: list[Content]) -> Html:
    return tag("div.columns" if len(parts) > 1 else "div", (tag("div.column", part) for part in parts))


def _differences(views: list[RunView]) -> Iterator[Content]:
    """What `scops diff` concludes of each run against the first."""
    first, *others = views
    for other in others:
        comparison = compare(side_of(first.run, first.name), side_of(other.run, other.name))
        lines = tag("ul.findings", (tag("li", line) for line in findings(comparison)))
        yield tag("div.panel.difference", tag("h3.run", other.badge, "against ", first.badge), lines)


def _setup(view: RunView) -> Content:
    run, card = view.run, view.run.device
    facts: list[tuple[str, Content]] = [
        ("Device", card.name),
        ("Compute units", str(card.compute_units) if card.compute_units else missing()),
        ("Memory", f"{number(card.memory_bytes / 2**30)} GiB" if card.memory_bytes else missing()),
        ("Power limit", f"{card.limit_watts:,.0f} W" if card.limit_watts else missing()),
        *((api_name(api), software) for api, software in card.software.items()),
        *((api_name(api), missing(f"cannot be used: {reason}")) for api, reason in card.unusable.items()),
        ("Host", run.host),
        ("Run", f"scops {run.scops}{' with --quick' if run.quick else ''}, {run.created}, {number(run.seconds)} s"),
    ]
    return tag("dl.panel.setup", ((tag("dt", name), tag("dd", value)) for name, value in facts))
