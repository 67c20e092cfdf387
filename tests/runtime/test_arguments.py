"""Images, samplers, structs, global offsets and printf; and that a repeated launch is checked like the first."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import scops
from scops.base.errors import InputError

SOURCE = """
typedef struct { char tag; float4 weights; int count; } Item;
typedef struct { int cells[100]; } Table;

kernel void unpack(global float *out, Item item, Table table, int3 shift) {
    out[0] = item.tag; out[1] = item.weights.w; out[2] = item.count; out[3] = table.cells[99]; out[4] = shift.z;
}

kernel void locate(global long *out) {
    size_t x = get_global_id(0), y = get_global_id(1);
    out[(y - get_global_offset(1)) * get_global_size(0) + x - get_global_offset(0)] = 1000 * y + x;
}

kernel void axpb(global float *x, float a, uchar b, local float *spare) {
    x[get_global_id(0)] = a * x[get_global_id(0)] + b;
}
"""
IMAGES = """
kernel void look(read_only image2d_t image, sampler_t sampler, float2 at, global float4 *out) {
    *out = read_imagef(image, sampler, at);
}

kernel void flip(read_only image2d_t from, write_only image2d_t to) {
    int x = get_global_id(0), y = get_global_id(1);
    write_imageui(to, (int2)(x, get_image_height(to) - 1 - y), read_imageui(from, (int2)(x, y)));
}
"""
ITEM = np.dtype(
    {"names": ["tag", "weights", "count"], "formats": ["i1", "4f4", "i4"], "offsets": [0, 16, 32], "itemsize": 48}
)
TABLE = np.array((np.arange(100),), [("cells", "100i4")])
SPARE = scops.LocalMemory(16)


@pytest.fixture(scope="module")
def program(device):
    return device.compile(SOURCE)


@pytest.fixture(scope="module")
def images(device):
    return device.compile(IMAGES)


def test_structs_and_vectors_pass_by_value(device, program):
    out = device.empty(5, np.float32)
    for count in (7, 8):
        item = np.array([(-3, (1, 2, 3, 4.5), count)], ITEM)[0]
        program["unpack"](out, item, TABLE, np.array([0, 0, -count]), global_size=1)
        assert out.get().tolist() == [-3, 4.5, count, 99, -count]


@pytest.mark.parametrize(
    ("item", "message"), [(np.zeros((), "i1, 4f4, i4"), "48 bytes, and this dtype 21"), ((1, 2, 3), "structured")]
)
def test_a_struct_of_another_size_or_kind_is_refused_by_name(device, program, item, message):
    with pytest.raises(InputError, match=f"unpack: argument 'item'.*{message}"):
        program["unpack"](device.empty(5, np.float32), item, TABLE, (0, 0, 0), global_size=1)


def test_a_global_offset_shifts_the_ids_in_a_launch_and_in_a_batch(device, program):
    out, (y, x) = device.empty((3, 4), np.int64), np.indices((3, 4))
    for offset in ((5, 2**30), (0, 0), (1, 0), None):
        program["locate"](out, global_size=(4, 3), global_offset=offset)
        left, top = offset or (0, 0)
        assert_array_equal(out.get(), 1000 * (y + top) + x + left)
    with device.record() as batch:
        program["locate"](out, global_size=(4, 3), global_offset=(2, 1))
    batch.run()
    assert_array_equal(out.get(), 1000 * (y + 1) + x + 2)


@pytest.mark.parametrize("offset", [1, (1, -1), (0.5, 1), (0, 2**31)])
def test_an_impossible_offset_is_refused(device, program, offset):
    with pytest.raises(InputError, match="global_offset"):
        program["locate"](device.empty(12, np.int64), global_size=(4, 3), global_offset=offset)


def test_a_repeated_launch_takes_new_arrays_and_numbers_of_any_type(device, program):
    x, y = device.zeros(4, np.float32), device.zeros(4, np.float32)
    for array, a, b in [(x, 0, 1), (y, 0.0, 2), (x, np.float16(3), np.True_), (x, np.float32(2), np.int8(1))] * 2:
        program["axpb"](array, a, b, SPARE, global_size=4)
    assert (set(x.get()), set(y.get())) == ({9}, {2})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d, x: (x, 1, 1), "takes 4 arguments, not 3"),
        (lambda d, x: (d.zeros(4), 1, 1, SPARE), "'x'.*float64"),
        (lambda d, x: (np.zeros(4, "f4"), 1, 1, SPARE), "'x'.*ndarray"),
        (lambda d, x: (x, np.complex64(1), 1, SPARE), "'a'.*a number"),
        (lambda d, x: (x, 1e40, 1, SPARE), "'a'.*cannot hold"),
        (lambda d, x: (x, 1, 256, SPARE), "'b'.*cannot hold"),
        (lambda d, x: (x, 1, 1.0, SPARE), "'b'.*whole number"),
        (lambda d, x: (x, 1, 1, x), "'spare'.*LocalMemory"),
        (lambda d, x: (x, 1, 1, scops.LocalMemory(1 << 30)), "bytes of local memory"),
        (lambda d, x: (type(d)(d._card, d._route).zeros(4, "f4"), 1, 1, SPARE), "'x'.* is on "),
    ],
)
def test_a_repeated_launch_is_checked_like_the_first(device, program, change, message):
    x = device.zeros(4, np.float32)
    for _ in range(2):
        program["axpb"](x, 1, 1, SPARE, global_size=4)
    with pytest.raises(InputError, match=message):
        program["axpb"](*change(device, x), global_size=4)
    assert set(x.get()) == {2}


def test_threads_that_repeat_one_kernel_keep_their_own_arguments(device, program):
    def count(step):
        x = device.zeros(4, np.float32)
        for _ in range(500):
            program["axpb"](x, 1, step, SPARE, global_size=4)
        return x.get()[0]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(count, [1, 2, 3])) == [500, 1000, 1500]


@pytest.mark.parametrize(
    ("settings", "at", "expected"),
    [
        ({}, (1.5, 1.5), 50),
        ({}, (-4, 9), 40),
        ({"address": "clamp"}, (-4, 0.5), 0),
        ({"filter": "linear"}, (1, 1), 30),
        ({"normalized": True, "address": "repeat"}, (1.5, 0.25), 20),
        ({"normalized": True, "address": "mirrored_repeat"}, (1.1, 0.25), 30),
    ],
)
def test_a_sampler_reads_an_image_as_it_says(device, images, settings, at, expected):
    pixels = np.array([[10, 20, 30], [40, 50, 60]], np.uint8)[..., None].repeat(4, 2)
    out = device.empty(4, np.float32)
    images["look"](device.image(pixels, normalized=True), scops.Sampler(**settings), at, out, global_size=1)
    assert_allclose(out.get(), expected / 255, atol=1e-3)


@pytest.mark.parametrize(("channels", "dtype"), [((4,), "u1"), ((), "u2"), ((2,), "u4")])
def test_a_kernel_writes_an_image(device, images, channels, dtype):
    pixels = np.random.default_rng(1).integers(0, 200, (5, 7, *channels)).astype(dtype)
    source, target = device.image(np.zeros_like(pixels)), device.image(np.zeros_like(pixels))
    source.set(pixels)
    images["flip"](source, target, global_size=(7, 5))
    assert_array_equal(target.get(), pixels[::-1], strict=True)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda d, k: d.image(np.zeros((2, 2, 3), "f4")), "4 channels"),
        (lambda d, k: d.image(np.zeros((2, 2))), "not float64"),
        (lambda d, k: d.image(np.zeros((2, 2), "f4"), normalized=True), "normalized image"),
        (lambda d, k: d.image(np.zeros((0, 2), "f4")), "pixels along a side"),
        (lambda d, k: scops.Sampler(filter="cubic"), "nearest, linear"),
        (lambda d, k: scops.Sampler(address="repeat"), "normalized=True"),
        (lambda d, k: k(d.empty(4), 0, (0, 0), d.empty(4, "f4"), global_size=1), r"'image'.*device\.image"),
        (lambda d, k: k(d.image(np.ones((1, 1), "f4")), 0, (0, 0), 0, global_size=1), "'sampler'.*Sampler"),
    ],
)
def test_a_misused_image_or_sampler_says_what_is_wrong(device, images, misuse, message):
    with pytest.raises(InputError, match=message):
        misuse(device, images["look"])


def test_what_a_kernel_prints_is_out_when_a_wait_returns(device, capfd):
    say = device.compile('kernel void say(int n) { printf("%d is %.1f\\n", n, n / 2.0f); }')["say"]
    say(3, global_size=1)
    device.wait()
    assert capfd.readouterr().out == "3 is 1.5\n"
