"""Slices and other views act as NumPy's do, on every device."""

import gc

import numpy as np
import pytest

import scops
from scops.base.errors import InputError

ADD = "kernel void add(global int *x, global const int *by) { x[get_global_id(0)] += by ? *by : 100; }"


@pytest.fixture(params=["each", "debug"])
def anywhere(request, device):
    try:
        return device if request.param == "each" else scops.device("debug")
    except scops.Error as error:
        pytest.skip(str(error))


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "c16"])
def test_random_changes_through_slices_leave_what_numpy_leaves(anywhere, dtype):
    random = np.random.default_rng(1)
    host = random.integers(0, 99, (23, 3)).astype(dtype)
    x = anywhere.array(host)
    for step in range(45):
        length = int(random.integers(0, 24))
        target, source = (slice(start, start + length) for start in random.integers(0, 24 - length, 2))
        if step % 3 == 0:
            x[target], host[target] = x[source], host[source].copy()  # they often overlap
        else:
            x[target] = host[target] = step if step % 3 == 1 else random.integers(0, 99, (length, 3)).astype(dtype)
        assert np.array_equal(x[source].get(), host[source])
    assert np.array_equal(x.get(), host)


def test_views_have_numpys_shapes_and_keep_their_memory_alive(device):
    host = np.arange(48, dtype=np.int32).reshape(2, 6, 4)
    changes = [
        lambda a: a[1],
        lambda a: a[-1, 2:-1][1:],
        lambda a: a[0, 5, 3, ...],
        lambda a: a[1:, None],
        lambda a: a[5:],
        lambda a: a.reshape(-1, 8)[2],
        lambda a: a[1].view(np.uint8).reshape((3, 32))[1, 5:9],
    ]
    views = [change(device.array(host)) for change in changes]
    gc.collect()
    device.empty(host.shape, host.dtype).fill(-1)
    for view, change in zip(views, changes, strict=True):
        assert (view.shape, view.dtype) == (change(host).shape, change(host).dtype)
        assert np.array_equal(view.get(), change(host))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda x: x[::2], "contiguous"),
        (lambda x: x[:, 1], "contiguous"),
        (lambda x: x[4], "out of bounds"),
        (lambda x: x[[0, 1]], "integers and slices, not by list"),
        (lambda x: x[True], "not by bool"),
        (lambda x: x[0.5:], "slice indices"),
        (lambda x: x.reshape(5), "cannot reshape"),
        (lambda x: x.view("f8"), "divisor"),
        (lambda x: x.view("U1"), "cannot hold"),
    ],
)
def test_a_view_that_cannot_be_made_is_refused(cpu, change, reason):
    with pytest.raises(InputError, match=reason):
        change(cpu.zeros((4, 3), np.int32))


def test_a_kernel_takes_slices_and_null_pointers(anywhere):
    add, x = anywhere.compile(ADD)["add"], anywhere.array(np.arange(3072, dtype=np.int32).reshape(3, 1024))
    for by in (None, x[2], None, None, x[2], x[2]):
        add(x[1], by, global_size=2)
    assert x[1, :3].get().tolist() == [1024 + 300 + 3 * 2048, 1025 + 300 + 3 * 2048, 1026]
    assert np.array_equal(x[0].get(), np.arange(1024))


def test_opencl_refuses_a_kernel_a_slice_that_is_not_aligned_even_after_one_that_is(cpu):
    add, x = cpu.compile(ADD)["add"], cpu.zeros(2048, np.int32)
    add(x[1024:], None, global_size=1)
    with pytest.raises(InputError, match=r"'x' .* must start at a multiple of \d+ bytes"):
        add(x[1:], None, global_size=1)


def test_an_expression_may_write_to_a_slice_that_overlaps_its_input(device):
    x = device.array(np.arange(8192, dtype=np.float32))
    device.expression("2 * a")(a=x[:-1024], out=x[1024:])
    assert np.array_equal(x[1024:].get(), 2 * np.arange(7168))


@pytest.mark.parametrize(
    ("kind", "sides"), [("1d", (5,)), ("1d_array", (5, 2)), ("2d", (5, 2)), ("2d_array", (2, 5, 3)), ("3d", (2, 5, 3))]
)
def test_arrays_and_images_are_copied_on_the_device(anywhere, kind, sides):
    host = np.random.default_rng(2).random((3, *sides, 4), np.float32)
    x = anywhere.array(host)
    image, other = anywhere.image(x[1], kind=kind), anywhere.image(host[0], kind=kind)
    other.copy_from(image)
    image.copy_from(x[0])
    x[2].copy_from(other)
    assert np.array_equal(image.get(), host[0])
    assert np.array_equal(x.get(), host[[0, 1, 1]])
    with pytest.raises(InputError, match="must agree"):
        image.copy_from(x)


def test_programs_kernels_and_batches_say_what_they_are(cpu):
    program = cpu.compile(ADD)
    with cpu.record() as batch:
        program["add"](cpu.zeros(1, np.int32), None, global_size=1)
    assert repr(program) == f"<program <source> with the kernels add on {cpu}>"
    assert repr(program["add"]) == f"<kernel add(global int *x, global int *by) on {cpu}>"
    assert repr(batch) == f"<batch of 1 launch (add) on {cpu}>"


@pytest.mark.parametrize("registers", [0, 256, 32.0, "32"])
def test_a_register_cap_is_checked(cpu, registers):
    with pytest.raises(InputError, match="from 16 to 255"):
        cpu.compile(ADD, registers=registers)
