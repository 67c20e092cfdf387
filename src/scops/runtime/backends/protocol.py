"""The contract between the runtime and an API.

A back-end module has a function `survey() -> Survey`, which says what the API can reach without opening it. Checking
arguments, waiting and the lifetime of resources are the same for every API, and live above the back ends.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from scops.compiler.source import Parameter, Source
from scops.runtime.chips import UNKNOWN, Chip
from scops.runtime.limits import Limits

if TYPE_CHECKING:
    from scops.compiler.cuda import Usage

Shape = tuple[int, ...]
Bytes = NDArray[np.uint8]
Kind = Literal["gpu", "cpu"]


@dataclass(frozen=True)
class Resource:
    """Something that the driver holds."""

    handle: Any
    release: Callable[[], object] = lambda: None  # may block while the device is busy; dropping `handle` may suffice
    reusable: bool = True  # a buffer may be pooled, and serve a later array that is no larger


@dataclass(frozen=True)
class KernelEntry:
    """One kernel of a built program."""

    name: str
    handle: Any
    parameters: tuple[Parameter, ...]
    group_size: int  # most work-items in a group of this kernel
    local_memory: int  # bytes that the kernel declares itself
    required_group: Shape | None = None  # from reqd_work_group_size, along three axes
    overlaps: bool = False  # it calls await_previous_kernel(), so it may start before that kernel has ended
    takes_launch: bool = False  # as in `Translation`
    usage: "Usage | None" = None  # where the compiler's log does not tell it
    private_memory: int = 0  # bytes that a work-item keeps outside its registers, where only the driver tells that


@dataclass(frozen=True)
class Module:
    """A built program."""

    resource: Resource
    entries: Mapping[str, KernelEntry]
    log: str
    prints: bool = False  # it may call printf
    ptx: bytes = b""  # on NVIDIA's cards, through either API


class Launch(NamedTuple):
    """A checked call.

    A value is the handle of a buffer or of one of `Images`, the size of a run of local memory, or else bytes.
    """

    entry: KernelEntry
    global_size: Shape
    local_size: Shape
    values: Sequence[Any]
    global_offset: Shape | None = None  # None where it is all zero


class ImageLayout(NamedTuple):
    """Rows of pixels without padding. The format has OpenCL's names."""

    kind: str  # such as "2d", for image2d_t
    size: Shape  # the width first, and the layers of an array last
    order: str  # such as "RGBA"
    type: str  # such as "UNORM_INT8"


class Event(Protocol):
    """A point in a back end's queue."""

    def done(self) -> bool:
        """Whether all earlier work has ended. Never blocks. Raises DeviceError if that work failed."""

    def seconds_since(self, earlier: Self) -> float:
        """Time on the device's clock. Both events are timed and done."""


class Images(Protocol):
    """An API's own images. The copies block as a buffer's do."""

    def allocate(self, layout: ImageLayout) -> Resource:
        """Raises InputError for a size or format that the device lacks."""

    def upload(self, target: Any, data: Bytes) -> None: ...

    def download(self, source: Any, out: Bytes) -> None: ...

    def copy(self, target: Any, source: Any, offset: int) -> None:
        """Queues a copy of a whole image. One of the two may be a buffer, whose pixels start at `offset`."""


class Sharing(Protocol):
    """What it takes to share memory with other libraries. A buffer's handle is then its address, as an int."""

    dlpack_device: tuple[int, int]  # DLPack's type of device (2 for CUDA, 10 for ROCm), and the API's ordinal
    stream: int  # the back end's own

    def order(self, first: int, then: int) -> None:
        """Makes later work on the stream `then` wait for what is now queued on `first`. Never blocks."""

    def holds(self, address: int) -> bool:
        """Whether that is memory of this device."""

    def finish_all(self) -> None:
        """Blocks until the work of every library on this device has ended."""


class Backend(Protocol):
    """One API driving one device. Work runs in the order it was submitted. Any thread may call.

    Offsets and sizes are in bytes. A failure raises DeviceError, or OutOfMemory.
    """

    limits: Limits
    capability: int  # NVIDIA's compute capability, such as 90; 0 on other devices
    null: Any  # the value of a NULL pointer
    alignment: int  # of the start of a slice
    exact_buffers: bool = False  # it checks bounds, so a buffer is not rounded up to words, and `fill` takes any size

    @property
    def images(self) -> Images | None:
        """The API's own images. Where kernels are translated it is None, and an image is a buffer."""

    @property
    def sharing(self) -> Sharing | None:
        """Sharing with other libraries. It is None where memory has no address that another library could use."""

    def build(self, source: Source, registers: int | None) -> Module:
        """Raises CompileError, with line numbers that refer to `source`."""

    def allocate(self, nbytes: int) -> tuple[Resource, Event | None]:
        """A buffer, and on a driver that allocates lazily the event that tells whether there was room."""

    def allocate_pinned(self, nbytes: int) -> Resource:
        """Page-locked memory on the host. The handle is its address."""

    def slice(self, buffer: Any, offset: int, nbytes: int) -> Any:
        """A handle for a kernel to a part of a buffer. `offset` is a multiple of `alignment`."""

    def upload(self, target: Any, data: Bytes, offset: int = 0, wait: bool = True) -> object:
        """Copies to the device. With `wait` the queue is empty, and it returns once `data` may be reused.

        Otherwise `data` and the result must be kept until the copy has ended.
        """

    def download(self, source: Any, out: Bytes, offset: int = 0, wait: bool = True) -> object:
        """Copies to the host, as `upload` does to the device."""

    def fill(self, target: Any, offset: int, nbytes: int, word: int) -> None:
        """Queues the repetition of a 32-bit word. `offset` and `nbytes` are multiples of 4."""

    def copy(self, target: Any, offset: int, source: Any, nbytes: int, start: int = 0) -> None:
        """Queues a copy from `start` in `source` to `offset` in `target`. The two ranges do not overlap."""

    def prepare(self, launch: Launch) -> Callable[..., None]:
        """A function that queues the kernel, given `*launch.values` or other values with the same local sizes.

        This thread alone calls it, perhaps many times, so all that can be done once is done here. Runs nothing.
        """

    def record(self, launches: Sequence[Launch]) -> Resource:
        """Prepares one or more launches for `replay`, and runs nothing."""

    def replay(self, recording: Any, times: int) -> None:
        """Queues a recording."""

    def mark(self, timed: bool) -> Event:
        """Queues an event, and makes sure that the device starts on all work before it."""

    def new_stream(self) -> Resource:
        """The handle is a back end with the same memory and programs, whose work may run beside this one's."""

    def wait_for(self, event: Any) -> None:
        """Makes later work wait for an event of another stream. Never blocks."""

    def finish(self) -> None:
        """Makes the driver's own wait, which writes out what kernels have printed. The queue is empty by then."""


@dataclass(frozen=True)
class Hardware:
    """A device as one driver describes it."""

    name: str
    kind: Kind
    uuid: bytes | None = None
    pci: tuple[int, int, int] | None = None  # domain, bus, device
    nvidia: bool = False
    speed: float = 0  # a rough FP32 rate, only for ranking cards
    cache: int = 0  # bytes in the last level, where this driver can be trusted to know
    amd: bool = False
    chip: Chip = UNKNOWN
    has_watchdog: bool = False  # its driver ends a long kernel, as it does on a card that may drive a display


@dataclass(frozen=True)
class Offer:
    """One device, as one driver offers it."""

    hardware: Hardware
    api: str
    driver: str  # one lower-case word, which tells apart two drivers of one API
    open: Callable[[], Backend]
    limits: Callable[[], Limits]  # needs no context, which would take memory on the card
    software: Callable[[], str]  # the versions of the driver and the compiler
    obstacle: str | None = None  # why it cannot be used, and the remedy
    probe: Callable[[], str | None] = lambda: None  # a slow search for a further obstacle, put off until it matters


@dataclass(frozen=True)
class Survey:
    """What one API can reach."""

    offers: Sequence[Offer] = field(default_factory=tuple)  # for any one device, the best driver first
    obstacle: str | None = None  # why the API as a whole is out of use, and the remedy
