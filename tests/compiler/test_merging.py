"""Groups that share a CUDA block still behave as groups of their own."""

import numpy as np
import pytest

import scops
from host_cuda import HostProgram
from scops.compiler import passing
from scops.compiler.cuda import compile_for_cuda
from scops.compiler.source import Source
from scops.compiler.translate import translate
from scops.runtime.backends.translated import lay_out_local

# Neighbouring groups pass different barriers, different numbers of times, and some return at once.
COLUMNS = """
    kernel void test(read_only image2d_t image, global int *out, local float4 *cells, local int *places) {
      const int x = get_global_id(0), y = get_global_id(1), me = get_local_id(1), size = get_local_size(1);
      if (get_group_id(0) % 5 == 4) return;
      float4 v = read_imagef(image, (int2)(x, y));
      for (int turn = 0; turn < x % 3; turn++) {
        cells[me] = v, barrier(CLK_LOCAL_MEM_FENCE);
        v = cells[(me + 1) % size], barrier(CLK_LOCAL_MEM_FENCE);
      }
      if (x % 2) places[me] = x + me, barrier(CLK_LOCAL_MEM_FENCE), v.y += places[size - 1 - me];
      else places[size - 1 - me] = x - me, barrier(CLK_LOCAL_MEM_FENCE), v.y *= places[me];
      out += 2 * (y * get_global_size(0) + x);
      out[0] = v.y;
      out[1] = get_local_id(0) + 10 * get_local_size(0) + 100 * get_num_groups(0) + 10000 * get_group_id(0);
    }"""


def expected(pixels, size):
    height, width = pixels.shape[:2]
    out, mirrored = np.zeros((height, width, 2), np.int32), size - 1 - np.arange(size)
    for x in (x for x in range(width) if x % 5 != 4):
        turned = np.roll(pixels[:, x, 1].reshape(-1, size), -(x % 3), axis=1)
        out[:, x, 0] = (turned + x + mirrored if x % 2 else turned * (x - mirrored)).ravel()
        out[:, x, 1] = 10 + 100 * width + 10000 * x
    return out


def photograph(height, width):
    return np.random.default_rng(1).integers(0, 999, (height, width, 4)).astype(np.float32)


@pytest.mark.parametrize(
    ("count", "width", "more"), [(2, 12, ""), (4, 9, ""), (4, 11, "void f(image2d_t i) { test(i, 0, 0, 0); }")]
)
def test_merged_groups_keep_their_numbers_memory_and_barriers(count, width, more, nvrtc):
    pixels, out = photograph(24, width), np.zeros((24, width, 2), np.int32)
    source = Source(COLUMNS + more, merged=count, idle=-width % count)
    program = HostProgram(source, optimise=False)
    offsets, stride = lay_out_local(program.kernels["test"], [None, None, 16 * 12, 4 * 12], count)
    image = passing.image_argument(pixels.ctypes.data, (width, 24), passing.usual_code("read_only"))
    local = [passing.local_argument(offset, stride) for offset in offsets.values()]
    program.launch("test", [image, out, *local], (12, 24), (count, 12))
    assert np.array_equal(out, expected(pixels, 12))
    ptx = compile_for_cuda(source, nvrtc, 90).ptx
    assert b"barrier.sync" in ptx
    assert b"bar.sync" not in ptx  # which a whole warp must reach together


@pytest.mark.gpu
@pytest.mark.parametrize(("width", "size", "count"), [(600, 256, 4), (601, 12, 4), (603, 300, 2), (600, 600, 1)])
def test_a_card_runs_columns_of_an_image_side_by_side(width, size, count):
    device, pixels = scops.device(api="cuda"), photograph(3 * size, width)
    kernel, out = device.compile(COLUMNS)["test"], device.zeros((3 * size, width, 2), np.int32)
    arguments = device.image(pixels), out, scops.LocalMemory(16 * size), scops.LocalMemory(4 * size)
    kernel(*arguments, global_size=(width, 3 * size), local_size=(1, size))
    assert np.array_equal(out.get(), expected(pixels, size))
    launch, _ = kernel._check(arguments, (width, 3 * size), (1, size), None)
    assert launch.entry.merged == (count if kernel._entry.may_merge else 1)


@pytest.mark.parametrize(
    "obstacle",
    [
        "atomic_inc(p)",
        "*p = *(Flag *)p",
        "mem_fence(CLK_GLOBAL_MEM_FENCE)",
        "*p = get_sub_group_local_id()",
        "async_work_group_copy(p, (local int *)0, 1, 0)",
        'asm("mov.u32 %0, %%tid.x;" : "=r"(*p))',
    ],
)
def test_a_kernel_that_sees_its_block_or_may_wait_for_another_group_is_not_merged(obstacle):
    text = f"""typedef volatile global int Flag;
        void inner(global int *p);
        void outer(global int *p) {{ inner(p); }}
        kernel void indirect(image2d_t image, global int *p) {{ outer(p); }}
        kernel void clear(image2d_t image, global int *p) {{ barrier(CLK_GLOBAL_MEM_FENCE); }}
        kernel void direct(image2d_t image, global int *p) {{ {obstacle}; }}
        void inner(global int *p) {{ {obstacle}; }}"""
    assert translate(Source(text)).mergeable == {"clear"}
