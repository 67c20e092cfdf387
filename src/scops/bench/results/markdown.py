"""A run as Markdown, for a forum post or an issue."""

import re
from collections.abc import Iterable

from scops.bench.results import text
from scops.bench.results.model import Run
from scops.bench.wording import one_line

# What would start markup or a link anywhere in a line, and what would start a block at its beginning.
_SPECIAL = re.compile(r"[\\`*\[\]<>|~&$@#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+=]")


def as_markdown(run: Run) -> str:
    head, *rows = text.table(run)
    table = [_row(head), "|" + "---|" * len(head), *map(_row, rows)] if rows else []
    software = (f"{api}: {version}" for api, version in run.device.software.items())
    setup = "; ".join([f"scops {run.scops}{' with --quick' if run.quick else ''}", run.created, *software, run.host])
    reasons = [f"- {_escaped(line)}" for line in text.reasons(run)]
    blocks = [[f"**{_escaped(text.headline(run))}**"], table, reasons, [_escaped(setup)]]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(map(_escaped, cells))} |"


def _escaped(words: str) -> str:
    """Names and messages come from users' files, and must stay text."""
    return _SPECIAL.sub(r"\\\g<0>", one_line(words).strip())
