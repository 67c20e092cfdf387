"""Expressions against NumPy, which evaluates the same text."""

import itertools
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

import scops
from scops.base.errors import InputError
from scops.compiler.cuda import compile_for_cuda
from scops.compiler.nvrtc import choose
from scops.runtime.expressions import code
from scops.runtime.expressions.formula import Formula
from scops.runtime.expressions.operations import ALIASES, TEMPLATES

DTYPES = [np.dtype(code) for code in ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]]
NUMPY = {name: getattr(np, ALIASES.get(name, name)) for name in [*TEMPLATES, *ALIASES]} | {"pi": np.pi}
OPERATORS = ["+", "-", "*", "/", "//", "%", "**", "&", "|", "^", "<<", ">>", "<", "<=", "==", "!=", ">", ">="]
pytestmark = pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "2.1.0", reason="older NumPy has other rules")


def by_numpy(formula, **values):
    with np.errstate(all="ignore"):
        return np.asarray(eval(formula, {"__builtins__": {}, **NUMPY}, values))


def by_scops(device, formula, **values):
    moved = {name: device.array(v) if isinstance(v, np.ndarray) else v for name, v in values.items()}
    return device.expression(formula)(**moved).get()


def assert_alike(got, wanted, ulps=0, what=""):
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), what
    if ulps and wanted.dtype.kind == "f":
        info = np.finfo(wanted.dtype)
        np.testing.assert_allclose(got, wanted, rtol=ulps * info.eps, atol=info.tiny, err_msg=what)
    else:
        np.testing.assert_array_equal(got, wanted, err_msg=what)


def awkward(dtype):
    if dtype.kind == "f":
        return np.array([0, -0.0, 0.1, 0.5, -0.5, 1, -1, 2.5, -3, 7, 1000, np.inf, -np.inf, np.nan], dtype)
    bits = 8 * dtype.itemsize
    numbers = [0, 1, -1, 2, -2, 3, -7, bits - 1, bits, 100, 2 ** (bits - 1), 2 ** (bits - 1) - 1]
    return np.array([number % 2**64 for number in numbers], np.uint64).astype(dtype)


def test_the_designs_example(device):
    x = np.linspace(0, 3, 1001, dtype=np.float32)
    assert_alike(by_scops(device, "a * sin(x) + b", x=x, a=2.0, b=1.0), 2 * np.sin(x) + 1, ulps=4)


def test_a_product_is_rounded_before_it_is_added_to(device):
    x, y, z = np.random.default_rng(1).normal(size=(3, 500))
    assert_alike(by_scops(device, "x * y + z", x=x, y=y, z=z), x * y + z)


@pytest.mark.parametrize("pair", ["? ?", "i1 i1", "u2 u2", "i4 i4", "i8 i8", "u8 i8", "f2 f2", "f4 f4", "f8 f8"])
def test_every_function_agrees_on_awkward_values(device, pair):
    """One kernel holds every function whose result has one dtype, and the array `which` chooses among them."""
    x, y = (awkward(np.dtype(code)) for code in pair.split())
    x, calls = x[:, None], {}
    for name in TEMPLATES.keys() - {"where"}:
        call = f"{name}(x)" if NUMPY[name].nin == 1 else f"{name}(x, y)"
        call = "power(x, y & 63)" if name == "power" and np.result_type(x, y).kind == "i" else call
        try:
            calls.setdefault(by_numpy(call, x=x, y=y).dtype, []).append(call)
        except TypeError:
            with pytest.raises(InputError, match="NumPy has no"):
                by_scops(device, call, x=x, **({"y": y} if "y" in call[-3:] else {}))
    for alike in map(sorted, calls.values()):
        formula = "".join(f"where(which == {n}, {call}, " for n, call in enumerate(alike)) + "y != y" + ")" * len(alike)
        values = {"x": x, "y": y, "which": np.arange(len(alike))[:, None, None]}
        for call, got, wanted in zip(
            alike, by_scops(device, formula, **values), by_numpy(formula, **values), strict=True
        ):
            assert_alike(got, wanted, ulps=2 if got.dtype == np.float16 else 16, what=call)
            if call.startswith(("remainder", "floor_divide", "negative")):
                assert (np.signbit(got) == np.signbit(wanted))[wanted == 0].all(), call


def test_every_operator_gives_numpys_dtype_for_every_pair_of_types():
    others = [*(np.ones(1, dtype) for dtype in DTYPES), True, 2, 2.0, np.float32(2), np.int8(2)]
    for symbol, dtype, y in itertools.product(OPERATORS, DTYPES, others):
        formula, values = Formula(f"x {symbol} y"), {"x": np.ones(1, dtype), "y": y}
        inputs = {name: code.Value(name, v.dtype) for name, v in values.items() if isinstance(v, np.ndarray)}
        scalars = formula.scalars({} if "y" in inputs else {"y": y})
        try:
            wanted = by_numpy("power(x, y)" if symbol == "**" else formula.text, **values).dtype
        except TypeError:
            with pytest.raises(InputError):
                code.Writer(formula, inputs, scalars, lambda *_: "")
        else:
            assert code.Writer(formula, inputs, scalars, lambda *_: "").result().dtype == wanted, (symbol, dtype, y)


def formulas(parts):
    exact = ["+", "-", "*", "//", "%", "&", "|", "^", "<", "==", ">="]
    return (
        st.builds("({} {} {})".format, parts, st.sampled_from(exact), parts)
        | st.builds("{}({})".format, st.sampled_from(["-", "abs", "sign", "floor"]), parts)
        | st.builds("{}({}, {})".format, st.sampled_from(["minimum", "maximum"]), parts, parts)
        | st.builds("where({} > 1, {}, {})".format, parts, parts, parts)
    )


@settings(max_examples=20)
@given(
    st.recursive(st.sampled_from(["x", "y", "a", "3", "0.5", "x"]), formulas, max_leaves=8),
    st.lists(st.sampled_from([dtype for dtype in DTYPES if dtype.kind != "u"]), min_size=2, max_size=2),
    st.sampled_from([True, -5, 1.5, np.int16(7), np.float32(0.25)]),
)
def test_any_formula_means_what_it_does_in_numpy(cpu, part, dtypes, a):
    formula, values = f"where(x < y, {part}, a)", {"x": awkward(dtypes[0])[:, None], "y": awkward(dtypes[1]), "a": a}
    try:
        wanted = by_numpy(formula, **values)
    except (TypeError, ArithmeticError):
        with pytest.raises(InputError):
            by_scops(cpu, formula, **values)
    else:
        assert_alike(by_scops(cpu, formula, **values), wanted, what=formula)


@settings(max_examples=40)
@given(mutually_broadcastable_shapes(num_shapes=2, max_dims=4, min_side=0, max_side=3))
def test_arrays_broadcast(cpu, shapes):
    x, y = (np.arange(np.prod(shape, dtype=int)).reshape(shape) for shape in shapes.input_shapes)
    assert_alike(by_scops(cpu, "100 * x + y", x=x, y=y), np.asarray(100 * x + y))


@pytest.mark.parametrize(
    "formula", ["x * (a * 2**-1) + pi", "x * sqrt(a)", "(n < 300) & (n > -1)", "n / 300", "(x - inf)**0.5", "a + 1"]
)
def test_scalars_keep_pythons_and_numpys_types(cpu, formula):
    values = {"x": np.float32([1, 2]), "n": np.uint8([0, 255]), "a": 3}
    values = {name: value for name, value in values.items() if name in Formula(formula).variables}
    assert_alike(by_scops(cpu, formula, **values), by_numpy(formula, inf=np.inf, **values), ulps=1)


@pytest.mark.parametrize("a", [0.5, 2, -1, 1])
def test_a_scalar_exponent_takes_numpys_short_cuts(cpu, a):
    x = np.append(awkward(np.dtype("f8")), np.random.default_rng(1).normal(size=100))
    assert_alike(by_scops(cpu, "x ** a", x=x, a=a), by_numpy("x ** a", x=x, a=a))


def test_new_values_and_sizes_need_no_new_kernel(cpu, monkeypatch):
    cpu.expression("x ** a - 7")(x=cpu.zeros(3), a=1.0)
    monkeypatch.setattr(cpu, "build", None)
    assert cpu.expression("y**b-7")(y=cpu.array([[3.0] * 300]), b=2.0).get().round(9).tolist() == [[2.0] * 300]


def test_out_takes_the_result_and_can_be_recorded(device):
    x, step = device.array(np.float32([1, 2])), device.expression("2 * x + a")
    with device.record() as batch:
        assert step(x=x, a=1, out=x) is x
    batch.run(times=2)
    assert x.get().tolist() == [7, 11]
    assert step(x=x, a=0, out=device.empty((2, 2))).get().tolist() == [[14, 22]] * 2


def test_the_generated_code_compiles_for_cuda(cpu, monkeypatch):
    sources, build = [], cpu.build
    monkeypatch.setattr(cpu, "build", lambda source: sources.append(source) or build(source))
    values = {name: cpu.zeros(2, dtype) for name, dtype in {"h": "f2", "d": "f8", "n": "i1", "u": "u8"}.items()}
    formula = "where((n < u) & isnan(h), sin(h) // h % a, d // d) + n**n % n + (n >> n) + signbit(d) + inf + d**a"
    cpu.expression(formula)(**values, a=2, out=cpu.empty((3, 2), "f2"))
    assert list(compile_for_cuda(*sources, choose(13000, 90), 90).kernels) == ["expression"]


def test_any_python_name_is_a_variable(cpu):
    values = {"self": np.int32([1]), "kernel": 2, "i": np.int32([3]), "sin": 4, "θ": 5, "e": 6}
    assert by_scops(cpu, " + ".join(values), **values) == 21


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("open('file')", "is not allowed"),
        ("x; y", "does not parse"),
        ("", "does not parse"),
        ("x\0", "does not parse"),
        ("np.sin(x)", "by its name alone"),
        ("sine(x)", "did you mean sin"),
        ("sin()", "takes 1 argument, not 0"),
        ("sin(*x)", "is not allowed"),
        ("x[0]", "is not allowed"),
        ("x + 1j", "real numbers"),
        ("0 < x < 1", "two values at a time"),
        ("x if x else 1", "use where"),
        ("x and x", "use &"),
        ("out + 1", "reserved"),
        ("x + 9**9**9", "over 1024 bits"),
        ("x + (2**1000)**1000", "over 1024 bits"),
        ("x + (1 << 10**12)", "over 1024 bits"),
        ("x + 1 / 0", "division by zero"),
        ("x + 300", "300 does not fit int8"),
        ("x < 2**70", "does not fit 64 bits"),
        ("x ** -1", "negative integer power"),
        ("x + y", "y is missing"),
        ("1", "x is not in it"),
        pytest.param("x" + " + x" * 3000, "limit is 10,000", id="long"),
        pytest.param("x" + "+x" * 1500, "more than 1,000", id="many"),
        pytest.param("-" * 9000 + "x", "too deeply|too complex", id="deep"),
        (None, "is text"),
    ],
)
def test_a_bad_formula_is_refused_at_once_with_the_reason(cpu, formula, message):
    x, start = cpu.zeros(2, np.int8), time.process_time()
    with pytest.raises(InputError, match=message):
        cpu.expression(formula)(x=x)
    assert time.process_time() - start < 2


def test_bad_values_are_refused_by_name(cpu):
    add, x = cpu.expression("x + y"), cpu.zeros(2)
    for values, message in [
        ({"y": np.zeros(2)}, r"y must be .* device\.array"),
        ({"y": "1"}, "not str"),
        ({"y": cpu.zeros(2, complex)}, "y holds complex128"),
        ({"y": cpu.zeros(3)}, r"x \(2,\), y \(3,\)"),
        ({"y": 1, "out": cpu.zeros(1)}, "to that of out"),
        ({"y": 1, "out": cpu.zeros(2, int)}, "cannot hold"),
    ]:
        with pytest.raises(InputError, match=message):
            add(x=x, **values)
    with pytest.raises(InputError, match="by position"):
        add(x, x)


def test_float64_is_refused_where_there_is_none(cpu, set_limits):
    set_limits(fp64_rate=0)
    assert by_scops(cpu, "x * 0.5 + a", x=np.float32([1]), a=1.0) == 1.5
    with pytest.raises(scops.Error, match="has no FP64"):
        by_scops(cpu, "x / 2", x=np.int32([1]))
