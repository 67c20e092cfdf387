"""NumPy arrays in page-locked memory, which a card copies at the full speed of its bus."""

import ctypes
import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from scops.base.errors import OutOfMemory
from scops.runtime.memory.layout import ShapeLike, as_layout
from scops.runtime.queue import Queue


def pinned_array(queue: Queue, shape: ShapeLike, dtype: DTypeLike) -> NDArray[Any]:
    lengths, element = as_layout(shape, dtype)
    nbytes, most = math.prod(lengths) * element.itemsize, queue.backend.limits.largest_array
    if not nbytes:
        return np.empty(lengths, element)
    if nbytes > most:
        raise OutOfMemory(f"{queue.label} allows arrays of up to {most:,} bytes, so it will not pin {nbytes:,}")
    if queue.has_garbage():  # or a loop that drops each would lock ever more of the host's memory
        queue.wait()
    resource = queue.memory.insist(lambda: queue.backend.allocate_pinned(nbytes))
    memory: Any = (ctypes.c_char * nbytes).from_address(resource.handle)
    queue.keep(memory, resource, nbytes)  # every view of the array keeps `memory` alive
    return np.frombuffer(memory, element).reshape(lengths)
