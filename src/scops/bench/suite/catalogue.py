"""Every built-in workload, in the order in which they run."""

from scops.bench.suite import apps, card, science
from scops.bench.suite.builtin import Builtin

SUITE: dict[str, type[Builtin]] = {workload.name: workload for workload in (*card.WORKLOADS, *apps.WORKLOADS)}
ON_REQUEST: dict[str, type[Builtin]] = {workload.name: workload for workload in science.WORKLOADS}
