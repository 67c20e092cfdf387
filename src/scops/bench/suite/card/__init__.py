"""The suite's transfers, overheads and tests of the card itself."""

from scops.bench.suite.builtin import Builtin
from scops.bench.suite.card import memory, overheads, peaks, transfers
from scops.bench.suite.card.compiling import Compile
from scops.bench.suite.card.fft import Fft
from scops.bench.suite.card.texture import Texture

WORKLOADS: tuple[type[Builtin], ...] = (
    transfers.Upload,
    transfers.PinnedUpload,
    transfers.Download,
    transfers.PinnedDownload,
    transfers.Copy,
    overheads.DirectLaunch,
    overheads.BatchedLaunch,
    overheads.FirstLaunch,
    Compile,
    overheads.Allocate,
    overheads.Release,
    overheads.PooledAllocate,
    memory.Triad,
    memory.Read,
    peaks.Fp32Peak,
    peaks.Fp64Peak,
    peaks.Int32Peak,
    peaks.Fp32AndInt32Peak,
    Texture,
    Fft,
    *memory.ROOFLINE,
)
