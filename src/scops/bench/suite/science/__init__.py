"""The science workloads, which run only when named. Each imports its extra in `setup`, after `require`."""

from scops.bench.suite.builtin import Builtin

WORKLOADS: tuple[type[Builtin], ...] = ()
