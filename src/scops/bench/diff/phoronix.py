"""The Phoronix Test Suite's composite.xml, and whether the card or the host decides each of its tests."""

import itertools
import re
from pathlib import Path
from typing import NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from scops.base.errors import InputError
from scops.bench.diff.sides import Bound, Figure, Side
from scops.bench.results.file import LARGEST, SMALLEST

MOST_BYTES, MOST_ELEMENTS = 16 << 20, 200_000
_MOST_SYSTEMS = 1000
# A profile, a pattern in its arguments and description without their spaces, and what decides. The first match counts.
_RULES: list[tuple[str, str, Bound]] = [
    ("shoc", "busspeed|triad", "host"),  # its triad streams arrays that live on the host
    ("shoc", "fft|flops|devicememory|texture|gemm|md5|reduction|s3d", "card"),
    ("clpeak", "transfer|latency", "host"),
    ("clpeak", "", "card"),
    ("juliagpu", "", "host"),  # it times the readback of every frame, which takes a fast card longer than the frame
    ("rodinia", "myocyte", "host"),  # tiny launches, each between copies
    ("rodinia", "ocl_|opencl", "card"),
    ("luxmark", "gpu", "card"),
    ("smallpt-gpu", "gpu", "card"),
    *((name, "", "card") for name in ("cl-mem", "mixbench", "gpuowl", "hashcat", "vkpeak", "opencl-benchmark")),
]
_OTHER_UNIT = re.compile(
    r"\b(?:(?:milli|kilo)?(?:watt|joule)s?|wh|dollars?|cost|price|celsius|rpm|percent|db|psnr|ssim)\b|%|/ ?[wj]$"
    r"|^(?:[kmgt]i?b|(?:kilo|mega|giga)?bytes|megahertz|mhz|m?w|j)$",
    re.IGNORECASE,
)
_OTHER_DESCRIPTION = re.compile(r"Test (?:Install (?:Time|Size)|Run Time)\b", re.IGNORECASE)


def read_systems(text: str, path: Path) -> list[Side]:
    root = _parse(text, path)
    if root.tag != "PhoronixTestSuite" or root.find("Result") is None:
        raise InputError(f"{path} is XML, but not a composite.xml of the Phoronix Test Suite with results in it")
    cards = {_text(system, "Identifier"): _card(_text(system, "Hardware")) for system in root.iterfind("System")}
    figures: dict[str, list[Figure]] = {name: [] for name in cards}
    has_profiles = any(_text(result, "Identifier") for result in root.iterfind("Result"))
    for result in root.iterfind("Result"):
        fields = {child.tag: _text(child, ".") for child in result}
        # The suite's modules add results of their own, which name no profile.
        is_added = bool(fields.get("Parent")) or (has_profiles and not fields.get("Identifier"))
        for entry in result.iterfind("Data/Entry"):
            figures.setdefault(_text(entry, "Identifier"), []).append(_figure(fields, entry, is_added))
    if not 0 < len(figures) <= _MOST_SYSTEMS:
        raise InputError(f"{path} has {len(figures):,} systems, and scops reads from 1 to {_MOST_SYSTEMS:,}")
    return [Side(name or path.stem, cards.get(name), found) for name, found in figures.items()]


def _parse(text: str, path: Path) -> Element:
    if len(text) > MOST_BYTES:
        raise InputError(f"{path} is larger than {MOST_BYTES >> 20} MiB, the most that scops reads of a Phoronix file")
    tree, parser, count = TreeBuilder(), expat.ParserCreate(), itertools.count(1)

    def start(name: str, _: object) -> None:
        if next(count) > MOST_ELEMENTS:
            raise InputError(f"{path} has over {MOST_ELEMENTS:,} elements, the most that scops reads")
        tree.start(name, {})

    def refuse_doctype(*_: object) -> NoReturn:
        # Only there can entities be declared, which may expand without end or name another file.
        raise InputError(f"{path} has a DOCTYPE, which no Phoronix result has: scops expands no XML entities")

    parser.StartElementHandler, parser.EndElementHandler = start, tree.end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = tree.data, refuse_doctype
    parser.buffer_text = True
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        raise InputError(f"{path} is damaged: its XML breaks off or is wrong ({error})") from None
    return tree.close()


def _text(element: Element, name: str) -> str:
    return " ".join(element.findtext(name, "").split())


def _card(hardware: str) -> str | None:
    """The model alone. The clocks after it are often those of an idle card, and its maker's name may come first."""
    if not (found := re.search(r"Graphics: ([^,(]{1,200})", hardware)):
        return None
    return re.sub(r"^.*?(?=NVIDIA |AMD |Intel )| \d+ ?[MG]B\b.*", "", found[1], count=2).strip() or None


def _figure(fields: dict[str, str], entry: Element, is_added: bool) -> Figure:
    identifier, title, description, arguments, unit = (
        fields.get(name, "")[:1000] for name in ("Identifier", "Title", "Description", "Arguments", "Scale")
    )
    # pts/shoc-1.2.0 is version 1.2.0 of the profile shoc, which a copy in local/ is too.
    profile, version = re.split(r"-(?=[\d.]+$)|$", identifier.rpartition("/")[2].lower(), maxsplit=1)
    proportion, given = fields.get("Proportion", "").upper(), _text(entry, "Value")
    value, problem = _number(given), ""
    if fields.get("DisplayFormat", "").upper() not in ("", "BAR_GRAPH"):
        problem = "a series or a chart, not one figure"
    elif is_added or not is_speed(unit, description):
        problem = f"not a test's speed ({unit})" if unit else "not a test's speed"
    elif proportion not in ("HIB", "LIB"):
        problem = "not marked as better when higher or when lower"
    elif value is None:
        problem = f"{given[:20]!r}, which is not a positive number" if given else "empty: the test failed or never ran"
    runs = list(filter(None, map(_number, _text(entry, "RawString").split(":"))))
    return Figure(
        test=f"{profile or title.lower()} {description.lower()}",
        title=_short_title(title or profile, description),
        version=" of ".join(filter(None, (version, fields.get("AppVersion", "")[:100]))),
        arguments=arguments,
        unit=unit,
        higher_is_better=proportion != "LIB",
        bound=bound_of(profile or title, arguments, description),
        value=None if problem else value,
        problem=problem,
        noise=(max(runs) - min(runs)) / 2 / value if len(runs) > 1 and value else None,
    )


def _short_title(title: str, description: str) -> str:
    """A test's title, without the names of options whose values speak for themselves."""
    options = (
        re.sub(r"^(Target|Benchmark|(OpenCL )?Test|Workload|API): ", "", part) for part in description.split(" - ")
    )
    return ": ".join(filter(None, (title.removesuffix(" Scalable HeterOgeneous Computing"), ", ".join(options))))


def _number(text: str) -> float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    return value if SMALLEST <= value <= LARGEST else None


def is_speed(unit: str, description: str) -> bool:
    """Whether a figure is a speed, unlike efficiency, power, cost, size, quality or the time to install a test."""
    return not (_OTHER_UNIT.search(unit) or _OTHER_DESCRIPTION.match(description))


def bound_of(profile: str, arguments: str, description: str) -> Bound:
    name, options = profile.lower().partition(" ")[0], f"{arguments}{description}".lower().replace(" ", "")
    if name == "scops":
        return _own_bound(arguments.partition(" ")[0])
    if "device:cpu" in options:
        return "host" if "cpu+gpu" not in options else "unknown"
    return next((bound for known, pattern, bound in _RULES if known == name and re.search(pattern, options)), "unknown")


def _own_bound(workload: str) -> Bound:
    from scops.bench.suite.catalogue import SUITE

    return "unknown" if workload not in SUITE else "host" if SUITE[workload].is_host_bound else "card"
