"""A plain PyOpenCL program with known limits, for profile_checks.py. It uses the first GPU, or else the first CPU.

    python benchmarks/profiled_program.py host|transfers|memory|fp32|varying
    python benchmarks/profiled_program.py calibrate
    python benchmarks/profiled_program.py waits

It prints JSON. `waits` runs a lap for each line of its input, which is a JSON list of the arguments of `lap`. It
exits with status 1 if an answer is wrong.
"""

import json
import os
import sys
import time

import numpy as np
import pyopencl as cl

SOURCE = """
kernel void add(global const float4 *a, global const float4 *b, global float4 *sum) {
    sum[get_global_id(0)] = a[get_global_id(0)] + b[get_global_id(0)];
}
kernel void converge(global float *x, int turns) {
    float v = get_global_id(0) % 7;
    for (int i = 0; i < turns; i++) v = fma(fma(fma(fma(v, 0.5f, 1.0f), 0.5f, 1.0f), 0.5f, 1.0f), 0.5f, 1.0f);
    x[get_global_id(0)] = v;
}
"""
# The layer learns each kernel's usual time, so each length in microseconds has a copy of its own.
COPIES = "".join(
    f"kernel void converge_{length}(global float *x, int turns) {{ converge(x, turns); }}"
    for length in (100, 300, 1000, 2000, 10000)
)
SECONDS, WARM_SECONDS, LAP_SECONDS = 0.5, 0.005, 0.025
VARYING_LAUNCHES = 5000


class Card:
    def __init__(self) -> None:
        devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
        real = [device for device in devices if "Oclgrind" not in device.platform.name]
        device = min(real, key=lambda each: (not each.type & cl.device_type.GPU, "Portable" in each.platform.name))
        self.is_gpu = bool(device.type & cl.device_type.GPU)
        self.context = cl.Context([device])
        self.queue = cl.CommandQueue(self.context)
        self.timed_queue = cl.CommandQueue(self.context, properties=cl.command_queue_properties.PROFILING_ENABLE)
        program = cl.Program(self.context, SOURCE + COPIES).build()
        self.kernels = {kernel.function_name: kernel for kernel in program.all_kernels()}
        self.add, self.converge = self.kernels["add"], self.kernels["converge"]
        self.items = device.max_compute_units * 1024
        self.x, self.result = self.buffer(4 * self.items), np.zeros(16, np.float32)

    def buffer(self, nbytes: int) -> cl.Buffer:
        return cl.Buffer(self.context, cl.mem_flags.READ_WRITE, nbytes)

    def launch(self, queue: cl.CommandQueue) -> cl.Event:
        return cl.enqueue_nd_range_kernel(queue, self.converge, (self.items,), (256,))

    def read(self, queue: cl.CommandQueue, buffer: cl.Buffer, wanted: float) -> None:
        cl.enqueue_copy(queue, self.result, buffer)
        if abs(self.result[-1] - wanted) > 1e-3:
            sys.exit(f"wrong answer: {self.result[-1]}")


def seconds_of(event: cl.Event) -> float:
    return (event.profile.end - event.profile.start) * 1e-9


def bound_by(card: Card, limit: str) -> dict[str, float]:
    """The seconds of each kernel, by the program's own events."""
    queue, events, nbytes = card.timed_queue, [], (256 if card.is_gpu else 64) << 20
    a, b, total, ones = *(card.buffer(nbytes) for _ in range(3)), np.ones(nbytes // 4, np.float32)
    card.converge.set_args(card.x, np.int32(20000 if limit == "fp32" else 10))
    card.add.set_args(a, b, total)
    if limit == "memory":
        for buffer in a, b:
            cl.enqueue_fill_buffer(queue, buffer, np.float32(1), 0, nbytes)
    deadline = time.perf_counter() + SECONDS
    while time.perf_counter() < deadline:
        if limit == "memory":
            events += [cl.enqueue_nd_range_kernel(queue, card.add, (nbytes // 16,), (256,)) for _ in range(10)]
        else:
            events.append(card.launch(queue))
        if limit == "transfers":
            cl.enqueue_copy(queue, a, ones)
            cl.enqueue_copy(queue, ones, a)
        queue.finish()
        if limit == "host":
            sum(range(200_000))
    card.read(queue, total if limit == "memory" else card.x, 2.0)
    return {"add" if limit == "memory" else "converge": sum(map(seconds_of, events))}


def turns_per_microsecond(card: Card) -> float:
    turns = 100.0
    for _ in range(4):
        card.converge.set_args(card.x, np.int32(turns))
        events = [card.launch(card.timed_queue) for _ in range(20)]
        card.timed_queue.finish()
        turns *= 1e-3 / min(map(seconds_of, events))
    return turns / 1000


def varying(card: Card) -> dict[str, float]:
    """Waits after kernels of 70 to 130 us, without profiling. A copy of the kernel repeats each with profiling."""
    rate, events = turns_per_microsecond(card), []
    for turns in rate * np.random.default_rng(0).uniform(70, 130, VARYING_LAUNCHES):
        for name, queue in ("converge_100", card.queue), ("converge_300", card.timed_queue):
            card.converge = card.kernels[name]
            card.converge.set_args(card.x, np.int32(max(turns, 5)))
            event = card.launch(queue)
            queue.finish()
        events.append(event)
    card.read(card.queue, card.x, 2.0)
    return {"converge_100": sum(map(seconds_of, events))}


def lap(card: Card, rate: float, microseconds: int, launches: int, way: str, is_timed: bool) -> dict[str, float]:
    """The mean time from one wait to the next, and this thread's share of a core."""
    queue = card.timed_queue if is_timed else card.queue

    def launch_and_wait() -> None:
        for _ in range(launches):
            event = card.launch(queue)
        if way == "read":
            card.read(queue, card.x, 2.0)
        elif way == "event":
            event.wait()
        else:
            queue.finish()

    card.converge = card.kernels[f"converge_{microseconds}"]
    card.converge.set_args(card.x, np.int32(max(rate * microseconds, 5)))
    warm = time.perf_counter() + WARM_SECONDS
    while time.perf_counter() < warm:
        launch_and_wait()
    rounds, start, cpu = 0, time.perf_counter(), time.thread_time()
    while (seconds := time.perf_counter() - start) < LAP_SECONDS:
        launch_and_wait()
        rounds += 1
    core = (time.thread_time() - cpu) / seconds
    card.read(queue, card.x, 2.0)
    return {"mean": seconds / rounds, "core": core}


if __name__ == "__main__":
    mode, opened = sys.argv[1], Card()
    if mode == "varying":
        print(json.dumps(varying(opened)))
    elif mode == "waits":
        if opened.is_gpu and sys.platform == "linux":  # cores differ by more than the layer costs
            os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        for line in sys.stdin:
            print(json.dumps(lap(opened, *json.loads(line))), flush=True)
    else:
        print(json.dumps(turns_per_microsecond(opened) if mode == "calibrate" else bound_by(opened, mode)))
