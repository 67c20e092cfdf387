"""Lines of OpenCL C for generated headers."""

from collections.abc import Iterable, Sequence
from importlib import resources
from typing import Any


def kernel_files(package: str) -> dict[str, str]:
    """The text of each file in a package's `kernels` folder."""
    folder = resources.files(package) / "kernels"
    return {file.name: file.read_text("utf-8") for file in folder.iterdir() if file.name.endswith(".cl")}


def function(signature: str, value: object) -> str:
    return f"FUNCTION {signature} {{ return {value}; }}"


def by_stage(kind: str, name: str, values: Sequence[object], arguments: str = "") -> str:
    """A function of the stage. Callers pass a constant, so the choice folds away."""
    choices = "" if len(set(values)) == 1 else "".join(f"s == {s} ? {v} : " for s, v in enumerate(values[:-1]))
    return function(f"{kind} {name}(int s{arguments})", f"{choices}{values[-1]}")


def table(kind: str, name: str, values: Iterable[Any]) -> str:
    literals = (float(value).hex() if kind == "double" else str(value) for value in values)
    return f"constant {kind} {name}[] = {{{', '.join(literals)}}};"


def enum(**constants: int) -> str:
    return f"enum {{ {', '.join(f'{name} = {int(value)}' for name, value in constants.items())} }};"
