"""Writes plots to files, with no window and none of pyplot's global state."""

import contextlib
import importlib.util
import io
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from scops.base.errors import InputError, missing_extra
from scops.base.store import write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SUFFIXES = (".png", ".svg", ".pdf")


def require(path: Path) -> None:
    """Raises InputError for a plot that cannot be made. Call it before the long work."""
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"a plot's name must end in {', '.join(_SUFFIXES[:-1])} or {_SUFFIXES[-1]}, unlike {path}")
    if path.is_dir():
        raise InputError(f"cannot write the plot {path}: it is a folder")
    if importlib.util.find_spec("matplotlib") is None:
        raise InputError(missing_extra("science", "A plot"))


@contextlib.contextmanager
def figure(path: Path, inches: tuple[float, float] = (8, 5)) -> Iterator["Figure"]:
    """An empty figure, which replaces `path` when the block ends. A `$` in its texts is a dollar sign."""
    require(path)
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False}):
        drawn, content = Figure(inches, dpi=120, layout="constrained"), io.BytesIO()
        yield drawn
        drawn.savefig(content, format=path.suffix[1:].lower())
    write_atomically(path, [content.getvalue()])
