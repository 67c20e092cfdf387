import pytest

from scops.bench.suite.catalogue import SUITE


@pytest.fixture
def ready(set_limits):
    """Sets a workload up, with arrays of 16 MiB."""
    set_limits(memory=256 << 20)

    def set_up(name, device):
        workload = SUITE[name]()
        workload.quick = True
        workload.setup(device)
        return workload

    return set_up
