"""Every built-in workload, in the order in which they run."""

from scops.bench.suite.apps import denoise, heat, julia, lens, particles, path_tracer, prp, tf
from scops.bench.suite.builtin import Builtin
from scops.bench.suite.card import compiling, fft, memory, overheads, peaks, texture, transfers
from scops.bench.suite.science import cw, fold, pulsar

CARD_TESTS: tuple[type[Builtin], ...] = (
    *(transfers.Upload, transfers.PinnedUpload, transfers.Download, transfers.PinnedDownload, transfers.Copy),
    *(overheads.DirectLaunch, overheads.BatchedLaunch, overheads.FirstLaunch, compiling.Compile),
    *(overheads.Allocate, overheads.Release, overheads.PooledAllocate),
    *(memory.Triad, memory.Read),
    *(peaks.Fp32Peak, peaks.Fp64Peak, peaks.Int32Peak, peaks.Fp32AndInt32Peak),
    *(texture.Texture, fft.Fft),
    *memory.ROOFLINE,
)
APPLICATIONS: tuple[type[Builtin], ...] = (
    *(julia.Julia, julia.JuliaReadback, path_tracer.PathTracer, heat.Heat, particles.Particles, denoise.Denoise),
    *(lens.Lens, prp.PrpWorkload, tf.TrialFactoring),
)
_SCIENCE: tuple[type[Builtin], ...] = (cw.Cw, fold.FoldWorkload, pulsar.Pulsar)

SUITE = {workload.name: workload for workload in (*CARD_TESTS, *APPLICATIONS)}
ON_REQUEST = {workload.name: workload for workload in _SCIENCE}
