"""A program for `scops profile` to watch. It knows nothing of scops. Its first argument names a function below."""

import contextlib
import ctypes
import json
import os
import signal
import sys
import threading
import time
import warnings
from pathlib import Path

import numpy as np

SOURCE = """
typedef struct { int count; float step; } Settings;
kernel void count(global int *x) { x[get_global_id(0)]++; }
kernel void spin(global float *x, int turns) {
    float v = x[get_global_id(0)];
    for (int i = 0; i < turns; i++) v = v * 0.5f + 1.0f;
    x[get_global_id(0)] = v;
}
#ifdef WITH_HEADER
#include "weight.h"
kernel void blend(read_only image2d_t image, sampler_t sampler, global const float *in, global float *out,
                  global int *absent, local float *scratch, Settings settings, float2 scale) {
    int x = get_global_id(0), y = get_global_id(1);
    float v = in[y * 64 + x] + read_imagef(image, sampler, (float2)(x, y)).y * scale.y;
    for (int i = 0; i < settings.count; i++) v = v * WEIGHT + settings.step;
    scratch[get_local_id(0)] = v;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[y * 64 + x] += absent ? 0 : scratch[7 - get_local_id(0)];
}
kernel void place(global ulong *x, int turns) { // its answer is an address, and so is never the same again
    ulong v = (ulong)x;
    for (int i = 0; i < turns; i++) v = v * v + 2 * i + (ulong)x;
    x[get_global_id(0)] = v;
}
#endif
"""
ITEMS = 4096


def start(options="", properties=0):
    global cl, context, queue, kernels
    import pyopencl as cl

    warnings.simplefilter("ignore")
    context = cl.Context(next(each for each in cl.get_platforms() if "Intel" in each.name).get_devices()[:1])
    queue = cl.CommandQueue(context, properties=properties)
    kernels = {kernel.function_name: kernel for kernel in cl.Program(context, SOURCE).build(options).all_kernels()}


def buffer(values):
    return cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)


def launch(name, *arguments, on=None, items=ITEMS, after=None):
    kernels[name].set_args(*arguments)
    return cl.enqueue_nd_range_kernel(on or queue, kernels[name], (items,), None, wait_for=after)


def everything():
    """Every kind of command, from three threads, between long pauses. It exits with status 7."""
    start()
    timed = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    x, y, host = buffer(np.zeros(ITEMS, np.int32)), buffer(np.zeros(ITEMS, np.float32)), np.ones(ITEMS, np.int32)
    events = [launch("spin", y, np.int32(10), on=timed) for _ in range(3)]
    timed.finish()
    cl.enqueue_copy(queue, x, host)
    kernels["count"].set_args(x)

    def count():
        for _ in range(100):
            cl.enqueue_nd_range_kernel(queue, kernels["count"], (ITEMS,), None)
        queue.finish()

    for thread in (threads := [threading.Thread(target=count) for _ in range(3)]):
        thread.start()
    for thread in threads:
        thread.join()
    time.sleep(0.3)
    cl.enqueue_fill_buffer(queue, y, np.int32(0), 0, 400)
    cl.enqueue_copy(queue, y, x, byte_count=80)
    mapped, _ = cl.enqueue_map_buffer(queue, x, cl.map_flags.READ | cl.map_flags.WRITE, 0, 10, np.int32)
    mapped.base.release(queue)
    try:
        cl.enqueue_nd_range_kernel(queue, kernels["count"], (ITEMS,), (1 << 20,))
    except cl.Error as error:
        refusal = error.code
    cl.enqueue_copy(queue, host, x)
    nanoseconds = sum(event.profile.end - event.profile.start for event in events)
    facts = {"answer": sorted({*host.tolist()}), "properties": queue.properties, "refusal": refusal}
    print(json.dumps({**facts, "spin": nanoseconds, "arguments": sys.argv[2:]}))
    sys.exit(7)


def opens_the_loader():
    """As darktable does."""
    loader, handle, pointer = ctypes.CDLL(sys.argv[2]), ctypes.c_void_p, ctypes.byref
    loader.clCreateContext.restype = loader.clCreateCommandQueue.restype = loader.clCreateBuffer.restype = handle
    platform, device = handle(), handle()
    assert loader.clGetPlatformIDs(1, pointer(platform), None) == 0
    assert loader.clGetDeviceIDs(platform, ctypes.c_uint64(2), 1, pointer(device), None) == 0
    own = handle(loader.clCreateContext(None, 1, pointer(device), None, None, None))
    line = handle(loader.clCreateCommandQueue(own, device, ctypes.c_uint64(0), None))
    memory = handle(loader.clCreateBuffer(own, ctypes.c_uint64(0), ctypes.c_size_t(999), None, None))
    size = ctypes.c_size_t
    assert loader.clEnqueueWriteBuffer(line, memory, 1, size(0), size(999), bytes(999), 0, None, None) == 0


def ends_badly():
    start()
    x = buffer(np.zeros(ITEMS, np.int32))
    for _ in range(5):
        time.sleep(0.02)
        launch("count", x)
    queue.finish()
    if sys.argv[2] == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    signal.signal(signal.SIGINT, lambda *_: os._exit(42))
    print("ready", flush=True)
    time.sleep(60)


def waits_often():
    """Waits after every launch, and dies. Prints the nanoseconds of each launch."""
    start(properties=2)  # with profiling
    x, times = buffer(np.zeros(ITEMS, np.int32)), []
    for _ in range(500):
        (event := launch("count", x)).wait()
        times.append(event.profile.end - event.profile.start)
    print(json.dumps(times), flush=True)
    os.kill(os.getpid(), signal.SIGKILL)


def waits():
    """Waits in three ways for work that another thread lets start. Prints how often it slept in each."""
    import resource

    start()
    x, host, sleeps = buffer(np.zeros(ITEMS, np.int32)), np.zeros(ITEMS, np.int32), []
    for wait in (lambda event: queue.finish(), cl.Event.wait, lambda event: cl.enqueue_copy(queue, host, x)):
        gate = cl.UserEvent(context)
        event = launch("count", x, after=[gate])
        threading.Timer(0.15, gate.set_status, [cl.command_execution_status.COMPLETE]).start()
        before = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
        wait(event)
        assert event.command_execution_status == cl.command_execution_status.COMPLETE
        sleeps.append(resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw - before)
    print(json.dumps({"sleeps": sleeps, "answer": sorted({*host.tolist()})}))


def every_argument():
    """Three heavy kernels: one with every kind of argument, one whose answer varies, and one with a large buffer."""
    start("-D WITH_HEADER -I .", properties=2)  # with profiling
    random = np.random.default_rng(1)
    pixels, format = random.random((64, 64, 4), np.float32), cl.ImageFormat(0x10B5, cl.channel_type.FLOAT)
    image = cl.create_image(context, cl.mem_flags.COPY_HOST_PTR, format, (64, 64), hostbuf=pixels)
    sampler = cl.Sampler(context, False, cl.addressing_mode.CLAMP_TO_EDGE, cl.filter_mode.LINEAR)
    flags = cl.mem_flags.COPY_HOST_PTR | cl.mem_flags.HOST_NO_ACCESS
    both = cl.Buffer(context, flags, hostbuf=random.random(ITEMS, np.float32))
    settings, scale = np.array((2, 0.25), "i4,f4")[()], np.array([9, 3], np.float32)
    kernels["blend"].set_args(image, sampler, both, both, None, cl.LocalMemory(32), settings, scale)
    addresses, large = buffer(np.zeros(ITEMS, np.uint64)), buffer(np.zeros(1 << 20, np.float32))
    launches = [
        lambda: cl.enqueue_nd_range_kernel(queue, kernels["blend"], (56, 64), (8, 1), (8, 0)),
        lambda: launch("place", addresses, np.int32(200)),
        lambda: launch("spin", large, np.int32(500)),
    ]
    for each in launches:  # the same time for each, so that all count as heavy
        spent = 0
        while spent < 30e6:
            (event := each()).wait()
            spent += event.profile.end - event.profile.start


def too_many():
    """The light kernel comes first, and takes the room that the heavy one needs. That one often returns at once."""
    start()
    launch("count", buffer(np.zeros(1 << 16, np.int32)), items=1).wait()
    x = buffer(np.zeros(1 << 14, np.float32))
    for number in range(10):
        launch("spin", x, np.int32(0 if number in (1, 8) else 20_000)).wait()


def long_names():
    """Two kernels whose names differ only at their ends, and then one from a callback."""
    global SOURCE
    SOURCE += "".join(f"kernel void {'n' * 200}{n}(global int *x) {{ x[0] += {n}; }}" for n in (1, 2))
    start()
    x, is_launched = buffer(np.zeros(ITEMS, np.int32)), threading.Event()
    event = [launch(f"{'n' * 200}{n}", x) for n in (1, 2)][-1]
    loader = ctypes.CDLL(next(word for word in Path("/proc/self/maps").read_text().split() if "libOpenCL" in word))
    callback = ctypes.CFUNCTYPE(None)(lambda: (launch("count", x), is_launched.set()))  # PyOpenCL's has its own thread
    assert loader.clSetEventCallback(ctypes.c_void_p(event.int_ptr), 0, callback, None) == 0
    queue.flush()
    assert is_launched.wait(60)
    queue.finish()
    with contextlib.suppress(cl.Error):
        sys.exit(f"this queue has no profiling, but gave the time {event.profile.end}")
    os._exit(0)  # the callback may still be returning, so it must not be freed


if __name__ == "__main__":
    globals()[sys.argv[1]]()
