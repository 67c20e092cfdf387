"""Finds the kernels whose neighbouring groups may share one CUDA block. runtime/launch/grid.py says why they do."""

import re
from collections.abc import Iterable

from scops.compiler.translator.syntax import Kind, Node
from scops.compiler.translator.tokens import Tokens

# What sees the block itself, and what lets one group wait for another, which a shared barrier would make endless.
_OBSTACLE = re.compile(r"(__)?(asm|volatile)(__)?|atom(ic)?_\w+|\w*(sub_group|mem_fence|work_group_\w*copy)\w*")


def mergeable(tokens: Tokens, top: list[Node], kernels: Iterable[str]) -> frozenset[str]:
    """A declaration at the top level passes its obstacles on to all that name it."""
    words: dict[str, set[str]] = {}
    for node in top:
        if node.kind in (Kind.FUNCTION, Kind.TYPEDEF, Kind.STRUCT, Kind.UNION):
            words.setdefault(node.name, set()).update(tokens.words[tokens.head(node.span.first) : node.span.last + 1])
    hindered = set(filter(_OBSTACLE.fullmatch, set(tokens.words)))
    while found := {name for name, used in words.items() if name not in hindered and not hindered.isdisjoint(used)}:
        hindered |= found
    return frozenset(kernels) - hindered
