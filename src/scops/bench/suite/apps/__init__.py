"""The suite's applications: whole jobs, of the kinds that people run."""

from scops.bench.suite.apps.denoise import Denoise
from scops.bench.suite.apps.heat import Heat
from scops.bench.suite.apps.julia import Julia, JuliaReadback
from scops.bench.suite.apps.particles import Particles
from scops.bench.suite.apps.path_tracer import PathTracer
from scops.bench.suite.apps.prp import PrpWorkload
from scops.bench.suite.apps.tf import TrialFactoring
from scops.bench.suite.builtin import Builtin

WORKLOADS: tuple[type[Builtin], ...] = (
    Julia,
    JuliaReadback,
    PathTracer,
    Heat,
    Particles,
    Denoise,
    PrpWorkload,
    TrialFactoring,
)
