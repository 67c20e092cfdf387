"""The tracer on the fake CUDA driver, where arrays can be shared and a batch is a graph."""

from pathlib import Path

FAKES = Path(__file__).parents[1] / "fakes"
SCRIPT = """
import sys
sys.path.insert(0, sys.argv[1])
import numpy as np
import scops
from cuda_checks import SOURCE
from sharing_checks import LAUNCH, own_stream, trace
from scops.runtime.tracing.tracer import Tracer

gpu = scops.device(0, "cuda")
mix, x = gpu.compile(SOURCE)["mix"], gpu.zeros(1, np.uint32)
with gpu.record() as batch:
    mix(x, 2, 1, global_size=1)

def step():
    x.fill(1)
    mix(x, 3, 0, global_size=1)
    batch.run(times=2)
    assert x.get() == 15

tracers = Tracer(gpu), Tracer(gpu, swap=lambda call: call), Tracer(gpu, single_out=lambda call: True)
for tracer in tracers:
    found = tracer.follow(step)
    assert (len(found.launches), found.copies, found.moved_bytes) == (3, 1, 4)

x.__dlpack__(stream=-1)
ours = own_stream(gpu)
for work in lambda: mix(x, 1, 1, global_size=1), batch.run:
    trace()
    tracers[0].follow(work)
    first, *between, last = trace()
    assert (first, set(between), last) == ((0, ours), {LAUNCH}, (ours, 0))
assert x.get() == 33
"""


def test_traced_work_runs_once_and_stays_between_the_waits_of_a_shared_arrays_stream(fake_machine):
    done = fake_machine("-c", SCRIPT, FAKES)
    assert done.returncode == 0, done.stderr
