"""OpenCL C's built-in number types, and what they are in NumPy."""

from dataclasses import dataclass
from typing import Any

import numpy as np

_SCALARS = {
    "char": "i1",
    "uchar": "u1",
    "short": "i2",
    "ushort": "u2",
    "int": "i4",
    "uint": "u4",
    "long": "i8",
    "ulong": "u8",
    "half": "f2",
    "float": "f4",
    "double": "f8",
}


@dataclass(frozen=True)
class NumberType:
    """A scalar, which has one component, or a vector."""

    component: np.dtype[Any]
    width: int

    @property
    def nbytes(self) -> int:
        return self.component.itemsize * (4 if self.width == 3 else self.width)

    def describes(self, dtype: np.dtype[Any]) -> bool:
        """Whether a pointer to this type makes sense of an array of `dtype`. An integer's sign does not matter."""
        if dtype.kind == "V":
            return dtype.itemsize == self.nbytes
        if self.component.kind == "f":
            return dtype == self.component or (dtype.kind == "c" and dtype.itemsize == 2 * self.component.itemsize)
        return dtype.kind in "iub" and dtype.itemsize == self.component.itemsize


TYPES = {
    f"{name}{width if width > 1 else ''}": NumberType(np.dtype(code), width)
    for name, code in _SCALARS.items()
    for width in (1, 2, 3, 4, 8, 16)
}
