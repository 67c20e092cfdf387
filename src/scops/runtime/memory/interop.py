"""Orders work on shared arrays with that of CuPy and PyTorch."""

import contextlib
import sys
from collections.abc import Iterable, Iterator

from scops.runtime.queue import Queue

DEFAULT_STREAM = 0


def is_followed(foreign: object) -> bool:
    """Whether `in_step` knows the stream of this array's library."""
    return any(kind.__module__.partition(".")[0] in ("cupy", "torch") for kind in type(foreign).__mro__)


@contextlib.contextmanager
def in_step(queue: Queue, used: Iterable[object]) -> Iterator[None]:
    """Submits work. If it uses a shared array, it runs as if it were on the other libraries' current streams."""
    sharing = queue.backend.sharing
    if not sharing or not any(getattr(thing, "_is_shared", False) for thing in used):
        try:
            yield
        finally:
            queue.submitted()
        return
    streams = _current_streams(sharing.dlpack_device[1])
    try:
        for stream in streams:
            queue.order(stream, sharing.stream)
        yield
    finally:
        queue.submitted()
        for stream in streams:
            queue.order(sharing.stream, stream)


def _current_streams(ordinal: int) -> set[int]:
    """Asked anew each time, because a stream that was remembered might have been destroyed."""
    streams = set()
    if cupy := sys.modules.get("cupy"):
        streams.add(cupy.cuda.get_current_stream(ordinal).ptr)
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        streams.add(torch.cuda.current_stream(ordinal).cuda_stream)
    return streams or {DEFAULT_STREAM}
