"""An array is refused where its elements do not lie as the kernel's structs or three-lane vectors do."""

import numpy as np
import pytest

from scops.base.errors import InputError
from scops.compiler.source import Source
from scops.compiler.translate import translate

SOURCE = """
typedef struct { float mass; float2 speed; double time; } Body;  // 24 bytes, with speed at 8
struct Node { float3 place; unsigned int marks[2], /* last */ count; };  // 32 bytes
struct Hidden;
kernel void points(global float3 *p) { p[get_global_id(0)].z = 7; }
kernel void bodies(global Body *b) { b[get_global_id(0)].speed.y = 7; }
kernel void nodes(constant struct Node *n, global uint *out, global struct Hidden *h) { *out = n[1].count; }
kernel void one(Body b) {}
"""
FIELDS = [("mass", "f4"), ("speed", "f4", 2), ("time", "f8")]
BODY = np.dtype({"names": ["mass", "speed", "time"], "formats": ["f4", "2f4", "f8"], "offsets": [0, 8, 16]})
INTEGER_MASS = np.dtype({"names": ["mass"], "formats": ["i4"], "itemsize": 24})


@pytest.fixture(scope="module")
def program(device):
    return device.compile(SOURCE)


@pytest.mark.parametrize(
    ("kernel", "shape", "dtype", "words"),
    [
        ("points", (8, 3), "f4", r"rows of 3: pad it to shape \(n, 4\)"),
        ("points", (4, 4, 3), "f4", "rows of 3"),
        ("points", 30, "f4", "rows of 30"),
        ("bodies", 6, FIELDS, "has 24 bytes, and this dtype 20"),
        ("bodies", 6, np.dtype(FIELDS, align=True), "'speed' at byte 8, and this dtype at byte 4"),
        ("bodies", 6, INTEGER_MASS, "'mass' of float32, and this dtype of int32"),
        ("bodies", (6, 5), "f4", "24 bytes, and this array rows of 20"),
    ],
)
def test_a_mismatch_is_refused_even_after_a_good_launch(device, program, kernel, shape, dtype, words):
    for good in [((8, 4), "f4")] if kernel == "points" else [(6, BODY), ((6, 6), "f4")]:
        program[kernel](device.zeros(*good), global_size=2)
    with pytest.raises(InputError, match=words):
        program[kernel](device.zeros(shape, dtype), global_size=2)


def test_a_struct_that_goes_by_value_has_its_members_checked_too(program):
    program["one"](np.zeros((), BODY), global_size=1)
    with pytest.raises(InputError, match="'speed' at byte 8"):
        program["one"](np.zeros((), np.dtype(FIELDS, align=True)), global_size=1)


def test_arrays_that_match_give_the_right_values(device, program):
    points, bodies, out = device.zeros((2, 4), "f4"), device.zeros(2, BODY), device.zeros(1, "u4")
    program["points"](points, global_size=2)
    program["bodies"](bodies, global_size=2)
    program["nodes"](device.array(np.arange(16, dtype="u4")), out, device.zeros(3, "f8"), global_size=1)
    assert points.get()[:, :3].tolist() == [[0, 0, 7]] * 2
    assert bodies.get()["speed"].tolist() == [[0, 7]] * 2
    assert out.get()[0] == 14


def test_the_translator_and_the_driver_tell_the_same_layouts(program):
    node = (32, [("place", 0, "float3"), ("marks", 16, "uint"), ("count", 24, "uint")])
    for parameters in (translate(Source(SOURCE)).kernels["nodes"], program["nodes"]._entry.parameters):
        assert [(p.nbytes, list(map(tuple, p.members))) for p in parameters] == [node, (0, []), (0, [])]


def test_integers_that_do_not_fit_an_array_are_refused_and_not_wrapped(cpu):
    array = cpu.zeros(2, np.int32)
    array.set(np.int64([-(2**31), 2**31 - 1]))
    with pytest.raises(InputError, match="do not fit an array of int32"):
        array.set(np.int64([1, 2**31]))
    assert array.get().tolist() == [-(2**31), 2**31 - 1]
