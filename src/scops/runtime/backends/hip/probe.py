"""Known answers that HIP must give before scops uses it. `drivers` calls `run` in another process."""

from collections.abc import Callable

import numpy as np

from scops.base.errors import DeviceError
from scops.runtime.backends.protocol import Offer, Survey
from scops.runtime.cards import join
from scops.runtime.device import Device
from scops.runtime.launch.arguments import LocalMemory

_GROUP, _ITEMS, _FACTOR = 256, 512, 0x9E3779B97F4A7C15
_BATCH, _REPLAYS = 300, 2  # as many launches as a hundred squarings take
_SOURCE = """
#include "scops.h"

// Values cross a group and a sub-group through both kinds of local memory, and meet wide products and an atomic sum.
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void trial(global ulong2 *values, global uint *total, local ulong2 *mirror, ulong factor, uint width) {
  local ulong near[GROUP];
  const uint me = get_local_id(0);
  mirror[GROUP - 1 - me] = values[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  const ulong sum = mirror[me].x + mirror[me].y;
  near[me] = sum;
  sync_subgroup();
  values[get_global_id(0)] = (ulong2)(mul_hi(sum, factor), sum * factor + near[me ^ (width - 1)]);
  atomic_add(total, (uint)(1.5f * (uint)(sum >> 48)));
}
"""


def gives_right_answers(device: Device) -> bool:
    """Checks a launch, and a batch in which each launch has its own argument, against Python's integers."""
    width = device.offer.limits().subgroup_width  # `device.limits` may first measure the card, which needs this trial
    values, total = [[i * _FACTOR % 2**64, i] for i in range(_ITEMS)], 0
    pairs, counter = device.array(np.array(values, np.uint64)), device.zeros(1, np.uint32)
    kernel = device.compile(_SOURCE, {"GROUP": _GROUP})["trial"]
    factors = [_FACTOR + 2 * number for number in range(_BATCH)]

    def launch(factor: int) -> None:
        kernel(pairs, counter, LocalMemory(16 * _GROUP), factor, width, global_size=_ITEMS)

    launch(_FACTOR)
    with device.record() as batch:
        for factor in factors:
            launch(factor)
    batch.run(_REPLAYS)
    for factor in [_FACTOR, *factors * _REPLAYS]:
        sums = [sum(values[i ^ (_GROUP - 1)]) % 2**64 for i in range(_ITEMS)]
        values = [[s * factor >> 64, (s * factor + sums[i ^ (width - 1)]) % 2**64] for i, s in enumerate(sums)]
        total += sum(3 * (s >> 48) // 2 for s in sums)
    return bool(pairs.get().tolist() == values and counter.get()[0] == total % 2**32)


def run(offer: Callable[[int, bool], Offer], ordinal: int, uses_graphs: bool) -> dict[str, bool]:
    """Raises an Error unless the card passes. Like a worker's calls, it runs outside the main thread."""
    (card,) = join({"hip": Survey([offer(ordinal, uses_graphs)])}).cards
    if not gives_right_answers(Device(card, card.routes[0])):
        raise DeviceError("the answer is wrong")
    return {"uses_graphs": uses_graphs}
