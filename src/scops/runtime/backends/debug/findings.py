"""Reads Oclgrind's log."""

import itertools
import re
from collections.abc import Iterable, Iterator

from scops.base.errors import KernelFault

# How Oclgrind's headlines begin. Causes come before their usual effects: a racing read is often uninitialised too.
_KINDS = {
    "out of bounds": re.compile(r"Invalid (read|write) of size|Index \(-?\d+\) exceeds"),
    "divergence": re.compile(r"Work-group divergence"),
    "race": re.compile(r"\w+-write data race"),
    "uninitialised": re.compile(r"Uninitialized|\w+ depends on (an )?uninitialized"),
    "other": re.compile(r""),
}
_PLACE = re.compile(r"At line (\d+) \(column \d+\) of (.*):$")
_WORK_ITEM = re.compile(r"Global\((\d+),(\d+),(\d+)\)")
_GROUP = re.compile(r"(?:Group|Work-group: )\((\d+),(\d+),(\d+)\)")
_ADDRESS = re.compile(r"(?: at)? (\w+) memory address (0x[0-9a-f]+)")
_LINE_DIRECTIVE = re.compile(r'\s*#\s*line (\d+) "(.*)"\s*')
_OFFSET_BITS = 48  # of an address in global or local memory. The rest number the buffer.


def fault(log: Iterable[str], kernel: str, flattened: str) -> KernelFault | None:
    """The error for the most basic finding in the log of one launch of `kernel`, whose program has this text."""
    first: dict[str, list[str]] = {}
    count = 0
    for report in _reports(log):
        first.setdefault(next(kind for kind, start in _KINDS.items() if start.match(report[0])), report)
        count += 1
    if not first:
        return None
    kind, *others = (kind for kind in _KINDS if kind in first)
    report = first[kind]
    places = [(found[2], int(found[1])) for found in map(_PLACE.match, report) if found]
    items, groups = _triples(_WORK_ITEM, report), _triples(_GROUP, report)
    actors = [f"work-item {item}" for item in items] or [f"group {group}" for group in groups]
    where = "{}:{}: ".format(*places[0]) if places else ""
    lines = [f"{where}{kind} in kernel {kernel}, {' and '.join(actors) or 'somewhere'}: {_headline(report)}"]
    lines += [f"  {file}:{line}: {_quote(flattened, file, line)}" for file, line in dict.fromkeys(places)]
    if count > 1:
        lines.append(f"The launch has {count:,} findings{''.join(f', some of kind {other!r}' for other in others)}.")
    error = KernelFault("\n".join(lines))
    error.kind, error.kernel = kind, kernel
    error.file, error.line = places[0] if places else (None, None)
    error.work_item, error.group = next(iter(items), None), next(iter(groups), None)
    return error


def _reports(log: Iterable[str]) -> Iterator[list[str]]:
    """A report is a headline and indented details."""
    report: list[str] = []
    for line in itertools.chain(filter(str.strip, log), ["end"]):
        if report and not line[0].isspace() and not report[-1].startswith("OCLGRIND FATAL"):
            yield report
            report = []
        report.append(line.strip())


def _triples(pattern: re.Pattern[str], report: list[str]) -> list[tuple[int, ...]]:
    return [tuple(map(int, found)) for found in pattern.findall("\n".join(report))]


def _headline(report: list[str]) -> str:
    def place(address: re.Match[str]) -> str:
        offset = (int(address[2], 16) + (1 << _OFFSET_BITS - 1)) % (1 << _OFFSET_BITS) - (1 << _OFFSET_BITS - 1)
        at = " at" if address[0].startswith(" at") else ""
        return f"{at} private memory" if address[1] == "private" else f"{at} byte {offset} of a {address[1]} array"

    if report[0].startswith("OCLGRIND FATAL"):
        return f"Oclgrind cannot simulate this, which may be no fault of the kernel: {report[1]}"
    return "; ".join([_ADDRESS.sub(place, report[0]), *(line for line in report if line.startswith("Only "))])


def _quote(flattened: str, file: str, line: int) -> str:
    """Oclgrind's own quotation ignores `#line`. It may shorten a file's path."""
    name, number, found = "", 1, ""
    for text in flattened.split("\n"):
        if directive := _LINE_DIRECTIVE.fullmatch(text):
            name, number = directive[2], int(directive[1])
            continue
        if number == line and name.endswith(file.removeprefix("./")) and not found:
            found = text.strip()
        number += 1
    return found
