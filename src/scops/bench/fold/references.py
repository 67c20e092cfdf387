"""Sets a card's score beside those that ship with scops, which are files of `scops qualify`."""

from scops.bench import references
from scops.bench.fold.result import FoldResult
from scops.bench.results.qualify_files import QualifyFile
from scops.bench.wording import number, percent


def comparisons(run: FoldResult) -> list[str]:
    """A sentence for each reference with this run's system and precision."""
    import msgspec

    (own,), lines = run.results, []
    for path in sorted(references.FOLDER.glob("*-qualify*.json")):
        stored = msgspec.json.decode(path.read_bytes(), type=QualifyFile)
        (theirs,) = stored.results
        is_alike = (stored.system, stored.atoms, theirs.precision) == (run.system, run.atoms, own.precision)
        if is_alike and own.ns_per_day and theirs.ns_per_day:
            lines.append(
                f"This is {percent(own.ns_per_day / theirs.ns_per_day)} of the speed of the reference {path.stem}: "
                f"{number(theirs.ns_per_day)} ns/day on {stored.device} through {theirs.api}."
            )
    return lines
