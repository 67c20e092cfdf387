import numpy as np
import pytest
from numpy.testing import assert_array_equal

import scops
from scops.base.errors import InputError

SOURCE = """
typedef float real;
typedef struct { double weight; int count; } Item;

kernel void scale(global real *x, real factor) { x[get_global_id(0)] *= factor; }

kernel void scalars(global long *whole, global double *part,
                    char a, ushort b, int c, ulong d, float e, double f, double2 g) {
    whole[0] = a; whole[1] = b; whole[2] = c; whole[3] = d;
    part[0] = e; part[1] = f; part[2] = g.x; part[3] = g.y;
}

kernel void weigh(global const Item *items, constant double2 *z, global double *out) {
    size_t i = get_global_id(0);
    out[i] = items[i].weight * items[i].count + z[i].y;
}

kernel void locate(global int *out) {
    size_t x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
    out[(z * get_global_size(1) + y) * get_global_size(0) + x] = 10000 * z + 100 * y + x;
}

kernel void reverse(global double *x, local uchar *tags, local double *stage, int count) {
    int me = get_local_id(0), size = get_local_size(0);
    for (int i = me; i < count; i += size) stage[i] = x[i];
    if (me < 3) tags[me] = me + 1;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = me; i < count; i += size) x[i] = stage[count - 1 - i] + tags[i % 3];
}

kernel __attribute__((reqd_work_group_size(32, 1, 1))) void fixed(global int *out) {
    out[get_global_id(0)] = get_local_id(0);
}

kernel void nothing() {}
"""


@pytest.fixture(scope="module")
def program(device):
    return device.compile(SOURCE)


def test_scalars_take_the_declared_types(device, program):
    whole, part = device.empty(4, np.int64), device.empty(4, np.float64)
    program["scalars"](whole, part, -128, np.int64(65535), True, 2**63 + 5, 0.1, 3, 1.5 - 2j, global_size=1)
    assert whole.get().tolist() == [-128, 65535, 1, -(2**63) + 5]
    assert part.get().tolist() == [float(np.float32(0.1)), 3, 1.5, -2]


@pytest.mark.parametrize("length", [1, 257, 1000])
def test_global_size_is_never_rounded_up(device, program, length):
    x = device.array(np.ones(1024, np.float32))
    program["scale"](x, 2, global_size=length)
    assert_array_equal(x.get(), 1 + (np.arange(1024) < length))


@pytest.mark.parametrize(("sizes", "group"), [((6, 4, 2), (3, 2, 1)), ((1, 3, 99), None), ((30, 20), None)])
def test_every_work_item_of_a_grid_runs(device, program, sizes, group):
    z, y, x = np.indices((*sizes, 1)[2::-1])
    out = device.zeros(x.shape, np.int32)
    program["locate"](out, global_size=sizes, local_size=group)
    assert_array_equal(out.get(), 10000 * z + 100 * y + x)


@pytest.mark.parametrize("as_bytes", [False, True])
def test_structs_and_complex_numbers_pass_through_pointers(device, program, as_bytes):
    items = np.array([(0.5, 3), (2, -4)], np.dtype([("weight", "f8"), ("count", "i4")], align=True))
    z, out = np.array([1 + 10j, 2 + 20j]), device.empty(2, np.float64)
    program["weigh"](device.array(items.view("u1") if as_bytes else items), device.array(z), out, global_size=2)
    assert_array_equal(out.get(), items["weight"] * items["count"] + z.imag)


def test_local_arguments_do_not_overlap_and_may_fill_the_local_memory(device, program):
    for nbytes in (512, min(device.limits.local_memory, 227 << 10) - 256, 1024):
        host = np.arange(nbytes // 8, dtype=np.float64)
        x, runs = device.array(host), (scops.LocalMemory(3), scops.LocalMemory(nbytes))
        program["reverse"](x, *runs, len(host), global_size=64, local_size=64)
        assert_array_equal(x.get(), host[::-1] + np.arange(len(host)) % 3 + 1)


def test_a_required_group_size_is_the_default_and_no_other_is_allowed(device, program):
    out = device.empty(256, np.int32)
    program["fixed"](out, global_size=256)
    assert_array_equal(out.get(), np.arange(256) % 32)
    with pytest.raises(InputError, match=r"requires local_size \(32, 1, 1\)"):
        program["fixed"](out, global_size=256, local_size=16)


def test_a_kernel_needs_no_arguments(device, program):
    assert program["nothing"](global_size=4) is None
    device.wait()


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ({"global_size": 10, "local_size": 4}, "does not divide"),
        ({"global_size": 8, "local_size": 0}, "does not divide"),
        ({"global_size": (4, 4), "local_size": 4}, "does not divide"),
        ({"global_size": 0}, "positive"),
        ({"global_size": (1, 1, 1, 1)}, "one to three"),
        ({"global_size": 8.0}, "integer"),
        ({"global_size": 1 << 16, "local_size": 1 << 16}, "65536 work-items"),
    ],
)
def test_impossible_sizes_are_refused(program, sizes, message):
    with pytest.raises(InputError, match=message):
        program["nothing"](**sizes)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("scale", ["f4"], r"scale\(x, factor\) takes 2 arguments, not 1"),
        ("scale", ["f8", 2], "'x'.*array of float32, not of float64"),
        ("scale", ["i4", 2], "'x'.*not of int32"),
        ("scale", [np.zeros(4, "f4"), 2], r"'x'.*device\.array\(\)"),
        ("scale", ["f4", "f4"], "'factor'.*takes a number"),
        ("scale", ["f4", 1e40], "'factor'.*cannot hold"),
        ("scalars", ["i8", "f8", 128, 0, 0, 0, 0, 0, (0, 0)], "'a'.*cannot hold 128"),
        ("scalars", ["i8", "f8", 0, -1, 0, 0, 0, 0, (0, 0)], "'b'.*cannot hold -1"),
        ("scalars", ["i8", "f8", 0, 0, 1.5, 0, 0, 0, (0, 0)], "'c'.*whole number"),
        ("scalars", ["i8", "f8", 0, 0, 0, 0, 0, 0, (0, 0, 0)], "'g'.*2 numbers"),
        ("reverse", ["f8", 16, scops.LocalMemory(8), 1], "'tags'.*LocalMemory"),
        ("reverse", ["f8", scops.LocalMemory(8), scops.LocalMemory(1 << 30), 1], "bytes of local memory"),
    ],
)
def test_a_wrong_argument_is_refused_by_name(device, program, name, arguments, message):
    values = [device.empty(4, value) if isinstance(value, str) else value for value in arguments]
    with pytest.raises(InputError, match=message):
        program[name](*values, global_size=1)


def test_an_array_from_another_device_or_api_is_refused(device, program):
    everywhere = (scops.device(d.index, api) for d in scops.devices() for api in d.apis)
    other = next((d for d in everywhere if d is not device), None) or pytest.skip("needs a second device or API")
    with pytest.raises(InputError, match=r"'x'.* is on "):
        program["scale"](other.zeros(4, np.float32), 2, global_size=4)


def test_an_unknown_kernel_is_answered_with_those_there_are(program):
    with pytest.raises(InputError, match=r"no kernel 'scael'.*reverse, scalars, scale"):
        program["scael"]
