"""Runs the cases of builtin_cases.py on CPU OpenCL and another way, and reports those that differ beyond their bound.

    python tests/support/differential.py cuda opencl    # all of them, through both APIs of the best card
    python tests/support/differential.py host --every 7 # a part, translated and run on the host
    python tests/support/differential.py --save FILE    # the CPU's answers, for --answers FILE on another machine

Both results may miss the true value by the specification's bound, so they may differ by twice that. Only `cuda` and
`host` get the extensions' cases, because other ways may lack them or have sub-groups of another size.
"""

import argparse
import functools
import hashlib
import itertools
import lzma
import multiprocessing
import re
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import scops
from builtin_cases import (
    REALS,
    SCALARS,
    SIZES,
    every_case,
    extension_cases,
    is_extension,
    named,
    needs_opencl_2,
    signed,
)
from host_cuda import HostProgram, aligned
from random_programs import AS_A_WARP
from scops.compiler.source import Source
from scops.runtime.types import TYPES

ITEMS, GROUP = 1024, 64
_CASES_IN_A_KERNEL = 24
_VARIABLE = re.compile(r"(?<![\w.])[abcxyziunwepsh]\b")


def all_cases():
    return [*every_case(), *extension_cases()]


@np.errstate(over="ignore")  # in halves
def _any_values(type, random):
    """Three rows. The first two hold every pair of special values."""
    dtype = TYPES[type].component
    bits = random.integers(-(2**63), 2**63, (3, ITEMS))
    if type in REALS:
        info = np.finfo(dtype)
        special = [0, 0.5, 1, 2, 2.5, 3, 65520, 2.0**31, 2.0**63, info.smallest_subnormal, info.max, np.inf]
        special = [*special, *(-float(value) for value in special), np.nan]
        moderate = random.uniform(-1, 1, bits.shape) * 2.0 ** random.choice([0, 0, 1, 3, 6, 17, 33, -16], bits.shape)
        values = np.where(random.random(bits.shape) < 0.25, bits.astype(f"i{dtype.itemsize}").view(dtype), 0)
        values = np.where(np.isfinite(values) & (values != 0), values, moderate.astype(dtype))
    else:
        info = np.iinfo(dtype)
        special = [0, 1, 2, 127, info.min, info.min + 1, info.max, info.max - 1, info.max // 2 + 1]
        special += [-1, -2] if info.min else []
        values = (bits >> random.integers(0, 64, bits.shape)).astype(dtype)
    pairs = np.array(list(itertools.product(special, repeat=2)), dtype).T
    values[:2, : pairs.shape[1]] = pairs
    values[2, : pairs.shape[1] : 2] = random.choice(pairs[0], (pairs.shape[1] + 1) // 2)
    return values


def _tame_values(type, random):
    values = random.uniform(0 if type[0] == "u" else -4, 4, (3, ITEMS))
    values[:, ::2] = np.round(values[:, ::2] * 32) / 32  # for ties
    return values.astype(TYPES[type].component)


@functools.cache
def inputs():
    """By type and variable: 16 lanes for each work-item. Then all of them as bytes, and where each starts."""
    random, rows = np.random.default_rng(6), {}
    for type in (*SCALARS, "half"):
        values = [*_any_values(type, random), *_tame_values(type, random)]
        rows |= {(type, name): row for name, row in zip("abcxyz", values, strict=True)}
    rows["int", "n"] = random.choice([*range(-9, 10), 100, -149, 1001, -1074, 2**24 + 1], ITEMS).astype(np.int32)
    lanes = {key: row[(np.arange(ITEMS)[:, None] + 67 * np.arange(16)) % ITEMS] for key, row in rows.items()}
    starts = itertools.accumulate((row.nbytes for row in lanes.values()), initial=0)
    data = np.concatenate([row.view(np.uint8).ravel() for row in lanes.values()])
    return lanes, data, dict(zip(lanes, starts, strict=False))


def _row(type, name):
    return {"i": (signed(type), "c"), "u": (f"u{signed(type)}", "b"), "n": ("int", "n")}.get(name, (type, name))


def _declaration(type, width, name):
    if name in "wesh":
        return {"w": f"{named(type, width)} w;", "e": f"{named('int', width)} e;", "s": f"{type} s[33];"}.get(
            name, "ushort16 h[2];"
        )
    row = _row(type, "a" if name == "p" else name)
    place, vector = f"(in + {inputs()[2][row]} + t * {16 * SIZES[row[0]]})", named(row[0], width)
    return (
        f"global {type} *p = (global {type} *){place};"
        if name == "p"
        else f"{vector} {name} = *(global {vector} *){place};"
    )


def program(cases):
    """The source, its kernels' names, and where each case's results start and end."""
    sizes = (ITEMS * TYPES[named(case.result, case.lanes)].nbytes for case in cases)
    starts, lines, kernels = list(itertools.accumulate(sizes, initial=0)), [], []
    # Sub-groups get kernels of their own, because Intel's driver cannot vectorise every other function as widely.
    for (_, has_sub_groups), part in itertools.groupby(
        enumerate(cases), lambda item: (item[0] // _CASES_IN_A_KERNEL, "sub_group" in item[1].expression)
    ):
        numbered = list(part)
        kernels.append(f"from{numbered[0][0]}")
        hint = "__attribute__((vec_type_hint(int4)))"  # or Intel's driver is slow to compile it
        lines += ["kernel", AS_A_WARP if has_sub_groups else hint]
        lines.append(f"void {kernels[-1]}(global uchar *out, global uchar *in) {{ const int t = get_global_id(0);")
        for (type, width), group in itertools.groupby(numbered, lambda item: item[1][:2]):
            stores = [(f"(global {named(c.result, c.lanes)} *)(out + {starts[k]})", c.expression) for k, c in group]
            names = sorted({name for _, expression in stores for name in _VARIABLE.findall(expression)})
            lines += ["{", *(_declaration(type, width, name) for name in names)]
            lines += [*(f"({target})[t] = {expression};" for target, expression in stores), "}"]
        lines.append("}")
    extensions = ["fp64"] + ["fp16"] * any(map(is_extension, cases))
    pragmas = [f"#pragma OPENCL EXTENSION cl_khr_{name} : enable" for name in extensions]
    return "\n".join(pragmas + lines), kernels, starts


def options_for(text):
    return "-cl-std=CL2.0" if needs_opencl_2(text) else ""


def _run(way, text, kernels, size):
    out, data = np.zeros(size, np.uint8), inputs()[1]
    if way == "host":
        built = HostProgram(Source(text, options=options_for(text)), optimise=False)
        out, data = aligned(out), aligned(data)
        for name in kernels:
            built.launch(name, [out, data], ITEMS, GROUP if "sub_group" in text else 1)
        return out
    device = scops.device("cpu") if way == "cpu" else scops.device(api=way)
    built, arrays = device.compile(text, options=options_for(text)), (device.array(out), device.array(data))
    for name in kernels:
        built[name](*arrays, global_size=ITEMS, local_size=GROUP)
    return arrays[0].get()


def _wrong(case, ours, theirs):
    if case.result not in REALS:
        return ours != theirs
    with np.errstate(all="ignore"):
        # An overflow may be the largest number in one and infinite in the other.
        largest = np.finfo(ours.dtype).max if case.ulps else np.inf
        near, far = np.clip(ours, -largest, largest), np.clip(theirs, -largest, largest)
        ulp = np.spacing(np.minimum(np.maximum(abs(near), abs(far)), np.finfo(ours.dtype).max / 2))
        is_close = (ours == theirs) | (abs(near - far) <= 2 * case.ulps * ulp + (case.absolute or 0))
    if case.absolute is None:
        is_close &= np.signbit(ours) == np.signbit(theirs)
    return ~(is_close | (np.isnan(ours) & np.isnan(theirs)))


def _corrected(case, theirs):
    """Intel's driver (2026.2) contradicts the specification in these, so its formulas in NumPy stand in."""
    a, b, c = (inputs()[0][case.type, name] for name in "abc")
    if case.expression.startswith("mad_sat"):
        info = np.iinfo(a.dtype)
        exact = a.astype(object) * b.astype(object) + c.astype(object)
        return np.clip(exact, info.min, info.max).astype(a.dtype)[:, : case.lanes]
    if case.type == "half" and case.expression.startswith("fract"):
        special = np.where(np.isinf(a), np.copysign(np.float16(0), a), a)[:, : case.lanes]
        return np.where((np.isfinite(a) & (a != 0))[:, : case.lanes], theirs, special)
    if case.type == "half" and case.expression.startswith(("length", "distance", "normalize")):  # of short vectors
        x, y = (inputs()[0]["half", name][:, : case.width].astype(float) for name in "xy")
        length = np.linalg.norm(x - y if "y" in case.expression else x, axis=1, keepdims=True)
        return (x / np.where(length, length, 1) if case.lanes > 1 else length).astype(a.dtype)
    if case.expression.startswith("step"):
        return np.where(b < (a[:, :1] if "a.x" in case.expression else a), 0, 1).astype(a.dtype)[:, : case.lanes]
    if re.match(r"convert_uint\d*_sat", case.expression):  # scalars too, where the processor has AVX-512
        return np.where(np.isnan(a[:, : case.lanes]), 0, theirs)
    if case.expression.startswith("shuffle(") and case.width == 4 and a.itemsize == 8:
        start = inputs()[2][case.type, "a"] + 8 * case.lanes
        masks = inputs()[1][start : start + a.nbytes].view(np.uint64).reshape(ITEMS, 16)[:, : case.lanes]
        return np.take_along_axis(a, (masks % 4).astype(int), axis=1)
    return theirs


def answers(cases, way):
    """For each case, a row of lanes for each work-item."""
    text, kernels, starts = program(cases)
    results = _run(way, text, kernels, starts[-1])
    return [
        results[start:end].view(TYPES[case.result].component).reshape(ITEMS, -1)[:, : case.lanes]
        for case, start, end in zip(cases, starts, starts[1:], strict=False)
    ]


def differences(cases, ways, expected=None):
    """A line for each case and way that differs from CPU OpenCL, with one example."""
    expected, found = list(map(_corrected, cases, expected or answers(cases, "cpu"))), []
    for way in ways:
        for case, ours, theirs in zip(cases, answers(cases, way), expected, strict=True):
            if len(wrong := np.argwhere(_wrong(case, ours, theirs))):
                at = tuple(wrong[0])
                names = sorted(set(_VARIABLE.findall(case.expression)) - set("wepsh"))
                given = " ".join(f"{name}={inputs()[0][_row(case.type, name)][at]!s}" for name in names)
                what = f"{way}: {named(case.type, case.width)} {case.expression}"
                found.append(f"{what} gives {ours[at]!s}, not {theirs[at]!s}, for {given} ({len(wrong)} such)")
    return found


def _differences_or_error(cases, way, expected):
    try:
        return differences(cases, [way], expected)
    except scops.Error as error:
        return [str(error)[:1000]]


def _batches(cases):
    """Each takes runs of cases from all over the list, so that they take equally long."""
    extensions = list(filter(is_extension, cases))
    if 0 < len(extensions) < len(cases):  # they change the options of their whole program
        return _batches([case for case in cases if not is_extension(case)]) + _batches(extensions)
    runs = [cases[first : first + _CASES_IN_A_KERNEL] for first in range(0, len(cases), _CASES_IN_A_KERNEL)]
    count = -(-len(runs) // 8)
    return [list(itertools.chain(*runs[first::count])) for first in range(count)]


def _pool(processes):
    return ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"))


def reference(cases, processes=None):
    """The CPU's answers, by case."""
    with _pool(processes) as pool:
        found = pool.map(answers, batches := _batches(cases), itertools.repeat("cpu"))
        return dict(zip(itertools.chain(*batches), itertools.chain(*found), strict=True))


def compare_all(cases, ways, expected, processes=None):
    jobs = [
        (batch, way, [expected[case] for case in batch])
        for batch, way in itertools.product(_batches(cases), ways)
        if way in ("cuda", "host") or not is_extension(batch[0])
    ]
    with _pool(processes) as pool:
        yield from itertools.chain.from_iterable(pool.map(_differences_or_error, *zip(*jobs, strict=True)))


def _fingerprint():
    return hashlib.sha256(repr([case[:5] for case in all_cases()]).encode() + inputs()[1].tobytes()).digest()


def save(expected, path):
    """Lane by lane: each is a rotation of the first, which compresses to almost nothing."""
    with lzma.open(path, "wb", preset=4) as file:
        file.write(_fingerprint())
        for case in all_cases():
            file.write(expected[case].T.tobytes())


def load(path):
    with lzma.open(path) as file:
        if file.read(32) != _fingerprint():
            sys.exit(f"{path} has the answers to other cases or inputs: save it again")
        types = ((case, TYPES[case.result].component) for case in all_cases())
        return {c: np.frombuffer(file.read(c.lanes * ITEMS * t.itemsize), t).reshape(-1, ITEMS).T for c, t in types}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ways", nargs="*", help="host, or an API such as cuda, hip or opencl")
    parser.add_argument("--every", type=int, default=1, help="take only each Nth case")
    parser.add_argument("--match", default="", help="a regular expression for cases such as 'float4 sin(a)'")
    parser.add_argument("--processes", type=int, default=min(multiprocessing.cpu_count(), 16))
    parser.add_argument("--save", type=Path)
    parser.add_argument("--answers", type=Path)
    options, began, failures = parser.parse_args(), time.monotonic(), 0
    if options.save:
        return save(reference(all_cases(), options.processes), options.save)
    if not options.ways:
        parser.error("name a way, or give --save")
    chosen = [c for c in all_cases() if re.search(options.match, f"{named(c.type, c.width)} {c.expression}")]
    chosen = chosen[:: options.every]
    expected = load(options.answers) if options.answers else reference(chosen, options.processes)
    for line in compare_all(chosen, options.ways, expected, options.processes):
        print(line, flush=True)
        failures += 1
    print(f"{len(chosen)} cases, {failures} differences, {time.monotonic() - began:.0f} s")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
