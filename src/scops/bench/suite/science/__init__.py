"""The science workloads, which run only when named. Each imports its extra in `setup`, after `require`."""

from scops.bench.suite.builtin import Builtin
from scops.bench.suite.science.cw import Cw
from scops.bench.suite.science.fold import FoldWorkload
from scops.bench.suite.science.pulsar import Pulsar

WORKLOADS: tuple[type[Builtin], ...] = (
    Cw,
    FoldWorkload,
    Pulsar,
)
