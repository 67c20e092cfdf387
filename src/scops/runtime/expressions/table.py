"""One function that stands for several, chosen by an index: OpenCL C has no pointers to functions."""

import re
from collections.abc import Sequence

import numpy as np

from scops.base.errors import InputError
from scops.runtime.expressions import code
from scops.runtime.expressions.code import Dtype, Value, Writer
from scops.runtime.expressions.formula import CONSTANTS, Formula
from scops.runtime.types import TYPES

MOST_FUNCTIONS = 1024

_MOST_DECLARATION_CHARACTERS = 1000
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_DECLARATION = re.compile(rf"\s*(\w+)\s+({_NAME.pattern})\s*\(([\w\s,*]*)\)\s*;?\s*", re.ASCII)
_PARAMETER = re.compile(rf"(.*[\s*])({_NAME.pattern})", re.ASCII | re.DOTALL)
_SCALARS: dict[str, Dtype] = {n: kind.component for n, kind in TYPES.items() if kind.width == 1 and n != "half"}


class FunctionTable:
    """Defines the function of `declaration`, whose first parameter chooses among `functions`.

    Each is a formula in the other parameters, or the name of an OpenCL C function that takes them. Declare the function
    in a source, and compile that source followed by `source`. An index out of range gives NaN, or 0 for an integer.
    """

    def __init__(self, declaration: str, functions: Sequence[str]) -> None:
        self._result, name, parameters = _read(declaration)
        if isinstance(functions, str) or not isinstance(functions, Sequence):
            raise InputError(f"{name} takes a list of formulas or names, not {type(functions).__name__}")
        if not 1 <= len(functions) <= MOST_FUNCTIONS:
            raise InputError(f"{name} has {len(functions):,} functions: a table takes 1 to {MOST_FUNCTIONS:,}")
        (self._index, index_type), *others = parameters.items()
        if len(functions) - 1 > np.iinfo(_SCALARS[index_type]).max:
            raise InputError(f"the {index_type} index of {name} cannot reach {len(functions):,} functions: use int")
        self._name, self._functions, self._parameters = name, tuple(functions), dict(others)
        cases = "".join(f"  case {index}: {{ {self._case(text)} }}\n" for index, text in enumerate(functions))
        listed = ", ".join(f"{kind} scops_p{index}" for index, kind in enumerate(parameters.values()))
        nothing = "NAN" if self._result.startswith(("float", "double")) else "0"
        otherwise = "" if self._result == "void" else f"  return ({self._result})({nothing});\n"
        definition = f"{self._result} {name}({listed}) {{\n  switch (scops_p0) {{\n{cases}  }}\n{otherwise}}}\n"
        self.source = f'\n\n#line 1 "<table {name}>"\n{code.with_helpers(definition)}'

    def __len__(self) -> int:
        return len(self._functions)

    def index(self, function: str) -> int:
        """The index that chooses this entry of `functions`."""
        if function not in self._functions:
            raise InputError(f"{self._name} has no function {function!r}: it has {', '.join(self._functions)}")
        return self._functions.index(function)

    def _case(self, text: str) -> str:
        arguments = {name: f"scops_p{index}" for index, name in enumerate(self._parameters, 1)}
        if isinstance(text, str) and _NAME.fullmatch(text) and text not in {self._index, *arguments, *CONSTANTS}:
            if text == self._name:
                raise InputError(f"{text} cannot be one of its own functions: OpenCL C has no recursion")
            call = f"{text}({', '.join(arguments.values())})"
            return f"{call}; return;" if self._result == "void" else f"return {call};"
        formula = Formula(text)
        numbers = {name: kind for name, kind in self._parameters.items() if kind in _SCALARS}
        constants = {name: value for name, value in CONSTANTS.items() if name not in arguments}
        if unknown := [name for name in formula.variables if name not in numbers and name not in constants]:
            raise formula.refusal(f"{self._name} has no scalar parameter {unknown[0]} after its index")
        if self._result not in _SCALARS:
            raise formula.refusal(f"it gives a scalar, and {self._name} returns {self._result}")
        inputs = {name: Value(arguments[name], _SCALARS[kind]) for name, kind in numbers.items()}
        scalars, dtype = formula.scalars(constants), _SCALARS[self._result]
        lone = scalars.get(len(formula.steps) - 1)
        if type(lone) is int or (type(lone) is float and dtype.kind == "f"):
            return f"return {code.literal(code.fitted(formula, lone, dtype))};"  # it takes the result's type
        writer = Writer(
            formula, inputs, scalars, lambda at, kind: code.literal(code.fitted(formula, scalars[at], kind))
        )
        code.refuse_negative_powers(formula, writer.whole_exponents, scalars)
        result = writer.result()
        if result.dtype.kind == "f" and not np.can_cast(result.dtype, dtype, "same_kind"):
            raise formula.refusal(f"it gives {result.dtype}, and {self._name} returns {self._result}")
        return " ".join([*writer.lines, f"return {code.converted(result, dtype)};"])


def _read(declaration: str) -> tuple[str, str, dict[str, str]]:
    """The result's type, the name, and each parameter's type."""
    example = "such as 'float apply(int which, float a, float b)'"
    if not isinstance(declaration, str) or len(declaration) > _MOST_DECLARATION_CHARACTERS:
        raise InputError(f"a table takes a declaration of at most {_MOST_DECLARATION_CHARACTERS} characters, {example}")
    match = _DECLARATION.fullmatch(declaration)
    parts = [_PARAMETER.fullmatch(part.strip()) for part in match[3].split(",")] if match else []
    parameters = {part[2]: " ".join(part[1].split()) for part in parts if part}
    if not match or len(parameters) != len(parts):
        raise InputError(f"cannot read {declaration!r}: give a declaration with named parameters, {example}")
    if match[1] != "void" and match[1] not in TYPES:
        raise InputError(f"{match[2]} returns {match[1]}: a table returns void, a scalar or a vector")
    parameters = {name: kind if "*" in kind else _plain(kind) for name, kind in parameters.items()}
    if (index := _SCALARS.get(next(iter(parameters.values())))) is None or index.kind == "f":
        raise InputError(f"the first parameter of {match[2]} is the index, so it must be an integer: use int or uint")
    return match[1], match[2], parameters


def _plain(kind: str) -> str:
    """The type's name as TYPES spells it."""
    words = " ".join(word for word in kind.split() if word != "const")
    return "uint" if words == "unsigned" else re.sub(r"^unsigned (\w+)$", r"u\1", words)
